//! One count of the times that any index's rows were written, or a buffer or a mask was given memory.
//!
//! A kernel that began before such a time is not to read what came of it. It may have stale rows in its cache, and a
//! memory checker knows only the allocations that preceded its launch.

use std::sync::atomic::{AtomicU64, Ordering};

static EPOCH: AtomicU64 = AtomicU64::new(0);

/// All that has an epoch no later than this is ready.
pub fn now() -> u64 {
    EPOCH.load(Ordering::Acquire)
}

/// Gives the epoch of what has just been made ready.
pub fn advance() -> u64 {
    EPOCH.fetch_add(1, Ordering::AcqRel) + 1
}
