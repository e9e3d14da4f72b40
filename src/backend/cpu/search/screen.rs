//! Cuts the screen into tasks, and feeds their strips to the kernel.
//!
//! A task is a group of queries, whose codes stay in the second-level cache, and a run of tiles. Each strip is read
//! from memory once for the whole group, while the next is fetched. Tasks that run together have different groups
//! where they can, so that they do not contend for the queries' counters.
//!
//! No candidate is lost. Rows that a query has no room for, or that survive in a crowd, are *spilled*: at the end of their
//! tile the task screens them in f32, scores the rest and raises the floor, so the cost follows the number of survivors.

use std::ops::Range;

use super::exact::{Scorer, Target};
use super::thinning::Thinning;
use crate::backend::cpu::Cpu;
use crate::backend::cpu::kernels::{Probe, Strip, TileState, prefetch};
use crate::backend::cpu::layout::{self, ROW_TERMS};
use crate::backend::cpu::parallel::{TASKS_PER_THREAD, piece};
use crate::backend::search_ops::{Screen, TILE_ROWS};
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
/// A stage this short offers many of its rows, so it is quicker for a task to have its queries' counters to itself.
const FEW_TILES: usize = 128;
/// The most tiles that are scored unscreened before the screen is tried again.
const MAX_UNSCREENED: usize = 32;

/// # Safety
/// `op` is as its description says.
pub unsafe fn run(cpu: &Cpu, op: &Screen) -> Result<()> {
    let batch = &op.batch;
    // SAFETY: the batch has been prepared, and is this operation's alone.
    let targets = unsafe { Target::all(batch) }?;
    if targets.is_empty() {
        return Ok(());
    }

    let (tiles, code_dim) = ((op.end - op.start) as usize, batch.format.code_dim as usize);
    let row_work = (code_dim + 32) * targets.len().div_ceil(QUERIES_PER_BYTE);
    let workers = cpu.workers((tiles * TILE_ROWS).saturating_mul(row_work));
    let largest = (GROUP_BYTES / code_dim).clamp(MIN_GROUP_QUERIES, MAX_GROUP_QUERIES);
    let wanted = targets.len().div_ceil(largest).max(workers.min(targets.len() / MIN_GROUP_QUERIES));
    let group_size = targets.len().div_ceil(wanted).next_multiple_of(GROUP_ALIGN);
    let groups = targets.len().div_ceil(group_size);
    let uncut = workers == 1 || (groups.is_multiple_of(workers) && tiles <= FEW_TILES);
    let runs = if uncut { 1 } else { (workers * TASKS_PER_THREAD * 2).div_ceil(groups) };
    let length = tiles.div_ceil(runs).max(1);
    // SAFETY: a target has been prepared.
    let codes = |target: &Target| unsafe { layout::slice(batch.codes, target.query, code_dim) };
    let starts = alloc::collect(targets.iter().map(|target| cpu.kernels.starts(codes(target))))?;
    cpu.run_tasks(workers, groups * tiles.div_ceil(length), &|task| {
        let group = piece(task % groups, group_size, targets.len());
        // SAFETY: the targets are of this batch, and the run lies within the operation's.
        unsafe { screen_run(cpu, op, &targets[group.clone()], &starts[group], piece(task / groups, length, tiles)) };
    });
    Ok(())
}

/// `run` counts tiles from the operation's first. A group's runs do not overlap.
unsafe fn screen_run<'a>(cpu: &Cpu, op: &'a Screen, group: &'a [Target<'a>], starts: &[Vec<i32>], run: Range<usize>) {
    let metric = op.batch.format.metric;
    // Until there is a floor every row survives, and the bounds are what picks the few worth scoring.
    let crowd = if op.dense { u32::MAX } else { (cpu.kernels.strip_rows() as u32 * 3 / 4).max(2) };
    let state = TileState { alone: run.len() == (op.end - op.start) as usize, ..TileState::default() };
    // SAFETY: the caller's targets are of this batch.
    let probe = |(target, starts): (&Target, _)| unsafe { Probe::of(&op.batch, target.query, starts, crowd, &state) };
    let mut probes: Vec<_> = group.iter().zip(starts.iter().map(Vec::as_slice)).map(probe).collect();
    let (mut scorer, mut wanted) = (Scorer::new(cpu.kernels, &op.segment, op.batch.format), Vec::new());
    let mut thinning = Thinning::new(cpu.kernels, op, group);
    // Tiles in a row that the screen saved next to nothing on, and how many are now to go without it.
    let (mut futile, mut unscreened) = (0, 0);
    // Whether that is only because the f32 screen is as quick without it.
    let mut relies_on_thinning = false;
    for index in run.clone().take_while(|_| !cpu.is_late()) {
        let tile = op.tile(index);
        state.shown.set(group[0].ranking.shown(&op.segment, tile));
        let screens = unscreened == 0;
        if state.shown.get() == 0 {
            continue;
        } else if !screens {
            unscreened -= 1;
            wanted.fill(state.shown.get());
        } else {
            // SAFETY: the tile is the segment's, and the probes are of its format.
            unsafe { screen_tile(cpu, op, &probes, tile, op.tile((index + 1).min(run.end - 1))) };
            if !state.any_spilled.take() {
                futile = 0;
                continue;
            }
            wanted.clear();
            wanted.extend(probes.iter().map(|probe| probe.spilled.take()));
        }
        let spilled: usize = wanted.iter().map(|rows| rows.count_ones() as usize).sum();
        // SAFETY: only rows that exist are offered.
        let thinned_whole = unsafe { thinning.apply(tile, &mut wanted) };
        if screens {
            relies_on_thinning = spilled * 8 < group.len() * TILE_ROWS * 7;
            futile = if thinned_whole || !relies_on_thinning { futile + 1 } else { 0 };
            unscreened = (futile / 3 * futile * 2).min(MAX_UNSCREENED);
        } else if relies_on_thinning && !thinned_whole {
            (futile, unscreened) = (0, 0);
        }
        // SAFETY: likewise.
        unsafe { scorer.score(tile, group, &wanted) };
        if unscreened == 0 {
            for ((probe, target), &rows) in probes.iter_mut().zip(group).zip(&wanted) {
                if rows != 0 || !screens {
                    probe.terms.floor = target.floor(metric);
                }
            }
        }
    }
}

unsafe fn screen_tile(cpu: &Cpu, op: &Screen, probes: &[Probe], tile: usize, next_tile: usize) {
    let (segment, format, strip_rows) = (&op.segment, &op.batch.format, cpu.kernels.strip_rows());
    let end = (segment.count as usize).min((tile + 1) * TILE_ROWS);
    for first_row in (tile * TILE_ROWS..end).step_by(strip_rows) {
        let next_row = if first_row + strip_rows < end { first_row + strip_rows } else { next_tile * TILE_ROWS };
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
            rows: strip_rows.min(end - first_row),
        };
        // SAFETY: the strip's rows are quantised, in this kernel set's order and in the probes' format.
        unsafe { cpu.kernels.screen(&strip, probes) };
    }
}
