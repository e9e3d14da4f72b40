//! The exact scan: the canonical score of every row, for the queries that the screen did not answer.
//!
//! A task is a group of queries and a run of rows, so that one query is as parallel as many. It takes the rows a
//! cache-sized block at a time and scores each block for the whole group. One query is limited by memory, and many by
//! f64 arithmetic.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::Cpu;
use super::best::Best;
use super::layout::{self, slice};
use super::parallel::{TASKS_PER_THREAD, piece};
use crate::backend::search_ops::{QueryState, Scan};
use crate::core::alloc;
use crate::core::error::Result;
use crate::core::key;
use crate::core::stored::Value;

const BLOCK_BYTES: usize = 16 << 10;
const MAX_BLOCK_ROWS: usize = 128;
const GROUP_QUERIES: usize = 32;

/// A query being answered.
struct Target<'a> {
    values: &'a [f32],
    square_norm: f64,
    /// A copy of the list's threshold, so that most blocks need no lock.
    threshold: AtomicU64,
    best: Mutex<Best<'a>>,
}

/// # Safety
/// `op` is as its description says.
pub unsafe fn run<V: Value>(cpu: &Cpu, op: &Scan) -> Result<()> {
    let (batch, dim, rows) = (&op.batch, op.batch.format.dim as usize, op.segment.count as usize);
    let mut targets = Vec::new();
    for query in 0..batch.count as usize {
        // SAFETY: every query has a state.
        let QueryState { mode, square_norm, threshold, .. } = unsafe { *layout::query_state(batch, query) };
        if mode == QueryState::OVERFLOWED || (op.all && mode != QueryState::INVALID) {
            // SAFETY: the query is in the batch, and its list is reached only through the lock from here on.
            let (values, best) = unsafe { (slice(batch.queries, query, dim), Best::of(batch, query)) };
            alloc::reserve(&mut targets, 1)?;
            targets.push(Target { values, square_norm, threshold: threshold.into(), best: best.into() });
        }
    }
    if targets.is_empty() {
        return Ok(());
    }

    let workers = cpu.workers((targets.len() * rows).saturating_mul(dim * size_of::<f32>() + 128));
    let groups = targets.len().div_ceil(GROUP_QUERIES);
    let length = rows.div_ceil((workers * TASKS_PER_THREAD).div_ceil(groups)).max(1);
    cpu.run_tasks(workers, groups * rows.div_ceil(length), &|task| {
        let group = &targets[piece(task % groups, GROUP_QUERIES, targets.len())];
        cpu.kernels.vectorised(
            #[inline(always)]
            // SAFETY: the piece lies within the segment's count.
            || unsafe { scan::<V>(op, group, piece(task / groups, length, rows)) },
        );
    });
    cpu.split(targets.len(), batch.k as usize * 128, |part| {
        targets[part].iter().for_each(|target| target.best.lock().trim());
    });
    Ok(())
}

#[inline(always)]
unsafe fn scan<V: Value>(op: &Scan, group: &[Target], rows: Range<usize>) {
    let (metric, dim) = (op.batch.format.metric, op.batch.format.dim as usize);
    let block_rows = (BLOCK_BYTES / (dim * size_of::<V>())).clamp(1, MAX_BLOCK_ROWS);
    let mut keys = [key::EMPTY; MAX_BLOCK_ROWS];
    for start in rows.clone().step_by(block_rows) {
        for target in group {
            let threshold = target.threshold.load(Ordering::Relaxed);
            let mut kept = 0;
            for row in start..rows.end.min(start + block_rows) {
                // SAFETY: the caller's rows are in the segment.
                let stored = unsafe { slice::<V>(op.segment.rows, row, dim) };
                let score = metric.score(target.values, target.square_norm, stored);
                keys[kept] = key::of_score(metric, score, op.segment.first_row + row as u32);
                kept += usize::from(keys[kept] >= threshold);
            }
            if kept > 0 {
                let mut best = target.best.lock();
                keys[..kept].iter().for_each(|&key| best.offer(key));
                target.threshold.store(best.state.threshold, Ordering::Relaxed);
            }
        }
    }
}
