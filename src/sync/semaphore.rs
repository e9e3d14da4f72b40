//! A counting semaphore that serves requests in the order they came, so small ones cannot starve a large one.

use std::collections::VecDeque;
use std::sync::Arc;

use super::monitor::{Deadline, Monitor};
use crate::core::error::{Result, ensure, error};

pub struct Semaphore {
    state: Monitor<State>,
}

#[derive(Default)]
struct State {
    available: u64,
    /// The tickets of the waiting requests, oldest first.
    queue: VecDeque<u64>,
    next_ticket: u64,
}

impl Semaphore {
    pub fn new(permits: u64) -> Arc<Self> {
        Arc::new(Self { state: Monitor::new(State { available: permits, ..State::default() }) })
    }

    /// Takes all of `permits` or none.
    pub fn acquire(&self, permits: u64, deadline: Deadline) -> Result<()> {
        let mut state = self.state.lock();
        if state.take_at_once(permits) {
            return Ok(());
        }
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        state.queue.push_back(ticket);
        let servable = |state: &State| state.queue.front() == Some(&ticket) && state.available >= permits;
        let mut state = self.state.wait(state, deadline, servable);
        let served = servable(&state);
        let ahead = state.queue.partition_point(|&other| other < ticket);
        state.queue.remove(ahead);
        // Served or not, this request may have been all that held up the next.
        self.state.notify_all();
        let available = state.available;
        ensure!(
            served,
            Timeout,
            "the timeout passed waiting for {permits} permits, with {available} available and {ahead} requests ahead"
        );
        state.available -= permits;
        Ok(())
    }

    pub fn try_acquire(&self, permits: u64) -> bool {
        self.state.lock().take_at_once(permits)
    }

    pub fn release(&self, permits: u64) -> Result<()> {
        let mut state = self.state.lock();
        let available = state.available;
        state.available = available.checked_add(permits).ok_or_else(|| {
            error!(
                Limit,
                "permits is {permits}; expected at most {}, as {available} are available",
                u64::MAX - available
            )
        })?;
        self.state.notify_all();
        Ok(())
    }

    pub fn available(&self) -> u64 {
        self.state.lock().available
    }

    /// The requests that are waiting now.
    pub fn waiting(&self) -> u64 {
        self.state.lock().queue.len() as u64
    }
}

impl State {
    fn take_at_once(&mut self, permits: u64) -> bool {
        let taken = permits == 0 || (self.queue.is_empty() && self.available >= permits);
        if taken {
            self.available -= permits;
        }
        taken
    }
}
