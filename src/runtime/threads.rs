//! An accelerator's private pool of host threads.

use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::core::error::{Result, error};
use crate::core::thread::Joined;

/// Dropping it waits for the threads to exit, so every clone of `pool` must be gone by then.
pub struct Threads {
    pub pool: Arc<ThreadPool>,
    // After `pool`, whose drop tells the threads to stop.
    _workers: Vec<Joined>,
}

impl Threads {
    pub fn start(count: usize) -> Result<Self> {
        let mut workers = Vec::new();
        let pool = ThreadPoolBuilder::new()
            .num_threads(count)
            .spawn_handler(|worker| {
                let started = Joined::spawn(format!("simsheaf-{}", worker.index()), || worker.run());
                workers.push(started.map_err(std::io::Error::other)?);
                Ok(())
            })
            .build()
            .map_err(|cause| error!(OutOfMemory, "could not start {count} threads: {cause}"))?;
        Ok(Self { pool: Arc::new(pool), _workers: workers })
    }
}
