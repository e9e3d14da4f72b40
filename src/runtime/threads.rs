//! An accelerator's private pool of host threads.

use std::sync::Arc;
use std::thread::JoinHandle;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::core::error::{Result, error};
use crate::core::thread;

/// Dropping it waits for the threads to exit, so every clone of `pool` must be gone by then.
pub struct Threads {
    pub pool: Arc<ThreadPool>,
    // After `pool`, whose drop tells the threads to stop.
    _workers: Joiner,
}

struct Joiner(Vec<JoinHandle<()>>);

impl Drop for Joiner {
    fn drop(&mut self) {
        for worker in self.0.drain(..) {
            // A job's panic goes to the call that started it, so there is nothing to learn here.
            let _ = worker.join();
        }
    }
}

impl Threads {
    pub fn start(count: usize) -> Result<Self> {
        let mut workers = Joiner(Vec::new());
        let pool = ThreadPoolBuilder::new()
            .num_threads(count)
            .spawn_handler(|worker| {
                workers.0.push(thread::spawn(format!("simsheaf-{}", worker.index()), || worker.run())?);
                Ok(())
            })
            .build()
            .map_err(|cause| error!(OutOfMemory, "could not start {count} threads: {cause}"))?;
        Ok(Self { pool: Arc::new(pool), _workers: workers })
    }
}
