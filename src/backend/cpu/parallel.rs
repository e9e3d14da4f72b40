//! Spreads an operation over the private pool, when it is large enough to repay waking it.

use std::ops::Range;

use super::{Cpu, crew};

/// Work is estimated in bytes streamed, or whatever takes as long. A thread is woken for no less than this.
const WORK_PER_THREAD: usize = 1 << 20;
/// Several tasks for each thread even out threads that start late or run slowly.
pub const TASKS_PER_THREAD: usize = 16;

impl Cpu {
    /// How many threads `work` deserves.
    pub(super) fn workers(&self, work: usize) -> usize {
        (work / WORK_PER_THREAD).clamp(1, self.threads.current_num_threads())
    }

    /// Calls `task` once with each number below `count`, starting them in order. One worker is the calling thread.
    pub(super) fn run_tasks(&self, workers: usize, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let workers = workers.min(count);
        if workers <= 1 {
            return (0..count).for_each(task);
        }
        crew::run(&self.threads, workers - 1, count, task);
    }

    /// Calls `task` with disjoint ranges that cover `0..count`. Each item takes about `work_each`.
    pub(super) fn split(&self, count: usize, work_each: usize, task: impl Fn(Range<usize>) + Sync) {
        let workers = self.workers(count.saturating_mul(work_each));
        if workers == 1 {
            return task(0..count);
        }
        let length = count.div_ceil(workers * TASKS_PER_THREAD);
        self.run_tasks(workers, count.div_ceil(length), &|number| task(piece(number, length, count)));
    }
}

/// The piece with this `number`, when `0..count` is cut into pieces of `length`.
pub fn piece(number: usize, length: usize, count: usize) -> Range<usize> {
    number * length..count.min((number + 1) * length)
}
