//! One query's list of its best exact keys.

use crate::backend::cpu::layout::{self, slice_mut};
use crate::backend::search_ops::Batch;
use crate::core::key::Key;

pub struct Best<'a> {
    threshold: &'a mut Key,
    count: &'a mut u32,
    keys: &'a mut [Key],
    k: usize,
}

impl Best<'_> {
    /// # Safety
    /// The batch is as its description says, and nothing else uses this query's threshold or list meanwhile.
    pub unsafe fn of(batch: &Batch, query: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let (state, keys) = (layout::query_state(batch, query), slice_mut(batch.best, query, batch.best_room));
            Self { threshold: &mut (*state).threshold, count: &mut (*state).best, keys, k: batch.k as usize }
        }
    }

    pub fn threshold(&self) -> Key {
        *self.threshold
    }

    /// Keeps `key` if it reaches the threshold.
    #[inline(always)]
    pub fn offer(&mut self, key: Key) {
        self.keys[*self.count as usize] = key;
        *self.count += u32::from(key >= *self.threshold);
        if *self.count as usize == self.keys.len() {
            self.trim();
        }
    }

    /// Keeps the best `k` keys and, if there are as many, raises the threshold to the last of them.
    pub fn trim(&mut self) {
        let k = self.k;
        if k > 0 && *self.count as usize >= k {
            let last = bring_forward(self.keys(), k);
            *self.threshold = self.threshold().max(last);
            *self.count = k as u32;
        }
    }

    /// Trims if enough keys have come since the last time to repay it.
    pub fn tighten(&mut self) {
        if *self.count as usize >= 2 * self.k {
            self.trim();
        }
    }

    pub fn keys(&mut self) -> &mut [Key] {
        &mut self.keys[..*self.count as usize]
    }
}

/// Moves the `count` (at least 1) greatest keys to the front, and returns the least of them.
pub fn bring_forward(keys: &mut [Key], count: usize) -> Key {
    *keys.select_nth_unstable_by(count - 1, |a, b| b.cmp(a)).1
}
