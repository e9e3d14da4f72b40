//! Scores a tile in a metric that has kernels of its own: by blocks where many pairs are wanted, else singly.

use super::block::ROWS;
use super::{Scorer, Target, pair, places};
use crate::backend::cpu::kernels::{Doubles, WithDoubles};
use crate::backend::cpu::search::rows::MAX_WIDENED;
use crate::backend::search_ops::{Format, TILE_ROWS};
use crate::core::key;

/// A block of longer rows would not stay in the cache.
const MAX_BLOCK_DIM: usize = 4096;
const _: () = assert!(ROWS * MAX_BLOCK_DIM <= MAX_WIDENED);
/// A query that wants fewer of a block's rows than this is quicker with each alone.
const LEAST_WANTED: u32 = 4;
/// What a single pair costs beside its elements, and what loading an element into a block does, in elements of a pair.
const PAIR_COST: usize = 128;
const LOAD_COST: usize = 6;

pub struct Tile<'a, 's, 't> {
    pub scorer: &'a mut Scorer<'s>,
    pub tile: usize,
    pub targets: &'a [Target<'t>],
    pub wanted: &'a [u128],
}

impl WithDoubles for Tile<'_, '_, '_> {
    #[inline(always)]
    unsafe fn run<D: Doubles>(mut self) {
        let any = self.wanted.iter().fold(0, |any, wanted| any | wanted);
        for offset in (0..TILE_ROWS).step_by(ROWS).filter(|offset| (any >> offset) as u16 != 0) {
            // SAFETY: the caller's promise.
            unsafe {
                let in_block = self.choose_takers(offset);
                if in_block {
                    self.score_block::<D>(offset);
                }
                if !in_block || self.scorer.takers.len() < self.targets.len() {
                    self.score_pairs::<D>(offset, if in_block { LEAST_WANTED } else { u32::MAX });
                }
            }
        }
    }
}

impl Tile<'_, '_, '_> {
    /// A bit for each row that the target wants of the block at `offset` in the tile.
    #[inline(always)]
    fn rows(&self, target: usize, offset: usize) -> u16 {
        const { assert!(ROWS == u16::BITS as usize && TILE_ROWS == u128::BITS as usize) };
        (self.wanted[target] >> offset) as u16
    }

    /// Says whether they repay loading the block.
    #[inline(always)]
    fn choose_takers(&mut self, offset: usize) -> bool {
        let (dim, mut pairs) = (self.scorer.format.dim as usize, 0);
        self.scorer.takers.clear();
        for target in 0..self.targets.len() {
            let count = self.rows(target, offset).count_ones();
            if count >= LEAST_WANTED {
                self.scorer.takers.push(target);
                pairs += count as usize;
            }
        }
        let Scorer { block, ordered, takers, .. } = &mut *self.scorer;
        let repays = dim <= MAX_BLOCK_DIM && pairs * (dim + PAIR_COST) >= ROWS * dim * LOAD_COST;
        repays && block.reserve(dim) && ordered.fill(&block.order, self.targets, takers)
    }

    #[inline(always)]
    unsafe fn score_block<D: Doubles>(&mut self, offset: usize) {
        let Scorer { segment, format, .. } = *self.scorer;
        let first = self.tile * TILE_ROWS + offset;
        let count = ROWS.min(segment.count as usize - first);
        // SAFETY: the block has a row that exists, and `count` stops at the last one.
        unsafe {
            self.scorer.block.load::<D>(format.metric, self.scorer.rows.get(first, count));
            let takers = &self.scorer.takers;
            let rest = if const { D::SUMS >= 6 } { self.take::<D, 6>(offset, takers) } else { takers };
            let rest = self.take::<D, 2>(offset, rest);
            self.take::<D, 1>(offset, rest);
        }
    }

    /// Scores the loaded block for `QUERIES` takers at a time, and gives those left over.
    #[inline(always)]
    unsafe fn take<'t, D: Doubles, const QUERIES: usize>(&self, offset: usize, takers: &'t [usize]) -> &'t [usize] {
        let (metric, (whole, rest)) = (self.scorer.format.metric, takers.as_chunks::<QUERIES>());
        let first = self.scorer.segment.first_row + (self.tile * TILE_ROWS + offset) as u32;
        for takers in whole {
            let mut queries = [(&[][..], 0.0); QUERIES];
            for (query, &taker) in queries.iter_mut().zip(takers) {
                let target = &self.targets[taker];
                let square = if metric.is_distance() { target.square() } else { target.prepared.square };
                *query = (self.scorer.ordered.get(taker), square);
            }
            // SAFETY: the caller's promise.
            let scores = unsafe { self.scorer.block.scores::<D, QUERIES>(metric, queries) };
            for (&taker, scores) in takers.iter().zip(&scores) {
                self.targets[taker].offer_block(metric, scores, first, self.rows(taker, offset));
            }
        }
        rest
    }

    /// Serves the targets that want fewer than `limit` of the block's rows.
    #[inline(always)]
    unsafe fn score_pairs<D: Doubles>(&mut self, offset: usize, limit: u32) {
        let Scorer { segment, format: Format { metric, .. }, .. } = *self.scorer;
        for (number, target) in self.targets.iter().enumerate() {
            let rows = self.rows(number, offset);
            if rows == 0 || rows.count_ones() >= limit {
                continue;
            }
            let (threshold, mut keys, mut kept) = (target.threshold(), [key::EMPTY; ROWS], 0);
            for row in places(rows) {
                let row = self.tile * TILE_ROWS + offset + row;
                // SAFETY: a row that is wanted exists, and the caller has the instructions.
                let score = unsafe {
                    pair::score::<D>(metric, target.values, target.prepared.square, self.scorer.rows.get(row, 1))
                };
                keys[kept] = key::of_score(metric, score, segment.first_row + row as u32);
                kept += usize::from(target.ranking.reaches(keys[kept], threshold));
            }
            if kept > 0 {
                target.offer(keys[..kept].iter().copied());
            }
        }
    }
}
