//! A query as one task's screen kernels see it, and how they hand it candidates.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{CACHE_LINE, prefetch};
use crate::backend::cpu::layout::{self, item};
use crate::backend::search_ops::{Batch, TILE_ROWS};
use crate::core::bound::QueryTerms;
use crate::core::key::{self, Key};

pub struct Probe<'a> {
    pub codes: &'a [i8],
    pub terms: QueryTerms,
    /// What the sum of each run of products starts from, to cancel the bias of the row's codes.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub starts: &'a [i32],
    offered: &'a AtomicU32,
    candidates: *mut Key,
    room: usize,
    /// This many rows offered together are cheaper to score at once than to keep.
    crowd: u32,
    /// Past this many candidates the screen is doing badly. The queries then want the same rows, and a third is a crowd.
    plenty: usize,
    /// A bit for each row of the current tile that was offered and not kept. The task must score these itself.
    pub spilled: Cell<u128>,
    tile: &'a TileState,
}

/// What a task's probes share about its current tile.
#[derive(Default)]
pub struct TileState {
    /// A bit for each row that may be offered.
    pub shown: Cell<u128>,
    /// Set along with any bit of any probe's `spilled`.
    pub any_spilled: Cell<bool>,
    /// Whether no other task has these queries meanwhile, so that their counters need no locked instruction.
    pub alone: bool,
}

impl<'a> Probe<'a> {
    /// # Safety
    /// The query is in the batch and has been prepared, and `starts` are its own. Only probes use its candidates while this lives.
    pub unsafe fn of(batch: &'a Batch, query: usize, starts: &'a [i32], crowd: u32, tile: &'a TileState) -> Self {
        // SAFETY: the caller's promise.
        let (codes, terms, offered) = unsafe {
            (
                layout::slice::<i8>(batch.codes, query, batch.format.code_dim as usize),
                *layout::query_terms(batch, query),
                AtomicU32::from_ptr(&raw mut (*layout::query_state(batch, query)).candidates),
            )
        };
        let room = batch.candidate_room;
        let candidates = item(batch.candidates, query * room);
        let plenty = 128 * (batch.k as usize + 8);
        Self { codes, terms, starts, offered, candidates, room, crowd, plenty, spilled: Cell::new(0), tile }
    }

    /// Offers row `first_row + i`, with the bound `uppers[i]`, for each bit `i` of `rows`.
    #[inline(always)]
    pub fn offer(&self, first_row: u32, mut rows: u64, uppers: &[f32]) {
        rows &= (self.tile.shown.get() >> (first_row % TILE_ROWS as u32)) as u64;
        if rows == 0 {
            return;
        }
        let (count, offered) = (rows.count_ones(), self.offered.load(Ordering::Relaxed) as usize);
        let keeps = offered < self.room && count < if offered < self.plenty { self.crowd } else { self.crowd / 3 };
        let first = if keeps { self.claim(offered, count) } else { self.room };
        for slot in first..self.room.min(first + count as usize) {
            let lane = rows.trailing_zeros();
            rows &= rows - 1;
            // SAFETY: the slot is within the room, and this call claimed it.
            unsafe { self.candidates.add(slot).write(key::pack(uppers[lane as usize], first_row + lane)) };
        }
        if rows != 0 {
            self.spilled.set(self.spilled.get() | u128::from(rows) << (first_row % TILE_ROWS as u32));
            self.tile.any_spilled.set(true);
        }
    }

    /// The first of `count` new slots. A task fills too many lists at once for the processor to foresee their writes.
    #[inline(always)]
    fn claim(&self, offered: usize, count: u32) -> usize {
        let first = if self.tile.alone {
            self.offered.store(offered as u32 + count, Ordering::Relaxed);
            offered
        } else {
            self.offered.fetch_add(count, Ordering::Relaxed) as usize
        };
        let next = self.candidates.wrapping_add(first + count as usize);
        for line in 1..=2 {
            prefetch(next.wrapping_byte_add(line * CACHE_LINE - 1));
        }
        first
    }
}
