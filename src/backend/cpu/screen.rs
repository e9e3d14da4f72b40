//! Cuts the screen into tasks, and feeds their strips to the kernel.
//!
//! A task is a group of queries, whose codes stay in the second-level cache, and a run of tiles. Each strip is read
//! from memory once for the whole group, while the next is fetched. Tasks that run together have different groups
//! where they can, so that they do not contend for the queries' counters.

use std::ops::Range;

use super::Cpu;
use super::kernels::{Probe, Strip, prefetch};
use super::layout::{self, ROW_TERMS};
use super::parallel::{TASKS_PER_THREAD, piece};
use crate::backend::search_ops::{QueryState, Screen, TILE_ROWS};
use crate::core::alloc;
use crate::core::error::Result;

const GROUP_BYTES: usize = 128 << 10;
const MAX_GROUP_QUERIES: usize = 256;
/// With fewer queries than this, a group waits for memory.
const MIN_GROUP_QUERIES: usize = 48;
/// A multiple of the queries that any kernel takes at once.
const GROUP_ALIGN: usize = 12;
/// How many queries' products with a code take as long as streaming it.
const QUERIES_PER_BYTE: usize = 6;

/// # Safety
/// `op` is as its description says.
pub unsafe fn run(cpu: &Cpu, op: &Screen) -> Result<()> {
    let batch = &op.batch;
    let mut probes = alloc::with_capacity(batch.count as usize)?;
    for query in 0..batch.count as usize {
        // SAFETY: the query is in the batch, and has been prepared.
        unsafe {
            if (*layout::query_state(batch, query)).mode == QueryState::SCREENING {
                probes.push(Probe::of(batch, query));
            }
        }
    }
    if probes.is_empty() {
        return Ok(());
    }

    let (tiles, code_dim) = ((op.end - op.start) as usize, batch.format.code_dim as usize);
    let row_work = (code_dim + 32) * probes.len().div_ceil(QUERIES_PER_BYTE);
    let workers = cpu.workers((tiles * TILE_ROWS).saturating_mul(row_work));
    let largest = (GROUP_BYTES / code_dim).clamp(MIN_GROUP_QUERIES, MAX_GROUP_QUERIES);
    let wanted = probes.len().div_ceil(largest).max(workers.min(probes.len() / MIN_GROUP_QUERIES));
    let group_size = probes.len().div_ceil(wanted).next_multiple_of(GROUP_ALIGN);
    let groups = probes.len().div_ceil(group_size);
    let runs = if workers == 1 { 1 } else { (workers * TASKS_PER_THREAD * 2).div_ceil(groups) };
    let length = tiles.div_ceil(runs).max(1);
    cpu.run_tasks(workers, groups * tiles.div_ceil(length), &|task| {
        let group = &probes[piece(task % groups, group_size, probes.len())];
        // SAFETY: the probes are of this batch, and the run lies within the operation's.
        unsafe { screen_run(cpu, op, group, piece(task / groups, length, tiles)) };
    });
    Ok(())
}

/// `run` counts tiles from the operation's first.
unsafe fn screen_run(cpu: &Cpu, op: &Screen, group: &[Probe], run: Range<usize>) {
    let (segment, format) = (&op.segment, &op.batch.format);
    let (count, strip_rows) = (segment.count as usize, cpu.kernels.strip_rows());
    let first_rows = run.flat_map(|index| {
        let start = (op.start as usize + index) * op.step as usize % count.div_ceil(TILE_ROWS) * TILE_ROWS;
        (start..count.min(start + TILE_ROWS)).step_by(strip_rows)
    });
    let mut first_rows = first_rows.peekable();
    while let Some(first_row) = first_rows.next() {
        let next_row = first_rows.peek().copied().unwrap_or(first_row);
        for term in 0..ROW_TERMS {
            for row in (0..strip_rows).step_by(16) {
                prefetch(layout::row_terms(segment, next_row + row).wrapping_add(term * TILE_ROWS));
            }
        }
        let strip = Strip {
            codes: layout::row_codes(segment, format, strip_rows, first_row),
            terms: layout::row_terms(segment, first_row),
            next_codes: layout::row_codes(segment, format, strip_rows, next_row),
            code_dim: format.code_dim as usize,
            first_row: first_row as u32,
            rows: strip_rows.min(count - first_row),
        };
        // SAFETY: the strip's rows are quantised, in this kernel set's order and in the probes' format.
        unsafe { cpu.kernels.screen(&strip, group) };
    }
}
