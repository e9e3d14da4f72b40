//! Rounds rows and queries to int8 codes, and computes their terms of the bound derived in [`bound`].
//!
//! A vector takes two passes in f64: one finds its scale, and one rounds it and measures the error. Threads take
//! whole tiles, or whole queries. Converting to f64 and back limits the speed.

use std::hint::black_box;
use std::ops::Add;

use bytemuck::Zeroable;

use crate::backend::Ptr;
use crate::backend::cpu::Cpu;
use crate::backend::cpu::layout::{self, CODE_BIAS, GROUP, ROW_TERMS, slice};
use crate::backend::search_ops::{Batch, Prepare, Quantise, QueryState, TILE_ROWS};
use crate::core::bound::{self, QueryFrame, QueryTerms};
use crate::core::metric::{self, Metric};
use crate::core::stored::Value;

/// Sums run in this many lanes, so that they vectorise.
const LANES: usize = 16;
/// Rounding one element takes as long as streaming this many bytes.
const ELEMENT_WORK: usize = 12;

/// # Safety
/// `op` is as its description says.
pub unsafe fn rows<V: Value>(cpu: &Cpu, op: &Quantise) {
    let (start, end, dim) = (op.start as usize, op.segment.count as usize, op.format.dim as usize);
    // SAFETY: a segment that has codes has a centre, which never changes.
    let centre = unsafe { Centre::at(op.segment.centre, dim) };
    let first_tile = start / TILE_ROWS;
    cpu.split(end.div_ceil(TILE_ROWS) - first_tile, TILE_ROWS * dim * ELEMENT_WORK, |tiles| {
        let rows = start.max((first_tile + tiles.start) * TILE_ROWS)..end.min((first_tile + tiles.end) * TILE_ROWS);
        cpu.kernels.vectorised(
            #[inline(always)]
            || {
                for row in rows {
                    // SAFETY: the row is in the segment, no other task has it, and no search reads it yet.
                    unsafe { quantise_row::<V>(op, &centre, cpu.kernels.strip_rows(), row) };
                }
            },
        );
    });
}

#[inline(always)]
unsafe fn quantise_row<V: Value>(op: &Quantise, centre: &Centre, strip_rows: usize, row: usize) {
    let metric = op.format.metric;
    // SAFETY: the caller's row is in the segment.
    let values = unsafe { slice::<V>(op.segment.rows, row, op.format.dim as usize) };
    let factor = if metric == Metric::Cosine { metric.screen_factor(metric::square_norm(values)) } else { 1.0 };
    let rest = Rest { values, factor, centre: centre.values, weight: 1.0 };
    let size = rest.measure();
    let scale = bound::row_scale(size.peak);
    let step = f64::from(scale);
    let codes = Codes {
        first: layout::row_codes(&op.segment, &op.format, strip_rows, row),
        stride: strip_rows * GROUP,
        bias: CODE_BIAS,
    };
    // SAFETY: codes are allocated for whole tiles, and only this row's are written.
    let rounded = unsafe { rest.round(step, bound::ROW_LEVELS, &codes) };
    let along = size.along * centre.inverse_norm;
    let terms = bound::row_terms(metric, scale, size.square, rounded.error_square * step * step, along);
    for (index, term) in bytemuck::cast::<_, [f32; ROW_TERMS]>(terms).into_iter().enumerate() {
        // SAFETY: as for the codes.
        unsafe { layout::row_terms(&op.segment, row).add(index * TILE_ROWS).write(term) };
    }
}

/// # Safety
/// `op` is as its description says.
pub unsafe fn queries(cpu: &Cpu, op: &Prepare) {
    let (batch, dim) = (&op.batch, op.batch.format.dim as usize);
    // SAFETY: a centre that is not null has `dim` values.
    let centre = (op.centre != Ptr::NULL).then(|| unsafe { Centre::at(op.centre, dim) });
    let levels = f64::from(cpu.kernels.query_levels());
    cpu.split(batch.count as usize, dim * ELEMENT_WORK, |queries| {
        cpu.kernels.vectorised(
            #[inline(always)]
            || {
                for query in queries {
                    // SAFETY: the query is in the batch, and no other task has it.
                    unsafe { prepare_query(batch, query, op.fresh, centre.as_ref(), levels) };
                }
            },
        );
    });
}

