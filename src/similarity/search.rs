//! One search: screen in growing stages, rescore what survives, scan for the queries that overflowed, and sort.

use std::sync::Arc;

use super::plan::{Plan, Problem, tile_step};
use super::segment::{Segment, Storage};
use crate::backend::Ptr;
use crate::backend::search_ops::{
    self, Batch, Format, Prepare, QueryState, Rescore, Scan, Screen, SearchOp, Select, TILE_ROWS,
};
use crate::backend::value_ops::{Convert, ValueOp};
use crate::core::bound::{QueryFrame, QueryTerms};
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure, error};
use crate::core::key::Key;
use crate::core::stored::Stored;
use crate::runtime::{self, Accelerator, Activity, Array, Launch, Work, check_disjoint};

pub struct Search {
    pub queries: Array,
    pub scores: Option<Array>,
    pub ids: Option<Array>,
    pub exact_scan: bool,
}

impl Search {
    /// Checks the outputs, and gives the number of slots that they have for each query.
    fn slots(&self) -> Result<usize> {
        let first = self.scores.as_ref().or(self.ids.as_ref());
        let slots =
            first.ok_or_else(|| error!(InvalidArgument, "scores and ids are both NULL; expected one or both"))?.cols();
        for (output, dtype) in [(&self.scores, Dtype::F32), (&self.ids, Dtype::I64)] {
            let Some(output) = output else { continue };
            output.expect_dtype(&[dtype])?;
            let (name, rows, cols, queries) = (output.name(), output.rows(), output.cols(), self.queries.rows());
            ensure!(rows == queries, InvalidArgument, "{name}.rows is {rows}; expected one for each query, {queries}");
            ensure!(cols == slots, InvalidArgument, "{name}.cols is {cols}; expected the same k as scores, {slots}");
        }
        check_disjoint(&[Some(&self.queries)], &[self.scores.as_ref(), self.ids.as_ref()])?;
        Ok(slots)
    }

    pub(super) fn run(
        &self,
        accelerator: &Accelerator,
        storage: Storage,
        segments: Arc<[Segment]>,
        launch: &Launch,
    ) -> Result<()> {
        let (queries, slots, format) = (self.queries.rows(), self.slots()?, storage.format);
        let problem = Problem {
            format,
            queries,
            slots,
            rows: segments.last().map_or(0, Segment::end_row),
            largest_segment: segments.iter().map(Segment::count).max().unwrap_or(0),
            may_screen: storage.screen == runtime::Screen::Int8 && !self.exact_scan,
        };
        let (shape, settings) = (accelerator.device().search_shape(), accelerator.settings());
        let views: Vec<_> = segments.iter().map(Segment::view).collect();
        launch.submit(accelerator, Activity::Compute, |work| {
            if queries == 0 || slots == 0 {
                return Ok(());
            }
            work.keep(segments);
            let budget = shape.scratch_bytes.min(work.headroom() / 2);
            let plan = Plan::new(&problem, shape, budget, settings.max_buffer_bytes, settings.batch_queries);
            let scratch = batch_scratch(work, &plan, format, shape.query_align)?;
            (0..queries).step_by(plan.batch).try_for_each(|start| {
                let batch = Batch { count: plan.batch.min(queries - start) as u32, ..scratch };
                // SAFETY: the scratch was sized by the plan, and the work keeps the segments.
                work.scope(|work| unsafe { self.run_batch(work, &plan, batch, start, &views) })
            })
        })
    }

