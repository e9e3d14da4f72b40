//! Scores a tile by a matrix product.
//!
//! Each vector is centred, if the metric is a distance, and scaled by a power of two to a norm near 1, so no product
//! overflows. A sum passes through at most 128 roundings in one call of `gemm`, 16 between calls and 3 outside, which
//! is 8.8e-6 of ‖q‖‖x‖. A squared distance is so within 8.8e-6 of ‖q‖² + ‖x‖², and is kept only if it is not much less.

use super::elementary::angle;
use super::tile::{Tile, UNSURE, count_unsure, exact_run};
use crate::backend::cpu::kernels::{CACHE_LINE, Kernels};
use crate::backend::pair_ops::Pairs;
use crate::core::metric::{Metric, sum};

/// The values that one call of `gemm` sums.
const DEPTH: usize = 128;
/// The values that are summed in f32 before the sum goes on in f64.
const RUN: usize = 16 * DEPTH;
/// The least share of ‖q‖² + ‖x‖² that a squared distance can be trusted at, in half precision too.
const TRUSTED: f64 = 0.1;
/// The queries that the centre is the mean of.
const SAMPLE: usize = 32;

/// Vectors as they are multiplied.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    /// Each is [`stride`] after the one before.
    pub values: &'a [f32],
    /// What undoes each vector's scaling and, for cosine, its norm. NaN if the product cannot give its scores.
    pub factors: &'a [f64],
    /// The square norm of each once it is centred.
    pub squares: &'a [f64],
}

/// An odd number of cache lines, so that the same columns of many vectors can all be cached.
pub fn stride(dim: usize) -> usize {
    const LINE: usize = CACHE_LINE / size_of::<f32>();
    if dim <= DEPTH { dim } else { (dim.div_ceil(LINE) | 1) * LINE }
}

/// Whether [`score`] needs space for totals.
pub fn has_runs(op: &Pairs) -> bool {
    op.dim as usize > exact_run(op).unwrap_or(RUN)
}

/// A point among the plain `queries`, so that a common offset does not cancel. Only distances can be centred.
pub fn find_centre(metric: Metric, queries: &[f32], centre: &mut [f32]) {
    centre.fill(0.0);
    let count = queries.len() / centre.len();
    let step = count.div_ceil(SAMPLE);
    let weight = (count.div_ceil(step) as f32).recip();
    for query in queries.chunks_exact(centre.len()).step_by(step).filter(|_| metric.is_distance()) {
        for (mean, &value) in centre.iter_mut().zip(query) {
            let moved = *mean + weight * value;
            *mean = if moved.is_finite() { moved } else { *mean };
        }
    }
}

/// Fills the start of each space from the `plain` vectors.
pub fn prepare<'a>(
    kernels: Kernels,
    op: &Pairs,
    (plain, centre): (&[f32], &[f32]),
    (values, factors, squares): (&'a mut [f32], &'a mut [f64], &'a mut [f64]),
) -> Operand<'a> {
    let (dim, count) = (centre.len(), plain.len() / centre.len());
    kernels.vectorised(
        #[inline(always)]
        || {
            for (number, (vector, to)) in plain.chunks_exact(dim).zip(values.chunks_exact_mut(stride(dim))).enumerate()
            {
                let square = sum(vector, centre, |x, c| (x - c) * (x - c));
                let exponent = ((square.to_bits() >> 52 & 0x7ff) as i64 - 1023) / 2;
                let scale = f64::from_bits(((1023 - exponent) as u64) << 52);
                for ((to, &x), &c) in to.iter_mut().zip(vector).zip(centre) {
                    let scaled = ((f64::from(x) - f64::from(c)) * scale) as f32;
                    *to = if op.half { round_as_f16(scaled) } else { scaled };
                }
                squares[number] = square;
                factors[number] = match op.metric {
                    _ if !square.is_finite() => f64::NAN,
                    Metric::Angular if vector.iter().all(|&x| x == 0.0) => f64::NAN,
                    Metric::Cosine | Metric::Pearson if square > 0.0 => (scale * square.sqrt()).recip(),
                    _ => scale.recip(),
                };
            }
        },
    );
    Operand { values: &values[..count * stride(dim)], factors: &factors[..count], squares: &squares[..count] }
}

