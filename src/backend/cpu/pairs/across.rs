//! Scores a tile's distances term by term, with a row in each lane, so that short vectors need no fold of the lanes.
//!
//! A strip of rows is transposed once for all the queries. The sums of up to two queries against four registers of rows
//! stay in registers. Arithmetic limits it.

use super::terms::Term;
use super::tile::Tile;
use crate::backend::cpu::kernels::{Floats, WithFloats};

const REGISTERS: usize = 4;
/// The rows in a strip of the widest registers.
pub const MAX_STRIP_ROWS: usize = 16 * REGISTERS;
/// A lane sums all its terms in f32, and this many are within 1.6e-5. A strip then fits the first-level cache too.
pub const MAX_DIM: usize = 256;

pub struct Across<'t, 'a, T> {
    pub term: T,
    pub tile: &'t mut Tile<'a>,
    /// [`MAX_STRIP_ROWS`] values for each dimension.
    pub columns: &'t mut [f32],
}

impl<T: Term> WithFloats for Across<'_, '_, T> {
    #[inline(always)]
    unsafe fn run<F: Floats>(mut self) {
        // SAFETY: the caller has the instructions.
        let zero = unsafe { F::splat(0.0) };
        let (rows, queries, width) = (self.tile.row_count, self.tile.squares.len(), REGISTERS * F::WIDTH);
        for first_row in (0..rows).step_by(width) {
            for lane in 0..width {
                // A short strip repeats its last row.
                let row = self.tile.row((first_row + lane).min(rows - 1));
                for (column, &value) in self.columns.chunks_exact_mut(width).zip(row) {
                    column[lane] = value;
                }
            }
            let mut query = 0;
            while T::LIGHT && query + 2 <= queries {
                self.strip::<F, 2>(zero, query, first_row);
                query += 2;
            }
            for query in query..queries {
                self.strip::<F, 1>(zero, query, first_row);
            }
        }
    }
}

#[allow(clippy::needless_range_loop, reason = "plain loops of constant length are what keeps sums in registers")]
impl<T: Term> Across<'_, '_, T> {
    /// Scores the transposed rows for `QUERIES` queries from `first`.
    #[inline(always)]
    fn strip<F: Floats, const QUERIES: usize>(&mut self, zero: F, first: usize, first_row: usize) {
        let (term, tile, width) = (self.term, &mut *self.tile, REGISTERS * F::WIDTH);
        let queries: [_; QUERIES] = std::array::from_fn(|query| tile.query(first + query));
        let mut sums = [[[zero; 2]; REGISTERS]; QUERIES];
        for (at, column) in self.columns[..tile.op.dim as usize * width].chunks_exact(width).enumerate() {
            for place in 0..REGISTERS {
                // SAFETY: `zero` exists, and a column has that many registers.
                let x = unsafe { F::load(column.as_ptr().add(place * F::WIDTH)) };
                for query in 0..QUERIES {
                    sums[query][place] = term.add(sums[query][place], zero.constant(queries[query][at]), x);
                }
            }
        }
        for query in 0..QUERIES {
            let mut lanes = [[0.0; MAX_STRIP_ROWS]; 2];
            for place in 0..REGISTERS {
                sums[query][place][0].store(&mut lanes[0][place * F::WIDTH..]);
                sums[query][place][1].store(&mut lanes[1][place * F::WIDTH..]);
            }
            let (square, mut scores) = (tile.squares[first + query], [0.0; MAX_STRIP_ROWS]);
            for lane in 0..width {
                scores[lane] = term.score([lanes[0][lane].into(), lanes[1][lane].into()], square);
            }
            match &mut tile.scores(first + query)[first_row..] {
                rest if rest.len() >= width => rest[..width].copy_from_slice(&scores[..width]),
                rest => rest.copy_from_slice(&scores[..rest.len()]),
            }
        }
    }
}
