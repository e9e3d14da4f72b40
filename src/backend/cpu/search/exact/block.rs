//! The canonical scores of a block of rows for a few queries, with a row in each lane of a vector.
//!
//! The rows are widened and transposed once for all the queries, into the [`Order`] in which they are summed.
//!
//! A distance takes three operations a term, and a product one. So a distance is first found from products, and is
//! summed canonically only if that leaves its rounding in doubt.

use std::cell::Cell;

use super::order::Order;
use super::pair::add_term;
use crate::backend::cpu::kernels::{Doubles, WIDTH};
use crate::core::metric::{LANES, Metric};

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

/// A value for each row of one vector.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([f64; WIDTH]);

#[derive(Default)]
pub struct Block {
    pub order: Order,
    /// For each vector of rows in turn, one for each element in the block's order.
    lines: Vec<Line>,
    /// The rows' square norms, for cosine and the expanded form.
    squares: Column,
    /// In halves: see [`MAX_FAILURES`].
    failures: Cell<u32>,
}

impl Block {
    /// Makes room for rows of `dim` values, unless the host has none to spare.
    pub fn reserve(&mut self, dim: usize) -> bool {
        if self.lines.is_empty() && self.lines.try_reserve_exact(VECTORS * dim).is_ok() {
            self.lines.resize(VECTORS * dim, Line::default());
            self.order = Order::new(dim);
        }
        self.order.dim == dim
    }

