//! Scores a query's most promising candidates exactly, and drops those that the new threshold rules out.
//!
//! Threads take whole queries, and reading the rows limits the speed. So where queries want many of the same rows, a
//! group of them goes through the segment together, a *window* at a time, which stays in the cache. Threads share
//! the candidates of a query that is alone.

use std::cell::OnceCell;
use std::ops::Range;

use parking_lot::Mutex;

use super::best::Best;
use super::ranking::bring_forward;
use super::rough::Rough;
use super::scattered;
use crate::backend::cpu::Cpu;
use crate::backend::cpu::layout::{self, slice, slice_mut};
use crate::backend::cpu::parallel::piece;
use crate::backend::search_ops::{QueryState, Rescore};
use crate::core::bound::{self, QueryTerms};
use crate::core::key::{self, Key};
use crate::core::metric;

/// Choosing among candidates takes as long, for each, as streaming this many bytes.
const CANDIDATE_WORK: usize = 64;
const WINDOW_BYTES: usize = 1 << 20;
/// Reading a shorter row again costs less than sorting its candidates.
const LEAST_SHARED_BYTES: usize = 1536;
/// A segment of fewer stays in the last cache by itself.
const LEAST_WINDOWS: usize = 8;
const MAX_GROUP_QUERIES: usize = 128;
const TASK_CANDIDATES: usize = 64;

/// # Safety
/// `op` is as its description says.
pub unsafe fn run(cpu: &Cpu, op: &Rescore) {
    let (batch, count) = (&op.batch, op.batch.count as usize);
    // SAFETY: every query has a state, and nothing writes them until the tasks start.
    let states = unsafe { slice::<QueryState>(batch.states, 0, count) };
    let offered = states.iter().map(|state| state.candidates as usize).sum::<usize>() / count;
    let scored = if op.settle { offered } else { offered.min(batch.k as usize) };
    let work = offered * CANDIDATE_WORK + scored * scattered::work(batch.format);
    let workers = cpu.workers(count.saturating_mul(work));
    let group = count.div_ceil(count.div_ceil(MAX_GROUP_QUERIES).next_multiple_of(workers));
    // SAFETY: the queries are in the batch, and no other task has them.
    let rescore = |queries| unsafe { rescore(cpu, op, queries) };
    if group > 1 && shares_rows(op, group * scored) {
        cpu.run_tasks(workers, count.div_ceil(group), &|task| rescore(piece(task, group, count)));
    } else {
        cpu.split(count, work, |queries| queries.for_each(|query| rescore(query..query + 1)));
    }
}

/// Whether that many candidates repay going by windows.
fn shares_rows(op: &Rescore, candidates: usize) -> bool {
    let (rows, row_bytes) = (op.segment.count as usize, op.batch.format.row_bytes());
    candidates >= rows && row_bytes >= LEAST_SHARED_BYTES && rows * row_bytes >= LEAST_WINDOWS * WINDOW_BYTES
}

/// If it is late it stops part way, and the candidates are then of no use.
///
/// # Safety
/// As [`run`], and the queries are in the batch and the caller's alone.
pub unsafe fn rescore(cpu: &Cpu, op: &Rescore, queries: Range<usize>) {
    // SAFETY: the caller's promise.
    let mut group: Vec<_> = queries.filter_map(|query| unsafe { Candidates::of(op, query) }).collect();
    let (rows, k) = (op.segment.count as usize, op.batch.k as usize);
    // Bounds rank rows almost as their scores do, so a few more than k bring the threshold near its final value.
    let (mut round, mut promising) = (k + k / 16 + 2, true);
    while !group.is_empty() {
        let chosen = group.iter_mut().map(|candidates| candidates.choose(round)).sum();
        let mut window = rows;
        if group.len() > 1 && shares_rows(op, chosen) {
            window = WINDOW_BYTES.div_ceil(op.batch.format.row_bytes());
            group.iter_mut().for_each(Candidates::sort_by_row);
        }
        for start in (0..rows).step_by(window) {
            for candidates in &mut group {
                if cpu.is_late() {
                    return;
                }
                candidates.score_below(cpu, start + window, promising);
            }
        }
        group.retain_mut(|candidates| candidates.drop_losers() > 0 && op.settle);
        (round, promising) = (round * 4, false);
    }
}

/// One query's.
struct Candidates<'a> {
    op: &'a Rescore,
    query: usize,
    state: QueryState,
    square: OnceCell<f64>,
    best: Best<'a>,
    terms: &'a mut QueryTerms,
    keys: &'a mut [Key],
    /// Those of this round that are still to be scored.
    pending: Range<usize>,
}

