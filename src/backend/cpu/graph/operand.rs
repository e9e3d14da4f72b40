//! One side of one edge, and the squared distance between two.
//!
//! Rows are taken a block of `K` vectors at a time. A dense map is stored by columns, so no sum crosses lanes until the
//! squares are added.

use super::lanes::{Lanes, MAX_WIDTH, Portable};
use crate::backend::cpu::kernels::{CACHE_LINE, prefetch};
use crate::backend::graph_ops::{MapKind, Shape};

/// How many bytes ahead dense maps are prefetched. Edges' own maps follow each other, but the processor looks less far.
const MAP_LEAD: usize = 3072;

#[derive(Clone, Copy)]
pub struct Operand {
    pub shape: Shape,
    pub map: *const f32,
    /// The distance from one word of the map to the next. It must be 1 for lanes wider than 1, and for indices.
    pub step: usize,
    pub state: *const f32,
}

impl Operand {
    /// The same map with no biases.
    #[inline(always)]
    pub fn linear(self) -> Self {
        let map = self.map.wrapping_add(self.shape.biases as usize * self.step);
        Self { map, shape: Shape { biases: 0, ..self.shape }, ..self }
    }

    /// The block of rows of `A x + b` that starts at `row`.
    ///
    /// # Safety
    /// As for [`squared_distance`], and the block is within the rows.
    #[inline(always)]
    unsafe fn apply<L: Lanes, const K: usize>(self, rows: usize, row: usize) -> [L; K] {
        let Self { shape, map, step, state } = self;
        let body = map.wrapping_add(shape.biases as usize * step);
        let start = |vector: usize| row + vector * L::WIDTH;
        // SAFETY: the caller's promise.
        unsafe {
            let mut sums = [L::splat(0.0); K];
            match shape.kind {
                MapKind::Identity => {
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        *sum = L::load(state.add(start(vector)));
                    }
                }
                MapKind::Diagonal => {
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        *sum = L::load(body.add(start(vector) * step)).mul(L::load(state.add(start(vector))));
                    }
                }
                MapKind::Dense => {
                    for col in 0..shape.cols as usize {
                        let (column, x) = (body.add(col * rows * step), L::splat(*state.add(col)));
                        for (vector, sum) in sums.iter_mut().enumerate() {
                            if L::WIDTH > 1 && (vector * L::WIDTH * size_of::<f32>()).is_multiple_of(CACHE_LINE) {
                                prefetch(column.add(start(vector)).wrapping_byte_add(MAP_LEAD));
                            }
                            *sum = sum.add(L::load(column.add(start(vector) * step)).mul(x));
                        }
                    }
                }
                MapKind::Projection | MapKind::Sparse => {
                    let mut values = [[0.0; MAX_WIDTH]; K];
                    let values = &mut values.as_flattened_mut()[..K * L::WIDTH];
                    gather(shape.kind, body.cast(), state, rows, row, values);
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        *sum = L::load(values.as_ptr().add(vector * L::WIDTH));
                    }
                }
            }
            if shape.biases > 0 {
                for (vector, sum) in sums.iter_mut().enumerate() {
                    *sum = sum.add(L::load(map.add(start(vector) * step)));
                }
            }
            sums
        }
    }
}

/// Writes the rows of `A x` from `first` on, for a projection or a sparse map.
///
/// # Safety
/// `body` is such a map of `rows` rows, after its biases, and `state` has every column that it names.
#[inline]
unsafe fn gather(kind: MapKind, body: *const u32, state: *const f32, rows: usize, first: usize, to: &mut [f32]) {
    // SAFETY: the caller's promise.
    unsafe {
        let word = |index: usize| *body.add(index) as usize;
        let product = |at: usize| f32::from_bits(*body.add(at + 1)) * *state.add(word(at));
        for (row, value) in (first..).zip(to) {
            *value = if kind == MapKind::Projection {
                *state.add(word(row))
            } else {
                (word(row)..word(row + 1)).map(|entry| product(rows + 1 + 2 * entry)).sum()
            };
        }
    }
}

/// The squares of the residual's rows from `*row` on, as far as they fill blocks. Moves `row` past them.
///
/// # Safety
/// As for [`squared_distance`].
#[inline(always)]
pub unsafe fn square_blocks<L: Lanes, const K: usize>(
    [source, target]: [Operand; 2],
    rows: usize,
    row: &mut usize,
    keep: Option<*mut f32>,
) -> L {
    // SAFETY: the caller's promise, and each block is within the rows.
    unsafe {
        let mut squares = L::splat(0.0);
        while *row + K * L::WIDTH <= rows {
            let (left, right) = (source.apply::<L, K>(rows, *row), target.apply::<L, K>(rows, *row));
            for vector in 0..K {
                let residual = left[vector].sub(right[vector]);
                if let Some(residuals) = keep {
                    residual.store(residuals.add(*row + vector * L::WIDTH));
                }
                squares = squares.add(residual.mul(residual));
            }
            *row += K * L::WIDTH;
        }
        squares
    }
}

/// The squared norm of the residual, which is written to `keep` if that is given.
///
/// # Safety
/// Both maps have their shapes and `rows` rows, each state has its map's `cols` values, `keep` has room for the
/// rows, and the processor can run `L`.
#[inline(always)]
pub unsafe fn squared_distance<L: Lanes>(sides: [Operand; 2], rows: usize, keep: Option<*mut f32>) -> f32 {
    let row = &mut 0;
    let mut sum = 0.0;
    // SAFETY: the caller's promise.
    unsafe {
        if rows >= L::WIDTH {
            let squares =
                square_blocks::<L, 4>(sides, rows, row, keep).add(square_blocks::<L, 2>(sides, rows, row, keep));
            sum = squares.add(square_blocks::<L, 1>(sides, rows, row, keep)).sum();
        }
        if *row < rows {
            sum += square_blocks::<Portable<4>, 1>(sides, rows, row, keep).sum();
            sum += square_blocks::<Portable<1>, 1>(sides, rows, row, keep).sum();
        }
    }
    sum
}