/// To the nearest value of 11 significant bits, ties to even.
#[inline(always)]
fn round_as_f16(value: f32) -> f32 {
    let bits = value.to_bits();
    f32::from_bits(bits.wrapping_add(0xfff + (bits >> 13 & 1)) & !0x1fff)
}

/// Gives the number of scores that are [`UNSURE`].
pub fn score(tile: &mut Tile, queries: Operand, rows: Operand, (sums, totals): (&mut [f32], &mut [f64])) -> usize {
    let sums = &mut sums[..queries.factors.len() * rows.factors.len()];
    multiply(tile, queries, rows, sums, totals);
    let mut unsure = 0;
    tile.kernels.vectorised(
        #[inline(always)]
        || {
            let metric = tile.op.metric;
            for (query, sums) in sums.chunks_exact(tile.row_count).enumerate() {
                let (factor, square, scores) = (queries.factors[query], queries.squares[query], tile.scores(query));
                macro_rules! each {
                    (|$product:ident, $squares:ident| $score:expr) => {
                        for (((score, &sum), &other), &other_square) in
                            scores.iter_mut().zip(sums).zip(rows.factors).zip(rows.squares)
                        {
                            let ($product, $squares) = (f64::from(sum) * (factor * other), square + other_square);
                            *score = $score;
                        }
                    };
                }
                match metric {
                    Metric::Dot => each!(|product, _squares| product as f32 + 0.0),
                    Metric::Cosine | Metric::Pearson => {
                        each!(|product, _squares| (product as f32).clamp(-1.0, 1.0) + 0.0)
                    }
                    Metric::SqL2 => each!(|product, squares| distance(product, squares) as f32),
                    Metric::L2 => each!(|product, squares| distance(product, squares).sqrt() as f32),
                    Metric::Hellinger => each!(|product, squares| (0.5 * distance(product, squares) as f32).sqrt()),
                    _ => each!(|product, squares| {
                        // Near a straight angle it is the other diagonal that cancels.
                        let apart = distance(product, squares) as f32;
                        if apart < 3.9 { angle(apart, 4.0 - apart) } else { UNSURE }
                    }),
                }
                unsure += count_unsure(scores);
            }
        },
    );
    unsure
}

/// The square, or NaN if too much of it has cancelled.
#[inline(always)]
fn distance(product: f64, squares: f64) -> f64 {
    let square = squares - 2.0 * product;
    if square >= TRUSTED * squares { square } else { UNSURE.into() }
}

fn multiply(tile: &Tile, queries: Operand, rows: Operand, sums: &mut [f32], totals: &mut [f64]) {
    let (dim, run) = (tile.op.dim as usize, exact_run(tile.op).unwrap_or(RUN));
    let (query_count, row_count, stride) = (queries.factors.len(), rows.factors.len(), stride(dim) as isize);
    for first in (0..dim).step_by(run) {
        let end = dim.min(first + run);
        for start in (first..end).step_by(DEPTH) {
            // SAFETY: each operand has its count of vectors with these columns, and `sums` a value for each pair.
            unsafe {
                gemm::gemm(
                    row_count,
                    query_count,
                    DEPTH.min(end - start),
                    sums.as_mut_ptr(),
                    row_count as isize,
                    1,
                    start > first,
                    rows.values.as_ptr().add(start),
                    1,
                    stride,
                    queries.values.as_ptr().add(start),
                    stride,
                    1,
                    1.0,
                    1.0,
                    false,
                    false,
                    false,
                    gemm::Parallelism::None,
                );
            }
        }
        if dim > run {
            for (total, sum) in totals[..sums.len()].iter_mut().zip(&mut *sums) {
                *total = if first == 0 { 0.0 } else { *total } + f64::from(*sum);
                *sum = *total as f32;
            }
        }
    }
}
