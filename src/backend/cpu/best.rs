//! One query's list of its best exact keys.

use super::layout::{self, slice_mut};
use crate::backend::search_ops::{Batch, QueryState};
use crate::core::key::Key;

pub struct Best<'a> {
    pub state: &'a mut QueryState,
    keys: &'a mut [Key],
    k: usize,
}

impl Best<'_> {
    /// # Safety
    /// The batch is as its description says, and nothing else uses this query's state or list meanwhile.
    pub unsafe fn of(batch: &Batch, query: usize) -> Self {
        // SAFETY: the caller's promise.
        let (state, keys) =
            unsafe { (&mut *layout::query_state(batch, query), slice_mut(batch.best, query, batch.best_room)) };
        Self { state, keys, k: batch.k as usize }
    }

    /// Keeps `key` if it reaches the threshold.
    #[inline(always)]
    pub fn offer(&mut self, key: Key) {
        self.keys[self.state.best as usize] = key;
        self.state.best += u32::from(key >= self.state.threshold);
        if self.state.best as usize == self.keys.len() {
            self.trim();
        }
    }

    /// Keeps the best `k` keys and, if there are as many, raises the threshold to the last of them.
    pub fn trim(&mut self) {
        let k = self.k;
        if k > 0 && self.state.best as usize >= k {
            let last = bring_forward(self.keys(), k);
            self.state.threshold = self.state.threshold.max(last);
            self.state.best = k as u32;
        }
    }

    pub fn keys(&mut self) -> &mut [Key] {
        &mut self.keys[..self.state.best as usize]
    }
}

/// Moves the `count` (at least 1) greatest keys to the front, and returns the least of them.
pub fn bring_forward(keys: &mut [Key], count: usize) -> Key {
    *keys.select_nth_unstable_by(count - 1, |a, b| b.cmp(a)).1
}
