//! How an operation is cut into tiles and tasks, and where each array lies in its scratch.

use std::marker::PhantomData;
use std::ops::Range;

use super::along::STRIP_ROWS;
use super::tile::are_plain;
use super::{across, products};
use crate::backend::Ptr;
use crate::backend::cpu::Cpu;
use crate::backend::cpu::kernels::CACHE_LINE;
use crate::backend::cpu::layout::{slice, slice_mut};
use crate::backend::cpu::parallel::{TASKS_PER_THREAD, piece};
use crate::backend::pair_ops::Pairs;
use crate::core::stored::Stored;

/// `gemm` packs a tile's rows, and this many queries repay that.
pub const TILE_QUERIES: usize = 384;
/// A multiple of the height of each of `gemm`'s kernels, and of a transposed strip.
const TILE_ROWS: usize = 192;
/// Rows that are read as they lie stay in the first-level cache.
const DIRECT_BYTES: usize = 24 << 10;
/// With fewer vectors on a side, preparing the other side costs more than a product saves.
const LEAST_MULTIPLIED: usize = 20;
/// This many queries repay transposing the rows.
const LEAST_TRANSPOSED: usize = 12;
/// In fewer dimensions, a sum of differences is as fast, and cannot cancel.
const LEAST_EXPANDED_DIM: usize = 32;

/// An array in the scratch, in rows of `width`.
#[derive(Clone, Copy)]
pub struct Space<T> {
    start: Ptr,
    rows: usize,
    width: usize,
    element: PhantomData<T>,
}

impl<T> Space<T> {
    fn take(next: &mut Ptr, rows: usize, width: usize) -> Self {
        let start = std::mem::replace(next, next.add((rows * width * size_of::<T>()).next_multiple_of(CACHE_LINE)));
        Self { start, rows, width, element: PhantomData }
    }

    fn place(&self, rows: &Range<usize>) -> Ptr {
        assert!(rows.end <= self.rows);
        self.start.add(rows.start * self.width * size_of::<T>())
    }

    /// # Safety
    /// The scratch exists, and nothing writes these rows while the slice lives.
    pub unsafe fn get<'a>(&self, rows: Range<usize>) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { slice(self.place(&rows), 0, rows.len() * self.width) }
    }

    /// # Safety
    /// The scratch exists, and nothing else uses these rows while the slice lives.
    pub unsafe fn get_mut<'a>(&self, rows: Range<usize>) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        unsafe { slice_mut(self.place(&rows), 0, rows.len() * self.width) }
    }
}

/// The forms of one side's vectors. Those that the operation does not use have no width.
pub struct Side {
    pub plain: Space<f32>,
    pub scaled: Space<f32>,
    pub factors: Space<f64>,
    pub centred_squares: Space<f64>,
}

impl Side {
    fn take(next: &mut Ptr, rows: usize, plain_width: usize, multiplied: usize, dim: usize) -> Self {
        Self {
            plain: Space::take(next, rows, plain_width),
            scaled: Space::take(next, rows, multiplied * products::stride(dim)),
            factors: Space::take(next, rows, multiplied),
            centred_squares: Space::take(next, rows, multiplied),
        }
    }

    /// What [`products::prepare`] fills.
    ///
    /// # Safety
    /// As [`Space::get_mut`].
    pub unsafe fn to_prepare<'a>(&self, rows: Range<usize>) -> (&'a mut [f32], &'a mut [f64], &'a mut [f64]) {
        // SAFETY: the caller's promise.
        unsafe {
            (self.scaled.get_mut(rows.clone()), self.factors.get_mut(rows.clone()), self.centred_squares.get_mut(rows))
        }
    }

    /// # Safety
    /// As [`Space::get`].
    pub unsafe fn prepared<'a>(&self, rows: Range<usize>) -> products::Operand<'a> {
        // SAFETY: the caller's promise.
        unsafe {
            let (values, factors) = (self.scaled.get(rows.clone()), self.factors.get(rows.clone()));
            products::Operand { values, factors, squares: self.centred_squares.get(rows) }
        }
    }
}

