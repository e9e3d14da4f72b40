//! How a compute call or a copy runs.

use std::ffi::c_char;

use super::fence::simsheaf_fence;
use super::guard::{finish, protect};
use super::handles;
use super::status::simsheaf_status;
use super::stream::simsheaf_stream;
use super::structs::{self, Versioned, check_flags};
use crate::core::error::{Result, ensure};
use crate::runtime::Launch;

/// The last argument of every compute call and copy. NULL, like the defaults, means run now and return when done.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_launch {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// The stream to queue the work on, or NULL to run it now. Host and CUDA memory that a queued call names must
    /// stay valid, and its inputs unchanged, until it has finished; the structs themselves are copied.
    pub stream: *mut simsheaf_stream,
    /// A fence to complete with the work's status, or NULL. A call that itself returns an error leaves it as it was.
    pub fence: *mut simsheaf_fence,
    /// No flags are defined: 0.
    pub flags: u64,
    /// Space that gets this call's error message, cut to fit, or "" on success. NULL for none. It serves callers
    /// that may change threads before they could read `simsheaf_last_error`.
    pub message: *mut c_char,
    /// The size of that space in bytes.
    pub message_capacity: u64,
}

// SAFETY: repr(C), led by its size, made of 8-byte integers and pointers.
unsafe impl Versioned for simsheaf_launch {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = unsafe { std::mem::zeroed() };
}

/// The body of every function that takes a launch.
///
/// # Safety
/// `launch` is null or a valid struct.
pub(super) unsafe fn launched(
    launch: *const simsheaf_launch,
    body: impl FnOnce(&Launch) -> Result<()>,
) -> simsheaf_status {
    // SAFETY: the caller's promise.
    let launch = unsafe { structs::read_or_default("launch", launch) };
    let result = protect(|| {
        let launch = launch.clone()?;
        let capacity = launch.message_capacity;
        ensure!(
            !launch.message.is_null() || capacity == 0,
            InvalidArgument,
            "launch.message is NULL; expected {capacity} bytes of space"
        );
        check_flags("launch.flags", launch.flags, 0)?;
        body(&Launch {
            stream: handles::optional("launch.stream", launch.stream)?,
            fence: handles::optional("launch.fence", launch.fence)?,
        })
    });
    if let Ok(launch) = launch
        && !launch.message.is_null()
    {
        let message = result.as_ref().err().map_or("", |error| &error.message);
        // SAFETY: the caller's promise.
        unsafe { structs::put_text(launch.message, launch.message_capacity as usize, message) };
    }
    finish(result)
}

/// Fills `launch`, of `size` bytes, with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_launch_init(launch: *mut simsheaf_launch, size: u64) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("launch", launch, size) }
}
