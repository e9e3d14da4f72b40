//! One open device, with its memory pools and the queues that serve blocking calls.

use std::cell::Cell;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rayon::ThreadPool;

use super::cache::Cached;
use super::options::{Options, Power, Settings};
use super::pool::{Block, Limits, Pool, Usage};
use super::queues::QueuePool;
use super::selection::select;
use super::staging;
use super::stats::{Counts, Stats};
use super::stream::Progress;
use super::threads::Threads;
use super::work::Work;
use crate::backend::{self, Device, DeviceInfo, Setup, Space};
use crate::core::error::{Result, catch_panic};
use crate::core::thread_cache::ThreadCache;
use crate::sync::Deadline;

/// What is cached takes at most a byte for this many that are free.
const FREE_FOR_EACH_CACHED: usize = 3;

thread_local! {
    /// The deadline of the change that this thread is making, which all of its runs share.
    static CHANGE_DEADLINE: Cell<Option<Deadline>> = const { Cell::new(None) };
}

/// What must outlive every block and queue.
pub struct Hardware {
    pub device: Box<dyn Device>,
    // After `device`, which may hold the pool.
    threads: Threads,
}

pub struct Accelerator {
    // First, as a queue may hold the thread pool.
    queues: QueuePool,
    streams: Mutex<Vec<Weak<Progress>>>,
    shard_threads: Arc<ThreadCache>,
    pub(super) stats: Arc<Stats>,
    pub(super) memory: Arc<Pool>,
    /// Outside the memory limit, which is the device's.
    pub(super) mapped: Arc<Pool>,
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
            let device = backend::open(
                info,
                Setup {
                    threads: threads.pool.clone(),
                    tensor_cores: settings.tensor_cores,
                    sleep_in_waits: settings.power == Power::Low,
                },
            )?;
            Ok((Arc::new(Hardware { device, threads }), settings))
        })?;
        selection.lines().for_each(|line| log::info!("{line}"));
        let limits =
            Limits { total: settings.memory_limit, idle: settings.pool_bytes, block: settings.max_buffer_bytes };
        let on_host = Limits { total: backend::host_memory_bytes(), idle: 0, ..limits };
        Ok(Arc::new(Self {
            queues: QueuePool::new(settings.stream_count),
            streams: Mutex::default(),
            shard_threads: ThreadCache::new("simsheaf-shard"),
            stats: Arc::default(),
            memory: Pool::new(hardware.clone(), Space::Device, limits),
            mapped: Pool::new(hardware.clone(), Space::Mapped, on_host),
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

    pub fn threads(&self) -> &Arc<ThreadPool> {
        &self.hardware.threads.pool
    }

    /// For the other members' parts of a sharded index whose first shard is here.
    pub fn shard_threads(&self) -> &Arc<ThreadCache> {
        &self.shard_threads
    }

    pub fn memory_usage(&self) -> Usage {
        self.memory.usage()
    }

    /// How much more device memory the limit leaves room for.
    pub fn headroom(&self) -> usize {
        self.settings.memory_limit - self.memory_usage().in_use
    }

    /// The headroom, once what is cached has given way as far as it must for that to be `bytes`.
    pub fn make_room(&self, bytes: usize) -> usize {
        while self.headroom() < bytes && self.memory.cache.evict_over(0) {}
        self.headroom()
    }

    /// Keeps `value`, which holds `bytes` on the device or the host, until the memory is needed for something else.
    pub fn cache<T: Send + 'static>(&self, value: T, bytes: usize) -> Cached<T> {
        let cached = self.memory.cache.put(value, bytes);
        while self.memory.cache.evict_over(bytes.max(self.headroom() / FREE_FOR_EACH_CACHED)) {}
        cached
    }

    /// The most that can be placed in the host's memory.
    pub fn host_limit(&self) -> usize {
        self.mapped.limit()
    }

    /// Device memory with unspecified contents. It must outlive any [`Self::run`] that uses it.
    pub fn allocate(&self, bytes: usize) -> Result<Block> {
        self.memory.take(bytes)
    }

    /// When the calling thread's blocking call times out, if there is a timeout.
    pub fn deadline(&self) -> Option<Deadline> {
        self.settings.timeout_nanos.map(|nanos| CHANGE_DEADLINE.get().unwrap_or_else(|| Deadline::after_nanos(nanos)))
    }

    /// Runs `change` under one deadline, however many runs it makes.
    pub(super) fn under_one_deadline(&self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let outer = CHANGE_DEADLINE.replace(self.deadline());
        let result = catch_panic(change);
        CHANGE_DEADLINE.set(outer);
        result
    }

    /// Frees this thread's later runs from the operation timeout. It is for one of the library's, which no call is on.
    pub fn lift_deadline() {
        CHANGE_DEADLINE.set(Some(Deadline::after_nanos(u64::MAX)));
    }

    /// Runs `body` on a queue of its own, and waits for the work that it started, whether or not it failed.
    pub fn run<T>(&self, body: impl FnOnce(&mut Work) -> Result<T>) -> Result<T> {
        let deadline = self.deadline();
        let mut lease = self.queues.lease(self.device(), deadline.unwrap_or(Deadline::after_nanos(u64::MAX)))?;
        let mut work = Work::blocking(self, lease.queue(), deadline);
        body(&mut work).and_then(|value| work.wait().map(|()| value))
    }

    pub(super) fn watch(&self, stream: &Arc<Progress>) {
        let mut streams = self.streams.lock();
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(stream));
    }

    /// Waits for what has been queued on every stream so far, then reports one failure that nothing else has.
    pub fn synchronize(&self, deadline: Deadline) -> Result<()> {
        let streams: Vec<_> = self.streams.lock().iter().filter_map(Weak::upgrade).collect();
        let submitted: Vec<_> = streams.iter().map(|stream| stream.submitted()).collect();
        streams.iter().zip(submitted).try_for_each(|(stream, launches)| stream.wait_for(launches, deadline))?;
        streams.iter().try_for_each(|stream| stream.take_failure())
    }

    /// Loads the kernels and makes a queue, so that no later call pays for either.
    pub fn warm_up(&self) -> Result<()> {
        self.device().load_kernels()?;
        self.run(|_| Ok(()))
    }

    /// Gives idle memory back until the pool has no more than `bytes`. Idle staging goes too.
    pub fn trim(&self, bytes: usize) {
        self.memory.trim(bytes);
        self.staging.trim(0);
    }

    pub fn counts(&self) -> Counts {
        self.stats.read()
    }

    pub fn reset_stats(&self) {
        self.stats.reset();
        self.memory.reset_peak();
    }
}
