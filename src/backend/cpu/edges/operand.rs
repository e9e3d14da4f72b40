//! One side of one edge, and the squared distance between two.
//!
//! Rows are taken a block at a time, in arrays of fixed length that the compiler keeps in vector registers. A dense map
//! is stored by columns, so no sum crosses lanes until the squares are added.

use crate::backend::graph_ops::{MapKind, Shape};

#[derive(Clone, Copy)]
pub struct Operand {
    pub shape: Shape,
    pub map: *const f32,
    /// The distance from one word of the map to the next.
    pub step: usize,
    pub state: *const f32,
}

/// # Safety
/// `N` values, `step` apart, are readable.
#[inline(always)]
unsafe fn load<const N: usize>(from: *const f32, step: usize) -> [f32; N] {
    let mut values = [0.0; N];
    for (index, value) in values.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        *value = unsafe { *from.add(index * step) };
    }
    values
}

#[inline(always)]
fn combine<const N: usize>(mut left: [f32; N], right: [f32; N], operation: impl Fn(f32, f32) -> f32) -> [f32; N] {
    for index in 0..N {
        left[index] = operation(left[index], right[index]);
    }
    left
}

impl Operand {
    /// Rows `row..row + N` of `A x + b`.
    ///
    /// # Safety
    /// The map has the shape and `rows` rows, those asked for among them, and the state has its `cols` values.
    #[inline(always)]
    unsafe fn apply<const N: usize>(self, rows: usize, row: usize) -> [f32; N] {
        let Self { shape, map, step, state } = self;
        // SAFETY: the caller's promise, and every stored column is under `cols`.
        unsafe {
            let body = map.wrapping_add(shape.biases as usize * step);
            let word = |index: usize| *body.cast::<u32>().add(index) as usize;
            let mut sums = [0.0; N];
            match shape.kind {
                MapKind::Identity => sums = load(state.add(row), 1),
                MapKind::Diagonal => {
                    sums = combine(load(body.add(row * step), step), load(state.add(row), 1), |a, x| a * x);
                }
                MapKind::Dense => {
                    for col in 0..shape.cols as usize {
                        let x = *state.add(col);
                        sums = combine(sums, load(body.add((col * rows + row) * step), step), |sum, a| sum + a * x);
                    }
                }
                MapKind::Projection => {
                    for (index, sum) in sums.iter_mut().enumerate() {
                        *sum = *state.add(word(row + index));
                    }
                }
                MapKind::Sparse => {
                    for (index, sum) in sums.iter_mut().enumerate() {
                        for entry in word(row + index)..word(row + index + 1) {
                            let at = rows + 1 + 2 * entry;
                            *sum += *body.add(at + 1) * *state.add(word(at));
                        }
                    }
                }
            }
            if shape.biases == 0 { sums } else { combine(sums, load(map.add(row * step), step), |sum, b| sum + b) }
        }
    }
}

/// The squared norm of the residual's rows from `*row` on, as far as they fill blocks of `N`. Moves `row` past them.
///
/// # Safety
/// As for [`squared_distance`].
#[inline(always)]
pub unsafe fn square_blocks<const N: usize>([source, target]: [Operand; 2], rows: usize, row: &mut usize) -> f32 {
    if *row + N > rows {
        return 0.0;
    }
    let mut squares = [0.0; N];
    while *row + N <= rows {
        // SAFETY: the caller's promise, and the block is within the rows.
        let residual = unsafe { combine(source.apply(rows, *row), target.apply(rows, *row), |a, b| a - b) };
        squares = combine(squares, residual, |sum, r| sum + r * r);
        *row += N;
    }
    sum_lanes(squares)
}

#[inline(always)]
fn sum_lanes<const N: usize>(mut lanes: [f32; N]) -> f32 {
    const { assert!(N <= 4 || N == 16 || N == 32) };
    for half in [16, 8, 4] {
        if N > half {
            for index in 0..half {
                lanes[index] += lanes[index + half];
            }
        }
    }
    lanes[..N.min(4)].iter().sum()
}

/// The squared norm of the residual.
///
/// # Safety
/// Both maps have their shapes and `rows` rows, and each state has its map's `cols` values.
#[inline(always)]
pub unsafe fn squared_distance(sides: [Operand; 2], rows: usize) -> f32 {
    let row = &mut 0;
    // SAFETY: the caller's promise.
    unsafe {
        square_blocks::<32>(sides, rows, row)
            + square_blocks::<16>(sides, rows, row)
            + square_blocks::<4>(sides, rows, row)
            + square_blocks::<1>(sides, rows, row)
    }
}
