//! Tells the library's code from the host's, and starts the library's own threads.

use std::cell::Cell;
use std::thread::{Builder, JoinHandle};

use super::error::{Result, error};

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is running the library's code now.
pub fn is_inside() -> bool {
    INSIDE.get()
}

/// Marks the thread as the library's, and gives it IEEE arithmetic, until dropped.
///
/// A host built with fast-math runs with subnormals flushed to zero, which would change scores and void the bounds.
pub struct Inside {
    was_inside: bool,
    host_mode: float_mode::Mode,
}

impl Inside {
    pub fn enter() -> Self {
        Self { was_inside: INSIDE.replace(true), host_mode: float_mode::replace(float_mode::IEEE) }
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        float_mode::replace(self.host_mode);
        INSIDE.set(self.was_inside);
    }
}

pub fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
    Builder::new().name(name).spawn(|| {
        let _inside = Inside::enter();
        body();
    })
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

#[cfg(target_arch = "x86_64")]
mod float_mode {
    pub type Mode = u32;
    /// MXCSR: round to nearest, keep subnormals, trap nothing.
    pub const IEEE: Mode = 0x1f80;

    pub fn replace(mode: Mode) -> Mode {
        let mut previous: Mode = 0;
        // SAFETY: both pointers are to live locals. The mode set is the one Rust assumes, or the host's on the way out.
        unsafe {
            std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut previous, in(reg) &mode, options(nostack))
        };
        previous
    }
}

#[cfg(target_arch = "aarch64")]
mod float_mode {
    pub type Mode = u64;
    /// FPCR: round to nearest, keep subnormals, trap nothing.
    pub const IEEE: Mode = 0;

    pub fn replace(mode: Mode) -> Mode {
        let previous: Mode;
        // SAFETY: the mode set is the one Rust assumes, or the host's on the way out.
        unsafe { std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) previous, in(reg) mode, options(nostack)) };
        previous
    }
}
