//! The screen of a metric that is no product: all pairs in f32, for a block of rows at a time.

use crate::backend::pair_ops::{self, Pairs, Vectors};
use crate::backend::search_ops::{Batch, Format, Segment, TILE_ROWS};
use crate::backend::{Device, Op, Ptr};
use crate::core::bound::QueryFrame;
use crate::core::error::Result;
use crate::core::metric::Metric;
use crate::core::stored::Stored;
use crate::runtime::Work;

/// A block's scores are read as soon as they are written, so they should stay in the last cache.
const MAX_SCORE_BYTES: usize = 32 << 20;
const _: () = assert!(MAX_SCORE_BYTES / size_of::<f32>() <= pair_ops::MAX_ROWS);

#[derive(Clone, Copy)]
pub struct QuickScores {
    /// For the largest batch and block.
    op: Pairs,
    scratch_bytes: usize,
}

impl QuickScores {
    /// How far a quick score may be from the exact one.
    pub fn frame(metric: Metric) -> QueryFrame {
        let tolerance = pair_ops::tolerance(metric, false);
        QueryFrame::of_tolerance(tolerance.relative, tolerance.absolute)
    }

    /// The largest blocks, of up to `rows`, for which the scores and their scratch each fit in `bytes`, if any do.
    pub fn plan(device: &dyn Device, format: Format, queries: usize, rows: usize, bytes: usize) -> Option<Self> {
        let Format { metric, dim, power, stored, .. } = format;
        let vectors = |count: usize, stored| Vectors { values: Ptr::NULL, count: count as u32, stored };
        let most =
            (bytes.min(MAX_SCORE_BYTES) / (queries * TILE_ROWS * size_of::<f32>())).min(rows.div_ceil(TILE_ROWS));
        let halvings = std::iter::successors(Some(most), |tiles| Some(tiles / 2)).take_while(|&tiles| tiles > 0);
        let mut plans = halvings.map(|tiles| {
            let score_stride = tiles * TILE_ROWS;
            let (queries, rows) = (vectors(queries, Stored::F32), vectors(score_stride, stored));
            let (scores, scratch) = (Ptr::NULL, Ptr::NULL);
            let op = Pairs { queries, rows, scores, score_stride, scratch, metric, dim, power, half: false };
            Self { op, scratch_bytes: device.pair_scratch(&op) }
        });
        plans.find(|plan| plan.scratch_bytes <= bytes)
    }

    pub fn allocate(mut self, work: &mut Work) -> Result<Self> {
        self.op.scores = work.scratch(self.op.queries.count as usize * self.op.score_stride * size_of::<f32>())?;
        self.op.scratch = work.scratch(self.scratch_bytes)?;
        Ok(self)
    }

    /// The segment's blocks, each as a segment of its own.
    pub fn blocks(&self, segment: Segment) -> impl Iterator<Item = Segment> + use<> {
        let (most, row_bytes) = (self.op.rows.count, self.op.rows.stored.row_bytes(self.op.dim as usize));
        (0..segment.count).step_by(most as usize).map(move |start| Segment {
            rows: segment.rows.add(start as usize * row_bytes),
            first_row: segment.first_row + start,
            count: most.min(segment.count - start),
            ..segment
        })
    }

    /// Gives the place of the scores, each query's padded to whole tiles.
    ///
    /// # Safety
    /// This has been allocated, the batch is no larger than was planned, and the block is one of [`Self::blocks`].
    pub unsafe fn compute(&self, work: &mut Work, batch: &Batch, block: &Segment) -> Result<Ptr> {
        let op = Pairs {
            queries: Vectors { values: batch.queries, count: batch.count, ..self.op.queries },
            rows: Vectors { values: block.rows, count: block.count, ..self.op.rows },
            score_stride: (block.count as usize).next_multiple_of(TILE_ROWS),
            ..self.op
        };
        // SAFETY: the caller's promise.
        unsafe { work.run(Op::Pairs(op)) }?;
        Ok(op.scores)
    }
}