/// No size in it falls as a count grows.
pub struct Plan {
    pub multiplies: bool,
    pub workers: usize,
    pub tile_rows: usize,
    pub queries: Side,
    pub query_squares: Space<f64>,
    pub centre: Space<f32>,
    /// A tile's rows for each worker.
    pub rows: Side,
    /// These three have one row for each worker.
    pub columns: Space<f32>,
    pub sums: Space<f32>,
    pub totals: Space<f64>,
    pub scratch_bytes: usize,
}

impl Plan {
    pub fn new(cpu: &Cpu, op: &Pairs) -> Self {
        let (queries, rows, dim) = (op.queries.count as usize, op.rows.count as usize, op.dim as usize);
        let bits = op.rows.stored == Stored::Bits;
        let expands = op.metric.is_product() && (dim >= LEAST_EXPANDED_DIM || !op.metric.is_distance());
        let multiplies = expands && queries.min(rows) >= LEAST_MULTIPLIED;
        let transposes =
            op.metric.is_distance() && !bits && dim <= across::MAX_DIM && queries.min(rows) >= LEAST_TRANSPOSED;
        let row_bytes = if bits { dim.div_ceil(8) } else { dim * size_of::<f32>() };
        let direct_rows = (DIRECT_BYTES / row_bytes).clamp(1, TILE_ROWS).next_multiple_of(STRIP_ROWS);
        let tall = multiplies || transposes;
        let tile_rows = rows.min(if tall { TILE_ROWS } else { direct_rows });
        // A worker with no tile would only take scratch. Short tiles round down, so as never to need more than tall ones.
        let bands = if tall { rows.div_ceil(tile_rows) } else { rows / tile_rows };
        let work = ((queries + 3) * rows).saturating_mul(row_bytes / 4 + 16);
        let workers = cpu.workers(work).min(bands * queries.div_ceil(TILE_QUERIES));

        let (next, multiplied) = (&mut { op.scratch }, usize::from(multiplies));
        let plain_width = |side| if bits || are_plain(op.metric, side) { 0 } else { dim };
        let tile_pairs = multiplied * queries.min(TILE_QUERIES) * tile_rows;
        Self {
            multiplies,
            workers,
            tile_rows,
            queries: Side::take(next, queries, plain_width(op.queries), multiplied, dim),
            query_squares: Space::take(next, queries, 1),
            centre: Space::take(next, 1, multiplied * dim),
            rows: Side::take(next, workers * tile_rows, plain_width(op.rows), multiplied, dim),
            columns: Space::take(next, workers, usize::from(transposes) * dim * across::MAX_STRIP_ROWS),
            sums: Space::take(next, workers, tile_pairs),
            totals: Space::take(next, workers, if products::has_runs(op) { tile_pairs } else { 0 }),
            scratch_bytes: (next.0 - op.scratch.0) as usize,
        }
    }

    /// The number of tasks, and what gives each one's queries and rows. They are whole tiles, so no score depends on
    /// the number of threads. Rows are split first, as a task prepares its own.
    pub fn tasks(&self, op: &Pairs) -> (usize, impl Fn(usize) -> (Range<usize>, Range<usize>) + Sync + use<>) {
        let (queries, rows) = (op.queries.count as usize, op.rows.count as usize);
        let wanted = if self.workers == 1 { 1 } else { self.workers * TASKS_PER_THREAD };
        let row_span = rows.div_ceil(wanted).next_multiple_of(self.tile_rows);
        let across = rows.div_ceil(row_span);
        let query_span = queries.div_ceil((wanted / across).max(1)).next_multiple_of(TILE_QUERIES);
        let task = move |task| (piece(task / across, query_span, queries), piece(task % across, row_span, rows));
        (across * queries.div_ceil(query_span), task)
    }
}
