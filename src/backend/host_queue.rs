//! Makes a blocking queue into one that works in the background, on a thread of its own.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{Marker, Op, Queue, Task};
use crate::core::error::{Result, catch_panic, error};
use crate::core::thread_cache::{Job, ThreadCache};

enum Message {
    Run(Op),
    Call(Task),
    Wait(Arc<dyn Marker>),
    Mark(Arc<HostMarker>),
}

pub struct HostQueue {
    messages: Sender<Message>,
    // After `messages`, whose drop lets the job end once it has done everything.
    _worker: Job,
}

impl HostQueue {
    pub fn threads() -> Arc<ThreadCache> {
        ThreadCache::new("simsheaf-queue")
    }

    pub fn new(mut inner: impl Queue + 'static, threads: &Arc<ThreadCache>) -> Result<Self> {
        let (messages, inbox) = mpsc::channel();
        let worker = threads.start(move || {
            // After a failure the rest of that launch would read what was never written, so it is skipped.
            let mut outcome = Ok(());
            for message in inbox {
                outcome = match message {
                    // SAFETY: the promise made to `run`, which lasts until the next marker is reached.
                    Message::Run(op) => outcome.and_then(|()| catch_panic(|| unsafe { inner.run(&op) })),
                    Message::Call(task) => outcome.and_then(|()| catch_panic(|| inner.call(task))),
                    // Never skipped: the next marker must not be reached while the other queue uses the launch's memory.
                    Message::Wait(marker) => outcome.and(catch_panic(|| inner.wait_for(marker))),
                    Message::Mark(marker) => {
                        let drained = catch_panic(|| inner.mark()?.wait());
                        marker.reach(outcome.and(drained));
                        Ok(())
                    }
                };
            }
        })?;
        Ok(Self { messages, _worker: worker })
    }

    fn send(&self, message: Message) -> Result<()> {
        self.messages.send(message).map_err(|_| error!(Internal, "a stream's thread has ended"))
    }
}

impl Queue for HostQueue {
    unsafe fn run(&mut self, op: &Op) -> Result<()> {
        self.send(Message::Run(*op))
    }

    fn call(&mut self, task: Task) -> Result<()> {
        self.send(Message::Call(task))
    }

    fn wait_for(&mut self, marker: Arc<dyn Marker>) -> Result<()> {
        self.send(Message::Wait(marker))
    }

    fn mark(&mut self) -> Result<Arc<dyn Marker>> {
        let marker = Arc::new(HostMarker::default());
        self.send(Message::Mark(marker.clone()))?;
        Ok(marker)
    }
}

#[derive(Default)]
pub struct HostMarker {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    reached: Option<(Instant, Result<()>)>,
    followers: Vec<Box<dyn FnOnce() + Send>>,
}

impl HostMarker {
    fn reach(&self, outcome: Result<()>) {
        let mut state = self.state.lock();
        state.reached = Some((Instant::now(), outcome));
        // Under the lock, so that whoever sees the marker reached knows that they have run.
        state.followers.drain(..).for_each(|follower| follower());
        self.changed.notify_all();
    }

    /// Runs `follower` when the marker is reached, which may be now. It must not block, or use this marker.
    pub fn then(&self, follower: impl FnOnce() + Send + 'static) {
        let mut state = self.state.lock();
        if state.reached.is_none() {
            return state.followers.push(Box::new(follower));
        }
        drop(state);
        follower();
    }

    fn time(&self) -> Option<Instant> {
        self.state.lock().reached.as_ref().map(|reached| reached.0)
    }
}

impl Marker for HostMarker {
    fn wait(&self) -> Result<()> {
        let mut state = self.state.lock();
        loop {
            match &state.reached {
                Some((_, outcome)) => return outcome.clone(),
                None => self.changed.wait(&mut state),
            }
        }
    }

    fn since(&self, earlier: &dyn Marker) -> Option<Duration> {
        self.time()?.checked_duration_since(earlier.downcast::<Self>()?.time()?)
    }
}
