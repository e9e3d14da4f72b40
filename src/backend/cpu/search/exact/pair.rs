//! The canonical score of one row for one query, with the canonical lanes in vectors.

use crate::backend::cpu::kernels::{Doubles, WIDTH};
use crate::core::metric::{LANES, Metric};

const VECTORS: usize = LANES / WIDTH;

/// The same as [`Metric::score`], for a tuned metric.
///
/// # Safety
/// The processor has `D`'s instructions.
#[inline(always)]
pub unsafe fn score<D: Doubles>(metric: Metric, query: &[f32], query_square: f64, row: &[f32]) -> f32 {
    // SAFETY: the caller's promise.
    unsafe {
        match metric {
            Metric::Cosine => {
                Metric::Cosine.finish(sum::<D, false>(query, row), query_square * sum::<D, false>(row, row))
            }
            Metric::Dot => Metric::Dot.finish(sum::<D, false>(query, row), 0.0),
            _ => {
                let square = sum::<D, true>(query, row);
                if metric == Metric::L2 { Metric::L2.finish(square, 0.0) } else { Metric::SqL2.finish(square, 0.0) }
            }
        }
    }
}

/// Adds the square of the difference of `a` and `b`, or else their product.
///
/// # Safety
/// The processor has `D`'s instructions.
#[inline(always)]
pub unsafe fn add_term<D: Doubles, const DISTANCE: bool>(sum: D, a: D, b: D) -> D {
    // SAFETY: the caller's promise.
    unsafe { if DISTANCE { sum.add(a.sub(b).mul(a.sub(b))) } else { sum.add_product(a, b) } }
}

#[inline(always)]
unsafe fn sum<D: Doubles, const DISTANCE: bool>(left: &[f32], right: &[f32]) -> f64 {
    let ((left_blocks, left_tail), (right_blocks, right_tail)) =
        (left.as_chunks::<LANES>(), right[..left.len()].as_chunks::<LANES>());
    let mut sums = [D::new([0.0; WIDTH]); VECTORS];
    // SAFETY: the caller has the instructions.
    let eight = unsafe {
        for (a, b) in left_blocks.iter().zip(right_blocks) {
            for (vector, sum) in sums.iter_mut().enumerate() {
                *sum = add_term::<D, DISTANCE>(*sum, widen(&a[vector * WIDTH..]), widen(&b[vector * WIDTH..]));
            }
        }
        for (vector, sum) in sums.iter_mut().enumerate() {
            let start = vector * WIDTH;
            if start < left_tail.len() {
                *sum = add_term::<D, DISTANCE>(*sum, widen(&left_tail[start..]), widen(&right_tail[start..]));
            }
        }
        sums[0].add(sums[2]).add(sums[1].add(sums[3])).values()
    };
    ((eight[0] + eight[4]) + (eight[2] + eight[6])) + ((eight[1] + eight[5]) + (eight[3] + eight[7]))
}

/// The first values, with zeros if there are too few. A term of two zeros changes no sum.
#[inline(always)]
fn widen<D: Doubles>(values: &[f32]) -> D {
    let mut wide = [0.0; WIDTH];
    if let Some(whole) = values.first_chunk::<WIDTH>() {
        for lane in 0..WIDTH {
            wide[lane] = whole[lane].into();
        }
        return D::new(wide);
    }
    for (lane, wide) in wide.iter_mut().enumerate() {
        *wide = values.get(lane).map_or(0.0, |&value| value.into());
    }
    D::new(wide)
}
