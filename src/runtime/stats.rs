//! An accelerator's counters.

use std::time::Duration;

use parking_lot::Mutex;

/// What a launch counts as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Compute,
    Transfer,
}

#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub uploaded: u64,
    pub downloaded: u64,
    /// Between buffers.
    pub copied: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub computes: u64,
    pub transfers: u64,
    pub compute_time: Duration,
    pub transfer_time: Duration,
    pub traffic: Traffic,
}

#[derive(Default)]
pub struct Stats(Mutex<Counts>);

impl Stats {
    pub fn read(&self) -> Counts {
        *self.0.lock()
    }

    pub fn reset(&self) {
        *self.0.lock() = Counts::default();
    }

    pub fn count_launch(&self, activity: Activity, time: Duration) {
        let counts = &mut *self.0.lock();
        let (launches, total) = match activity {
            Activity::Compute => (&mut counts.computes, &mut counts.compute_time),
            Activity::Transfer => (&mut counts.transfers, &mut counts.transfer_time),
        };
        *launches += 1;
        *total += time;
    }

    pub fn count_traffic(&self, traffic: Traffic) {
        let total = &mut self.0.lock().traffic;
        total.uploaded += traffic.uploaded;
        total.downloaded += traffic.downloaded;
        total.copied += traffic.copied;
    }
}
