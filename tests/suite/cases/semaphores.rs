//! Semaphores: counting, order of service, timeouts and handles.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use simsheaf::ffi::*;

use crate::support::abi::{Handle, Outcome, call, invalid, refused};
use crate::support::sync::{BRIEF, read, timed_out, until};
use crate::support::target::Target;

cases!("semaphores":
    all_permits_or_none, overflow_is_refused, holders_never_exceed_the_permits, small_requests_wait_their_turn,
    destroyed_during_a_wait,
);

struct Semaphore(Handle<simsheaf_semaphore>);

impl Semaphore {
    fn new(permits: u64) -> Self {
        Self(Handle::new(simsheaf_semaphore_destroy, |out| call!(simsheaf_semaphore_create(permits, out))).unwrap())
    }

    fn acquire(&self, permits: u64, timeout: u64) -> Outcome {
        call!(simsheaf_semaphore_acquire(self.0.raw(), permits, timeout))
    }

    fn try_acquire(&self, permits: u64) -> u32 {
        let mut acquired = 9;
        call!(simsheaf_semaphore_try_acquire(self.0.raw(), permits, &mut acquired)).unwrap();
        acquired
    }

    fn release(&self, permits: u64) -> Outcome {
        call!(simsheaf_semaphore_release(self.0.raw(), permits))
    }

    fn available(&self) -> u64 {
        read(simsheaf_semaphore_get_available, self.0.raw()).unwrap()
    }

    fn waiting(&self) -> u64 {
        read(simsheaf_semaphore_get_waiting, self.0.raw()).unwrap()
    }
}

fn all_permits_or_none(_: &Target) {
    let semaphore = Semaphore::new(3);
    timed_out(semaphore.acquire(4, 0));
    timed_out(semaphore.acquire(4, BRIEF));
    invalid(call!(simsheaf_semaphore_try_acquire(semaphore.0.raw(), 1, null_mut())), &["acquired is NULL"]);
    assert_eq!((semaphore.try_acquire(4), semaphore.available(), semaphore.waiting()), (0, 3, 0));
    semaphore.acquire(2, 0).unwrap();
    assert_eq!([1, 1, 0].map(|permits| semaphore.try_acquire(permits)), [1, 0, 1]);
    semaphore.release(5).unwrap();
    assert_eq!(semaphore.available(), 5);
}

fn overflow_is_refused(_: &Target) {
    let semaphore = Semaphore::new(u64::MAX - 1);
    refused(semaphore.release(2), SIMSHEAF_ERROR_LIMIT, &["permits is 2", "at most 1"]);
    semaphore.release(1).unwrap();
    assert_eq!((semaphore.try_acquire(u64::MAX), semaphore.available()), (1, 0));
}

fn holders_never_exceed_the_permits(_: &Target) {
    let (semaphore, held, most) = (Semaphore::new(4), AtomicU64::new(0), AtomicU64::new(0));
    let hold = |permits| {
        semaphore.acquire(permits, SIMSHEAF_FOREVER).unwrap();
        most.fetch_max(held.fetch_add(permits, Ordering::Relaxed) + permits, Ordering::Relaxed);
        thread::yield_now();
        held.fetch_sub(permits, Ordering::Relaxed);
        semaphore.release(permits).unwrap();
    };
    thread::scope(|scope| {
        for permits in [1, 1, 2, 3, 4] {
            scope.spawn(move || (0..100).for_each(|_| hold(permits)));
        }
    });
    assert_eq!((most.into_inner(), semaphore.available()), (4, 4));
}

fn small_requests_wait_their_turn(_: &Target) {
    let semaphore = Semaphore::new(2);
    thread::scope(|scope| {
        let large = scope.spawn(|| semaphore.acquire(3, SIMSHEAF_FOREVER));
        until(|| semaphore.waiting() == 1);
        let small = scope.spawn(|| semaphore.acquire(1, SIMSHEAF_FOREVER));
        until(|| semaphore.waiting() == 2);
        assert_eq!((semaphore.try_acquire(1), semaphore.available()), (0, 2));
        semaphore.release(1).unwrap();
        large.join().unwrap().unwrap();
        assert_eq!((semaphore.available(), semaphore.waiting()), (0, 1));
        semaphore.release(1).unwrap();
        small.join().unwrap().unwrap();
    });
}

fn destroyed_during_a_wait(_: &Target) {
    let semaphore = Semaphore::new(0);
    thread::scope(|scope| {
        let other = scope.spawn(|| semaphore.acquire(1, 50 * BRIEF));
        until(|| semaphore.waiting() == 1 || other.is_finished());
        semaphore.0.destroy().unwrap();
        refused(semaphore.release(1), SIMSHEAF_ERROR_INVALID_HANDLE, &["semaphore", "destroyed"]);
        timed_out(other.join().unwrap());
    });
}
