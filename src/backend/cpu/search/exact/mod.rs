//! Scores chosen rows of a tile exactly for a group of queries.

mod bits;
mod block;
mod order;
pub mod pair;
mod target;
mod tuned;

use self::bits::BitBlock;
use self::block::{Block, ROWS};
use self::order::OrderedQueries;
pub use self::target::Target;
use self::tuned::Tile;
use super::rows::{MAX_WIDENED, Rows};
use crate::backend::cpu::kernels::{Kernels, score_bits};
use crate::backend::cpu::layout::{self, item};
use crate::backend::search_ops::{Format, Segment, TILE_ROWS};
use crate::core::key;
use crate::core::stored::Stored;
use crate::core::vector::Vector;

/// Fewer queries than this do not repay transposing rows of bits.
const LEAST_FOR_BIT_BLOCKS: usize = 4;

/// Whether the format has kernels of its own.
pub fn is_tuned(format: Format) -> bool {
    format.metric.is_plain_product() && (format.stored == Stored::F32 || format.dim as usize <= MAX_WIDENED)
}

/// One task's means of scoring the rows of a segment.
pub struct Scorer<'a> {
    kernels: Kernels,
    segment: &'a Segment,
    format: Format,
    rows: Rows,
    block: Block,
    ordered: OrderedQueries,
    bit_block: BitBlock,
    /// The targets that take the current block whole.
    takers: Vec<usize>,
}

impl<'a> Scorer<'a> {
    pub fn new(kernels: Kernels, segment: &'a Segment, format: Format) -> Self {
        Self {
            kernels,
            segment,
            format,
            rows: Rows::new(segment, format),
            block: Block::default(),
            ordered: OrderedQueries::default(),
            bit_block: BitBlock::default(),
            takers: Vec::new(),
        }
    }

    /// Offers each target the rows of `tile` that have a bit in its item of `wanted`.
    ///
    /// # Safety
    /// Those rows exist, and the targets are of the same format.
    pub unsafe fn score(&mut self, tile: usize, targets: &[Target], wanted: &[u128]) {
        let (kernels, format) = (self.kernels, self.format);
        // SAFETY: the caller's promise.
        unsafe {
            if is_tuned(format) {
                kernels.with_doubles(Tile { scorer: self, tile, targets, wanted });
            } else if format.stored == Stored::Bits {
                kernels.vectorised(
                    #[inline(always)]
                    || self.count_bits(tile, targets, wanted),
                );
            } else {
                self.score_any(tile, targets, wanted);
            }
        }
    }

    #[inline(always)]
    unsafe fn count_bits(&mut self, tile: usize, targets: &[Target], wanted: &[u128]) {
        let (Format { metric, dim, .. }, width) = (self.format, self.format.row_bytes());
        let in_blocks = targets.len() >= LEAST_FOR_BIT_BLOCKS && self.bit_block.reserve(width);
        let end = (self.segment.count as usize).min((tile + 1) * TILE_ROWS);
        for first in (tile * TILE_ROWS..end).step_by(ROWS) {
            let bytes = ROWS.min(end - first) * width;
            // SAFETY: the rows stop at the segment's count.
            let rows = unsafe { std::slice::from_raw_parts(item(self.segment.rows, first * width), bytes) };
            if in_blocks {
                self.bit_block.load(metric, rows, width);
            }
            for (target, wanted) in targets.iter().zip(wanted) {
                let mut scores = [0.0; ROWS];
                if in_blocks {
                    scores = self.bit_block.scores(metric, dim, target.bits, target.ones);
                } else {
                    for (score, row) in scores.iter_mut().zip(rows.chunks_exact(width)) {
                        *score = score_bits(metric, dim, target.bits, row);
                    }
                }
                let rows = (wanted >> (first % TILE_ROWS)) as u16;
                target.offer_block(metric, &scores, self.segment.first_row + first as u32, rows);
            }
        }
    }

    /// A row is prepared once for all the targets.
    unsafe fn score_any(&self, tile: usize, targets: &[Target], wanted: &[u128]) {
        let (Format { metric, power, .. }, any) = (self.format, wanted.iter().fold(0, |any, wanted| any | wanted));
        for place in (0..TILE_ROWS).filter(|place| any >> place & 1 == 1) {
            let number = tile * TILE_ROWS + place;
            // SAFETY: a row that is wanted exists.
            let row = unsafe { layout::row(self.segment, &self.format, number) };
            let of_row = self.kernels.prepare(metric, row);
            for (target, _) in targets.iter().zip(wanted).filter(|&(_, wanted)| wanted >> place & 1 == 1) {
                let query = (Vector::of(target.values), &target.prepared);
                let score = self.kernels.score(metric, power, query, (row, &of_row));
                let key = key::of_score(metric, score, self.segment.first_row + number as u32);
                if target.ranking.reaches(key, target.threshold()) {
                    target.offer(std::iter::once(key));
                }
            }
        }
    }
}

/// The places of the bits that are set.
#[inline(always)]
pub fn places(mut mask: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        place
    })
}