#[inline(always)]
unsafe fn prepare_query(batch: &Batch, query: usize, fresh: bool, centre: Option<&Centre>, levels: f64) {
    let metric = batch.format.metric;
    // SAFETY: the query is the caller's alone.
    let (values, state) = unsafe {
        (slice::<f32>(batch.queries, query, batch.format.dim as usize), &mut *layout::query_state(batch, query))
    };
    if fresh {
        // Squares of finite f32 cannot overflow in f64, so the norm shows whether all the values are finite.
        let square_norm = metric::square_norm(values);
        let mode = if square_norm.is_finite() { QueryState::SCREENING } else { QueryState::INVALID };
        *state = QueryState { square_norm, mode, ..Zeroable::zeroed() };
    }
    let Some(centre) = centre else { return };
    // SAFETY: a batch that is screened has terms.
    let terms = unsafe { &mut *layout::query_terms(batch, query) };
    state.candidates = 0;
    if state.mode != QueryState::SCREENING {
        *terms = QueryTerms { floor: f32::INFINITY, ..Zeroable::zeroed() };
        return;
    }

    let factor = metric.screen_factor(state.square_norm);
    let (alpha, weight) = if metric.is_distance() {
        (1.0, 1.0)
    } else {
        let alpha = metric::sum(values, centre.values, |q, mu| q * mu) * factor * centre.inverse_norm;
        (alpha, alpha * centre.inverse_norm)
    };
    let rest = Rest { values, factor, centre: centre.values, weight };
    let size = rest.measure();
    let scale = bound::query_scale(metric, size.peak, levels, alpha);
    let codes = Codes { first: layout::query_codes(batch, query).cast(), stride: GROUP, bias: 0 };
    // SAFETY: a batch that is screened has `code_dim` bytes for each query.
    let rounded = unsafe { rest.round(scale, levels, &codes) };
    state.frame = QueryFrame { scale, offset: bound::query_offset(metric, alpha, size.square, centre.norm) };
    *terms = QueryTerms {
        floor: bound::floor(metric, &state.frame, state.threshold),
        ..bound::query_terms(metric, scale, alpha, rounded.code_square, rounded.error_square)
    };
}

struct Centre<'a> {
    values: &'a [f32],
    norm: f64,
    /// Zero for a centre of zero, which has no direction to split off.
    inverse_norm: f64,
}

impl Centre<'_> {
    unsafe fn at(place: Ptr, dim: usize) -> Self {
        // SAFETY: the caller has `dim` values there.
        let values = unsafe { slice::<f32>(place, 0, dim) };
        let norm = metric::square_norm(values).sqrt();
        Self { values, norm, inverse_norm: if norm > 0.0 { norm.recip() } else { 0.0 } }
    }
}

/// `factor × values − weight × centre`: the bound's `x′` or `q′`.
struct Rest<'a, V> {
    values: &'a [V],
    factor: f64,
    centre: &'a [f32],
    weight: f64,
}

struct Size {
    peak: f64,
    square: f64,
    /// The product with the centre.
    along: f64,
}

/// Where a vector's codes go: a group every `stride` bytes.
struct Codes {
    first: *mut u8,
    stride: usize,
    bias: u8,
}

/// In units of the scale.
struct Rounded {
    code_square: f64,
    error_square: f64,
}

