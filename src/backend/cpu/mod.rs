//! The CPU backend: host memory, a private thread pool, and kernels chosen for the processor at run time.

mod cgroup;
mod copy;
mod crew;
mod graph;
mod kernels;
mod layout;
mod machine;
mod memory;
mod pairs;
mod parallel;
mod search;
mod values;

use std::sync::Arc;

use rayon::ThreadPool;

use self::kernels::Kernels;
pub use self::machine::memory_bytes as host_memory_bytes;
pub use self::memory::{allocate, free};
pub use self::search::gathered::Gathered;
use super::host_queue::HostQueue;
use super::pair_ops::Pairs;
use super::search_ops::{Batch, SearchShape};
use super::{Backend, Device, DeviceInfo, Marker, Op, Ptr, Queue, QueueKind, Reached, Space};
use crate::core::error::{Result, ensure, error};

use crate::sync::Deadline;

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
        cache_bytes: 0,
        memory_bytes,
        max_buffer_bytes: memory_bytes,
        tensor_cores: false,
        host_memory: true,
        software: false,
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
                Op::Values(ref op) => values::run(self, op),
                Op::Search(ref op) => search::run(self, op)?,
                Op::Small(_) => unreachable!("no search is small on the CPU"),
                Op::Pairs(ref op) => pairs::run(self, op),
                Op::Graph(ref op) => graph::run(self, op)?,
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
        search::shape(&self.cpu)
    }

    fn pair_scratch(&self, op: &Pairs) -> usize {
        pairs::scratch(&self.cpu, op)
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
            QueueKind::Background => Ok(Box::new(HostQueue::new(immediate, &HostQueue::threads())?)),
            QueueKind::Cuda(_) => Err(error!(Unsupported, "cuda_stream is given, but the accelerator is on cpu")),
        }
    }
}

/// A queue that finishes each operation before it returns.
#[derive(Clone)]
pub struct Immediate(Cpu);

impl Immediate {
    /// One that does the f64 work of a GPU which has none. It makes codes for that GPU, so it must not screen.
    pub fn for_gpu(threads: Arc<ThreadPool>) -> Result<Self> {
        let mut kernels = Kernels::choose()?;
        kernels.for_gpu = true;
        Ok(Self(Cpu { kernels, threads, deadline: None }))
    }

    /// Scores rows of the segment that starts at `first_row`, and offers them to their queries' best lists.
    ///
    /// # Safety
    /// The batch is on the host and has been prepared, and each item is for a different valid query of it.
    pub unsafe fn offer(&self, batch: &Batch, first_row: u32, gathered: &[Gathered]) {
        // SAFETY: the caller's promise.
        unsafe { search::gathered::offer(&self.0, batch, first_row, gathered) }
    }
}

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
