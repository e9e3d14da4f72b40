//! Fences and their pool. A worker's job holds a fence pending for exactly as long as a case needs.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use simsheaf::ffi::*;

use crate::support::abi::{Failure, Handle, Outcome, call, defaults, field, invalid, refused};
use crate::support::group::Group;
use crate::support::sync::{BRIEF, Fence, FencePool, read, timed_out};
use crate::support::target::Target;

cases!("fences":
    reuse_and_the_idle_limit, released_twice_or_to_another_pool, released_while_pending, never_launched,
    a_blocking_call_completes_its_fence, a_refused_call_leaves_its_fence, pending_then_failed, wait_for_any,
    wait_for_all, bad_lists, outlive_their_pool, shared_by_threads,
);

/// Idle, out, created and reused.
fn counts(pool: &FencePool) -> [u64; 4] {
    let mut info = defaults(simsheaf_fence_pool_info_init);
    call!(simsheaf_fence_pool_get_info(pool.raw(), &mut info)).unwrap();
    [info.idle, info.out, info.created, info.reused]
}

fn id(fence: &Fence) -> u64 {
    read(simsheaf_fence_get_id, fence.raw()).unwrap()
}

/// The message as it fits in `capacity`, and its whole length.
fn message(fence: &Fence, capacity: u64) -> Outcome<(String, u64)> {
    let (mut space, mut length) = ([1; 64], u64::MAX);
    call!(simsheaf_fence_get_message(fence.raw(), space.as_mut_ptr(), capacity, &mut length))?;
    Ok((field(&space), length))
}

fn wait_any(fences: &[&Fence], timeout: u64) -> (u64, Outcome) {
    let (fences, mut which) = (fences.iter().map(|fence| fence.raw()).collect::<Vec<_>>(), u64::MAX);
    let outcome = call!(simsheaf_fence_wait_any(fences.as_ptr(), fences.len() as u64, timeout, &mut which));
    (which, outcome)
}

fn wait_all(fences: &[&Fence], timeout: u64) -> Outcome {
    let fences: Vec<_> = fences.iter().map(|fence| fence.raw()).collect();
    call!(simsheaf_fence_wait_all(fences.as_ptr(), fences.len() as u64, timeout))
}

/// Uploads a byte at `offset` into a buffer of one.
fn upload(target: &Target, fence: &Fence, offset: u64) -> Outcome {
    let buffer = target.open().buffer(1).unwrap();
    let launch = simsheaf_launch { fence: fence.raw(), ..defaults(simsheaf_launch_init) };
    call!(simsheaf_buffer_upload(buffer.raw(), offset, 1, b"x".as_ptr().cast(), &launch))
}

/// A job that runs until it is told its status. The sender comes first, so that a failing case does not hang.
struct Job {
    status: Sender<simsheaf_status>,
    workers: Handle<simsheaf_workers>,
}

impl Job {
    fn start(target: &Target, fence: &Fence) -> Self {
        unsafe extern "C" fn run(_: u64, told: *mut c_void, message: *mut c_char, _: u64) -> simsheaf_status {
            // SAFETY: `start` boxed the receiver for this one run, and a job has room for a message this short.
            unsafe {
                message.copy_from_nonoverlapping(c"no rows".as_ptr(), 8);
                Box::from_raw(told.cast::<Receiver<simsheaf_status>>()).recv().unwrap_or(SIMSHEAF_OK)
            }
        }
        let (group, (status, told)) = (Group::open(target, 1), channel());
        let workers = Handle::new(simsheaf_workers_destroy, |out| call!(simsheaf_workers_create(group.raw(), 1, out)));
        let (workers, told) = (workers.unwrap(), Box::into_raw(Box::new(told)));
        call!(simsheaf_workers_submit(workers.raw(), 0, Some(run), told.cast(), fence.raw())).unwrap();
        Self { status, workers }
    }

    /// Returns once the fence is complete.
    fn finish(self, status: simsheaf_status) {
        self.status.send(status).unwrap();
        self.workers.destroy().unwrap();
    }
}

fn failed() -> Outcome {
    Err(Failure { status: SIMSHEAF_ERROR_DEVICE, message: "no rows".into() })
}

