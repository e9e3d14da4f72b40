//! Stands in for `src/sync/monitor.rs`. Loom has no clock, so a deadline says when it passes.

use loom::sync::{Condvar, Mutex, MutexGuard};

#[derive(Clone, Copy)]
pub enum Deadline {
    Passed,
    /// Passes at any point in the other threads' progress.
    Sometime,
    Never,
}

pub struct Monitor<T> {
    state: Mutex<T>,
    changed: Condvar,
}

impl<T: Default> Default for Monitor<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Monitor<T> {
    pub fn new(state: T) -> Self {
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.state.lock().unwrap()
    }

    pub fn notify_all(&self) {
        self.changed.notify_all();
    }

    pub fn wait<'a>(
        &'a self,
        mut state: MutexGuard<'a, T>,
        deadline: Deadline,
        ready: impl Fn(&T) -> bool,
    ) -> MutexGuard<'a, T> {
        while !ready(&state) {
            match deadline {
                Deadline::Passed => break,
                Deadline::Sometime => {
                    drop(state);
                    return self.lock();
                }
                Deadline::Never => state = self.changed.wait(state).unwrap(),
            }
        }
        state
    }
}
