//! Hamming and Jaccard on packed bits, by counting them a word at a time.

use std::ops::Range;

use crate::backend::cpu::kernels::{Kernels, score_bits};
use crate::backend::cpu::layout::{slice, slice_mut};
use crate::backend::pair_ops::Pairs;

/// # Safety
/// These pairs are among the operation's, and nothing else uses their scores.
pub unsafe fn score(kernels: Kernels, op: &Pairs, queries: Range<usize>, rows: Range<usize>) {
    let width = op.rows.stored.row_bytes(op.dim as usize);
    // SAFETY: the caller's promise.
    let all_rows: &[u8] = unsafe { slice(op.rows.values.add(rows.start * width), 0, rows.len() * width) };
    kernels.vectorised(
        #[inline(always)]
        || {
            for number in queries {
                let scores = op.scores.add((number * op.score_stride + rows.start) * size_of::<f32>());
                // SAFETY: the caller's promise.
                let (query, scores) =
                    unsafe { (slice(op.queries.values, number, width), slice_mut(scores, 0, rows.len())) };
                // Setting up a loop would take longer than a short vector does, so the usual lengths are constants.
                match width {
                    8 => sweep(op, &query[..8], all_rows, scores),
                    16 => sweep(op, &query[..16], all_rows, scores),
                    32 => sweep(op, &query[..32], all_rows, scores),
                    64 => sweep(op, &query[..64], all_rows, scores),
                    _ => sweep(op, query, all_rows, scores),
                }
            }
        },
    );
}

#[inline(always)]
fn sweep(op: &Pairs, query: &[u8], rows: &[u8], scores: &mut [f32]) {
    let Pairs { metric, dim, .. } = *op;
    for (score, row) in scores.iter_mut().zip(rows.chunks_exact(query.len())) {
        *score = score_bits(metric, dim, query, row);
    }
}