fn reuse_and_the_idle_limit(_: &Target) {
    let limited = |max_idle| {
        let options = simsheaf_fence_pool_options { max_idle, ..defaults(simsheaf_fence_pool_options_init) };
        FencePool::new(simsheaf_fence_pool_destroy, |out| call!(simsheaf_fence_pool_create(&options, out))).unwrap()
    };
    for (pool, limit) in [(FencePool::open(), 256), (limited(3), 3), (limited(0), 0)] {
        let mut ids = Vec::new();
        for (created, reused) in [(300, 0), (600 - limit, limit)] {
            let fences: Vec<_> = (0..300).map(|_| pool.acquire()).collect();
            assert_eq!(counts(&pool), [0, 300, created, reused]);
            ids.extend(fences.iter().map(id));
            fences.iter().for_each(|fence| pool.release(fence).unwrap());
            assert_eq!(counts(&pool), [limit, 0, created, reused]);
        }
        ids.sort_unstable();
        ids.dedup();
        assert_eq!(ids.len() as u64, 600 - limit);
    }
}

fn released_twice_or_to_another_pool(_: &Target) {
    let (pool, other) = (FencePool::open(), FencePool::open());
    let first = pool.acquire();
    let first_id = id(&first);
    invalid(other.release(&first), &["fence", "another pool"]);
    assert_eq!((counts(&pool), counts(&other)), ([0, 1, 1, 0], [0; 4]));
    pool.release(&first).unwrap();
    let second = pool.acquire();
    refused(pool.release(&first), SIMSHEAF_ERROR_INVALID_HANDLE, &["fence"]);
    assert_eq!((id(&second), counts(&pool)), (first_id, [0, 1, 1, 1]));
}

fn released_while_pending(target: &Target) {
    let pool = FencePool::open();
    let first = pool.acquire();
    let (first_id, job) = (id(&first), Job::start(target, &first));
    pool.release(&first).unwrap();
    let second = pool.acquire();
    assert_ne!(id(&second), first_id);
    assert_eq!(counts(&pool), [0, 2, 2, 0]);
    job.finish(SIMSHEAF_ERROR_DEVICE);
    let third = pool.acquire();
    assert_eq!((id(&third), counts(&pool)), (first_id, [0, 2, 2, 1]));
    invalid(third.status(), &["never given"]);
}

fn never_launched(target: &Target) {
    let pool = FencePool::open();
    let (used, unused) = (pool.acquire(), pool.acquire());
    upload(target, &used, 0).unwrap();
    invalid(unused.wait(SIMSHEAF_FOREVER), &["never given"]);
    invalid(unused.poll(), &["never given"]);
    invalid(unused.device_time(), &["never given"]);
    invalid(wait_all(&[&used, &unused], SIMSHEAF_FOREVER), &["fences[1]", "never given"]);
    let (which, outcome) = wait_any(&[&used, &unused], SIMSHEAF_FOREVER);
    invalid(outcome, &["fences[1]", "never given"]);
    assert_eq!(which, 2);
}

fn a_blocking_call_completes_its_fence(target: &Target) {
    let fence = FencePool::open().acquire();
    for _ in 0..2 {
        upload(target, &fence, 0).unwrap();
        assert_eq!((fence.poll(), fence.wait(0), fence.status()), (Ok(true), Ok(()), Ok(SIMSHEAF_OK)));
        assert_eq!(message(&fence, 64), Ok((String::new(), 0)));
    }
}

fn a_refused_call_leaves_its_fence(target: &Target) {
    let fence = FencePool::open().acquire();
    invalid(upload(target, &fence, 1), &["offset"]);
    invalid(fence.wait(SIMSHEAF_FOREVER), &["never given"]);
    Job::start(target, &fence).finish(SIMSHEAF_ERROR_DEVICE);
    invalid(upload(target, &fence, 1), &["offset"]);
    assert_eq!(fence.wait(0), failed());
}

