//! Scores a tile term by term, with lanes along the dimension, so that rows are read as they lie.
//!
//! The sums of up to two queries against four rows stay in
//! registers. One query is limited by memory, and more by arithmetic.

use super::terms::Term;
use super::tile::{Tile, exact_run};
use crate::backend::cpu::kernels::{Floats, WithFloats, prefetch};

pub const STRIP_ROWS: usize = 4;
/// The terms that a lane adds in f32 before its sum goes on in f64. With the fold that is an error of 4e-6 at most.
const DEPTH: usize = 64;
/// How far ahead of one query the rows are fetched, at least.
const PREFETCHED_VALUES: usize = 2048;

pub struct Along<'t, 'a, T> {
    pub term: T,
    pub tile: &'t mut Tile<'a>,
}

impl<T: Term> WithFloats for Along<'_, '_, T> {
    #[inline(always)]
    unsafe fn run<F: Floats>(mut self) {
        // SAFETY: the caller has the instructions.
        let zero = unsafe { F::splat(0.0) };
        let (mut query, queries) = (0, self.tile.squares.len());
        while T::LIGHT && query + 2 <= queries {
            self.sweep::<F, 2>(zero, query);
            query += 2;
        }
        for query in query..queries {
            self.sweep::<F, 1>(zero, query);
        }
    }
}

#[allow(clippy::needless_range_loop, reason = "plain loops of constant length are what keeps sums in registers")]
impl<T: Term> Along<'_, '_, T> {
    /// Scores every row for `QUERIES` queries from `first`.
    #[inline(always)]
    fn sweep<F: Floats, const QUERIES: usize>(&mut self, zero: F, first: usize) {
        let (term, tile) = (self.term, &mut *self.tile);
        let (dim, rows) = (tile.op.dim as usize, tile.row_count);
        let run = exact_run(tile.op).unwrap_or(DEPTH * F::WIDTH);
        let ahead = PREFETCHED_VALUES.max(STRIP_ROWS * dim);
        let queries: [_; QUERIES] = std::array::from_fn(|query| tile.query(first + query).as_ptr());
        for row in (0..rows).step_by(STRIP_ROWS) {
            // A short strip repeats its last row.
            let strip: [_; STRIP_ROWS] = std::array::from_fn(|place| tile.row((row + place).min(rows - 1)).as_ptr());
            let mut totals = [[[0.0; 2]; STRIP_ROWS]; QUERIES];
            for start in (0..dim).step_by(run) {
                let (mut sums, mut at, end) = ([[[zero; 2]; STRIP_ROWS]; QUERIES], start, dim.min(start + run));
                macro_rules! step {
                    ($load:ident $(, $count:expr)?) => {
                        for place in 0..STRIP_ROWS {
                            if QUERIES == 1 {
                                // In order of address, which the processor's own prefetcher can follow.
 prefetch(strip[0].wrapping_add(ahead + STRIP_ROWS * at + place * F::WIDTH));
                            }
                            for query in 0..QUERIES {
                                // SAFETY: `zero` exists, and the loads end at `end`, within both vectors.
                                let (q, x) = unsafe {
                                    (F::$load(queries[query].add(at) $(, $count)?), F::$load(strip[place].add(at) $(, $count)?))
                                };
                                sums[query][place] = term.add(sums[query][place], q, x);
                            }
                        }
                    };
                }
                while at + F::WIDTH <= end {
                    step!(load);
                    at += F::WIDTH;
                }
                if at < end {
                    step!(load_first, end - at);
                }
                for query in 0..QUERIES {
                    let lanes = sums[query];
                    let folded =
                        [fold(term, lanes[0]), fold(term, lanes[1]), fold(term, lanes[2]), fold(term, lanes[3])];
                    for (total, part) in totals[query].iter_mut().zip(folded) {
                        *total = if start == 0 { part } else { term.merge_totals(*total, part) };
                    }
                }
            }
            for query in 0..QUERIES {
                let square = tile.squares[first + query];
                for (score, total) in tile.scores(first + query)[row..].iter_mut().zip(totals[query]) {
                    *score = term.score(total, square);
                }
            }
        }
    }
}

#[inline(always)]
fn fold<F: Floats>(term: impl Term, mut sums: [F; 2]) -> [f64; 2] {
    macro_rules! halve {
        ($($distance:literal),*) => {$(
            if $distance < F::WIDTH {
                sums = term.merge(sums, [sums[0].swap($distance), sums[1].swap($distance)]);
            }
        )*};
    }
    halve!(8, 4, 2, 1);
    [sums[0].first().into(), sums[1].first().into()]
}
