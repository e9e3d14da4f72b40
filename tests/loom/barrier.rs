use loom::model;

use crate::core::error::Kind;
use crate::monitor::Deadline::{Never, Sometime};
use crate::sync::barrier::Barrier;
use crate::{kind, spawn};

#[test]
fn a_fast_party_neither_skips_a_round_nor_strands_a_slow_one() {
    model(|| {
        let barrier = Barrier::new(2).unwrap();
        let rounds = |barrier: &Barrier| {
            [1, 2, 3].map(|round| {
                let last = barrier.wait(Never).unwrap();
                assert!(barrier.waits() >= 2 * round, "round {round} ended early");
                last
            })
        };
        let other = spawn(&barrier, move |barrier| rounds(barrier));
        assert_eq!(rounds(&barrier), other.join().unwrap().map(|last| !last));
        assert_eq!(barrier.waiting(), 0);
    });
}

#[test]
fn one_of_three_is_last() {
    model(|| {
        let barrier = Barrier::new(3).unwrap();
        let others = [(); 2].map(|()| spawn(&barrier, |barrier| barrier.wait(Never).unwrap()));
        let own = u32::from(barrier.wait(Never).unwrap());
        assert_eq!(own + others.map(|other| u32::from(other.join().unwrap())).iter().sum::<u32>(), 1);
    });
}

#[test]
fn a_round_that_races_with_timeouts_ends_for_both_or_neither() {
    model(|| {
        let barrier = Barrier::new(2).unwrap();
        let other = spawn(&barrier, |barrier| kind(barrier.wait(Sometime)));
        let own = kind(barrier.wait(Sometime));
        assert_eq!(other.join().unwrap(), own.map(|last| !last));
        assert_eq!(barrier.waiting(), 0);
    });
}

#[test]
fn a_withdrawn_arrival_does_not_count_towards_the_round() {
    model(|| {
        let barrier = Barrier::new(3).unwrap();
        let patient = spawn(&barrier, |barrier| barrier.wait(Never).unwrap());
        assert_eq!(kind(barrier.wait(Sometime)), Err(Kind::Timeout));
        let third = spawn(&barrier, |barrier| barrier.wait(Never).unwrap());
        let lasts = [barrier.wait(Never).unwrap(), patient.join().unwrap(), third.join().unwrap()];
        assert_eq!(lasts.iter().filter(|&&last| last).count(), 1);
    });
}
