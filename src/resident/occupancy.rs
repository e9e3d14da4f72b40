//! How a task comes by a slot, waiting if the ring is full, and gives it back when it is done or given up.

use parking_lot::MutexGuard;

use super::Resident;
use super::flight::{Flight, NAP};
use super::slots::{Counts, Slots};
use crate::core::error::{Result, ensure};
use crate::sync::Deadline;

impl Resident {
    pub(super) fn take_slot(&self, deadline: Deadline, count: impl FnOnce(&mut Counts)) -> Result<usize> {
        let mut slots = self.slots.lock();
        self.reap(&mut slots);
        slots.counts.ring_waits += u64::from(slots.free.is_empty());
        loop {
            if let Some(slot) = slots.free.pop() {
                count(&mut slots.counts);
                return Ok(slot);
            }
            ensure!(
                !deadline.has_passed(),
                Timeout,
                "the timeout passed with the ring full: {} tasks are running, or done and not yet polled or waited for",
                self.options.ring_size
            );
            slots = match self.ring.as_ref().filter(|_| !slots.withdrawn.is_empty()) {
                None => self.slots.wait(slots, deadline, |slots| !slots.free.is_empty() || !slots.withdrawn.is_empty()),
                // Nothing gives notice when the kernel passes a withdrawn task.
                Some(ring) => {
                    MutexGuard::unlocked(&mut slots, || ring.resume().and_then(|()| ring.kernel().check()))?;
                    self.slots.wait(slots, Deadline::after_nanos(NAP.as_nanos() as u64), |slots| !slots.free.is_empty())
                }
            };
            self.reap(&mut slots);
        }
    }

    /// Gives the flight back if the deadline passes.
    pub(super) fn collect(&self, flight: Flight, deadline: Deadline) -> Result<Option<Flight>> {
        match flight.finish(deadline, self.accelerator.settings().power) {
            Ok(Some(outcome)) => {
                self.release(&mut self.slots.lock(), flight.slot);
                outcome.map(|()| None)
            }
            Ok(None) => Ok(Some(flight)),
            Err(error) => {
                self.give_up(flight);
                Err(error)
            }
        }
    }

    pub(super) fn release(&self, slots: &mut Slots<Flight>, slot: usize) {
        slots.release(slot);
        slots.counts.completed += 1;
        self.slots.notify_all();
    }

    pub(super) fn give_up(&self, flight: Flight) {
        let slot = flight.slot;
        match flight.give_up(&self.worker, self.accelerator.settings().power) {
            Some(sequence) => self.slots.lock().withdraw(slot, sequence),
            None => self.release(&mut self.slots.lock(), slot),
        }
        self.slots.notify_all();
    }

    /// Frees the slots of the withdrawn tasks that the kernel has passed.
    pub(super) fn reap(&self, slots: &mut Slots<Flight>) {
        let Some(ring) = &self.ring else { return };
        for place in (0..slots.withdrawn.len()).rev() {
            let (slot, sequence) = slots.withdrawn[place];
            let answer = ring.answer(slot, sequence);
            if answer.has(1) {
                answer.clear(1);
                slots.withdrawn.swap_remove(place);
                self.release(slots, slot);
            }
        }
    }
}
