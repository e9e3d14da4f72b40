//! The wgpu backend: Vulkan, Metal or DX12, by target. The driver is loaded on first use.

mod adapters;
mod bytes;
mod context;
mod exit;
mod graph;
mod kernel;
mod mapped;
mod memory;
mod pairs;
#[cfg_attr(any(windows, target_vendor = "apple"), path = "platform/other.rs")]
#[cfg_attr(not(any(windows, target_vendor = "apple")), path = "platform/vulkan.rs")]
mod platform;
mod queue;
mod search;
#[cfg(test)]
pub mod tests;
mod values;

use std::sync::Arc;

use self::context::Context;
use self::queue::Gpu;
use super::host_queue::HostQueue;
use super::pair_ops::Pairs;
use super::search_ops::SearchShape;
use super::{Backend, Device, DeviceInfo, Ptr, Queue, QueueKind, Setup, Space, cpu};
use crate::core::error::{Result, error};
use crate::core::thread_cache::ThreadCache;

pub use adapters::{describe, device_count, low_power_device};

struct WgpuDevice {
    info: DeviceInfo,
    context: Arc<Context>,
    host: cpu::Immediate,
    spin_in_waits: bool,
    queue_threads: Arc<ThreadCache>,
}

pub fn open(info: DeviceInfo, setup: Setup) -> Result<Box<dyn Device>> {
    // A software adapter needs the processor itself.
    let spin_in_waits = !setup.sleep_in_waits && !info.software;
    let host = cpu::Immediate::for_gpu(setup.threads)?;
    Ok(Box::new(WgpuDevice {
        context: Context::of(&info)?,
        host,
        spin_in_waits,
        queue_threads: HostQueue::threads(),
        info,
    }))
}

impl Device for WgpuDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn search_shape(&self) -> SearchShape {
        search::shape(self.info.software)
    }

    fn pair_scratch(&self, op: &Pairs) -> usize {
        pairs::scratch(op)
    }

    fn load_kernels(&self) -> Result<()> {
        let families = [
            bytes::kernels(),
            values::kernels(),
            search::kernels(&self.context),
            pairs::kernels(),
            graph::kernels(&self.context),
        ];
        families.into_iter().flatten().try_for_each(|kernel| self.context.pipeline(&kernel, 0).map(drop))
    }

    fn allocate(&self, space: Space, bytes: usize) -> Result<Ptr> {
        match space {
            Space::Device => self.context.allocate(bytes),
            Space::Mapped => self.context.allocate_on_host(bytes),
            Space::Staging => cpu::allocate(bytes),
        }
    }

    unsafe fn free(&self, space: Space, block: Ptr, bytes: usize) {
        match space {
            Space::Device | Space::Mapped => self.context.free(block),
            // SAFETY: the caller's promise.
            Space::Staging => unsafe { cpu::free(block, bytes) },
        }
    }

    /// The queue copies through buffers of its own, so any host memory serves.
    fn is_pinned(&self, _address: usize, _bytes: usize) -> bool {
        true
    }

    fn connect(&self, other: &DeviceInfo) -> bool {
        other.backend == Backend::Wgpu && (other.ordinal, other.kernels) == (self.info.ordinal, self.info.kernels)
    }

    fn queue(&self, kind: QueueKind) -> Result<Box<dyn Queue>> {
        let gpu = Gpu::new(self.context.clone(), self.host.clone(), self.spin_in_waits && kind == QueueKind::Blocking);
        match kind {
            QueueKind::Blocking => Ok(Box::new(gpu)),
            QueueKind::Background => Ok(Box::new(HostQueue::new(gpu, &self.queue_threads)?)),
            QueueKind::Cuda(_) => Err(error!(Unsupported, "cuda_stream is given, but the accelerator is on wgpu")),
        }
    }
}
