//! A stream: a backend's queue, and a thread that follows it to complete fences and release what each launch held.

use std::cell::Cell;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use super::accelerator::Accelerator;
use super::work::{Held, Spare, Work};
use crate::backend::{Marker, Queue, QueueKind};
use crate::core::error::{Error, Result, ensure, error};
use crate::core::thread::{self, Joined};
use crate::sync::{Deadline, Event, Monitor, Source};

thread_local! {
    /// The stream that this thread follows. Releasing a launch's memory may run a lender's deleter, which may call in.
    static FOLLOWED: Cell<*const Progress> = const { Cell::new(std::ptr::null()) };
}

/// Takes a launch's outcome and device time. A failure that it gives back is left for the stream's next wait.
type Finished = Box<dyn FnOnce(Result<()>, Duration) -> Result<()> + Send>;

struct Pending {
    start: Arc<dyn Marker>,
    end: Arc<dyn Marker>,
    held: Held,
    finished: Finished,
}

#[derive(Default)]
struct State {
    submitted: u64,
    finished: u64,
    /// The first failure that no fence took and no wait has reported.
    failure: Option<Error>,
    /// Scratch passes from one launch to the next, as they run in order, and goes back to the pool when the stream idles.
    spare: Spare,
}

/// What a stream shares with its thread. It outlives the stream's handle without keeping the stream.
#[derive(Default)]
pub(super) struct Progress {
    state: Monitor<State>,
}

/// Dropping it waits for its work. The fields are in the order that this needs.
pub struct Stream {
    pending: Sender<Pending>,
    _follower: Joined,
    queue: Mutex<Box<dyn Queue>>,
    /// Streams of other accelerators that have worked for this one.
    delegates: Mutex<Vec<Arc<Stream>>>,
    progress: Arc<Progress>,
    accelerator: Arc<Accelerator>,
}

/// The payload of an event that was recorded on a stream.
struct Recorded {
    marker: Arc<dyn Marker>,
    /// Set once that stream's thread has passed the marker: it has completed the event, and every fence before it.
    reported: OnceLock<()>,
}

impl Stream {
    pub fn new(accelerator: Arc<Accelerator>, kind: QueueKind) -> Result<Arc<Self>> {
        let queue = Mutex::new(accelerator.device().queue(kind)?);
        let progress = Arc::new(Progress::default());
        let (pending, inbox) = mpsc::channel();
        let followed = progress.clone();
        let follower = Joined::spawn("simsheaf-stream", move || {
            FOLLOWED.set(&*followed);
            inbox.into_iter().for_each(|launch| followed.follow(launch));
        })?;
        accelerator.watch(&progress);
        Ok(Arc::new(Self { pending, _follower: follower, queue, delegates: Mutex::default(), progress, accelerator }))
    }

    pub(super) fn accelerator(&self) -> &Accelerator {
        &self.accelerator
    }

    /// The `CUstream`, if the stream is on CUDA.
    pub fn native(&self) -> Option<usize> {
        self.queue.lock().native()
    }

    /// Queues what `body` starts. `on_queued` gets the marker after it, and gives what to do when that is reached.
    pub(super) fn enqueue(
        &self,
        body: impl FnOnce(&mut Work) -> Result<()>,
        on_queued: impl FnOnce(&Arc<dyn Marker>) -> Finished,
    ) -> Result<()> {
        let mut queue = self.queue.lock();
        let start = queue.mark()?;
        let spare = std::mem::take(&mut self.progress.state.lock().spare);
        let mut work = Work::queued(&self.accelerator, &mut **queue, spare);
        let started = body(&mut work);
        if started.is_err() {
            // A failed call must be done with the caller's memory. One that started nothing does not wait.
            let _ = work.wait();
        }
        let (end, held, spare) = work.detach()?;
        let finished = if started.is_ok() { on_queued(&end) } else { Box::new(|_, _| Ok(())) };
        let mut state = self.progress.state.lock();
        state.spare = spare;
        state.submitted += 1;
        self.pending
            .send(Pending { start, end, held, finished })
            .map_err(|_| error!(Internal, "a stream's thread has ended"))?;
        started
    }

    /// Makes `body`'s work on `other` the next part of `work`, which is on this stream.
    ///
    /// It is queued on `other` now, behind a wait. If this stream's thread called that device later, the call could
    /// fall behind another stream's wait for this one, and neither would move.
    pub(super) fn delegate(
        &self,
        work: &mut Work,
        other: &Arc<Accelerator>,
        body: impl FnOnce(&mut Work) -> Result<()>,
    ) -> Result<()> {
        let mut delegates = self.delegates.lock();
        let known = delegates.iter().position(|stream| Arc::ptr_eq(&stream.accelerator, other));
        let place = known.unwrap_or(delegates.len());
        if known.is_none() {
            delegates.push(Self::new(other.clone(), QueueKind::Background)?);
        }
        let (ready, mut done) = (work.mark()?, None);
        delegates[place].enqueue(
            |work| work.wait_for(ready).and_then(|()| body(work)),
            |marker| {
                done = Some(marker.clone());
                // A failure reaches this stream through the marker.
                Box::new(|_, _| Ok(()))
            },
        )?;
        done.map_or(Ok(()), |marker| work.wait_for(marker))
    }

