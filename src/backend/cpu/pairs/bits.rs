//! Hamming and Jaccard on packed bits, by counting them a word at a time.

use std::ops::Range;

use crate::backend::cpu::kernels::Kernels;
use crate::backend::cpu::layout::{item, slice};
use crate::backend::pair_ops::Pairs;
use crate::core::metric::Metric;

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
                    let differing = count(q, x, |q, x| q ^ x);
                    let places = if op.metric == Metric::Jaccard { count(q, x, |q, x| q | x) } else { op.dim };
                    // No count is above 2²⁴, so this rounds once.
                    *score = differing as f32 / places.max(1) as f32;
                }
            }
        },
    );
}

#[inline(always)]
fn count(query: &[u8], row: &[u8], combine: impl Fn(u64, u64) -> u64) -> u32 {
    let ((query_words, query_tail), (row_words, row_tail)) = (query.as_chunks::<8>(), row.as_chunks::<8>());
    let mut count = 0;
    for (&q, &x) in query_words.iter().zip(row_words) {
        count += combine(u64::from_ne_bytes(q), u64::from_ne_bytes(x)).count_ones();
    }
    for (&q, &x) in query_tail.iter().zip(row_tail) {
        count += combine(q.into(), x.into()).count_ones();
    }
    count
}
