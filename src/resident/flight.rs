//! A task on its way, and waiting for it or giving it up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::outputs::{Found, Outputs};
use super::ring::Ring;
use super::worker::{Promise, Worker};
use crate::core::error::Result;
use crate::runtime::Power;
use crate::sync::Deadline;

/// A wait for the kernel spins this long, then shares its core, and after `BEFORE_SLEEP` sleeps between looks.
const BEFORE_YIELD: Duration = Duration::from_micros(50);
const BEFORE_SLEEP: Duration = Duration::from_millis(1);
pub const NAP: Duration = Duration::from_micros(50);
/// Looks at the answer between readings of the clock.
const SPINS: usize = 16;

pub struct Flight {
    pub slot: usize,
    pub outputs: Outputs,
    pub runner: Runner,
    /// What the task reads. A tensor's deleter may wait for the worker, so the worker must not be the last to hold one.
    pub _held: Box<dyn Send>,
}

pub enum Runner {
    Kernel { ring: Arc<Ring>, sequence: u64, submitted: Instant },
    Worker(Promise<Found>),
}

impl Flight {
    /// Waits until the task is done or the deadline passes. If it is done, this writes its outputs and gives its
    /// outcome. An error means that the kernel cannot run.
    pub fn finish(&self, deadline: Deadline, power: Power) -> Result<Option<Result<()>>> {
        let (ring, sequence, submitted) = match &self.runner {
            Runner::Kernel { ring, sequence, submitted } => (ring, *sequence, submitted),
            Runner::Worker(promise) => {
                return Ok(promise.take(deadline).map(|found| found.map(|found| self.outputs.write_found(&found))));
            }
        };
        let answer = ring.answer(self.slot, sequence);
        loop {
            for _ in 0..SPINS {
                if let Some(words) = self.outputs.answered(answer) {
                    self.outputs.write_answer(answer, words);
                    answer.clear(words);
                    return Ok(Some(Ok(())));
                }
                std::hint::spin_loop();
            }
            ring.resume()?;
            let age = submitted.elapsed();
            if age > BEFORE_SLEEP {
                ring.kernel().check()?;
            }
            if deadline.has_passed() {
                return Ok(None);
            }
            rest(age, power);
        }
    }

    /// Returns once the task can read no buffer, whose memory may be the caller's. If the kernel has yet to pass its
    /// entry, the slot is still in use, and this gives its sequence number.
    pub fn give_up(self, worker: &Worker, power: Power) -> Option<u64> {
        let (ring, sequence, submitted) = match &self.runner {
            Runner::Kernel { ring, sequence, submitted } => (ring, *sequence, submitted),
            Runner::Worker(promise) => {
                if !worker.cancel(promise) && matches!(self.outputs, Outputs::Scan { .. }) {
                    promise.take(Deadline::after_nanos(u64::MAX));
                }
                return None;
            }
        };
        let answer = ring.answer(self.slot, sequence);
        loop {
            if let Some(words) = self.outputs.answered(answer) {
                answer.clear(words);
                return None;
            } else if ring.withdraw(self.slot, sequence) || ring.kernel().check().is_err() {
                return Some(sequence);
            }
            rest(submitted.elapsed(), power);
        }
    }
}

/// Between looks at a task of that age.
fn rest(age: Duration, power: Power) {
    if age > if power == Power::Low { BEFORE_YIELD } else { BEFORE_SLEEP } {
        std::thread::sleep(NAP);
    } else if age > BEFORE_YIELD {
        std::thread::yield_now();
    }
}
