//! The fence.

use std::ffi::c_char;
use std::time::Duration;

use super::guard::guard;
use super::handles::{self, Handle, Tag};
use super::status::{SIMSHEAF_OK, simsheaf_status, status_of};
use super::structs;
use crate::core::error::{Result, ensure, error};
use crate::sync::{Deadline, Fence, Progress};

/// Says when one launch has finished, and with what status. Once complete, it may be given to another launch.
pub struct simsheaf_fence;

impl Handle for simsheaf_fence {
    type Object = Fence;
    const TAG: Tag = Tag::Fence;
}

/// The most fences that one wait takes.
pub const SIMSHEAF_MAX_WAIT_FENCES: u64 = 65536;

/// Ends the handle without naming its pool, which may have been destroyed. The fence goes back once nothing uses it.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_fence_destroy(fence: *mut simsheaf_fence) -> simsheaf_status {
    handles::destroy("fence", fence)
}

/// Reads the fence's id: not 0, shared with no other fence in the process, and kept when the pool reuses the fence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_fence_get_id(fence: *const simsheaf_fence, id: *mut u64) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe { structs::put("id", id, handles::get("fence", fence)?.id()) })
}

/// Sets `complete` to 1 if the launch has finished, well or badly, and otherwise to 0.
///
/// Here and in every wait, a fence that was never given to a launch is an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_fence_poll(fence: *const simsheaf_fence, complete: *mut u32) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe { structs::put("complete", complete, handles::get("fence", fence)?.poll()?.into()) })
}

/// Waits up to `timeout_ns` for the launch to finish, and returns the launch's own status and message.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_fence_wait(fence: *const simsheaf_fence, timeout_ns: u64) -> simsheaf_status {
    guard(|| handles::get("fence", fence)?.wait(Deadline::after_nanos(timeout_ns)))
}

/// # Safety
/// `fences` is null or readable for `count` handles.
unsafe fn with_fences<T>(
    fences: *const *mut simsheaf_fence,
    count: u64,
    body: impl FnOnce(&[&Fence]) -> Result<T>,
) -> Result<T> {
    ensure!(count <= SIMSHEAF_MAX_WAIT_FENCES, Limit, "count is {count}; expected at most {SIMSHEAF_MAX_WAIT_FENCES}");
    ensure!(!fences.is_null() || count == 0, InvalidArgument, "fences is NULL; expected {count} handles");
    let get = |place| {
        // SAFETY: the caller's promise.
        let fence = unsafe { fences.add(place).read_unaligned() };
        handles::get::<simsheaf_fence>(&format!("fences[{place}]"), fence)
    };
    let held = (0..count as usize).map(get).collect::<Result<Vec<_>>>()?;
    body(&held.iter().map(|fence| &**fence).collect::<Vec<_>>())
}

/// Waits up to `timeout_ns` for one of `count` fences, at least 1, and returns that launch's status and message.
///
/// `which` gets its place in `fences`, the lowest if several are complete. It gets `count` if the wait itself failed
/// or ran out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_fence_wait_any(
    fences: *const *mut simsheaf_fence,
    count: u64,
    timeout_ns: u64,
    which: *mut u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe {
        structs::put("which", which, count)?;
        let deadline = Deadline::after_nanos(timeout_ns);
        let (place, result) = with_fences(fences, count, |fences| Fence::wait_any(fences, deadline))?;
        structs::put("which", which, place as u64)?;
        result
    })
}

/// Waits up to `timeout_ns` for all of `count` fences, even if some fail, and returns the first failure in the list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_fence_wait_all(
    fences: *const *mut simsheaf_fence,
    count: u64,
    timeout_ns: u64,
) -> simsheaf_status {
    let deadline = Deadline::after_nanos(timeout_ns);
    // SAFETY: the C contract.
    guard(|| unsafe { with_fences(fences, count, |fences| Fence::wait_all(fences, deadline)) })
}

/// The result and the device time of a complete fence.
fn completion(fence: *const simsheaf_fence) -> Result<(Result<()>, Duration)> {
    match handles::get("fence", fence)?.progress()? {
        Progress::Complete { result, device_time } => Ok((result, device_time)),
        Progress::Pending => Err(error!(InvalidArgument, "fence is pending; expected a complete one")),
        Progress::Unused => Err(error!(InvalidArgument, "fence was never given to a launch; expected a complete one")),
    }
}

/// Reads the status of a complete fence's launch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_fence_get_status(
    fence: *const simsheaf_fence,
    status: *mut simsheaf_status,
) -> simsheaf_status {
    guard(|| {
        let value = completion(fence)?.0.map_or_else(|error| status_of(&error), |()| SIMSHEAF_OK);
        // SAFETY: the C contract.
        unsafe { structs::put("status", status, value) }
    })
}

/// Copies the message of a complete fence's launch, or "" if it succeeded, cut to fit `capacity` bytes.
///
/// `length`, unless NULL, gets the whole text's length without the NUL. `text` may be NULL if `capacity` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_fence_get_message(
    fence: *const simsheaf_fence,
    text: *mut c_char,
    capacity: u64,
    length: *mut u64,
) -> simsheaf_status {
    guard(|| {
        let message = completion(fence)?.0.err().map(|error| error.message).unwrap_or_default();
        // SAFETY: the C contract.
        unsafe { structs::return_text(text, capacity, length, &message) }
    })
}

/// Reads how long a complete fence's launch ran on its device, in nanoseconds, without its time in the queue. For a
/// call that blocked it is the whole call's time by the host's clock, with any staging and compiling.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_fence_get_device_time(
    fence: *const simsheaf_fence,
    time_ns: *mut u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe { structs::put("time_ns", time_ns, completion(fence)?.1.as_nanos() as u64) })
}
