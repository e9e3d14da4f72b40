//! The canonical scores of a block of rows for a few queries, with a row in each lane of a vector.
//!
//! The rows are widened and transposed once for all the queries. The canonical lanes are then summed one after another,
//! in the order of their bit-reversed numbers, in which folding by halves joins neighbours. Lanes that no element
//! reaches are left out, which can change only the sign of a zero, and no score keeps that.
//!
//! A distance takes three operations a term, and a product one. So a distance is first found from products, and is
//! summed canonically only if that leaves its rounding in doubt.

use super::pair::add_term;
use crate::backend::cpu::kernels::{Doubles, WIDTH};
use crate::core::metric::{LANES, Metric};
use std::cell::Cell;

const VECTORS: usize = 2;
pub const ROWS: usize = VECTORS * WIDTH;
const LEVELS: usize = LANES.ilog2() as usize;
/// In shorter rows the terms cost no more than checking the expanded form.
const LEAST_EXPANDED_DIM: usize = 24;
/// The expanded form is dropped for good once this many more of its tries have failed than have held, counting a
/// success as half. That happens far from the origin, but not for a block of queries that meets itself.
const MAX_FAILURES: u32 = 24;

/// A value for each row.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Column([[f64; WIDTH]; VECTORS]);

#[derive(Default)]
pub struct Block {
    /// One for each element, in the order in which they are summed.
    columns: Vec<Column>,
    /// The rows' square norms, for cosine and the expanded form.
    squares: Column,
    /// In halves: see [`MAX_FAILURES`].
    failures: Cell<u32>,
}

/// How many queries fill `D`'s registers.
pub const fn queries_at_once<D: Doubles>() -> usize {
    D::SUMS / VECTORS
}

#[inline(always)]
fn lanes_used(dim: usize) -> usize {
    dim.next_power_of_two().min(LANES)
}

/// The lane that is summed in this `turn`.
#[inline(always)]
fn lane(turn: usize, lanes: usize) -> usize {
    usize::from((turn as u8).reverse_bits()) >> (u8::BITS - lanes.trailing_zeros())
}

impl Block {
    /// Makes room for rows of `dim` values, unless the host has none to spare.
    pub fn reserve(&mut self, dim: usize) -> bool {
        if self.columns.is_empty() && self.columns.try_reserve_exact(dim).is_ok() {
            self.columns.resize(dim, Column::default());
        }
        self.columns.len() == dim
    }

    /// Takes from 1 to `ROWS` packed rows. The last one stands in for any that are missing.
    ///
    /// # Safety
    /// The processor has `D`'s instructions, and the rows are whole and of the reserved length.
    #[inline(always)]
    pub unsafe fn load<D: Doubles>(&mut self, metric: Metric, rows: &[f32]) {
        let dim = self.columns.len();
        let starts: [usize; ROWS] = std::array::from_fn(|row| (row * dim).min(rows.len() - dim));
        let (lanes, mut columns) = (lanes_used(dim), self.columns.iter_mut());
        for turn in 0..lanes {
            for (element, column) in (lane(turn, lanes)..dim).step_by(LANES).zip(&mut columns) {
                let mut values = [0.0; ROWS];
                for (value, start) in values.iter_mut().zip(starts) {
                    // SAFETY: each start is that of a whole row.
                    *value = unsafe { *rows.get_unchecked(start + element) };
                }
                for (wide, value) in column.0.as_flattened_mut().iter_mut().zip(values) {
                    *wide = value.into();
                }
            }
        }
        if metric == Metric::Cosine || self.expands(metric) {
            // SAFETY: the caller has the instructions.
            [self.squares] = unsafe {
                self.sums::<D, 1, false>(
                    #[inline(always)]
                    |_, _, rows| rows,
                )
            };
        }
    }

    /// Each row's score for each query, given with its square norm.
    ///
    /// # Safety
    /// The processor has `D`'s instructions, and the queries are as long as the rows.
    #[inline(always)]
    pub unsafe fn scores<D: Doubles, const QUERIES: usize>(
        &self,
        metric: Metric,
        queries: [(&[f32], f64); QUERIES],
    ) -> [[f32; ROWS]; QUERIES] {
        // SAFETY: the queries are as long as the rows.
        let value = |query: usize, element: usize| f64::from(unsafe { *queries[query].0.get_unchecked(element) });
        let (mut sums, mut scores) = ([Column::default(); QUERIES], [[0.0; ROWS]; QUERIES]);
        let expands = self.expands(metric);
        if expands || !metric.is_distance() {
            // SAFETY: the caller has the instructions.
            sums = unsafe {
                self.sums::<D, QUERIES, false>(
                    #[inline(always)]
                    |query, element, _| D::new([value(query, element); WIDTH]),
                )
            };
        }
        if expands {
            let mut sure = true;
            for ((scores, products), (_, square)) in scores.iter_mut().zip(&sums).zip(queries) {
                sure &= match metric {
                    Metric::L2 => self.expand::<true>(products, square, scores),
                    _ => self.expand::<false>(products, square, scores),
                };
            }
            self.failures.update(|failures| if sure { failures.saturating_sub(1) } else { failures + 2 });
            if sure {
                return scores;
            }
        }
        if metric.is_distance() {
            // SAFETY: the caller has the instructions.
            sums = unsafe {
                self.sums::<D, QUERIES, true>(
                    #[inline(always)]
                    |query, element, _| D::new([value(query, element); WIDTH]),
                )
            };
        }
        for ((scores, sums), (_, square)) in scores.iter_mut().zip(&sums).zip(queries) {
            // With the metric a constant, each of these vectorises.
            match metric {
                Metric::Cosine => self.finish(Metric::Cosine, sums, square, scores),
                Metric::L2 => self.finish(Metric::L2, sums, square, scores),
                _ => self.finish(Metric::Dot, sums, square, scores),
            }
        }
        scores
    }

