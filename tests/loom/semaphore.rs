use loom::model;

use crate::core::error::Kind;
use crate::monitor::Deadline::{Never, Passed, Sometime};
use crate::sync::semaphore::Semaphore;
use crate::{kind, spawn, until};

#[test]
fn one_permit_has_one_holder() {
    model(|| {
        let semaphore = Semaphore::new(1);
        let hold = |semaphore: &Semaphore| {
            semaphore.acquire(1, Never).unwrap();
            assert_eq!(semaphore.available(), 0);
            semaphore.release(1).unwrap();
        };
        let other = spawn(&semaphore, move |semaphore| hold(semaphore));
        hold(&semaphore);
        other.join().unwrap();
        assert_eq!(semaphore.available(), 1);
    });
}

#[test]
fn one_release_serves_several_requests() {
    model(|| {
        let semaphore = Semaphore::new(0);
        let others = [1, 2].map(|permits| spawn(&semaphore, move |semaphore| semaphore.acquire(permits, Never)));
        semaphore.release(4).unwrap();
        assert_eq!(others.map(|other| kind(other.join().unwrap())), [Ok(()); 2]);
        assert_eq!(semaphore.available(), 1);
    });
}

#[test]
fn a_small_request_does_not_overtake_a_large_one() {
    model(|| {
        let semaphore = Semaphore::new(1);
        let large = spawn(&semaphore, |semaphore| semaphore.acquire(2, Never));
        until(|| semaphore.waiting() == 1);
        assert_eq!(kind(semaphore.acquire(1, Passed)), Err(Kind::Timeout));
        semaphore.release(1).unwrap();
        assert!(!semaphore.try_acquire(1));
        large.join().unwrap().unwrap();
    });
}

#[test]
fn a_request_that_gives_up_lets_the_next_through() {
    model(|| {
        let semaphore = Semaphore::new(1);
        let large = spawn(&semaphore, |semaphore| kind(semaphore.acquire(2, Sometime)));
        semaphore.acquire(1, Never).unwrap();
        assert_eq!(large.join().unwrap(), Err(Kind::Timeout));
        assert_eq!((semaphore.available(), semaphore.waiting()), (0, 0));
    });
}

#[test]
fn a_timeout_that_races_with_a_release_takes_all_or_none() {
    model(|| {
        let semaphore = Semaphore::new(1);
        let other = spawn(&semaphore, |semaphore| semaphore.acquire(2, Sometime));
        semaphore.release(1).unwrap();
        let left = if other.join().unwrap().is_ok() { 0 } else { 2 };
        assert_eq!((semaphore.available(), semaphore.waiting()), (left, 0));
    });
}
