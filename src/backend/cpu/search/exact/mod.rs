//! Scores chosen rows of a tile exactly for a group of queries.

mod bits;
mod block;
pub mod pair;
mod target;
mod tuned;

use std::marker::PhantomData;

use self::bits::BitBlock;
use self::block::{Block, ROWS};
pub use self::target::Target;
use self::tuned::Tile;
use crate::backend::cpu::kernels::Kernels;
use crate::backend::cpu::layout::{self, item};
use crate::backend::search_ops::{Format, Segment, TILE_ROWS};
use crate::core::key;
use crate::core::stored::Stored;
use crate::core::vector::Vector;

/// Evaluates `$tuned`, with `$value` naming the stored type, if the format has kernels of its own, and else `$other`.
macro_rules! with_tuned {
    ($format:expr, $value:ident => $tuned:expr, $other:expr) => {
        if $format.metric.is_plain_product() {
            $crate::core::stored::with_stored!($format.stored, $value => $tuned, bits => unreachable!("bits are counted"))
        } else {
            $other
        }
    };
}
pub(super) use with_tuned;

/// One task's means of scoring the rows of a segment.
pub struct Scorer<'a> {
    kernels: Kernels,
    segment: &'a Segment,
    format: Format,
    block: Block,
    bit_block: BitBlock,
    /// The targets that take the current block whole.
    takers: Vec<usize>,
}

impl<'a> Scorer<'a> {
    pub fn new(kernels: Kernels, segment: &'a Segment, format: Format) -> Self {
        Self { kernels, segment, format, block: Block::default(), bit_block: BitBlock::default(), takers: Vec::new() }
    }

    /// A bit for each of the tile's rows that exists.
    pub fn existing(&self, tile: usize) -> u128 {
        u128::MAX >> ((tile + 1) * TILE_ROWS).saturating_sub(self.segment.count as usize)
    }

    /// Offers each target the rows of `tile` that have a bit in its item of `wanted`.
    ///
    /// # Safety
    /// Those rows exist, and the targets are of the same format.
    pub unsafe fn score(&mut self, tile: usize, targets: &[Target], wanted: &[u128]) {
        let (kernels, format) = (self.kernels, self.format);
        // SAFETY: the caller's promise.
        unsafe {
            if format.stored == Stored::Bits && self.bit_block.reserve(format.row_bytes()) {
                return kernels.vectorised(
                    #[inline(always)]
                    || self.count_bits(tile, targets, wanted),
                );
            }
            with_tuned!(
                format,
                V => kernels.with_doubles(Tile::<V> { scorer: self, tile, targets, wanted, stored: PhantomData }),
                self.score_any(tile, targets, wanted)
            )
        }
    }

    #[inline(always)]
    unsafe fn count_bits(&mut self, tile: usize, targets: &[Target], wanted: &[u128]) {
        let (Format { metric, dim, .. }, width) = (self.format, self.format.row_bytes());
        let end = (self.segment.count as usize).min((tile + 1) * TILE_ROWS);
        for first in (tile * TILE_ROWS..end).step_by(ROWS) {
            let bytes = ROWS.min(end - first) * width;
            // SAFETY: the rows stop at the segment's count.
            let rows = unsafe { std::slice::from_raw_parts(item(self.segment.rows, first * width), bytes) };
            self.bit_block.load(metric, rows, width);
            for (target, wanted) in targets.iter().zip(wanted) {
                let scores = self.bit_block.scores(metric, dim, target.bits, target.ones);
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
                if key >= target.threshold() {
                    target.offer(std::iter::once(key));
                }
            }
        }
    }
}

/// The places of the bits that are set.
#[inline(always)]
fn places(mut mask: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        place
    })
}
