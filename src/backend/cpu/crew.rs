//! The threads that share one run of tasks: the caller, and those of the pool that are free to join it.
//!
//! The caller never waits for a thread that has not joined, so a pool that is busy with other calls holds up nothing.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Mutex, RwLock};
use rayon::ThreadPool;

type Work<'a> = &'a (dyn Fn() + Sync);

/// Lends the caller's work to the pool. A thread holds the lock to read for as long as it works.
struct Loan(Arc<RwLock<Option<Work<'static>>>>);

impl Drop for Loan {
    fn drop(&mut self) {
        // Sleeping and waking take longer than the last of a run's small tasks.
        for _ in 0..PATIENCE {
            if !self.0.is_locked() {
                break;
            }
            std::thread::yield_now();
        }
        *self.0.write() = None;
    }
}

/// How many times the caller yields to the threads still working before it sleeps.
const PATIENCE: usize = 64;

/// Calls `task` once with each number below `count`, on this thread and on up to `others` of the pool's.
pub fn run(pool: &ThreadPool, others: usize, count: usize, task: &(dyn Fn(usize) + Sync)) {
    let (next, failure) = (AtomicUsize::new(0), Mutex::<Option<Box<dyn Any + Send>>>::new(None));
    let work = || {
        let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&number| number < count);
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| std::iter::from_fn(take).for_each(task))) {
            next.store(count, Ordering::Relaxed);
            failure.lock().get_or_insert(payload);
        }
    };
    // SAFETY: the reference is used only under the lock, and dropping the loan takes it back while `work` lives.
    let loan = Loan(Arc::new(RwLock::new(Some(unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(&work) }))));
    for _ in 0..others {
        let lent = loan.0.clone();
        pool.spawn(move || {
            if let Some(Some(work)) = lent.try_read().as_deref() {
                work();
            }
        });
    }
    work();
    drop(loan);
    if let Some(payload) = failure.into_inner() {
        panic::resume_unwind(payload);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use rayon::ThreadPoolBuilder;

    use super::*;

    fn pool() -> ThreadPool {
        ThreadPoolBuilder::new().num_threads(1).build().unwrap()
    }

    #[test]
    fn a_busy_pool_holds_up_nothing() {
        let (pool, (release, held), done) = (pool(), mpsc::channel::<()>(), Mutex::new(Vec::new()));
        pool.spawn(move || held.recv().unwrap());
        run(&pool, 1, 5, &|number| done.lock().push(number));
        release.send(()).unwrap();
        assert_eq!(done.into_inner(), [0, 1, 2, 3, 4]);
    }

    #[test]
    fn a_panic_on_either_thread_reaches_the_caller() {
        let pool = pool();
        for on_pool in [false, true] {
            let both = Barrier::new(2);
            let task = |_| {
                both.wait();
                assert!(pool.current_thread_index().is_some() != on_pool, "meant");
            };
            let payload = panic::catch_unwind(AssertUnwindSafe(|| run(&pool, 1, 2, &task))).unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&"meant"));
        }
    }
}