    /// Takes from 1 to `ROWS` packed rows. The last one stands in for any that are missing.
    ///
    /// # Safety
    /// The processor has `D`'s instructions, and the rows are whole and of the reserved length.
    #[inline(always)]
    pub unsafe fn load<D: Doubles>(&mut self, metric: Metric, rows: &[f32]) {
        let dim = self.order.dim;
        for (vector, lines) in self.lines.chunks_exact_mut(dim).enumerate() {
            let starts: [usize; WIDTH] =
                std::array::from_fn(|row| ((vector * WIDTH + row) * dim).min(rows.len() - dim));
            for first in (0..dim / WIDTH).map(|square| square * WIDTH) {
                let mut square = [[0.0; WIDTH]; WIDTH];
                for (values, start) in square.iter_mut().zip(starts) {
                    // SAFETY: each start is that of a whole row, and the square ends within it.
                    *values = unsafe { *rows.as_ptr().add(start + first).cast() };
                }
                // SAFETY: the caller has the instructions.
                for (element, values) in (first..).zip(unsafe { D::transpose(square) }) {
                    lines[self.order.place(element)].0 = values.values();
                }
            }
            for element in dim - dim % WIDTH..dim {
                for (wide, start) in lines[self.order.place(element)].0.iter_mut().zip(starts) {
                    *wide = rows[start + element].into();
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

    /// Each row's score for each query, given in the block's order and with its square norm.
    ///
    /// # Safety
    /// The processor has `D`'s instructions, and the queries are as long as the rows.
    #[inline(always)]
    pub unsafe fn scores<D: Doubles, const QUERIES: usize>(
        &self,
        metric: Metric,
        queries: [(&[f64], f64); QUERIES],
    ) -> [[f32; ROWS]; QUERIES] {
        let mut scores = [[0.0; ROWS]; QUERIES];
        // SAFETY: the caller's promise.
        unsafe {
            if !self.expands(metric) {
                let sums = if metric.is_distance() {
                    self.meet::<D, QUERIES, true>(queries)
                } else {
                    self.meet::<D, QUERIES, false>(queries)
                };
                for ((scores, sums), (_, square)) in scores.iter_mut().zip(&sums).zip(queries) {
                    self.finish(metric, sums, square, scores);
                }
                return scores;
            }
            let (products, mut doubted) = (self.meet::<D, QUERIES, false>(queries), 0);
            for ((scores, products), query) in scores.iter_mut().zip(&products).zip(queries) {
                let sure = match metric {
                    Metric::L2 => self.expand::<true>(products, query.1, scores),
                    _ => self.expand::<false>(products, query.1, scores),
                };
                if !sure {
                    let [sums] = self.meet::<D, 1, true>([query]);
                    self.finish(metric, &sums, query.1, scores);
                    doubted += 1;
                }
            }
            self.failures.update(|failures| (failures + 2 * doubted).saturating_sub(QUERIES as u32 - doubted));
        }
        scores
    }

    #[inline(always)]
    fn expands(&self, metric: Metric) -> bool {
        metric.is_distance() && self.order.dim >= LEAST_EXPANDED_DIM && self.failures.get() < 2 * MAX_FAILURES
    }

    /// Gives the distances ‖q‖² + ‖x‖² − 2 q·x, or their roots, and says whether they are sure to be the canonical ones.
    ///
    /// A canonical sum errs by under `(dim / 32 + 10) 2⁻⁵³` of its terms' magnitudes. Those of the three sums here come to
    /// at most 2 (‖q‖² + ‖x‖²), and so do the canonical distance's. `error` is twice what that allows.
    #[inline(always)]
    fn expand<const ROOT: bool>(&self, products: &Column, query_square: f64, scores: &mut [f32; ROWS]) -> bool {
        const SHARE: f64 = 1.0 / (1u64 << 34) as f64;
        let (error, mut sure) = ((self.order.dim / LANES + 10) as f64 * 4.0 * f64::EPSILON, true);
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
        // With the metric a constant, each of these vectorises.
        match metric {
            Metric::Cosine => self.finish_as(Metric::Cosine, sums, query_square, scores),
            Metric::L2 => self.finish_as(Metric::L2, sums, query_square, scores),
            _ => self.finish_as(Metric::Dot, sums, query_square, scores),
        }
    }

    #[inline(always)]
    fn finish_as(&self, metric: Metric, sums: &Column, query_square: f64, scores: &mut [f32; ROWS]) {
        for ((score, sum), square) in scores.iter_mut().zip(sums.0.as_flattened()).zip(self.squares.0.as_flattened()) {
            *score = metric.finish(*sum, query_square * square);
        }
    }

    /// Each query's canonical sums with the rows. The queries are as [`Self::scores`] takes them.
    #[inline(always)]
    unsafe fn meet<D: Doubles, const QUERIES: usize, const DISTANCE: bool>(
        &self,
        queries: [(&[f64], f64); QUERIES],
    ) -> [Column; QUERIES] {
        // SAFETY: the caller has the instructions, and the queries are as long as the rows.
        unsafe {
            self.sums::<D, QUERIES, DISTANCE>(
                #[inline(always)]
                |query, place, _| D::new([*queries[query].0.get_unchecked(place); WIDTH]),
            )
        }
    }

    /// `left` gives what meets the rows in a term, from the number of the sum, the element's place and the rows' values.
    #[inline(always)]
    unsafe fn sums<D: Doubles, const SUMS: usize, const DISTANCE: bool>(
        &self,
        left: impl Fn(usize, usize, D) -> D + Copy,
    ) -> [Column; SUMS] {
        let mut totals = [Column::default(); SUMS];
        // SAFETY: the caller has the instructions.
        unsafe {
            if const { SUMS * VECTORS <= D::SUMS } {
                self.sum_vectors::<D, SUMS, VECTORS, DISTANCE>(0, left, &mut totals);
            } else {
                for vector in 0..VECTORS {
                    self.sum_vectors::<D, SUMS, 1, DISTANCE>(vector, left, &mut totals);
                }
            }
        }
        totals
    }

    /// Finds the `totals` of `COUNT` vectors of rows, from the `first`.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices name registers, once the loops are unrolled")]
    unsafe fn sum_vectors<D: Doubles, const SUMS: usize, const COUNT: usize, const DISTANCE: bool>(
        &self,
        first: usize,
        left: impl Fn(usize, usize, D) -> D,
        totals: &mut [Column; SUMS],
    ) {
        let Order { dim, turns, ref ends, .. } = self.order;
        let (lines, zeros) = (&self.lines[first * dim..][..COUNT * dim], [[D::new([0.0; WIDTH]); COUNT]; SUMS]);
        // At each level of the fold, the part that waits for its neighbour.
        let mut waiting = [std::mem::MaybeUninit::<[[D; COUNT]; SUMS]>::uninit(); LEVELS + 1];
        let (mut sums, mut start) = (zeros, 0);
        // SAFETY: the caller has the instructions, and no turn ends past `dim`. A level is read only in a turn that has
        // its bit, and was written in the last turn that had all the bits below it and not that one.
        unsafe {
            for (turn, &end) in ends[..turns].iter().enumerate() {
                sums = zeros;
                for place in start..end {
                    for sum in 0..SUMS {
                        for vector in 0..COUNT {
                            let rows = D::new(lines.get_unchecked(vector * dim + place).0);
                            sums[sum][vector] =
                                add_term::<D, DISTANCE>(sums[sum][vector], left(sum, place, rows), rows);
                        }
                    }
                }
                start = end;
                let joins = turn.trailing_ones() as usize;
                for earlier in &waiting[..joins] {
                    for sum in 0..SUMS {
                        for vector in 0..COUNT {
                            sums[sum][vector] = sums[sum][vector].add(earlier.assume_init_ref()[sum][vector]);
                        }
                    }
                }
                waiting[joins].write(sums);
            }
        }
        for sum in 0..SUMS {
            for vector in 0..COUNT {
                totals[sum].0[first + vector] = sums[sum][vector].values();
            }
        }
    }
}
