//! The CUDA backend. It needs only the driver, which is loaded on first use, and works in the primary context.

mod context;
mod devices;
mod gates;
mod graph;
mod hopper;
mod launch;
mod marker;
mod memory;
mod modules;
mod pairs;
mod pause;
mod queue;
mod resident;
mod search;
mod small;
mod tasks;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use self::context::Context;
use self::modules::KernelSet;
use self::queue::{CudaQueue, QueueSetup};
use self::resident::CudaResident;
use super::pair_ops::Pairs;
use super::resident_ops::ResidentKernel;
use super::search_ops::SearchShape;
use super::{Backend, Device, DeviceInfo, Ptr, Queue, QueueKind, Setup, Space};
use crate::core::error::Result;

pub use devices::{describe, device_count};

struct CudaDevice {
    info: DeviceInfo,
    setup: QueueSetup,
    context: Arc<Context>,
}

pub fn open(info: DeviceInfo, setup: &Setup) -> Result<Box<dyn Device>> {
    let kernels = KernelSet::named(info.kernels).expect("describe names a kernel set");
    let setup = QueueSetup { kernels, tensor_cores: setup.tensor_cores, sleep_in_waits: setup.sleep_in_waits };
    Ok(Box::new(CudaDevice { context: Context::of(info.ordinal)?, setup, info }))
}

impl Device for CudaDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn search_shape(&self) -> SearchShape {
        search::shape(&self.context)
    }

    fn small_search_budget(&self) -> usize {
        // An older set is forced so as to test its kernels, which then serve every size.
        if self.setup.kernels == KernelSet::best(self.context.capability) {
            small::budget_each(&self.context) * self.context.multiprocessors
        } else {
            0
        }
    }

    fn resident_kernel(&self, blocks: Option<usize>, threads: usize) -> Result<Option<Box<dyn ResidentKernel>>> {
        Ok(Some(Box::new(CudaResident::new(self.context.clone(), self.setup, blocks, threads)?)))
    }

    fn pair_scratch(&self, op: &Pairs) -> usize {
        pairs::scratch(self.setup, op)
    }

    fn load_kernels(&self) -> Result<()> {
        let _current = self.context.enter()?;
        let families = [search::modules, pairs::modules, graph::modules].map(|modules| modules(self.setup));
        [values::MEMORY, small::SMALL, small::SMALL_ANY]
            .into_iter()
            .chain(families.into_iter().flatten())
            .try_for_each(|module| self.context.modules.load_whole(module, self.context.max_shared_bytes))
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

    fn is_pinned(&self, address: usize, bytes: usize) -> bool {
        memory::is_pinned(&self.context, address, bytes)
    }

    fn connect(&self, other: &DeviceInfo) -> bool {
        other.backend == Backend::Cuda
            && (other.ordinal == self.info.ordinal || self.context.enable_peer(other.ordinal))
    }

    fn queue(&self, kind: QueueKind) -> Result<Box<dyn Queue>> {
        Ok(Box::new(CudaQueue::new(self.context.clone(), self.setup, kind)?))
    }
}