impl<V: Value> Rest<'_, V> {
    /// Calls `visit` with each block's start, its elements and the centre's. The last is padded with zeros.
    #[inline(always)]
    fn for_each_block(&self, mut visit: impl FnMut(usize, &[f64; LANES], &[f32; LANES])) {
        let ((values, values_tail), (centre, centre_tail)) = (self.values.as_chunks(), self.centre.as_chunks());
        for (index, (values, centre)) in values.iter().zip(centre).enumerate() {
            visit(index * LANES, &self.block(values, centre), centre);
        }
        if !values_tail.is_empty() {
            let centre = padded(centre_tail);
            visit(values.len() * LANES, &self.block(&padded(values_tail), &centre), &centre);
        }
    }

    #[inline(always)]
    fn block(&self, values: &[V; LANES], centre: &[f32; LANES]) -> [f64; LANES] {
        let mut rest = [0.0; LANES];
        for lane in 0..LANES {
            rest[lane] = self.factor * values[lane].widen() - self.weight * f64::from(centre[lane]);
        }
        rest
    }

    #[inline(always)]
    fn measure(&self) -> Size {
        let (mut peak, mut square, mut along) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
        self.for_each_block(
            #[inline(always)]
            |_, rest, centre| {
                for lane in 0..LANES {
                    peak[lane] = larger(peak[lane], rest[lane].abs());
                    square[lane] += rest[lane] * rest[lane];
                    along[lane] += rest[lane] * f64::from(centre[lane]);
                }
            },
        );
        Size { peak: fold(peak, larger), square: fold(square, f64::add), along: fold(along, f64::add) }
    }

    /// # Safety
    /// `codes` has room for the vector, padded to whole groups.
    #[inline(always)]
    unsafe fn round(&self, scale: f64, levels: f64, codes: &Codes) -> Rounded {
        // Adding this leaves the nearest integer in the low bits, and needs no rounding instruction.
        const SHIFT: f64 = (3u64 << 51) as f64;
        let (inverse, len) = (scale.recip(), self.values.len());
        let (mut code_square, mut error_square) = ([0.0; LANES], [0.0; LANES]);
        self.for_each_block(
            #[inline(always)]
            |start, rest, _| {
                let mut bytes = [0; LANES];
                for lane in 0..LANES {
                    let exact = rest[lane] * inverse;
                    let shifted = exact.clamp(-levels, levels) + SHIFT;
                    let code = shifted - SHIFT;
                    bytes[lane] = (shifted.to_bits() as u8).wrapping_add(codes.bias);
                    code_square[lane] += code * code;
                    error_square[lane] += (exact - code) * (exact - code);
                }
                // SAFETY: only groups that hold one of the vector's elements are written.
                unsafe { codes.write(start, &bytes, len) };
            },
        );
        Rounded { code_square: fold(code_square, f64::add), error_square: fold(error_square, f64::add) }
    }
}

impl Codes {
    /// Writes the block that starts at element `start`, leaving out any groups wholly past `len`.
    #[inline(always)]
    unsafe fn write(&self, start: usize, bytes: &[u8; LANES], len: usize) {
        // The barrier makes the block one vector: without it the compiler rounds each group apart.
        for (index, group) in black_box(bytes).as_chunks::<GROUP>().0.iter().enumerate() {
            if start + index * GROUP < len {
                // SAFETY: the caller has room for `len` codes, padded to whole groups.
                unsafe { self.first.add((start / GROUP + index) * self.stride).cast::<[u8; GROUP]>().write(*group) };
            }
        }
    }
}

#[inline(always)]
fn padded<V: Value>(tail: &[V]) -> [V; LANES] {
    let mut block = [V::zeroed(); LANES];
    block[..tail.len()].copy_from_slice(tail);
    block
}

#[inline(always)]
fn fold(lanes: [f64; LANES], combine: impl Fn(f64, f64) -> f64) -> f64 {
    // The barrier keeps the narrow end of this tree from narrowing the loop that fills the lanes.
    let mut lanes = black_box(lanes);
    for width in [LANES / 2, LANES / 4, LANES / 8, LANES / 16] {
        for lane in 0..width {
            lanes[lane] = combine(lanes[lane], lanes[lane + width]);
        }
    }
    lanes[0]
}

/// One instruction, where `f64::max` takes several to deal with NaN.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
