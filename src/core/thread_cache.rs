//! Threads that are kept from one long job for the next, as a driver may keep something for each that it has ever met.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use parking_lot::Mutex;

use super::error::{Result, error};
use super::thread::Joined;

/// Its threads end when it and all its jobs have been dropped.
pub struct ThreadCache {
    name: &'static str,
    idle: Mutex<Vec<Kept>>,
}

struct Kept {
    jobs: Sender<Box<dyn FnOnce() + Send>>,
    // After `jobs`, whose drop lets the thread end.
    _thread: Joined,
}

/// Dropping it waits for the job to end.
pub struct Job {
    ended: Receiver<()>,
    thread: Option<Kept>,
    cache: Arc<ThreadCache>,
}

impl ThreadCache {
    pub fn new(name: &'static str) -> Arc<Self> {
        Arc::new(Self { name, idle: Mutex::default() })
    }

    pub fn start(self: &Arc<Self>, body: impl FnOnce() + Send + 'static) -> Result<Job> {
        let idle = self.idle.lock().pop();
        let (thread, (end, ended)) = (idle.map_or_else(|| self.spawn(), Ok)?, mpsc::channel());
        let job = move || {
            body();
            let _ = end.send(());
        };
        thread.jobs.send(Box::new(job)).map_err(|_| error!(Internal, "a kept thread has ended"))?;
        Ok(Job { ended, thread: Some(thread), cache: self.clone() })
    }

    fn spawn(&self) -> Result<Kept> {
        let (jobs, inbox) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        Ok(Kept { jobs, _thread: Joined::spawn(self.name, move || inbox.into_iter().for_each(|job| job()))? })
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // A job that panicked took its thread with it.
        if self.ended.recv().is_ok() {
            self.cache.idle.lock().extend(self.thread.take());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;
    use std::thread;

    #[test]
    fn a_thread_is_reused_once_its_job_has_ended() {
        let (cache, (sender, threads)) = (super::ThreadCache::new("test"), channel());
        let start = || {
            let sender = sender.clone();
            (cache.start(move || sender.send(thread::current().id()).unwrap()).unwrap(), threads.recv().unwrap())
        };
        let ((first_job, first), (_second_job, second)) = (start(), start());
        drop(first_job);
        assert_ne!(first, second);
        assert_eq!(start().1, first);
    }
}