impl<'a> Candidates<'a> {
    /// # Safety
    /// As [`rescore`].
    unsafe fn of(op: &'a Rescore, query: usize) -> Option<Self> {
        let batch = &op.batch;
        // SAFETY: the query is the caller's alone, and a batch that is screened has terms and candidates.
        let (state, best, terms, room) = unsafe {
            let room = slice_mut::<Key>(batch.candidates, query, batch.candidate_room);
            (*layout::query_state(batch, query), Best::of(batch, query), &mut *layout::query_terms(batch, query), room)
        };
        // The screen has itself scored the rows that there was no room for.
        let keys = &mut room[..batch.candidate_room.min(state.candidates as usize)];
        let candidates = Self { op, query, state, square: OnceCell::new(), best, terms, keys, pending: 0..0 };
        (state.mode == QueryState::SCREENING).then_some(candidates)
    }

    /// Makes up to `most` with the highest bounds pending, and counts them.
    fn choose(&mut self, most: usize) -> usize {
        if most < self.keys.len() {
            bring_forward(self.keys, most);
        }
        self.pending = 0..most.min(self.keys.len());
        self.pending.len()
    }

    fn sort_by_row(&mut self) {
        self.keys[self.pending.clone()].sort_unstable_by_key(|&key| key::row(key));
    }

    /// Scores the pending ones, up to the first whose row is not under `end`. Unless they are `promising` most will lose,
    /// so they are screened in f32 first.
    fn score_below(&mut self, cpu: &Cpu, end: usize, promising: bool) {
        let (op, query, pending) = (self.op, self.query, &mut self.keys[self.pending.clone()]);
        let (count, format) = (pending.partition_point(|&key| (key::row(key) as usize) < end), op.batch.format);
        let (pending, dim, prepared) = (&mut pending[..count], format.dim as usize, &self.state.prepared);
        self.pending.start += count;
        let mut rough = None;
        if count > 0 && !promising && Rough::suits(format) {
            // SAFETY: the query is in the batch.
            let values = unsafe { slice::<f32>(op.batch.queries, query, dim) };
            let square = *self.square.get_or_init(|| metric::square_norm(values));
            rough = Rough::new(cpu.kernels, format.metric, (values, square), self.best.threshold());
        }
        // SAFETY: candidates are rows of the segment, which are f32 if the screen suits them.
        let row = |key| unsafe { slice(op.segment.rows, key::row(key) as usize, dim) };
        let thin = |keys: &mut [Key]| rough.map_or(keys.len(), |rough| rough.keep(keys, row));

        let workers = if op.batch.count == 1 { cpu.workers(count * scattered::work(format)) } else { 1 };
        if workers == 1 {
            let kept = thin(pending);
            // SAFETY: the query is in the batch, and candidates are rows of the segment.
            return unsafe { scattered::score(cpu, op, query, prepared, &pending[..kept], |key| self.best.offer(key)) };
        }
        let best = Mutex::new(&mut self.best);
        cpu.run_tasks(workers, count.div_ceil(TASK_CANDIDATES), &|task| {
            let (mut keys, mut exact) =
                (pending[piece(task, TASK_CANDIDATES, count)].to_vec(), Vec::with_capacity(TASK_CANDIDATES));
            let kept = thin(&mut keys);
            // SAFETY: likewise.
            unsafe { scattered::score(cpu, op, query, prepared, &keys[..kept], |key| exact.push(key)) };
            let mut best = best.lock();
            exact.into_iter().for_each(|key| best.offer(key));
        });
    }

    /// Ends a round: raises the floor, keeps the candidates that reach it and are not yet scored, and counts them.
    fn drop_losers(&mut self) -> usize {
        self.best.trim();
        let floor = bound::floor(self.op.batch.format.metric, &self.state.frame, self.best.threshold());
        let (keys, mut kept) = (std::mem::take(&mut self.keys), 0);
        for index in self.pending.end..keys.len() {
            let loses = key::merit(keys[index]) < floor;
            keys[kept] = keys[index];
            kept += usize::from(!loses);
        }
        (self.keys, self.terms.floor) = (&mut keys[..kept], floor);
        // SAFETY: the query is this one's alone.
        unsafe { (*layout::query_state(&self.op.batch, self.query)).candidates = kept as u32 };
        kept
    }
}
