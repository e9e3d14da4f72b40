//! Keeps other threads out of the driver while the process exits.
//!
//! `exit` runs a driver's static destructors while the other threads go on, and a thread that is in the driver then
//! crashes. So every use of the driver holds a [`Pass`], and an exit handler stops giving them, waits for those that are
//! out, and lets the devices go idle. Handlers run newest first, and a driver adds its own as it loads its compiler, so
//! ours is registered again around each [`Loading`].
//!
//! The exiting thread may go on using the driver until the driver's own handlers have run: NVIDIA's unloads its code. So
//! a second handler, registered before the driver is started or a device opened, refuses that thread too.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use super::context::Context;
use crate::core::error::{Result, ensure};
use crate::core::inside::Inside;

/// The longest that the exit is held up, as a hung device must not keep the process alive.
const PATIENCE: Duration = Duration::from_secs(10);
/// Each takes a few bytes for good, and a driver has long since added all its own.
const MAX_REGISTRATIONS: usize = 4096;

static EXITING: AtomicBool = AtomicBool::new(false);
static DRIVER_ENDED: AtomicBool = AtomicBool::new(false);
static PASSES: AtomicUsize = AtomicUsize::new(0);
static LOADINGS: AtomicUsize = AtomicUsize::new(0);
/// The process that registered the handler. A forked child inherits it, but none of the threads.
static PROCESS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static OWN_PASSES: Cell<usize> = const { Cell::new(0) };
    static RUNS_THE_EXIT: Cell<bool> = const { Cell::new(false) };
    static LAST_WORD: LastWord = const { LastWord };
}

/// Leave to use the driver on this thread.
pub struct Pass(PhantomData<*const ()>);

impl Pass {
    /// The exiting thread is served while the driver lasts: the host's later handlers may have an index to save.
    pub fn new() -> Result<Self> {
        let _ = LAST_WORD.try_with(|_| ());
        // Before it counts, so that threads which keep asking do not hold up the exit; and after, for the race with it.
        Self::check()?;
        PASSES.fetch_add(1, SeqCst);
        OWN_PASSES.set(OWN_PASSES.get() + 1);
        let pass = Self(PhantomData);
        Self::check().map(|()| pass)
    }

    fn check() -> Result<()> {
        ensure!(!DRIVER_ENDED.load(SeqCst), Unavailable, "the process is exiting, and wgpu's driver has shut down");
        ensure!(
            !EXITING.load(SeqCst) || RUNS_THE_EXIT.get(),
            Unavailable,
            "the process is exiting, and wgpu now takes only blocking calls from the thread that called exit"
        );
        Ok(())
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        OWN_PASSES.set(OWN_PASSES.get() - 1);
        PASSES.fetch_sub(1, SeqCst);
    }
}

/// Lasts while the driver may be adding exit handlers: as it starts, compiles a kernel, or runs one for the first time.
pub struct Loading(());

impl Loading {
    /// Once the exit has begun no thread may, as the driver's compiler is gone.
    pub fn new() -> Result<Self> {
        ensure!(
            !EXITING.load(SeqCst),
            Unavailable,
            "the process is exiting, and wgpu now runs only kernels that it has run before"
        );
        register(leave_the_driver);
        LOADINGS.fetch_add(1, SeqCst);
        Ok(Self(()))
    }

    /// For starting the driver or opening a device, when it may add the handler that shuts it down.
    pub fn opening() -> Result<Self> {
        register(outlive_the_driver);
        Self::new()
    }
}

impl Drop for Loading {
    fn drop(&mut self) {
        register(leave_the_driver);
        LOADINGS.fetch_sub(1, SeqCst);
    }
}

/// `exit` drops its own thread's locals before it runs any handler, so this gets ahead of a loading that has not ended.
struct LastWord;

impl Drop for LastWord {
    fn drop(&mut self) {
        if LOADINGS.load(SeqCst) > 0 {
            register(leave_the_driver);
        }
    }
}

fn register(handler: extern "C" fn()) {
    static REGISTRATIONS: AtomicUsize = AtomicUsize::new(0);
    // Windows ends the other threads before it runs a library's handlers.
    if cfg!(unix) && !EXITING.load(SeqCst) && REGISTRATIONS.fetch_add(1, SeqCst) < MAX_REGISTRATIONS {
        let _ = PROCESS.compare_exchange(0, std::process::id(), SeqCst, SeqCst);
        // SAFETY: the handler does not unwind, and the library is never unmapped.
        unsafe { libc::atexit(handler) };
    }
}

extern "C" fn outlive_the_driver() {
    DRIVER_ENDED.store(true, SeqCst);
}

extern "C" fn leave_the_driver() {
    if PROCESS.load(SeqCst) != std::process::id() || EXITING.swap(true, SeqCst) {
        return;
    }
    RUNS_THE_EXIT.set(true);
    let (_inside, end) = (Inside::enter(), Instant::now() + PATIENCE);
    while PASSES.load(SeqCst) > OWN_PASSES.get() {
        if Instant::now() >= end {
            return;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    // If it was called from within the library, this thread may hold the driver's locks.
    if OWN_PASSES.get() == 0 {
        let _ = std::panic::catch_unwind(|| Context::settle_all(end));
    }
}

/// An object of the driver's. Once the exit has begun it is left for the system to release.
#[derive(Default)]
pub struct Owned<T>(ManuallyDrop<T>);

impl<T> From<T> for Owned<T> {
    fn from(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if let (Ok(_pass), false) = (Pass::new(), RUNS_THE_EXIT.get()) {
            // SAFETY: this is the value's only drop.
            unsafe { ManuallyDrop::drop(&mut self.0) };
        }
    }
}
