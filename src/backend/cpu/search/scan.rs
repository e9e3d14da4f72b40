//! The exact scan: the canonical score of every row, for a search that has no screen or whose rows are bits.
//!
//! A task is a group of queries and a run of tiles, so that one query is as parallel as many. One query is limited by
//! memory, and many by f64 arithmetic.

use super::exact::{Scorer, Target};
use crate::backend::cpu::Cpu;
use crate::backend::cpu::parallel::{TASKS_PER_THREAD, piece};
use crate::backend::search_ops::{Batch, Scan, Screen, Segment, TILE_ROWS};
use crate::core::error::Result;
use crate::core::stored::Stored;

/// A group's values stay in the cache, at twice this once they are widened.
const GROUP_BYTES: usize = 256 << 10;
const MIN_GROUP_QUERIES: usize = 32;
const MAX_GROUP_QUERIES: usize = 256;

/// # Safety
/// `op` is as its description says.
pub unsafe fn run(cpu: &Cpu, op: &Scan) -> Result<()> {
    // This backend's screen loses no candidates, so no query overflows.
    if !op.all {
        return Ok(());
    }
    // SAFETY: the caller's promise, and these are all the segment's tiles.
    unsafe { scan(cpu, &op.batch, &op.segment, (op.segment.count as usize).div_ceil(TILE_ROWS), &|tile| tile) }
}

/// Counting bits is exact, so this screen scores each row at once.
///
/// # Safety
/// `op` is as its description says.
pub unsafe fn screen(cpu: &Cpu, op: &Screen) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { scan(cpu, &op.batch, &op.segment, (op.end - op.start) as usize, &|index| op.tile(index)) }
}

/// `tile_at` gives a distinct tile of the segment for each number under `tiles`.
unsafe fn scan(
    cpu: &Cpu,
    batch: &Batch,
    segment: &Segment,
    tiles: usize,
    tile_at: &(dyn Fn(usize) -> usize + Sync),
) -> Result<()> {
    // SAFETY: the batch has been prepared, and is this operation's alone.
    let targets = unsafe { Target::all(batch) }?;
    if targets.is_empty() {
        return Ok(());
    }

    let rows = (tiles * TILE_ROWS).min(segment.count as usize);
    let query_bytes =
        if batch.format.stored == Stored::Bits { batch.format.row_bytes() } else { size_of_val(targets[0].values) };
    let workers = cpu.workers((targets.len() * rows).saturating_mul(query_bytes + 32));
    let largest = (GROUP_BYTES / query_bytes).clamp(MIN_GROUP_QUERIES, MAX_GROUP_QUERIES);
    // Tasks that run together have different groups where they can, so that they do not contend for the queries' lists.
    let apart = workers.min(targets.len() / MIN_GROUP_QUERIES).max(workers.div_ceil(tiles.max(1)));
    let group_size = targets.len().div_ceil(targets.len().div_ceil(largest).max(apart));
    let groups = targets.len().div_ceil(group_size);
    let length = tiles.div_ceil((workers * TASKS_PER_THREAD).div_ceil(groups)).max(1);
    cpu.run_tasks(workers, groups * tiles.div_ceil(length), &|task| {
        let group = &targets[piece(task % groups, group_size, targets.len())];
        let (mut scorer, mut wanted) = (Scorer::new(cpu.kernels, segment, batch.format), vec![0; group.len()]);
        for tile in piece(task / groups, length, tiles).map(tile_at).take_while(|_| !cpu.is_late()) {
            wanted.fill(group[0].ranking.shown(segment, tile));
            // SAFETY: the rows exist, and the targets are of the same format.
            unsafe { scorer.score(tile, group, &wanted) };
        }
    });
    cpu.split(targets.len(), batch.k as usize * 128, |part| {
        targets[part].iter().for_each(|target| target.best.lock().trim());
    });
    Ok(())
}
