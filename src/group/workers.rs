//! A pool of threads, each pinned to one member of a group, that run the caller's jobs.

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::affinity::{Affinity, thread_id};
use crate::core::error::{Error, Result, ensure, error};
use crate::core::thread::spawn;
use crate::sync::{Armed, Deadline, Fence, Monitor};

const MAX_THREADS: usize = 4096;

struct Job {
    number: u64,
    body: Box<dyn FnOnce(usize) -> Result<()> + Send>,
    fence: Option<Armed>,
}

/// The failures of jobs with no fence, since the last wait took them.
#[derive(Default)]
pub struct Failures {
    pub first: Option<Error>,
    pub count: u64,
}

#[derive(Default)]
struct State {
    /// One for each member, then one for the jobs that any may take.
    queues: Vec<VecDeque<Job>>,
    submitted: u64,
    unfinished: u64,
    failures: Failures,
    closed: bool,
}

impl State {
    /// The oldest job that `member` may run, so that neither kind starves the other.
    fn take(&mut self, member: usize) -> Option<Job> {
        let heads = [member, self.queues.len() - 1].map(|queue| Some((self.queues[queue].front()?.number, queue)));
        self.queues[heads.into_iter().flatten().min()?.1].pop_front()
    }
}

struct Shared {
    affinity: Arc<Affinity>,
    /// Notified when the last job finishes.
    state: Monitor<State>,
    /// One for each member, so that a job wakes only workers that may run it.
    work: Vec<Condvar>,
}

impl Shared {
    fn next(&self, member: usize) -> Option<Job> {
        let mut state = self.state.lock();
        loop {
            let job = state.take(member);
            if job.is_some() || state.closed {
                return job;
            }
            self.work[member].wait(&mut state);
        }
    }

    fn serve(&self, member: usize) {
        while let Some(job) = self.next(member) {
            let start = Instant::now();
            let result = (job.body)(member);
            // The job may have moved its thread's pin.
            let result = result.and(self.affinity.settle(member));
            let unreported = match job.fence {
                Some(fence) => {
                    fence.complete(result, start.elapsed());
                    None
                }
                None => result.err(),
            };
            let mut state = self.state.lock();
            if let Some(failure) = unreported {
                state.failures.first.get_or_insert(failure);
                state.failures.count += 1;
            }
            state.unfinished -= 1;
            if state.unfinished == 0 {
                self.state.notify_all();
            }
        }
    }
}

pub struct Workers {
    shared: Arc<Shared>,
    ids: Vec<u64>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Workers {
    /// Returns once every thread is pinned.
    pub fn start(affinity: &Arc<Affinity>, threads_per_member: usize) -> Result<Arc<Self>> {
        let members = affinity.members();
        ensure!(threads_per_member > 0, InvalidArgument, "threads_per_member is 0; expected at least 1");
        ensure!(
            threads_per_member <= MAX_THREADS / members,
            Limit,
            "threads_per_member is {threads_per_member}, for {members} members; expected at most {MAX_THREADS} in all"
        );
        let shared = Arc::new(Shared {
            affinity: affinity.clone(),
            state: Monitor::new(State { queues: (0..=members).map(|_| VecDeque::new()).collect(), ..State::default() }),
            work: (0..members).map(|_| Condvar::new()).collect(),
        });
        let mut pool = Self { shared, ids: Vec::new(), threads: Mutex::default() };
        let (ready, pinned) = mpsc::channel();
        for member in (0..members).flat_map(|member| std::iter::repeat_n(member, threads_per_member)) {
            let (shared, ready) = (pool.shared.clone(), ready.clone());
            let thread = spawn(format!("simsheaf-job-{member}"), move || {
                // Nobody listens if a later thread could not be started.
                let _ = ready.send(shared.affinity.settle(member).map(|()| thread_id()));
                shared.serve(member);
            });
            let thread = thread.map_err(|cause| error!(OutOfMemory, "could not start a worker thread: {cause}"))?;
            pool.threads.get_mut().push(thread);
        }
        pool.ids = pinned.iter().take(members * threads_per_member).collect::<Result<_>>()?;
        Ok(Arc::new(pool))
    }

    /// Queues `body` for `member`, or else for the first worker that is free. It is given the member that runs it.
    pub fn submit(
        &self,
        member: Option<usize>,
        fence: Option<&Arc<Fence>>,
        body: impl FnOnce(usize) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let Shared { affinity, state, work, .. } = &*self.shared;
        member.map(|member| affinity.check_member(member)).transpose()?;
        let mut state = state.lock();
        ensure!(!state.closed, InvalidHandle, "workers has been destroyed; expected a live simsheaf_workers");
        let queue = member.unwrap_or(work.len());
        let room = state.queues[queue].try_reserve(1);
        ensure!(room.is_ok(), OutOfMemory, "the host has no memory to queue more than {} jobs", state.unfinished);
        let job = Job { number: state.submitted, body: Box::new(body), fence: fence.map(Fence::arm).transpose()? };
        state.queues[queue].push_back(job);
        state.submitted += 1;
        state.unfinished += 1;
        for eligible in member.map_or(&work[..], |member| &work[member..=member]) {
            eligible.notify_one();
        }
        Ok(())
    }

    /// Waits until no job is queued or running.
    pub fn wait(&self, deadline: Deadline) -> Result<Failures> {
        ensure!(
            !self.is_own_thread(),
            InvalidArgument,
            "workers is the pool of this job, which cannot wait for itself"
        );
        let monitor = &self.shared.state;
        let mut state = monitor.wait(monitor.lock(), deadline, |state| state.unfinished == 0);
        let unfinished = state.unfinished;
        ensure!(unfinished == 0, Timeout, "the timeout passed with {unfinished} of the pool's jobs unfinished");
        Ok(std::mem::take(&mut state.failures))
    }

    /// Takes no more jobs, and waits for the threads to finish those that they have and exit.
    ///
    /// From a job it waits for none of them: another job may be waiting for this one.
    pub fn close(&self) {
        self.shared.state.lock().closed = true;
        for work in &self.shared.work {
            work.notify_all();
        }
        let threads = std::mem::take(&mut *self.threads.lock());
        if !self.is_own_thread() {
            for thread in threads {
                // A job's failure has gone to its fence or its pool, so there is nothing to learn here.
                let _ = thread.join();
            }
        }
    }

    fn is_own_thread(&self) -> bool {
        self.ids.contains(&thread_id())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.close();
    }
}
