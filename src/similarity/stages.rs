//! The operations that find a batch's best rows: screen in growing stages, rescore what survives, and scan for the
//! queries that overflowed.

use super::plan::{Method, Plan, tile_step};
use super::quick::QuickScores;
use crate::backend::Ptr;
use crate::backend::search_ops::{Batch, Prepare, Rescore, Scan, Screen, SearchOp, Segment, Sift, TILE_ROWS};
use crate::core::error::Result;
use crate::runtime::Work;

/// Leaves each query's best `k` rows of at least the `least` merit in its best list. `quick` is given just if the plan sifts.
///
/// # Safety
/// The batch follows the plan, and it and the segments outlive the work.
pub unsafe fn find_best(
    work: &mut Work,
    plan: &Plan,
    quick: Option<&QuickScores>,
    batch: Batch,
    segments: &[Segment],
    least: f32,
) -> Result<()> {
    let (frame, all) = (QuickScores::frame(batch.format.metric), plan.method == Method::Scan);
    let mut may_overflow = false;
    // SAFETY: the caller's promise.
    unsafe {
        if all {
            work.run(SearchOp::Prepare(Prepare { batch, centre: Ptr::NULL, frame, fresh: true, least }))?;
        }
        for &segment in segments.iter().filter(|_| !all) {
            work.run(SearchOp::Prepare(Prepare {
                batch,
                centre: segment.centre,
                frame,
                fresh: segment.first_row == 0,
                least,
            }))?;
            let Some(quick) = quick else {
                may_overflow |= run_stages(work, plan, batch, segment, true, SearchOp::Screen)?;
                continue;
            };
            for block in quick.blocks(segment) {
                let scores = quick.compute(work, &batch, &block)?;
                let sift = |screen| SearchOp::Sift(Sift { screen, scores });
                may_overflow |= run_stages(work, plan, batch, block, block.first_row == 0, sift)?;
            }
        }
        if all || may_overflow {
            segments.iter().try_for_each(|&segment| work.run(SearchOp::Scan(Scan { batch, segment, all })))?;
        }
    }
    Ok(())
}

/// Screens and rescores all of `segment`, and says whether a query might have overflowed. Unless it is `opening`, the
/// queries have thresholds that suit it.
unsafe fn run_stages(
    work: &mut Work,
    plan: &Plan,
    batch: Batch,
    segment: Segment,
    opening: bool,
    screen: impl Fn(Screen) -> SearchOp,
) -> Result<bool> {
    let tiles = (segment.count as usize).div_ceil(TILE_ROWS);
    let step = tile_step(tiles) as u32;
    for stage in plan.stages(tiles, opening) {
        let (start, end) = (stage.start as u32, stage.end as u32);
        // SAFETY: the caller's promise.
        unsafe {
            work.run(screen(Screen { batch, segment, start, end, step, dense: opening && start == 0 }))?;
            work.run(SearchOp::Rescore(Rescore { batch, segment, settle: stage.end == tiles }))?;
        }
    }
    Ok(tiles * TILE_ROWS > plan.most_candidates.min(plan.most_rescored))
}
