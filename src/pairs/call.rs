//! One call: checks its arrays, then takes the matrix a tile at a time, copying only what is not usable where it lies.

use std::ops::Range;

use super::tiling::{self, Limits, Shape};
use crate::backend::pair_ops::{self, Pairs, Vectors};
use crate::backend::{MAX_DIM, Op, Ptr};
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure};
use crate::core::metric::Metric;
use crate::core::stored::Stored;
use crate::runtime::{Accelerator, Activity, Array, Launch, Precision, Work, check_disjoint};

const SCRATCH_BYTES: usize = 256 << 20;
/// A timeout is noticed between tiles, so under one a tile has at most this many terms for each of the device's units.
const TIMED_TERMS: usize = 1 << 28;
const SCORE_BYTES: usize = size_of::<f32>();

pub struct Similarity {
    pub queries: Array,
    pub rows: Array,
    pub scores: Array,
    pub metric: Metric,
    pub power: f64,
    /// `None` for the accelerator's.
    pub precision: Option<Precision>,
}

impl Similarity {
    pub fn run(&self, accelerator: &Accelerator, launch: &Launch) -> Result<()> {
        self.check_arrays()?;
        let op = self.operation(accelerator.settings().precision)?;
        launch.submit(accelerator, Activity::Compute, |work| {
            if self.scores.len() == 0 {
                return Ok(());
            }
            let tile = self.choose_tile(work, accelerator, op, launch.stream.is_none())?;
            let scratch = work.scratch(accelerator.device().pair_scratch(&sized(op, tile)))?;
            self.run_tiles(work, Pairs { scratch, ..op }, tile)
        })
    }

    fn check_arrays(&self) -> Result<()> {
        let Self { queries, rows, scores, .. } = self;
        for side in [queries, rows] {
            side.expect_dtype(Dtype::VECTORS)?;
            self.metric.check_stored(format_args!("{}.dtype", side.name()), Stored::nearest(side.dtype()))?;
        }
        scores.expect_dtype(&[Dtype::F32])?;
        let dim = queries.cols();
        ensure!(dim > 0, InvalidArgument, "queries.cols is 0; expected a dimension of at least 1");
        ensure!(dim <= MAX_DIM, Limit, "queries.cols is {dim}; expected a dimension of at most {MAX_DIM}");
        for (name, given, expected, why) in [
            ("rows.cols", rows.cols(), dim, "the dimension of the queries"),
            ("scores.rows", scores.rows(), queries.rows(), "one for each query"),
            ("scores.cols", scores.cols(), rows.rows(), "one for each row"),
        ] {
            ensure!(given == expected, InvalidArgument, "{name} is {given}; expected {why}, {expected}");
        }
        check_disjoint(&[Some(queries), Some(rows)], &[Some(scores)])
    }

    /// The operation, with no vectors or places yet.
    fn operation(&self, usual: Precision) -> Result<Pairs> {
        let metric = self.metric.with_power(self.power)?;
        let has_half = pair_ops::has_half(self.metric);
        ensure!(
            has_half || self.precision != Some(Precision::Half),
            Unsupported,
            "options.precision is HALF; expected FULL for {}, as only cosine, dot, pearson, l2 and sql2 have it",
            self.metric.name()
        );
        let (queries, rows) = match [&self.queries, &self.rows].map(|side| Stored::nearest(side.dtype())) {
            [queries, rows] if queries == rows => (queries, rows),
            [_, Stored::Bits] => (Stored::F32, Stored::F32),
            [_, rows] => (Stored::F32, rows),
        };
        let [queries, rows] = [queries, rows].map(|stored| Vectors { values: Ptr::NULL, count: 0, stored });
        let half = has_half && self.precision.unwrap_or(usual) == Precision::Half;
        let (dim, power) = (self.queries.cols() as u32, self.power);
        Ok(Pairs { queries, rows, scores: Ptr::NULL, score_stride: 0, scratch: Ptr::NULL, metric, dim, power, half })
    }

