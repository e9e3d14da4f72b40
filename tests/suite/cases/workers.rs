//! The worker pool. A job only reports what it saw: an assertion that failed in one would abort the process.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Barrier};

use simsheaf::ffi::*;

use super::memory::with_little_room;
use crate::support::abi::{Failure, Handle, Outcome, call, invalid, refused};
use crate::support::group::{Group, position};
use crate::support::sync::{Fence, FencePool};
use crate::support::target::{Target, skip};

cases!("workers":
    run_on_their_member, in_order, all_threads_run_at_once, any_passes_a_busy_member, failure_on_the_fence,
    failure_with_no_fence, waits_that_run_out, jobs_submit_jobs, pins_are_restored, destroy_runs_the_queue,
    destroyed_by_its_own_job, a_queue_that_cannot_grow, bad_arguments,
);

type Workers = Handle<simsheaf_workers>;

unsafe extern "C" fn run<J: FnOnce(u64, &mut [u8]) -> simsheaf_status>(
    member: u64,
    job: *mut c_void,
    message: *mut c_char,
    capacity: u64,
) -> simsheaf_status {
    // SAFETY: `try_submit` boxed the job, which runs once, and the library gives that much space.
    unsafe { Box::from_raw(job.cast::<J>())(member, std::slice::from_raw_parts_mut(message.cast(), capacity as usize)) }
}

impl Workers {
    fn start(group: &Group, threads: u64) -> Outcome<Self> {
        Self::new(simsheaf_workers_destroy, |out| call!(simsheaf_workers_create(group.raw(), threads, out)))
    }

    fn try_submit<J>(&self, member: u64, fence: Option<&Fence>, job: J) -> Outcome
    where
        J: FnOnce(u64, &mut [u8]) -> simsheaf_status + Send + 'static,
    {
        let (job, fence) = (Box::into_raw(Box::new(job)), fence.map_or(null_mut(), Fence::raw));
        // SAFETY: a job that was refused will never run, so its box is still ours.
        let reclaim = |_: &Failure| drop(unsafe { Box::from_raw(job) });
        call!(simsheaf_workers_submit(self.raw(), member, Some(run::<J>), job.cast(), fence)).inspect_err(reclaim)
    }

    /// Sends what `job` returns to `results`.
    fn submit<T: Send + 'static>(&self, member: u64, results: &Sender<T>, job: impl FnOnce(u64) -> T + Send + 'static) {
        let results = results.clone();
        self.try_submit(member, None, move |member, _| results.send(job(member)).map_or(-1, |()| SIMSHEAF_OK)).unwrap();
    }

    /// Keeps one of `member`'s threads busy until the result is dropped.
    fn block(&self, member: u64, fence: Option<&Fence>) -> Sender<()> {
        let (gate, opened) = channel();
        self.try_submit(member, fence, move |_, _| opened.recv().map_or(SIMSHEAF_OK, |()| -1)).unwrap();
        gate
    }

    fn wait(&self, timeout_ns: u64) -> (Outcome, u64) {
        let mut failures = u64::MAX;
        (call!(simsheaf_workers_wait(self.raw(), timeout_ns, &mut failures)), failures)
    }

    fn finish(&self) {
        assert_eq!(self.wait(SIMSHEAF_FOREVER), (Ok(()), 0));
    }
}

fn failure(status: simsheaf_status, message: &str) -> Outcome {
    Err(Failure { status, message: message.to_owned() })
}

fn run_on_their_member(target: &Target) {
    let group = Arc::new(Group::open(target, 3));
    let (workers, (results, seen)) = (Workers::start(&group, 2).unwrap(), channel());
    assert_eq!(group.loads(), [2; 3]);
    for wanted in [0, 1, 2, SIMSHEAF_ANY_MEMBER].repeat(10) {
        let group = group.clone();
        workers.submit(wanted, &results, move |member| (wanted, member, position(&group.accelerator())));
    }
    workers.finish();
    let seen: Vec<_> = seen.try_iter().collect();
    assert_eq!(seen.len(), 40);
    for (wanted, member, accelerator) in seen {
        assert!([member, SIMSHEAF_ANY_MEMBER].contains(&wanted) && accelerator == member, "{wanted} ran on {member}");
    }
    workers.destroy().unwrap();
    assert_eq!(group.loads(), [0; 3]);
}

