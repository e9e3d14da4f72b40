use std::sync::Arc;

use loom::model;
use loom::thread::{self, JoinHandle};

use crate::core::error::{Kind, error};
use crate::monitor::Deadline::{Never, Passed, Sometime};
use crate::sync::event::{Event, Recording, Source};
use crate::{kind, spawn, until};

fn record(event: &Arc<Event>) -> Recording {
    event.record(Arc::new(()))
}

/// A thread that is inside its wait.
fn waiter(event: &Arc<Event>) -> JoinHandle<Result<(), Kind>> {
    let waiter = spawn(event, |event| kind(event.wait(Never)));
    until(|| event.waiting() == 1);
    waiter
}

#[test]
fn a_signal_reaches_waiters_early_and_late() {
    model(|| {
        let event = Event::new();
        let others = [(); 2].map(|()| spawn(&event, |event| kind(event.wait(Never))));
        event.signal();
        assert_eq!(others.map(|other| other.join().unwrap()), [Ok(()); 2]);
        assert_eq!((event.waits(), event.signals()), (2, 1));
    });
}

#[test]
fn a_reset_straight_after_a_signal_strands_no_waiter() {
    model(|| {
        let event = Event::new();
        let waiter = waiter(&event);
        event.signal();
        event.reset();
        assert_eq!(kind(event.wait(Sometime)), Err(Kind::Timeout));
        assert_eq!(waiter.join().unwrap(), Ok(()));
    });
}

#[test]
fn a_waiter_from_before_the_recording_gets_its_result() {
    model(|| {
        let event = Event::new();
        let waiter = spawn(&event, |event| kind(event.wait(Never)));
        record(&event).complete(Err(error!(DeviceLost, "lost")));
        assert_eq!(waiter.join().unwrap(), Err(Kind::DeviceLost));
        assert_eq!((kind(event.query()), event.timestamp(), event.signals()), (Err(Kind::DeviceLost), None, 0));
    });
}

#[test]
fn a_superseded_recording_releases_its_waiter_and_signals_nothing() {
    model(|| {
        let event = Event::new();
        let first = record(&event);
        let waiter = waiter(&event);
        let second = record(&event);
        first.complete(Ok(()));
        assert_eq!(waiter.join().unwrap(), Ok(()));
        assert_eq!(kind(event.wait(Passed)), Err(Kind::Timeout));
        second.complete(Ok(()));
        assert!(matches!(event.signalled(), Some((_, Source::Stream(_)))));
    });
}

#[test]
fn a_reset_outlasts_the_recording_that_it_races_with() {
    model(|| {
        let event = Event::new();
        let recording = record(&event);
        let waiter = waiter(&event);
        let stream = thread::spawn(|| recording.complete(Ok(())));
        event.reset();
        stream.join().unwrap();
        assert_eq!((waiter.join().unwrap(), kind(event.query())), (Ok(()), Ok(false)));
        assert!(matches!(event.source(), Source::Unset));
    });
}

#[test]
fn a_host_signal_outlasts_the_failure_that_it_races_with() {
    model(|| {
        let event = Event::new();
        let recording = record(&event);
        let stream = thread::spawn(|| recording.complete(Err(error!(DeviceLost, "lost"))));
        event.signal();
        stream.join().unwrap();
        assert_eq!(kind(event.wait(Passed)), Ok(()));
        assert!(matches!(event.signalled(), Some((_, Source::Host))));
    });
}

#[test]
fn an_abandoned_recording_fails_its_waiter() {
    model(|| {
        let event = Event::new();
        let recording = record(&event);
        let waiter = spawn(&event, |event| kind(event.wait(Never)));
        drop(recording);
        assert_eq!(waiter.join().unwrap(), Err(Kind::Internal));
    });
}
