//! Runs the sources of `src/sync` over loom's lock and condition, through every interleaving of a few threads.
//!
//! A lost wake-up shows as a deadlock, which loom reports.

#[allow(dead_code)]
#[path = "../../src"]
mod sources {
    pub mod core {
        pub mod error;
    }
    pub mod sync {
        use crate::monitor;

        pub mod barrier;
        pub mod event;
        pub mod fence;
        pub mod semaphore;
    }
}

mod barrier;
mod event;
mod fence;
mod monitor;
mod semaphore;

use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use sources::core::error::{Kind, Result};
use sources::{core, sync};

/// Runs `body` on another thread, with its own reference to `object`.
fn spawn<T: 'static, R: 'static>(object: &Arc<T>, body: impl FnOnce(&Arc<T>) -> R + 'static) -> JoinHandle<R> {
    let object = object.clone();
    thread::spawn(move || body(&object))
}

/// Lets the other threads run until `condition` holds.
fn until(condition: impl Fn() -> bool) {
    while !condition() {
        thread::yield_now();
    }
}

/// A result that can be compared.
fn kind<T>(result: Result<T>) -> std::result::Result<T, Kind> {
    result.map_err(|error| error.kind)
}