/// The pool also outlives its group.
fn in_order(target: &Target) {
    let (workers, (results, seen)) = (Workers::start(&Group::open(target, 1), 1).unwrap(), channel());
    let gate = workers.block(0, None);
    for number in 0..100 {
        workers.submit(if number % 3 == 0 { SIMSHEAF_ANY_MEMBER } else { 0 }, &results, move |_| number);
    }
    drop(gate);
    workers.finish();
    assert!(seen.try_iter().eq(0..100));
}

fn all_threads_run_at_once(target: &Target) {
    let (workers, (results, seen)) = (Workers::start(&Group::open(target, 2), 3).unwrap(), channel());
    let meeting = Arc::new(Barrier::new(6));
    for _ in 0..20 {
        for meeting in vec![meeting.clone(); 6] {
            workers.submit(SIMSHEAF_ANY_MEMBER, &results, move |member| (member, meeting.wait()));
        }
        workers.finish();
        assert_eq!(seen.try_iter().filter(|&(member, _)| member == 1).count(), 3);
    }
}

fn any_passes_a_busy_member(target: &Target) {
    let (workers, (results, seen)) = (Workers::start(&Group::open(target, 2), 1).unwrap(), channel());
    for (busy, free) in [(0, 1), (1, 0)] {
        let gate = workers.block(busy, None);
        (0..5).for_each(|_| workers.submit(SIMSHEAF_ANY_MEMBER, &results, |member| member));
        assert_eq!(seen.iter().take(5).collect::<Vec<_>>(), [free; 5]);
        drop(gate);
        workers.finish();
    }
}

fn failure_on_the_fence(target: &Target) {
    let (workers, fence) = (Workers::start(&Group::open(target, 1), 1).unwrap(), FencePool::open().acquire());
    let outcome_of = |job: fn(u64, &mut [u8]) -> simsheaf_status| {
        workers.try_submit(0, Some(&fence), job).unwrap();
        fence.wait(SIMSHEAF_FOREVER)
    };
    let written = outcome_of(|_, message| {
        message[..8].copy_from_slice(b"no rows\0");
        -7
    });
    assert_eq!(written, failure(-7, "no rows"));
    let unterminated = outcome_of(|_, message| {
        message.fill(b'x');
        SIMSHEAF_ERROR_LIMIT
    });
    assert_eq!(unterminated, failure(SIMSHEAF_ERROR_LIMIT, &"x".repeat(1024)));
    refused(outcome_of(|_, _| simsheaf_buffer_destroy(null_mut())), SIMSHEAF_ERROR_INVALID_HANDLE, &["buffer is NULL"]);
    assert_eq!(outcome_of(|_, _| simsheaf_buffer_destroy(null_mut()).min(SIMSHEAF_OK)), Ok(()));
    assert_eq!(outcome_of(|_, _| 500), failure(500, "a job returned 500"));
    workers.finish();
}

fn failure_with_no_fence(target: &Target) {
    let workers = Workers::start(&Group::open(target, 1), 1).unwrap();
    for status in [SIMSHEAF_OK, -2, SIMSHEAF_OK, -3] {
        workers.try_submit(0, None, move |_, _| status).unwrap();
    }
    assert_eq!(workers.wait(SIMSHEAF_FOREVER), (failure(-2, "a job returned -2"), 2));
    workers.finish();
}

fn waits_that_run_out(target: &Target) {
    let (workers, fence) = (Workers::start(&Group::open(target, 1), 1).unwrap(), FencePool::open().acquire());
    assert_eq!(workers.wait(0), (Ok(()), 0));
    workers.try_submit(0, None, |_, _| SIMSHEAF_ERROR_TIMEOUT).unwrap();
    let gate = workers.block(0, Some(&fence));
    for timeout_ns in [0, 1_000_000] {
        let (outcome, failures) = workers.wait(timeout_ns);
        refused(outcome, SIMSHEAF_ERROR_TIMEOUT, &["unfinished"]);
        assert_eq!(failures, 0);
        refused(fence.wait(timeout_ns), SIMSHEAF_ERROR_TIMEOUT, &[]);
    }
    invalid(workers.try_submit(0, Some(&fence), |_, _| -1), &["fence", "pending"]);
    drop(gate);
    assert_eq!(workers.wait(SIMSHEAF_FOREVER), (failure(SIMSHEAF_ERROR_TIMEOUT, "a job returned 7"), 1));
    assert_eq!(fence.wait(0), Ok(()));
}

