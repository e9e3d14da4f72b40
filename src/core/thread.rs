//! Starts the library's own threads.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use super::error::{Result, error};
use super::inside::Inside;

/// Workers run the host's code, which expects what a pthread usually gets.
const STACK_BYTES: usize = 8 << 20;

pub fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
    // A thread starts with its parent's mask, so no signal can reach it first.
    #[cfg(unix)]
    let _blocked = signals::Blocked::new();
    Builder::new().name(name).stack_size(STACK_BYTES).spawn(|| {
        let _inside = Inside::enter();
        body();
    })
}

/// Runs `body` on a thread that nothing joins. The process's exit waits a while for it, so that it does not meet a
/// driver that is shutting down.
pub fn detach(name: &str, body: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    /// Each takes a few bytes for good. Handlers run newest first, so a new one gets ahead of a driver loaded since.
    const MAX_HANDLERS: usize = 4096;
    const PATIENCE: Duration = Duration::from_secs(10);
    static HANDLERS: AtomicUsize = AtomicUsize::new(0);
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    /// The process to wait in, until it has done so. A forked child has the handlers, but not the threads.
    static PROCESS: AtomicU32 = AtomicU32::new(0);

    struct Running;
    impl Drop for Running {
        fn drop(&mut self) {
            RUNNING.fetch_sub(1, SeqCst);
        }
    }

    extern "C" fn wait() {
        let (own, end) = (PROCESS.swap(0, SeqCst) == std::process::id(), Instant::now() + PATIENCE);
        while own && RUNNING.load(SeqCst) > 0 && Instant::now() < end {
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    RUNNING.fetch_add(1, SeqCst);
    PROCESS.store(std::process::id(), SeqCst);
    // Windows ends the other threads before it runs a library's handlers.
    if cfg!(unix) && HANDLERS.fetch_add(1, SeqCst) < MAX_HANDLERS {
        // SAFETY: the handler does not unwind, and the library is never unmapped.
        unsafe { libc::atexit(wait) };
    }
    let running = Running;
    spawn(name.into(), move || {
        let _running = running;
        body();
    })
    .map(drop)
}

/// One of the library's threads. Dropping this waits for it to end.
pub struct Joined(Option<JoinHandle<()>>);

impl Joined {
    pub fn spawn(name: impl Into<String>, body: impl FnOnce() + Send + 'static) -> Result<Self> {
        let thread =
            spawn(name.into(), body).map_err(|cause| error!(OutOfMemory, "could not start a thread: {cause}"))?;
        Ok(Self(Some(thread)))
    }
}

impl Drop for Joined {
    fn drop(&mut self) {
        // These threads pass their failures to the calls that they serve, so there is nothing to learn here.
        let _ = self.0.take().map(JoinHandle::join);
    }
}

/// A host that waits for signals on one thread relies on no other thread taking them.
#[cfg(unix)]
mod signals {
    /// Blocks every signal on this thread but those that its own faults raise, until dropped.
    pub struct Blocked(libc::sigset_t);

    impl Blocked {
        pub fn new() -> Self {
            // SAFETY: zero is a valid set, and the pointers are to live locals.
            unsafe {
                let (mut blocked, mut before) = std::mem::zeroed();
                libc::sigfillset(&mut blocked);
                for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS] {
                    libc::sigdelset(&mut blocked, fault);
                }
                // Profilers sample with this one.
                libc::sigdelset(&mut blocked, libc::SIGPROF);
                libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
                Self(before)
            }
        }
    }

    impl Drop for Blocked {
        fn drop(&mut self) {
            // SAFETY: the set is the one that `new` saved.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    fn is_blocked(signal: i32) -> bool {
        // SAFETY: zero is a valid set, and the pointer is to a live local.
        unsafe {
            let mut mask = std::mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut mask);
            libc::sigismember(&mask, signal) == 1
        }
    }

    #[test]
    fn threads_leave_signals_to_the_host() {
        let (sender, receiver) = std::sync::mpsc::channel();
        super::spawn("test".into(), move || sender.send([libc::SIGTERM, libc::SIGSEGV].map(is_blocked)).unwrap())
            .unwrap();
        assert_eq!(receiver.recv().unwrap(), [true, false]);
        assert!(!is_blocked(libc::SIGTERM));
    }
}