    #[inline(always)]
    fn expands(&self, metric: Metric) -> bool {
        metric.is_distance() && self.columns.len() >= LEAST_EXPANDED_DIM && self.failures.get() < 2 * MAX_FAILURES
    }

    /// Gives the distances ‖q‖² + ‖x‖² − 2 q·x, or their roots, and says whether they are sure to be the canonical ones.
    ///
    /// A canonical sum errs by under `(dim / 32 + 10) 2⁻⁵³` of its terms' magnitudes. Those of the three sums here come to
    /// at most 2 (‖q‖² + ‖x‖²), and so do the canonical distance's. `error` is twice what that allows.
    #[inline(always)]
    fn expand<const ROOT: bool>(&self, products: &Column, query_square: f64, scores: &mut [f32; ROWS]) -> bool {
        const SHARE: f64 = 1.0 / (1u64 << 34) as f64;
        let (error, mut sure) = ((self.columns.len() / LANES + 10) as f64 * 4.0 * f64::EPSILON, true);
        let pairs = products.0.as_flattened().iter().zip(self.squares.0.as_flattened());
        for (score, (product, row_square)) in scores.iter_mut().zip(pairs) {
            let square = (query_square + row_square) - 2.0 * product;
            let distance = if ROOT { square.sqrt() } else { square };
            *score = (distance * (1.0 + SHARE)) as f32;
            sure &=
                (error * (query_square + row_square) <= SHARE * square) & (*score == (distance * (1.0 - SHARE)) as f32);
        }
        sure
    }

    #[inline(always)]
    fn finish(&self, metric: Metric, sums: &Column, query_square: f64, scores: &mut [f32; ROWS]) {
        for ((score, sum), square) in scores.iter_mut().zip(sums.0.as_flattened()).zip(self.squares.0.as_flattened()) {
            *score = metric.finish(*sum, query_square * square);
        }
    }

    /// `left` gives what meets the rows in a term, from the numbers of the sum and the element, and the rows' values.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices name registers, once the loops are unrolled")]
    unsafe fn sums<D: Doubles, const SUMS: usize, const DISTANCE: bool>(
        &self,
        left: impl Fn(usize, usize, D) -> D,
    ) -> [Column; SUMS] {
        let dim = self.columns.len();
        let (lanes, mut columns) = (lanes_used(dim), self.columns.iter());
        let zeros = [[D::new([0.0; WIDTH]); VECTORS]; SUMS];
        // At each level of the fold, the part that waits for its neighbour.
        let mut waiting = [std::mem::MaybeUninit::<[[D; VECTORS]; SUMS]>::uninit(); LEVELS + 1];
        let mut sums = zeros;
        // SAFETY: the caller has the instructions. A level is read only in a turn that has its bit, and was written in
        // the last turn that had all the bits below it and not that one.
        unsafe {
            for turn in 0..lanes {
                sums = zeros;
                let mut element = lane(turn, lanes);
                while element < dim {
                    let Some(column) = columns.next() else { break };
                    for sum in 0..SUMS {
                        for vector in 0..VECTORS {
                            let rows = D::new(column.0[vector]);
                            sums[sum][vector] =
                                add_term::<D, DISTANCE>(sums[sum][vector], left(sum, element, rows), rows);
                        }
                    }
                    element += LANES;
                }
                let joins = turn.trailing_ones() as usize;
                for earlier in &waiting[..joins] {
                    for sum in 0..SUMS {
                        for vector in 0..VECTORS {
                            sums[sum][vector] = sums[sum][vector].add(earlier.assume_init_ref()[sum][vector]);
                        }
                    }
                }
                waiting[joins].write(sums);
            }
        }
        let mut totals = [Column::default(); SUMS];
        for sum in 0..SUMS {
            for vector in 0..VECTORS {
                totals[sum].0[vector] = sums[sum][vector].values();
            }
        }
        totals
    }
}
