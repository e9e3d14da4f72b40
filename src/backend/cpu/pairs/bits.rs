//! Hamming and Jaccard on packed bits, by counting them a word at a time.

use std::ops::Range;

use crate::backend::cpu::kernels::{Kernels, score_bits};
use crate::backend::cpu::layout::{item, slice};
use crate::backend::pair_ops::Pairs;

/// # Safety
/// These pairs are among the operation's, and nothing else uses their scores.
pub unsafe fn score(kernels: Kernels, op: &Pairs, queries: Range<usize>, rows: Range<usize>) {
    let width = op.rows.stored.row_bytes(op.dim as usize);
    kernels.vectorised(
        #[inline(always)]
        || {
            for number in queries {
                for row in rows.clone() {
                    // SAFETY: the caller's promise.
                    let (q, x, score) = unsafe {
                        let score = &mut *item::<f32>(op.scores, number * op.score_stride + row);
                        (slice(op.queries.values, number, width), slice(op.rows.values, row, width), score)
                    };
                    *score = score_bits(op.metric, op.dim, q, x);
                }
            }
        },
    );
}
