//! The queues that serve blocking calls: made on demand, up to a limit, and one call's at a time.

use crate::backend::{Device, Queue, QueueKind};
use crate::core::error::{Result, ensure};
use crate::sync::{Deadline, Monitor};

pub struct QueuePool {
    limit: usize,
    state: Monitor<State>,
}

#[derive(Default)]
struct State {
    idle: Vec<Box<dyn Queue>>,
    leased: usize,
}

pub struct Lease<'a> {
    pool: &'a QueuePool,
    queue: Option<Box<dyn Queue>>,
}

impl QueuePool {
    pub fn new(limit: usize) -> Self {
        Self { limit, state: Monitor::default() }
    }

    pub fn lease(&self, device: &dyn Device, deadline: Deadline) -> Result<Lease<'_>> {
        let mut state = self.state.wait(self.state.lock(), deadline, |state| state.leased < self.limit);
        ensure!(
            state.leased < self.limit,
            Timeout,
            "the operation timeout passed while all {} streams were busy",
            self.limit
        );
        state.leased += 1;
        let mut lease = Lease { pool: self, queue: state.idle.pop() };
        drop(state);
        if lease.queue.is_none() {
            lease.queue = Some(device.queue(QueueKind::Blocking)?);
        }
        Ok(lease)
    }
}

impl Lease<'_> {
    pub fn queue(&mut self) -> &mut dyn Queue {
        self.queue.as_deref_mut().expect("a lease is handed out with its queue")
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        state.idle.extend(self.queue.take());
        state.leased -= 1;
        self.pool.state.notify_all();
    }
}