fn pending_then_failed(target: &Target) {
    let fence = FencePool::open().acquire();
    let job = Job::start(target, &fence);
    timed_out(fence.wait(0));
    timed_out(fence.wait(BRIEF));
    assert_eq!(fence.poll(), Ok(false));
    invalid(fence.status(), &["pending"]);
    invalid(message(&fence, 64), &["pending"]);
    invalid(upload(target, &fence, 0), &["fence", "pending"]);
    thread::scope(|scope| {
        let waiters = [(); 2].map(|()| scope.spawn(|| fence.wait(SIMSHEAF_FOREVER)));
        job.finish(SIMSHEAF_ERROR_DEVICE);
        assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [failed(), failed()]);
    });
    assert_eq!((fence.poll(), fence.status()), (Ok(true), Ok(SIMSHEAF_ERROR_DEVICE)));
    assert_eq!([message(&fence, 64), message(&fence, 3)], [Ok(("no rows".into(), 7)), Ok(("no".into(), 7))]);
    assert!(fence.device_time().unwrap() > 0);
    upload(target, &fence, 0).unwrap();
    assert_eq!(fence.wait(0), Ok(()));
}

fn wait_for_any(target: &Target) {
    let pool = FencePool::open();
    let fences = [(); 3].map(|()| pool.acquire());
    let list = fences.each_ref();
    let [_first, second, third] = list.map(|fence| Job::start(target, fence));
    let (which, outcome) = wait_any(&list, BRIEF);
    timed_out(outcome);
    assert_eq!(which, 3);
    thread::scope(|scope| {
        scope.spawn(|| third.finish(SIMSHEAF_ERROR_DEVICE));
        assert_eq!(wait_any(&list, SIMSHEAF_FOREVER), (2, failed()));
    });
    second.finish(SIMSHEAF_OK);
    assert_eq!(wait_any(&list, 0), (1, Ok(())));
}

fn wait_for_all(target: &Target) {
    let pool = FencePool::open();
    let fences = [(); 3].map(|()| pool.acquire());
    let list = fences.each_ref();
    let [first, second, third] = list.map(|fence| Job::start(target, fence));
    third.finish(SIMSHEAF_ERROR_LIMIT);
    first.finish(SIMSHEAF_OK);
    refused(wait_all(&list, BRIEF), SIMSHEAF_ERROR_TIMEOUT, &["1 of the 3"]);
    thread::scope(|scope| {
        scope.spawn(|| second.finish(SIMSHEAF_ERROR_DEVICE));
        refused(wait_all(&list, SIMSHEAF_FOREVER), SIMSHEAF_ERROR_DEVICE, &["fences[1]: no rows"]);
    });
    assert_eq!(wait_all(&[list[0]; 2], 0), Ok(()));
}

fn bad_lists(target: &Target) {
    let pool = FencePool::open();
    let (live, dead) = (pool.acquire(), pool.acquire());
    upload(target, &live, 0).unwrap();
    pool.release(&dead).unwrap();
    assert_eq!(call!(simsheaf_fence_wait_all(null(), 0, 0)), Ok(()));
    invalid(wait_any(&[], SIMSHEAF_FOREVER).1, &["count is 0"]);
    invalid(call!(simsheaf_fence_wait_all(null(), 2, 0)), &["fences is NULL"]);
    invalid(call!(simsheaf_fence_wait_any(&live.raw(), 1, 0, null_mut())), &["which is NULL"]);
    refused(call!(simsheaf_fence_wait_all(&live.raw(), u64::MAX, 0)), SIMSHEAF_ERROR_LIMIT, &["count"]);
    refused(wait_all(&[&live, &dead], 0), SIMSHEAF_ERROR_INVALID_HANDLE, &["fences[1]"]);
}

fn outlive_their_pool(target: &Target) {
    let pool = FencePool::open();
    let (kept, dropped) = (pool.acquire(), pool.acquire());
    dropped.destroy().unwrap();
    assert_eq!(counts(&pool), [1, 1, 2, 0]);
    let job = Job::start(target, &kept);
    pool.destroy().unwrap();
    job.finish(SIMSHEAF_OK);
    refused(pool.release(&kept), SIMSHEAF_ERROR_INVALID_HANDLE, &["pool"]);
    assert_eq!((kept.wait(0), kept.destroy()), (Ok(()), Ok(())));
}

fn shared_by_threads(_: &Target) {
    let pool = FencePool::open();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..500).for_each(|_| pool.release(&pool.acquire()).unwrap()));
        }
    });
    let [idle, out, created, reused] = counts(&pool);
    assert!(created <= 4 && [idle, out, reused] == [created, 0, 2000 - created], "{:?}", counts(&pool));
}
