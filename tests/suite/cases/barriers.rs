//! Barriers: rounds, timeouts and handles.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use simsheaf::ffi::*;

use crate::support::abi::{call, invalid, refused};
use crate::support::sync::{BRIEF, Barrier, timed_out, until};
use crate::support::target::Target;

cases!("barriers":
    party_counts, rounds_stay_in_step, a_timeout_withdraws_its_arrival, polling_completes_a_round,
    destroyed_during_a_wait,
);

fn party_counts(_: &Target) {
    invalid(Barrier::open(0), &["parties is 0"]);
    let alone = Barrier::open(1).unwrap();
    assert_eq!(alone.wait(0), Ok(true));
    assert_eq!(call!(simsheaf_barrier_wait(alone.raw(), SIMSHEAF_FOREVER, null_mut())), Ok(()));
    invalid(call!(simsheaf_barrier_get_parties(alone.raw(), null_mut())), &["parties is NULL"]);
    assert_eq!(Barrier::open(u64::MAX).unwrap().parties(), u64::MAX);
}

/// Each party comes straight back, so the fast ones re-enter while the slow are still waking.
fn rounds_stay_in_step(_: &Target) {
    const PARTIES: u64 = 4;
    let barrier = Barrier::open(PARTIES).unwrap();
    let rounds: Vec<_> = (0..500).map(|_| AtomicU64::new(0)).collect();
    let party = || -> Vec<_> {
        let take_part = |arrivals: &AtomicU64| {
            arrivals.fetch_add(1, Ordering::Relaxed);
            (barrier.wait(SIMSHEAF_FOREVER).unwrap(), arrivals.load(Ordering::Relaxed))
        };
        rounds.iter().map(take_part).collect()
    };
    let seen = thread::scope(|scope| [(); PARTIES as usize].map(|()| scope.spawn(party)).map(|t| t.join().unwrap()));
    for round in 0..rounds.len() {
        assert!(seen.iter().all(|party| party[round].1 == PARTIES), "round {round} ended early");
        assert_eq!(seen.iter().filter(|party| party[round].0).count(), 1, "round {round}");
    }
    assert_eq!(barrier.waiting(), 0);
}

fn a_timeout_withdraws_its_arrival(_: &Target) {
    let barrier = Barrier::open(3).unwrap();
    thread::scope(|scope| {
        let first = scope.spawn(|| barrier.wait(SIMSHEAF_FOREVER));
        until(|| barrier.waiting() == 1);
        for timeout in [0, BRIEF, 0] {
            refused(barrier.wait(timeout), SIMSHEAF_ERROR_TIMEOUT, &["2 of 3"]);
            assert_eq!(barrier.waiting(), 1);
        }
        let second = scope.spawn(|| barrier.wait(SIMSHEAF_FOREVER - 1));
        until(|| barrier.waiting() == 2);
        assert_eq!(barrier.wait(SIMSHEAF_FOREVER), Ok(true));
        assert_eq!([first, second].map(|party| party.join().unwrap()), [Ok(false), Ok(false)]);
    });
}

fn polling_completes_a_round(_: &Target) {
    let barrier = Barrier::open(2).unwrap();
    thread::scope(|scope| {
        let other = scope.spawn(|| barrier.wait(SIMSHEAF_FOREVER));
        until(|| barrier.waiting() == 1);
        assert_eq!((barrier.wait(0), other.join().unwrap()), (Ok(true), Ok(false)));
    });
    timed_out(barrier.wait(0));
}

fn destroyed_during_a_wait(_: &Target) {
    let barrier = Barrier::open(2).unwrap();
    thread::scope(|scope| {
        let other = scope.spawn(|| barrier.wait(50 * BRIEF));
        until(|| barrier.waiting() == 1 || other.is_finished());
        barrier.destroy().unwrap();
        refused(barrier.wait(0), SIMSHEAF_ERROR_INVALID_HANDLE, &["barrier", "destroyed"]);
        timed_out(other.join().unwrap());
    });
}
