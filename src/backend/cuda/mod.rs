//! The CUDA backend. It needs only the driver, which is loaded on first use, and works in the primary context.

mod context;
mod devices;
mod edges;
mod launch;
mod memory;
mod modules;
mod queue;
mod search;

use std::sync::Arc;

use self::context::Context;
use self::modules::KernelSet;
use super::search_ops::SearchShape;
use super::{Device, DeviceInfo, Ptr, Queue, Space};
use crate::core::error::Result;

pub use devices::{describe, device_count};

struct CudaDevice {
    info: DeviceInfo,
    kernels: KernelSet,
    context: Arc<Context>,
}

pub fn open(info: DeviceInfo) -> Result<Box<dyn Device>> {
    let kernels = KernelSet::named(info.kernels).expect("describe names a kernel set");
    Ok(Box::new(CudaDevice { context: Context::of(info.ordinal)?, kernels, info }))
}

impl Device for CudaDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn search_shape(&self) -> SearchShape {
        search::SHAPE
    }

    fn allocate(&self, space: Space, bytes: usize) -> Result<Ptr> {
        memory::allocate(&self.context, space, bytes)
    }

    unsafe fn free(&self, space: Space, block: Ptr, _bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { memory::free(&self.context, space, block) }
    }

    fn borrow_cuda(&self, address: usize, bytes: usize) -> Result<Ptr> {
        memory::borrow(&self.context, self.info.ordinal, address, bytes)
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(queue::CudaQueue::new(self.context.clone(), self.kernels)?))
    }
}
