//! Threads that are kept from one job for the next, as a driver may keep something for each that it has ever met.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use parking_lot::Mutex;

use super::error::{Result, catch_panic, error};
use super::thread::Joined;

const MAX_IDLE: usize = 128;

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

    /// Runs `job` on the first item here and on each other on a thread of its own. Gives the results, or the first item's
    /// error.
    ///
    /// A pool would not do: these jobs block on other pools, and a pool's thread takes up other work while it does so.
    pub fn side_by_side<T: Send, R: Send>(
        self: &Arc<Self>,
        items: impl IntoIterator<Item = T>,
        job: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (items, job) = (Vec::from_iter(items), &|item| catch_panic(|| job(item)));
        let mut results: Vec<_> = items.iter().map(|_| None).collect();
        let mut bodies = items.into_iter().zip(&mut results).map(|(item, result)| move || *result = Some(job(item)));
        let first = bodies.next();
        let start = |body| {
            let body: Box<dyn FnOnce() + Send + '_> = Box::new(body);
            // SAFETY: its `Job` is dropped on every way out of this function, before what it borrows, and waits for it.
            self.start(unsafe { std::mem::transmute::<Box<dyn FnOnce() + Send + '_>, Box<dyn FnOnce() + Send>>(body) })
        };
        let others = bodies.map(start).collect::<Result<Vec<_>>>()?;
        first.into_iter().for_each(|body| body());
        drop(others);
        results.into_iter().map(|result| result.expect("every job has run")).collect()
    }

    fn spawn(&self) -> Result<Kept> {
        let (jobs, inbox) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        Ok(Kept { jobs, _thread: Joined::spawn(self.name, move || inbox.into_iter().for_each(|job| job()))? })
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // A job that panicked took its thread with it.
        let (lives, mut idle) = (self.ended.recv().is_ok(), self.cache.idle.lock());
        if lives && idle.len() < MAX_IDLE {
            idle.extend(self.thread.take());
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
