//! A flag with a timestamp, set by the host or by the completion of a recording on a stream.

use std::any::Any;
use std::mem;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::monitor::{Deadline, Monitor};
use crate::core::error::{Result, error};

/// What set the event, or is going to.
#[derive(Clone, Default)]
pub enum Source {
    #[default]
    Unset,
    Host,
    /// The marker of the latest recording, pending or complete.
    Stream(Arc<dyn Any + Send + Sync>),
}

/// One result, written under the event's lock. A waiter holds its own reference, so no later change can hide it.
type Latch = Arc<OnceLock<Result<()>>>;

pub struct Event {
    state: Monitor<State>,
}

#[derive(Default)]
struct State {
    setting: Setting,
    /// Written when the event is next set, whatever sets it.
    next: Latch,
    waiting: u64,
    waits: u64,
    signals: u64,
}

/// What a signal, reset or record replaces. The old one is dropped outside the lock, since a marker may call a driver.
#[derive(Default)]
struct Setting {
    source: Source,
    result: Latch,
    timestamp: Option<u64>,
}

/// The duty to complete one recording. Dropping it instead fails the recording, so that no waiter hangs.
pub struct Recording {
    event: Arc<Event>,
    result: Latch,
}

impl Event {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { state: Monitor::default() })
    }

    pub fn signal(&self) {
        let mut state = self.state.lock();
        let old = mem::replace(&mut state.setting, Setting { source: Source::Host, ..Setting::default() });
        state.set(Ok(()));
        self.state.notify_all();
        drop((state, old));
    }

    pub fn reset(&self) {
        self.replace(Setting::default());
    }

    /// Makes the event unsignalled until the recording completes.
    pub fn record(self: &Arc<Self>, marker: Arc<dyn Any + Send + Sync>) -> Recording {
        let result = Latch::default();
        self.replace(Setting { source: Source::Stream(marker), result: result.clone(), timestamp: None });
        Recording { event: self.clone(), result }
    }

    fn replace(&self, setting: Setting) {
        let old = mem::replace(&mut self.state.lock().setting, setting);
        drop(old);
    }

    /// Whether the event is signalled, or the failure of its recording.
    pub fn query(&self) -> Result<bool> {
        Ok(self.state.lock().setting.result.get().cloned().transpose()?.is_some())
    }

    /// Returns once the event has been set, or the recording that is pending now has completed.
    pub fn wait(&self, deadline: Deadline) -> Result<()> {
        let mut state = self.state.lock();
        let (current, next) = (state.setting.result.clone(), state.next.clone());
        let result = || current.get().or(next.get());
        state.waits += 1;
        state.waiting += 1;
        let mut state = self.state.wait(state, deadline, |_| result().is_some());
        state.waiting -= 1;
        result().cloned().unwrap_or_else(|| Err(error!(Timeout, "the timeout passed before the event was signalled")))
    }

    pub fn source(&self) -> Source {
        self.state.lock().setting.source.clone()
    }

    /// When the event was signalled, in nanoseconds on a monotonic clock, if it is signalled now.
    pub fn timestamp(&self) -> Option<u64> {
        self.state.lock().setting.timestamp
    }

    /// The timestamp and the source of one and the same signal.
    pub fn signalled(&self) -> Option<(u64, Source)> {
        let state = self.state.lock();
        Some((state.setting.timestamp?, state.setting.source.clone()))
    }

    /// The threads that are inside a wait now.
    pub fn waiting(&self) -> u64 {
        self.state.lock().waiting
    }

    /// The waits begun so far, however they ended.
    pub fn waits(&self) -> u64 {
        self.state.lock().waits
    }

    /// The times that the host or a stream has signalled the event.
    pub fn signals(&self) -> u64 {
        self.state.lock().signals
    }
}

impl State {
    fn set(&mut self, result: Result<()>) {
        static ORIGIN: OnceLock<Instant> = OnceLock::new();
        if result.is_ok() {
            self.signals += 1;
            self.setting.timestamp = Some(ORIGIN.get_or_init(Instant::now).elapsed().as_nanos() as u64);
        }
        self.setting.result.get_or_init(|| result.clone());
        mem::take(&mut self.next).get_or_init(|| result);
    }
}

impl Recording {
    /// Releases the waiters that began under this recording, and sets the event unless it has moved on since.
    pub fn complete(self, result: Result<()>) {
        self.finish(result);
    }

    fn finish(&self, result: Result<()>) {
        let mut state = self.event.state.lock();
        if Arc::ptr_eq(&state.setting.result, &self.result) {
            state.set(result);
        } else {
            self.result.get_or_init(|| result);
        }
        self.event.state.notify_all();
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if self.result.get().is_none() {
            self.finish(Err(error!(Internal, "the event's recording was abandoned before its stream reached it")));
        }
    }
}
