//! A query that several tasks offer exact keys to at once.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::backend::cpu::layout::{self, slice};
use crate::backend::cpu::search::best::Best;
use crate::backend::search_ops::{Batch, QueryState};
use crate::core::alloc;
use crate::core::bound::{self, QueryFrame};
use crate::core::error::Result;
use crate::core::key::Key;
use crate::core::metric::Metric;

pub struct Target<'a> {
    /// Its number in the batch.
    pub query: usize,
    pub values: &'a [f32],
    pub square_norm: f64,
    frame: QueryFrame,
    /// A copy of the list's threshold, so that most keys need no lock.
    threshold: AtomicU64,
    pub best: Mutex<Best<'a>>,
}

impl<'a> Target<'a> {
    /// The batch's queries that are still screening, which on this backend is every valid one.
    ///
    /// # Safety
    /// The batch has been prepared, and only these use its thresholds and lists while they live.
    pub unsafe fn all(batch: &'a Batch) -> Result<Vec<Self>> {
        let mut targets = alloc::with_capacity(batch.count as usize)?;
        for query in 0..batch.count as usize {
            // SAFETY: the caller's promise, and the query is in the batch.
            unsafe {
                let QueryState { mode, square_norm, threshold, frame, .. } = *layout::query_state(batch, query);
                if mode == QueryState::SCREENING {
                    let (values, best) =
                        (slice(batch.queries, query, batch.format.dim as usize), Best::of(batch, query));
                    targets.push(Self {
                        query,
                        values,
                        square_norm,
                        frame,
                        threshold: threshold.into(),
                        best: best.into(),
                    });
                }
            }
        }
        Ok(targets)
    }

    #[inline(always)]
    pub fn threshold(&self) -> Key {
        self.threshold.load(Ordering::Relaxed)
    }

    /// The screen's floor for the threshold as it now stands.
    pub fn floor(&self, metric: Metric) -> f32 {
        bound::floor(metric, &self.frame, self.threshold())
    }

    #[inline(never)]
    pub fn offer(&self, keys: impl Iterator<Item = Key>) {
        let mut best = self.best.lock();
        keys.for_each(|key| best.offer(key));
        best.tighten();
        self.threshold.store(best.threshold(), Ordering::Relaxed);
    }
}
