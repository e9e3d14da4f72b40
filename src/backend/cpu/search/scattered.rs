//! Scores rows that lie anywhere in a segment. The latency of memory limits the speed, so each is fetched ahead.

use super::exact::{is_tuned, pair};
use super::rows::Rows;
use crate::backend::cpu::Cpu;
use crate::backend::cpu::kernels::{CACHE_LINE, Doubles, WithDoubles, prefetch};
use crate::backend::cpu::layout::{self, item, slice};
use crate::backend::search_ops::{Format, Rescore};
use crate::core::key::{self, Key};
use crate::core::metric::Prepared;
use crate::core::vector::Vector;

/// How many bytes of rows are kept on their way from memory.
const AHEAD_BYTES: usize = 2048;

/// Scoring one row takes as long as streaming this many bytes.
pub fn work(format: Format) -> usize {
    format.dim as usize * 8 + 512
}

/// Calls `offer` with the exact key of each of a query's candidates.
///
/// # Safety
/// The query is in the batch, and the candidates are rows of the segment.
pub unsafe fn score(
    cpu: &Cpu,
    op: &Rescore,
    query: usize,
    prepared: &Prepared,
    candidates: &[Key],
    offer: impl FnMut(Key),
) {
    let (kernels, format) = (cpu.kernels, op.batch.format);
    // SAFETY: the caller's query is in the batch, and its candidates are rows of the segment.
    unsafe {
        let scoring = Scoring { op, values: slice(op.batch.queries, query, format.dim as usize), candidates, offer };
        if is_tuned(format) {
            return kernels.with_doubles(Tuned(scoring, prepared.square));
        }
        scoring.each(|values, row| {
            let row = layout::row(&op.segment, &format, row);
            let of_row = kernels.prepare(format.metric, row);
            kernels.score(format.metric, format.power, (Vector::of(values), prepared), (row, &of_row))
        });
    }
}

struct Scoring<'a, F> {
    op: &'a Rescore,
    values: &'a [f32],
    candidates: &'a [Key],
    offer: F,
}

impl<F: FnMut(Key)> Scoring<'_, F> {
    /// `score` takes the query's values and a row's number.
    #[inline(always)]
    fn each(self, mut score: impl FnMut(&[f32], usize) -> f32) {
        let Self { op, values, candidates, mut offer } = self;
        let (metric, row_bytes) = (op.batch.format.metric, op.batch.format.row_bytes());
        let ahead = AHEAD_BYTES.div_ceil(row_bytes.max(CACHE_LINE));
        let fetch = |candidate: &Key| {
            let row = item::<u8>(op.segment.rows, key::row(*candidate) as usize * row_bytes);
            for offset in (0..row_bytes.min(AHEAD_BYTES) + row.addr() % CACHE_LINE).step_by(CACHE_LINE) {
                prefetch(row.wrapping_add(offset));
            }
        };
        candidates.iter().take(ahead).for_each(fetch);
        for (index, &candidate) in candidates.iter().enumerate() {
            if let Some(later) = candidates.get(index + ahead) {
                fetch(later);
            }
            let row = key::row(candidate);
            offer(key::of_score(metric, score(values, row as usize), op.segment.first_row + row));
        }
    }
}

/// With the query's square norm.
struct Tuned<'a, F>(Scoring<'a, F>, f64);

impl<F: FnMut(Key)> WithDoubles for Tuned<'_, F> {
    #[inline(always)]
    unsafe fn run<D: Doubles>(self) {
        let Self(scoring, square_norm) = self;
        let format = scoring.op.batch.format;
        let mut rows = Rows::new(&scoring.op.segment, format);
        scoring.each(
            #[inline(always)]
            // SAFETY: the caller's candidates are rows of the segment, and it has the instructions.
            |values, row| unsafe { pair::score::<D>(format.metric, values, square_norm, rows.get(row, 1)) },
        );
    }
}
