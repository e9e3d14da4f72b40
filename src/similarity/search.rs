//! One search: its outputs, its scratch, and its batches of queries.

use super::plan::{Method, Plan, Problem};
use super::quick::QuickScores;
use super::segment::Segment;
use super::stages::find_best;
use super::view::View;
use crate::backend::search_ops::{self, Batch, Format, QueryState, SearchOp, SearchShape, Select};
use crate::backend::value_ops::{Convert, ValueOp};
use crate::backend::{Ptr, pair_ops};
use crate::core::bound::QueryTerms;
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure, error};
use crate::core::key::Key;
use crate::core::stored::Stored;
use crate::runtime::{Accelerator, Activity, Array, Launch, Screen, Work, check_disjoint};

pub struct Search {
    pub queries: Array,
    pub scores: Option<Array>,
    pub ids: Option<Array>,
    /// An id for each query to leave out.
    pub excluded: Option<Array>,
    pub exact_scan: bool,
    /// Rows of less merit are left out. A merit is a similarity, or minus a distance.
    pub least: f32,
}

impl Search {
    /// Checks the outputs, and gives the number of slots that they have for each query.
    pub fn slots(&self) -> Result<usize> {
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
        if let Some(excluded) = &self.excluded {
            excluded.expect_dtype(&[Dtype::I64])?;
            excluded.expect_len(self.queries.rows(), "one for each query")?;
        }
        check_disjoint(&[Some(&self.queries), self.excluded.as_ref()], &[self.scores.as_ref(), self.ids.as_ref()])?;
        Ok(slots)
    }

    pub fn run(&self, accelerator: &Accelerator, view: View, launch: &Launch) -> Result<()> {
        launch.submit(accelerator, Activity::Compute, self.body(accelerator, view)?)
    }

    /// What starts the search's work.
    pub fn body(&self, accelerator: &Accelerator, view: View) -> Result<impl FnOnce(&mut Work) -> Result<()>> {
        let (storage, segments, roster) = (view.version.storage, view.version.segments.used(), view.roster());
        let (queries, slots, format) = (self.queries.rows(), self.slots()?, storage.format);
        let dtype = self.queries.dtype();
        let problem = Problem {
            format,
            queries,
            // The row to leave out may be among the best.
            slots: slots.saturating_add(self.excluded.is_some().into()),
            rows: segments.last().map_or(0, Segment::end_row),
            largest_segment: segments.iter().map(Segment::count).max().unwrap_or(0),
            placement: storage.placement,
            arriving_bytes: if dtype == Dtype::F32 { 0 } else { dtype.row_bytes(format.dim as usize) },
            method: match storage.screen {
                _ if self.exact_scan || view.is_sparse => Method::Scan,
                Screen::None => Method::Scan,
                Screen::Int8 => Method::Codes,
                Screen::Direct if format.stored == Stored::Bits => Method::Bits,
                Screen::Direct => Method::Sift,
            },
        };
        let views: Vec<_> = segments.iter().map(Segment::view).collect();
        let small = self.small(accelerator, &view, slots);
        Ok(move |work: &mut Work| {
            if queries == 0 || slots == 0 {
                return Ok(());
            }
            work.keep(view);
            let excluded = self.excluded.as_ref().map(|ids| work.input(ids, size_of::<i64>())).transpose()?;
            if let Some(index) = small {
                // SAFETY: the work keeps the view, and has placed the ids.
                return unsafe { self.run_small(work, accelerator, index, excluded.unwrap_or(Ptr::NULL)) };
            }
            let (plan, quick) = plan(accelerator, problem, work.headroom());
            let scratch = batch_scratch(work, &plan, format, accelerator.device().search_shape())?;
            let quick = quick.map(|quick| quick.allocate(work)).transpose()?;
            (0..queries).step_by(plan.batch).try_for_each(|start| {
                let batch = Batch { count: plan.batch.min(queries - start) as u32, roster, ..scratch };
                let excluded = excluded.map_or(Ptr::NULL, |ids| ids.add(start * size_of::<i64>()));
                let select = Select { batch, scores: Ptr::NULL, ids: Ptr::NULL, slots, excluded };
                // SAFETY: the scratch was sized by the plan, and the work keeps the view.
                work.scope(|work| unsafe { self.run_batch(work, &plan, quick.as_ref(), select, start, &views) })
            })
        })
    }

    /// Answers the queries from `start` that `select` is for. Its batch lacks them, and it lacks its outputs.
    ///
    /// # Safety
    /// As [`find_best`].
    unsafe fn run_batch(
        &self,
        work: &mut Work,
        plan: &Plan,
        quick: Option<&QuickScores>,
        select: Select,
        start: usize,
        segments: &[search_ops::Segment],
    ) -> Result<()> {
        let mut batch = select.batch;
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
            find_best(work, plan, quick, batch, segments, self.least)?;
            work.run(SearchOp::Select(Select { batch, scores, ids, ..select }))?;
        }
        outputs.into_iter().flatten().try_for_each(|output| work.deliver(output))
    }
}

/// Shares the scratch between a batch and, if it sifts, the quick scores. Where those do not fit it scans.
fn plan(accelerator: &Accelerator, problem: Problem, headroom: usize) -> (Plan, Option<QuickScores>) {
    let (device, settings) = (accelerator.device(), accelerator.settings());
    let (shape, max_block) = (device.search_shape(), settings.max_buffer_bytes);
    let budget = shape.scratch_bytes.min(headroom / 2);
    if problem.method != Method::Sift {
        return (Plan::new(&problem, shape, budget, max_block, settings.batch_queries), None);
    }
    let sifting = Plan::new(&problem, shape, budget / 2, max_block, settings.batch_queries.min(pair_ops::MAX_QUERIES));
    let quick =
        QuickScores::plan(device, problem.format, sifting.batch, problem.largest_segment, max_block.min(budget / 4));
    if sifting.method == Method::Sift && quick.is_some() {
        return (sifting, quick);
    }
    plan(accelerator, Problem { method: Method::Scan, ..problem }, headroom)
}

/// A batch of the plan's size, with no queries yet.
pub(super) fn batch_scratch(work: &mut Work, plan: &Plan, format: Format, shape: SearchShape) -> Result<Batch> {
    let screened = if plan.method == Method::Scan { 0 } else { plan.batch.next_multiple_of(shape.query_align) };
    let code_bytes = match plan.method {
        Method::Codes => screened * shape.query_code_dim(format),
        _ if format.stored == Stored::Bits => plan.batch * format.row_bytes(),
        _ => 0,
    };
    Ok(Batch {
        queries: Ptr::NULL,
        states: work.scratch(plan.batch * size_of::<QueryState>())?,
        codes: work.scratch(code_bytes)?,
        terms: work.scratch(screened * size_of::<QueryTerms>())?,
        candidates: work.scratch(plan.batch * plan.candidate_room * size_of::<Key>())?,
        best: work.scratch(plan.batch * plan.best_room * size_of::<Key>())?,
        overflowed: work.scratch((1 + 2 * plan.batch) * size_of::<u32>())?,
        candidate_room: plan.candidate_room,
        best_room: plan.best_room,
        most_candidates: plan.most_candidates as u32,
        most_rescored: plan.most_rescored as u32,
        count: plan.batch as u32,
        k: plan.k as u32,
        format,
        roster: Default::default(),
    })
}
