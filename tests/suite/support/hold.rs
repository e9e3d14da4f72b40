//! Keeps a call or a stream unfinished for exactly as long as a case needs, with a page that stalls its reader.
//!
//! The fault handler is the whole process's, so these are for cases that run [`Target::alone`].

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use simsheaf::ffi::*;

use super::abi::{Accelerator, Buffer, call, defaults};
use super::stream::Stream;
use super::sync::Event;
use super::target::{BACKENDS, Target};

const BYTES: usize = 4096;
/// After this many naps of a millisecond the page opens by itself, so that a case fails instead of hanging.
const MOST_NAPS: u32 = 15_000;

static PAGE: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static NAPS: AtomicU32 = AtomicU32::new(0);

fn open_page() {
    // SAFETY: the page is never unmapped.
    unsafe { libc::mprotect(PAGE.load(SeqCst), BYTES, libc::PROT_READ) };
}

/// Returning repeats the read.
extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`.
    if unsafe { (*info).si_addr() }.addr().wrapping_sub(PAGE.load(SeqCst).addr()) >= BYTES {
        // SAFETY: it only makes a real fault fatal again.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    } else if NAPS.fetch_add(1, SeqCst) < MOST_NAPS {
        std::thread::sleep(Duration::from_millis(1));
    } else {
        open_page();
    }
}

/// Zeros that cannot be read until this is dropped. There is one at a time.
pub struct Stall(());

impl Stall {
    pub fn begin() -> Self {
        // SAFETY: a new mapping, and a handler with the signature that its flag asks for.
        unsafe {
            let page = libc::mmap(null_mut(), BYTES, libc::PROT_NONE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
            assert_ne!(page, libc::MAP_FAILED);
            PAGE.store(page, SeqCst);
            NAPS.store(0, SeqCst);
            let mut action: libc::sigaction = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (on_fault as *const () as usize, libc::SA_SIGINFO);
            assert_eq!(libc::sigaction(libc::SIGSEGV, &action, null_mut()), 0);
        }
        Self(())
    }

    /// One row of f32.
    pub fn row(cols: usize) -> simsheaf_array {
        assert!(4 * cols <= BYTES);
        simsheaf_array { data: PAGE.load(SeqCst), rows: 1, cols: cols as u64, ..defaults(simsheaf_array_init) }
    }

    pub fn has_a_reader(&self) -> bool {
        NAPS.load(SeqCst) > 0
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        open_page();
    }
}

/// An accelerator on the CPU, whatever the target.
pub fn open_cpu(target: &Target) -> Accelerator {
    let backend = BACKENDS.iter().find(|backend| backend.number == SIMSHEAF_BACKEND_CPU).unwrap();
    Target { backend, kernels: Some("portable".into()), ..target.clone() }.open_with(|options| options.cpu_threads = 1)
}

/// Holds a stream back until this is dropped: it waits for a stream on the CPU, which is stalled.
///
/// A GPU's driver may wait for every stream when it loads a kernel or maps memory, so do the work once beforehand.
pub struct Hold {
    // First, as dropping the stream waits for its work.
    _stall: Stall,
    _stalled: (Stream, Buffer),
}

impl Hold {
    pub fn new(target: &Target, accelerator: &Accelerator, stream: &Stream) -> Self {
        call!(simsheaf_accelerator_warm_up(accelerator.raw())).unwrap();
        stream.finish();
        let (cpu, event) = (open_cpu(target), Event::open());
        let (stalled, buffer, stall) = (cpu.stream(), cpu.buffer(4).unwrap(), Stall::begin());
        stalled.queue().upload(&Stall::row(1), &buffer).unwrap();
        stalled.record(&event);
        stream.wait_for(&event).unwrap();
        Self { _stall: stall, _stalled: (stalled, buffer) }
    }
}
