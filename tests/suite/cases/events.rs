//! Events that the host sets: signals, resets, timestamps and handles.

use std::thread;

use simsheaf::ffi::*;

use crate::support::abi::{call, invalid, refused};
use crate::support::sync::{BRIEF, Event, timed_out, until};
use crate::support::target::Target;

cases!("events":
    signalled_until_reset, a_reset_at_once_strands_no_waiter, timestamps_and_elapsed, destroyed_during_a_wait,
);

fn signalled_until_reset(_: &Target) {
    let event = Event::open();
    for _ in 0..2 {
        timed_out(event.wait(0));
        timed_out(event.wait(BRIEF));
        assert_eq!((event.query(), event.waiting()), (Ok(false), 0));
        event.signal();
        assert_eq!((event.wait(0), event.wait(SIMSHEAF_FOREVER), event.query()), (Ok(()), Ok(()), Ok(true)));
        event.reset();
    }
}

fn a_reset_at_once_strands_no_waiter(_: &Target) {
    let event = Event::open();
    thread::scope(|scope| {
        let waiters = [(); 4].map(|()| scope.spawn(|| event.wait(SIMSHEAF_FOREVER)));
        until(|| event.waiting() == 4);
        event.signal();
        event.reset();
        assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [const { Ok(()) }; 4]);
    });
    timed_out(event.wait(0));
}

fn timestamps_and_elapsed(_: &Target) {
    let (start, end) = (Event::open(), Event::open());
    invalid(start.timestamp(), &["event", "not signalled"]);
    start.signal();
    invalid(start.elapsed_to(&end), &["end", "not signalled"]);
    // A wait that runs out has lasted at least its timeout.
    timed_out(end.wait(BRIEF));
    end.signal();
    let span = (end.timestamp().unwrap() - start.timestamp().unwrap()) as i64;
    assert!(span >= BRIEF as i64, "{span}");
    assert_eq!([start.elapsed_to(&end), end.elapsed_to(&start), end.elapsed_to(&end)], [Ok(span), Ok(-span), Ok(0)]);
    start.signal();
    assert!(start.timestamp().unwrap() >= end.timestamp().unwrap());
    start.reset();
    invalid(start.elapsed_to(&end), &["start", "not signalled"]);
}

fn destroyed_during_a_wait(_: &Target) {
    let event = Event::open();
    thread::scope(|scope| {
        let other = scope.spawn(|| event.wait(50 * BRIEF));
        until(|| event.waiting() == 1 || other.is_finished());
        event.destroy().unwrap();
        refused(call!(simsheaf_event_signal(event.raw())), SIMSHEAF_ERROR_INVALID_HANDLE, &["event", "destroyed"]);
        timed_out(other.join().unwrap());
    });
}
