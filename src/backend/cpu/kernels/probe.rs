//! A query as the screen's kernels see it, and how they hand it candidates.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::backend::cpu::layout::{self, CODE_BIAS, item};
use crate::backend::search_ops::Batch;
use crate::core::bound::QueryTerms;
use crate::core::key::{self, Key};

pub struct Probe<'a> {
    pub codes: &'a [i8],
    pub terms: QueryTerms,
    /// What a product starts from, to cancel the bias of the row's codes.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub start: i32,
    offered: &'a AtomicU32,
    candidates: *mut Key,
    room: usize,
}

// SAFETY: a slot of `candidates` is written only by the thread that claimed it from `offered`.
unsafe impl Sync for Probe<'_> {}

impl<'a> Probe<'a> {
    /// # Safety
    /// The query is in the batch and has been prepared. Only the probe uses its candidates while it lives.
    pub unsafe fn of(batch: &'a Batch, query: usize) -> Self {
        // SAFETY: the caller's promise.
        let (codes, terms, offered) = unsafe {
            (
                layout::slice::<i8>(batch.codes, query, batch.format.code_dim as usize),
                *layout::query_terms(batch, query),
                AtomicU32::from_ptr(&raw mut (*layout::query_state(batch, query)).candidates),
            )
        };
        let start = -i32::from(CODE_BIAS) * codes.iter().map(|&code| i32::from(code)).sum::<i32>();
        let room = batch.candidate_room;
        Self { codes, terms, start, offered, candidates: item(batch.candidates, query * room), room }
    }

    /// Offers row `first_row + i`, with the bound `uppers[i]`, for each bit `i` of `rows`.
    #[inline(always)]
    pub fn offer(&self, first_row: u32, mut rows: u64, uppers: &[f32]) {
        let count = rows.count_ones();
        let first = self.offered.fetch_add(count, Ordering::Relaxed) as usize;
        if first + count as usize > self.room {
            // The count now shows that candidates were lost, so none of them will be read.
            return;
        }
        for slot in first..first + count as usize {
            let lane = rows.trailing_zeros();
            rows &= rows - 1;
            // SAFETY: the slot is within the room, and this call claimed it.
            unsafe { self.candidates.add(slot).write(key::pack(uppers[lane as usize], first_row + lane)) };
        }
    }
}
