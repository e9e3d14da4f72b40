//! The CPU backend: host memory, a private thread pool, and kernels chosen for the processor at run time.

mod best;
mod copy;
mod crew;
mod edges;
mod exact;
mod kernels;
mod layout;
mod machine;
mod memory;
mod parallel;
mod quantise;
mod rescore;
mod scan;
mod screen;
mod select;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rayon::ThreadPool;

use self::kernels::Kernels;
use super::host_queue::HostQueue;
use super::search_ops::SearchShape;
use super::{Backend, Device, DeviceInfo, Marker, Op, Ptr, Queue, QueueKind, Space};
use crate::core::error::{Result, ensure, error};
use crate::core::stored::with_stored;
use crate::sync::Deadline;

const SCRATCH_BYTES: usize = 128 << 20;

pub fn describe() -> Result<DeviceInfo> {
    let kernels = Kernels::choose()?;
    let machine = machine::identity();
    let memory_bytes = machine::memory_bytes();
    Ok(DeviceInfo {
        backend: Backend::Cpu,
        ordinal: 0,
        name: machine.name,
        vendor: machine.vendor,
        kernels: kernels.name(),
        pci_id: String::new(),
        uuid: [0; 16],
        compute_units: std::thread::available_parallelism().map_or(1, usize::from),
        memory_bytes,
        max_buffer_bytes: memory_bytes,
        tensor_cores: false,
        host_memory: true,
    })
}

pub fn open(info: DeviceInfo, threads: Arc<ThreadPool>) -> Result<Box<dyn Device>> {
    let cpu = Cpu { kernels: Kernels::named(info.kernels)?, threads, deadline: None };
    Ok(Box::new(CpuDevice { info, cpu }))
}

/// What an operation runs on.
#[derive(Clone)]
struct Cpu {
    kernels: Kernels,
    threads: Arc<ThreadPool>,
    deadline: Option<Deadline>,
}

impl Cpu {
    /// Whether an operation that writes only scratch should be abandoned.
    fn is_late(&self) -> bool {
        self.deadline.is_some_and(Deadline::has_passed)
    }

    /// Runs `op` to its end, or until it is late. Any thread may call this.
    ///
    /// # Safety
    /// Every place that `op` names is as large and as aligned as its description says.
    unsafe fn execute(&self, op: &Op) -> Result<()> {
        // SAFETY: each of these asks only what the caller promises.
        unsafe {
            match *op {
                Op::Fill { to, bytes, value } => copy::fill(self, to, bytes, value),
                Op::Copy(ref op) => copy::strided(self, op),
                Op::Upload { from, to, bytes } | Op::Download { from, to, bytes } => copy::flat(self, from, to, bytes),
                Op::FindNonFinite { values, count, first, stored } => {
                    with_stored!(stored, V => copy::find_non_finite::<V>(self, values, count, first));
                }
                Op::NarrowToF16 { from, to, count } => copy::narrow_to_f16(self, from, to, count),
                Op::Quantise(ref op) => with_stored!(op.format.stored, V => quantise::rows::<V>(self, op)),
                Op::Prepare(ref op) => quantise::queries(self, op),
                Op::Screen(ref op) => with_stored!(op.batch.format.stored, V => screen::run::<V>(self, op))?,
                Op::Rescore(ref op) => with_stored!(op.batch.format.stored, V => rescore::run::<V>(self, op)),
                Op::Scan(ref op) => with_stored!(op.batch.format.stored, V => scan::run::<V>(self, op))?,
                Op::Select(ref op) => select::run(self, op),
                Op::EdgePass(ref op) => edges::pass(self, op),
                Op::Sum { values, count, total } => edges::sum(values, count, total),
            }
        }
        ensure!(!self.is_late(), Timeout, "the accelerator's operation timeout passed before the call was done");
        Ok(())
    }
}

struct CpuDevice {
    info: DeviceInfo,
    cpu: Cpu,
}

impl Device for CpuDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn search_shape(&self) -> SearchShape {
        SearchShape {
            code_align: layout::GROUP,
            query_align: 1,
            query_levels: self.cpu.kernels.query_levels(),
            scratch_bytes: SCRATCH_BYTES,
        }
    }

    fn allocate(&self, _space: Space, bytes: usize) -> Result<Ptr> {
        memory::allocate(bytes)
    }

    unsafe fn free(&self, _space: Space, block: Ptr, bytes: usize) {
        // SAFETY: the caller passes what `allocate` was given and gave.
        unsafe { memory::free(block, bytes) }
    }

    fn queue(&self, kind: QueueKind) -> Result<Box<dyn Queue>> {
        let immediate = Immediate(self.cpu.clone());
        match kind {
            QueueKind::Blocking => Ok(Box::new(immediate)),
            QueueKind::Background => Ok(Box::new(HostQueue::new(immediate)?)),
            QueueKind::Cuda(_) => Err(error!(Unsupported, "cuda_stream is given, but the accelerator is on cpu")),
        }
    }
}

/// A queue that finishes each operation before it returns.
struct Immediate(Cpu);

impl Queue for Immediate {
    unsafe fn run(&mut self, op: &Op) -> Result<()> {
        // SAFETY: the caller vouches for the places that `op` names.
        unsafe { self.0.execute(op) }
    }

    fn set_deadline(&mut self, deadline: Option<Deadline>) {
        self.0.deadline = deadline;
    }

    fn mark(&mut self) -> Result<Arc<dyn Marker>> {
        Ok(Arc::new(Reached))
    }
}

struct Reached;

impl Marker for Reached {
    fn wait(&self) -> Result<()> {
        Ok(())
    }
}
