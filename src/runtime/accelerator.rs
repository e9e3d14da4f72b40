//! One open device, with its memory pools and the queues that serve blocking calls.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::ThreadPool;

use super::options::{Options, Settings};
use super::pool::{Block, Limits, Pool, Usage};
use super::selection::select;
use super::staging;
use super::threads::Threads;
use super::work::Work;
use crate::backend::{self, Device, DeviceInfo, Queue, Space};
use crate::core::error::Result;

/// What must outlive every block and queue.
pub struct Hardware {
    pub device: Box<dyn Device>,
    // After `device`, which may hold the pool.
    threads: Threads,
}

pub struct Accelerator {
    // First, as a queue may hold the thread pool.
    idle_queues: Mutex<Vec<Box<dyn Queue>>>,
    pub(super) memory: Arc<Pool>,
    pub(super) staging: Arc<Pool>,
    hardware: Arc<Hardware>,
    settings: Settings,
    selection: String,
}

impl Accelerator {
    pub fn open(options: &Options) -> Result<Arc<Self>> {
        options.check()?;
        let ((hardware, settings), selection) = select(options, |info| {
            let settings = options.resolve(&info);
            let threads = Threads::start(settings.cpu_threads)?;
            let device = backend::open(info, threads.pool.clone())?;
            Ok((Arc::new(Hardware { device, threads }), settings))
        })?;
        selection.lines().for_each(|line| log::info!("{line}"));
        let limits =
            Limits { total: settings.memory_limit, idle: settings.pool_bytes, block: settings.max_buffer_bytes };
        Ok(Arc::new(Self {
            idle_queues: Mutex::default(),
            memory: Pool::new(hardware.clone(), Space::Device, limits),
            staging: Pool::new(hardware.clone(), Space::Staging, staging::LIMITS),
            hardware,
            settings,
            selection,
        }))
    }

    pub fn device(&self) -> &dyn Device {
        &*self.hardware.device
    }

    pub fn info(&self) -> &DeviceInfo {
        self.hardware.device.info()
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn selection(&self) -> &str {
        &self.selection
    }

    pub fn threads(&self) -> &ThreadPool {
        &self.hardware.threads.pool
    }

    pub fn memory_usage(&self) -> Usage {
        self.memory.usage()
    }

    /// Device memory with unspecified contents. It must outlive any [`Self::run`] that uses it.
    pub fn allocate(&self, bytes: usize) -> Result<Block> {
        self.memory.take(bytes)
    }

    /// Runs `body` on a queue of its own, and waits for the work that it started, whether or not it failed.
    pub fn run<T>(&self, body: impl FnOnce(&mut Work) -> Result<T>) -> Result<T> {
        let idle = self.idle_queues.lock().pop();
        let mut queue = idle.map_or_else(|| self.device().queue(), Ok)?;
        let mut work = Work::new(self, &mut *queue);
        let result = body(&mut work).and_then(|value| work.wait().map(|()| value));
        drop(work);
        self.idle_queues.lock().push(queue);
        result
    }
}