fn jobs_submit_jobs(target: &Target) {
    let (workers, (results, seen)) = (Arc::new(Workers::start(&Group::open(target, 2), 1).unwrap()), channel());
    let (pool, later) = (workers.clone(), results.clone());
    workers.submit(0, &results, move |_| {
        let own = pool.clone();
        pool.submit(1, &later, move |_| own.wait(SIMSHEAF_FOREVER).0);
        pool.wait(SIMSHEAF_FOREVER).0
    });
    workers.finish();
    for _ in 0..2 {
        invalid(seen.try_recv().unwrap(), &["cannot wait for itself"]);
    }
}

fn pins_are_restored(target: &Target) {
    let group = Arc::new(Group::open(target, 2));
    let (workers, (results, seen)) = (Workers::start(&group, 1).unwrap(), channel());
    let [first, second] = [group.clone(), group.clone()];
    workers.submit(1, &results, move |_| (first.push_pin(0).is_ok(), first.pinned()));
    workers.submit(1, &results, move |_| (second.pop_pin().is_ok(), second.pinned()));
    workers.finish();
    assert_eq!(seen.try_iter().collect::<Vec<_>>(), [(true, Some(0)), (false, Some(1))]);
    group.pin(0).unwrap();
    call!(simsheaf_group_clear_pins(group.raw())).unwrap();
    assert_eq!(group.loads(), [1, 1]);
}

/// The first job holds up the rest until the handle has ended.
fn destroy_runs_the_queue(target: &Target) {
    let (workers, (results, seen)) = (Arc::new(Workers::start(&Group::open(target, 1), 1).unwrap()), channel());
    let pool = workers.clone();
    workers.submit(0, &results, move |_| {
        while pool.wait(0).0.is_err_and(|failure| failure.status != SIMSHEAF_ERROR_INVALID_HANDLE) {
            std::thread::yield_now();
        }
    });
    (0..50).for_each(|_| workers.submit(0, &results, |_| ()));
    workers.destroy().unwrap();
    assert_eq!(seen.try_iter().count(), 51);
}

/// Another job is waiting for the one that destroys the pool, and a third is queued behind it.
fn destroyed_by_its_own_job(target: &Target) {
    let (workers, (results, seen)) = (Arc::new(Workers::start(&Group::open(target, 2), 1).unwrap()), channel());
    let (fences, pool) = (FencePool::open(), workers.clone());
    let (waiting, queued) = (fences.acquire(), fences.acquire());
    let (start, other) = (workers.block(0, None), workers.block(1, Some(&waiting)));
    workers.submit(0, &results, move |_| (pool.destroy(), drop(other)).0);
    workers.try_submit(0, Some(&queued), |_, _| SIMSHEAF_OK).unwrap();
    drop(start);
    assert_eq!(
        [seen.recv().unwrap(), waiting.wait(SIMSHEAF_FOREVER), queued.wait(SIMSHEAF_FOREVER)],
        [const { Ok(()) }; 3]
    );
    refused(workers.try_submit(0, None, |_, _| -1), SIMSHEAF_ERROR_INVALID_HANDLE, &["workers", "destroyed"]);
}

fn a_queue_that_cannot_grow(target: &Target) {
    if target.backend.number != SIMSHEAF_BACKEND_CPU {
        skip("the queue is the same on every backend");
    }
    target.alone(|| {
        let workers = Workers::start(&Group::open(target, 1), 1).unwrap();
        let (gate, submit) = (workers.block(0, None), || workers.try_submit(0, None, |_, _| SIMSHEAF_OK));
        (0..(1 << 21) - 8).for_each(|_| submit().unwrap());
        let outcome = with_little_room(8 << 20, || (0..16).try_for_each(|_| submit()));
        refused(outcome, SIMSHEAF_ERROR_OUT_OF_MEMORY, &["jobs"]);
        submit().unwrap();
        drop(gate);
        workers.finish();
    });
}

fn bad_arguments(target: &Target) {
    let group = Group::open(target, 2);
    invalid(Workers::start(&group, 0), &["threads_per_member is 0"]);
    for threads in [2049, u64::MAX] {
        refused(Workers::start(&group, threads), SIMSHEAF_ERROR_LIMIT, &[&threads.to_string(), "4096"]);
    }
    let (workers, fence) = (Workers::start(&group, 1).unwrap(), FencePool::open().acquire());
    invalid(workers.try_submit(2, Some(&fence), |_, _| -1), &["member is 2"]);
    invalid(call!(simsheaf_workers_submit(workers.raw(), 0, None, null_mut(), fence.raw())), &["job is NULL"]);
    invalid(fence.wait(0), &["never given"]);
    workers.finish();
}
