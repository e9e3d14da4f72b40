//! The semaphore: a count of permits for host threads.

use super::guard::guard;
use super::handles::{self, Handle, Tag};
use super::status::simsheaf_status;
use super::structs;
use crate::core::error::ensure;
use crate::sync::{Deadline, Semaphore};

/// A count of permits. Requests are served in the order they came, so small ones cannot starve a large one.
pub struct simsheaf_semaphore;

impl Handle for simsheaf_semaphore {
    type Object = Semaphore;
    const TAG: Tag = Tag::Semaphore;
}

/// Makes a semaphore that starts with `permits`, which may be 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_semaphore_create(
    permits: u64,
    semaphore: *mut *mut simsheaf_semaphore,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { handles::create("semaphore", semaphore, || Ok(Semaphore::new(permits))) }
}

/// Ends the handle. A request that is waiting goes on until its timeout passes.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_semaphore_destroy(semaphore: *mut simsheaf_semaphore) -> simsheaf_status {
    handles::destroy("semaphore", semaphore)
}

/// Takes `permits`, waiting up to `timeout_ns` for all of them. A wait that runs out takes none.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_semaphore_acquire(
    semaphore: *mut simsheaf_semaphore,
    permits: u64,
    timeout_ns: u64,
) -> simsheaf_status {
    guard(|| handles::get("semaphore", semaphore)?.acquire(permits, Deadline::after_nanos(timeout_ns)))
}

/// Takes `permits` if they are available and no request is waiting. `acquired` gets 1 if so, and otherwise 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_semaphore_try_acquire(
    semaphore: *mut simsheaf_semaphore,
    permits: u64,
    acquired: *mut u32,
) -> simsheaf_status {
    guard(|| {
        let semaphore = handles::get("semaphore", semaphore)?;
        // Checked first, so that a refused call takes no permits.
        ensure!(!acquired.is_null(), InvalidArgument, "acquired is NULL; expected a place for the result");
        // SAFETY: the C contract.
        unsafe { structs::put("acquired", acquired, semaphore.try_acquire(permits).into()) }
    })
}

/// Adds `permits`, from any thread. The count may pass its starting value; passing 2^64 - 1 is `SIMSHEAF_ERROR_LIMIT`.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_semaphore_release(semaphore: *mut simsheaf_semaphore, permits: u64) -> simsheaf_status {
    guard(|| handles::get("semaphore", semaphore)?.release(permits))
}

/// Reads the number of permits that nobody holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_semaphore_get_available(
    semaphore: *const simsheaf_semaphore,
    permits: *mut u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe { structs::put("permits", permits, handles::get("semaphore", semaphore)?.available()) })
}

/// Reads the number of requests that are waiting for permits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_semaphore_get_waiting(
    semaphore: *const simsheaf_semaphore,
    waiting: *mut u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe { structs::put("waiting", waiting, handles::get("semaphore", semaphore)?.waiting()) })
}