    /// Answers `batch.count` queries from `start`.
    ///
    /// # Safety
    /// As [`find_best`].
    unsafe fn run_batch(
        &self,
        work: &mut Work,
        plan: &Plan,
        mut batch: Batch,
        start: usize,
        segments: &[search_ops::Segment],
    ) -> Result<()> {
        let part = |array: &Array| array.slice(start, batch.count as usize);
        let (queries, arrays) = (part(&self.queries), [&self.scores, &self.ids].map(|array| array.as_ref().map(part)));
        batch.queries =
            work.input_as(&queries, Stored::F32, if batch.format.dim.is_multiple_of(4) { 16 } else { 4 })?;
        if batch.format.stored == Stored::Bits {
            let (from, to, rows, cols) = (batch.queries, batch.codes, queries.rows(), queries.cols());
            let convert = Convert { from, to, rows, cols, source: Dtype::F32, target: Stored::Bits };
            // SAFETY: the work has placed the queries, and a batch for bits has room for them packed.
            unsafe { work.run(ValueOp::Convert(convert)) }?;
        }
        let mut output =
            |array: &Option<Array>| array.as_ref().map(|array| work.output(array, array.dtype().bytes())).transpose();
        let outputs = [output(&arrays[0])?, output(&arrays[1])?];
        let [scores, ids] = outputs.each_ref().map(|output| output.as_ref().map_or(Ptr::NULL, |output| output.ptr));
        // SAFETY: the caller's promise, and the work has placed the outputs.
        unsafe {
            find_best(work, plan, batch, segments)?;
            work.run(SearchOp::Select(Select { batch, scores, ids, slots: plan.slots }))?;
        }
        outputs.into_iter().flatten().try_for_each(|output| work.deliver(output))
    }
}

/// A batch of the plan's size, with no queries yet.
pub(super) fn batch_scratch(work: &mut Work, plan: &Plan, format: Format, query_align: usize) -> Result<Batch> {
    let screened = if plan.screened { plan.batch.next_multiple_of(query_align) } else { 0 };
    Ok(Batch {
        queries: Ptr::NULL,
        states: work.scratch(plan.batch * size_of::<QueryState>())?,
        codes: work.scratch(if format.stored == Stored::Bits {
            plan.batch * format.row_bytes()
        } else {
            screened * format.code_dim as usize
        })?,
        terms: work.scratch(screened * size_of::<QueryTerms>())?,
        candidates: work.scratch(plan.batch * plan.candidate_room * size_of::<Key>())?,
        best: work.scratch(plan.batch * plan.best_room * size_of::<Key>())?,
        overflowed: work.scratch((1 + 2 * plan.batch) * size_of::<u32>())?,
        candidate_room: plan.candidate_room,
        best_room: plan.best_room,
        count: plan.batch as u32,
        k: plan.k as u32,
        format,
    })
}

/// Leaves each query's best `k` rows in its best list.
///
/// # Safety
/// The batch follows the plan, and it and the segments outlive the work.
unsafe fn find_best(work: &mut Work, plan: &Plan, batch: Batch, segments: &[search_ops::Segment]) -> Result<()> {
    // SAFETY: the caller's promise.
    let mut run = |op: SearchOp| unsafe { work.run(op) };
    let frame = QueryFrame::of_tolerance(0.0, 0.0);
    if !plan.screened {
        run(SearchOp::Prepare(Prepare { batch, centre: Ptr::NULL, frame, fresh: true }))?;
        return segments.iter().try_for_each(|&segment| run(SearchOp::Scan(Scan { batch, segment, all: true })));
    }
    let mut may_overflow = false;
    for &segment in segments {
        run(SearchOp::Prepare(Prepare { batch, centre: segment.centre, frame, fresh: segment.first_row == 0 }))?;
        let tiles = (segment.count as usize).div_ceil(TILE_ROWS);
        let step = tile_step(tiles) as u32;
        for stage in plan.stages(tiles) {
            let (start, end) = (stage.start as u32, stage.end as u32);
            run(SearchOp::Screen(Screen { batch, segment, start, end, step, dense: start == 0 }))?;
            run(SearchOp::Rescore(Rescore { batch, segment, settle: stage.end == tiles }))?;
        }
        may_overflow |= tiles * TILE_ROWS > plan.candidate_room;
    }
    if may_overflow {
        segments.iter().try_for_each(|&segment| run(SearchOp::Scan(Scan { batch, segment, all: false })))?;
    }
    Ok(())
}