    fn choose_tile(&self, work: &mut Work, accelerator: &Accelerator, op: Pairs, blocking: bool) -> Result<Shape> {
        let (settings, dim) = (accelerator.settings(), op.dim as usize);
        let timed_pairs = accelerator.info().compute_units.max(1) * TIMED_TERMS / dim;
        let limits = Limits {
            queries: settings.batch_queries.min(pair_ops::MAX_QUERIES),
            rows: pair_ops::MAX_ROWS,
            // A block that is reused may be twice the size asked for, and a new one an eighth more.
            scratch: SCRATCH_BYTES.min(work.headroom() / 5 * 2),
            block: settings.max_buffer_bytes,
            pairs: if blocking && settings.timeout_nanos.is_some() { timed_pairs } else { usize::MAX },
        };
        let [query_copy, query_converted] = vector_scratch(work, &self.queries, op.queries.stored)?;
        let [row_copy, row_converted] = vector_scratch(work, &self.rows, op.rows.stored)?;
        let score_copy = if work.strided(&self.scores)?.is_some() { 0 } else { SCORE_BYTES };
        Ok(tiling::choose(Shape { queries: self.queries.rows(), rows: self.rows.rows() }, &limits, |tile| {
            let Shape { queries, rows } = tile;
            [
                queries * query_copy,
                queries * query_converted,
                rows * row_copy,
                rows * row_converted,
                queries * rows * score_copy,
                accelerator.device().pair_scratch(&sized(op, tile)),
            ]
        }))
    }

    fn run_tiles(&self, work: &mut Work, op: Pairs, tile: Shape) -> Result<()> {
        let place_rows = |work: &mut Work, rows| place(work, &self.rows, rows, op.rows.stored);
        let all_rows = (tile.rows == self.rows.rows()).then(|| place_rows(work, 0..tile.rows)).transpose()?;
        for_each_part(work, self.queries.rows(), tile.queries, |work, some_queries| {
            let scores = self.scores.slice(some_queries.start, some_queries.len());
            let queries = place(work, &self.queries, some_queries, op.queries.stored)?;
            for_each_part(work, self.rows.rows(), tile.rows, |work, some_rows| {
                let scores = scores.columns(some_rows.start, some_rows.len());
                let rows = all_rows.map_or_else(|| place_rows(work, some_rows), Ok)?;
                // SAFETY: the work has placed the vectors, and the scratch suits the largest tile.
                unsafe { score(work, Pairs { queries, rows, ..op }, &scores) }
            })
        })
    }
}

fn sized(mut op: Pairs, tile: Shape) -> Pairs {
    (op.queries.count, op.rows.count) = (tile.queries as u32, tile.rows as u32);
    op
}

/// The bytes that one vector takes on its way to a kernel: as it is, and converted.
fn vector_scratch(work: &mut Work, array: &Array, stored: Stored) -> Result<[usize; 2]> {
    let in_place = work.strided(array)?.is_some_and(|(_, stride)| stride == array.dtype().row_bytes(array.cols()));
    let copy = if in_place { 0 } else { array.dtype().row_bytes(array.cols()) };
    Ok([copy, if array.is_stored_as(stored) { 0 } else { stored.row_bytes(array.cols()) }])
}

/// Each part may reuse the scratch of the one before.
fn for_each_part(
    work: &mut Work,
    count: usize,
    length: usize,
    body: impl Fn(&mut Work, Range<usize>) -> Result<()>,
) -> Result<()> {
    (0..count).step_by(length).try_for_each(|start| work.scope(|work| body(work, start..count.min(start + length))))
}

fn place(work: &mut Work, array: &Array, part: Range<usize>, stored: Stored) -> Result<Vectors> {
    let values = work.input_as(&array.slice(part.start, part.len()), stored, 1)?;
    Ok(Vectors { values, count: part.len() as u32, stored })
}

/// # Safety
/// `op` is complete but for its scores, which have the shape of `scores`.
unsafe fn score(work: &mut Work, op: Pairs, scores: &Array) -> Result<()> {
    // SAFETY: the caller's promise, and the work has placed the scores.
    unsafe {
        if let Some((scores, stride)) = work.strided(scores)? {
            return work.run(Op::Pairs(Pairs { scores, score_stride: stride / SCORE_BYTES, ..op }));
        }
        let output = work.output(scores, SCORE_BYTES)?;
        work.run(Op::Pairs(Pairs { scores: output.ptr, score_stride: scores.cols(), ..op }))?;
        work.deliver(output)
    }
}
