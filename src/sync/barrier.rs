//! A reusable barrier whose waits can time out.

use std::sync::Arc;

use super::monitor::{Deadline, Monitor};
use crate::core::error::{Result, ensure, error};

pub struct Barrier {
    parties: u64,
    state: Monitor<State>,
}

#[derive(Default)]
struct State {
    round: u64,
    arrived: u64,
    waits: u64,
}

impl Barrier {
    pub fn new(parties: u64) -> Result<Arc<Self>> {
        ensure!(parties > 0, InvalidArgument, "parties is 0; expected at least 1");
        Ok(Arc::new(Self { parties, state: Monitor::default() }))
    }

    /// Waits for every party, and says whether this one arrived last. A wait that runs out withdraws its arrival.
    pub fn wait(&self, deadline: Deadline) -> Result<bool> {
        let mut state = self.state.lock();
        state.waits += 1;
        state.arrived += 1;
        if state.arrived == self.parties {
            state.arrived = 0;
            state.round += 1;
            self.state.notify_all();
            return Ok(true);
        }
        let round = state.round;
        let mut state = self.state.wait(state, deadline, |state| state.round != round);
        if state.round != round {
            return Ok(false);
        }
        let arrived = state.arrived;
        state.arrived -= 1;
        Err(error!(Timeout, "the timeout passed with {arrived} of {} parties at the barrier", self.parties))
    }

    pub fn parties(&self) -> u64 {
        self.parties
    }

    /// The parties that have arrived for the current round.
    pub fn waiting(&self) -> u64 {
        self.state.lock().arrived
    }

    /// The waits begun so far, however they ended.
    pub fn waits(&self) -> u64 {
        self.state.lock().waits
    }
}
