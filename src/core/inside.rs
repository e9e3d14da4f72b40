//! Tells the library's code from the host's, and gives it the state of the thread that it relies on.

use std::cell::Cell;

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("simsheaf can set the floating-point mode only on x86-64 and AArch64");

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is running the library's code now.
pub fn is_inside() -> bool {
    INSIDE.get()
}

/// Runs a callback of the host's, and undoes what it did to the state that [`Inside`] sets.
pub fn call_host<T>(callback: impl FnOnce() -> T) -> T {
    let _restore = Inside::enter();
    #[cfg(target_arch = "x86_64")]
    let _restore_x87 = float_mode::X87::save();
    callback()
}

/// Marks the thread as the library's, gives it IEEE arithmetic and puts off its cancellation, until dropped.
///
/// A host built with fast-math runs with subnormals flushed to zero, which would change scores and void the bounds.
/// A cancellation unwinds the stack, and glibc aborts if the panic barrier stops that.
pub struct Inside {
    was_inside: bool,
    host_mode: float_mode::Mode,
    #[cfg(target_os = "linux")]
    _uncancelled: cancellation::PutOff,
}

impl Inside {
    pub fn enter() -> Self {
        Self {
            was_inside: INSIDE.replace(true),
            host_mode: float_mode::replace(float_mode::IEEE),
            #[cfg(target_os = "linux")]
            _uncancelled: cancellation::PutOff::new(),
        }
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        float_mode::replace(self.host_mode);
        INSIDE.set(self.was_inside);
    }
}

#[cfg(target_os = "linux")]
mod cancellation {
    use std::ffi::c_int;

    // The libc crate has neither for Linux.
    const PTHREAD_CANCEL_DISABLE: c_int = 1;
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, previous: &mut c_int) -> c_int;
    }

    pub struct PutOff(c_int);

    impl PutOff {
        pub fn new() -> Self {
            let mut previous = 0;
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut previous);
            Self(previous)
        }
    }

    impl Drop for PutOff {
        fn drop(&mut self) {
            pthread_setcancelstate(self.0, &mut 0);
        }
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

    /// Puts back the x87 control word. The library has no use for that unit, but `fesetround` sets the modes of both.
    pub struct X87(u16);

    impl X87 {
        pub fn save() -> Self {
            let mut word: u16 = 0;
            // SAFETY: the pointer is to a live local.
            unsafe { std::arch::asm!("fnstcw [{}]", in(reg) &mut word, options(nostack)) };
            Self(word)
        }
    }

    impl Drop for X87 {
        fn drop(&mut self) {
            // SAFETY: it is the word that this thread had.
            unsafe { std::arch::asm!("fldcw [{}]", in(reg) &self.0, options(nostack)) };
        }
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