    /// Waits for all that is in the queue, a host's own work on a wrapped stream included.
    pub(super) fn drain(&self) -> Result<()> {
        let marker = self.queue.lock().mark()?;
        self.settle();
        marker.wait()
    }

    /// Waits until the launches queued so far have finished and completed their fences, and reports nothing.
    fn settle(&self) {
        // With no deadline, only the stream's own thread is refused.
        let _ = self.progress.wait_for(self.progress.submitted(), Deadline::after_nanos(u64::MAX));
    }

    /// Waits for its work, which dropping it would not do if another thread's call had a reference too.
    pub fn close(self: Arc<Self>) {
        if !self.progress.is_followed_here() {
            return self.settle();
        }
        // A thread cannot wait for its own end. If no other can be started, the stream is never released.
        let stream = std::mem::ManuallyDrop::new(self);
        let _ = thread::detach("simsheaf-close", move || drop(std::mem::ManuallyDrop::into_inner(stream)));
    }

    pub fn synchronize(&self, deadline: Deadline) -> Result<()> {
        self.progress.wait_for(self.progress.submitted(), deadline)?;
        self.progress.take_failure()
    }

    pub fn record(&self, event: &Arc<Event>) -> Result<()> {
        self.enqueue(
            |_| Ok(()),
            |marker| {
                let recorded = Arc::new(Recorded { marker: marker.clone(), reported: OnceLock::new() });
                let recording = event.record(recorded.clone());
                Box::new(move |outcome, _| {
                    recording.complete(outcome.clone());
                    recorded.reported.get_or_init(|| ());
                    outcome
                })
            },
        )
    }

    pub fn wait_for(&self, event: &Event) -> Result<()> {
        let source = event.source();
        ensure!(
            !matches!(source, Source::Unset),
            InvalidArgument,
            "event is neither signalled nor recorded on a stream; a stream may not wait for one that only the host can set"
        );
        let Some(recorded) = recorded(&source) else { return Ok(()) };
        // The other stream's thread may lag behind its device. Nothing later here may be seen to finish first.
        let marker = recorded.marker.clone();
        let finished: Finished = Box::new(move |outcome, _| {
            recorded.reported.wait();
            outcome
        });
        self.enqueue(|work| work.wait_for(marker), |_| finished)
    }
}

impl Progress {
    fn follow(&self, Pending { start, end, held, finished }: Pending) {
        let outcome = end.wait();
        let time = end.since(&*start).unwrap_or_default();
        let unclaimed = finished(outcome, time);
        drop(held);
        let mut state = self.state.lock();
        if state.finished + 1 == state.submitted {
            // Freeing can wait for the whole device, so it is done with the lock released.
            let spare = std::mem::take(&mut state.spare);
            parking_lot::MutexGuard::unlocked(&mut state, || drop(spare));
        }
        state.failure = state.failure.take().or(unclaimed.err());
        state.finished += 1;
        self.state.notify_all();
    }

    pub fn submitted(&self) -> u64 {
        self.state.lock().submitted
    }

    fn is_followed_here(&self) -> bool {
        std::ptr::eq(FOLLOWED.get(), self)
    }

    /// Waits until that many launches have finished.
    pub fn wait_for(&self, launches: u64, deadline: Deadline) -> Result<()> {
        ensure!(!self.is_followed_here(), Unsupported, "a deleter cannot wait for the stream that is running it");
        let finished = self.state.wait(self.state.lock(), deadline, |state| state.finished >= launches).finished;
        ensure!(finished >= launches, Timeout, "the timeout passed with {} launches unfinished", launches - finished);
        Ok(())
    }

    pub fn take_failure(&self) -> Result<()> {
        self.state.lock().failure.take().map_or(Ok(()), Err)
    }
}

fn recorded(source: &Source) -> Option<Arc<Recorded>> {
    let Source::Stream(payload) = source else { return None };
    payload.clone().downcast().ok()
}

/// The time from `start` to `end` by the device's own clock, if both were recorded on streams that share one.
pub fn device_elapsed(start: &Source, end: &Source) -> Option<Duration> {
    recorded(end)?.marker.since(&*recorded(start)?.marker)
}
