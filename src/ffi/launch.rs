//! How a compute call or a copy runs.

use std::ffi::c_char;

use super::guard::{finish, protect};
use super::handles::{self, Handle, Tag};
use super::status::simsheaf_status;
use super::structs::{self, Versioned, check_flags};
use crate::core::error::{Result, ensure};

/// An in-order queue of work. This version has no function that makes one.
pub struct simsheaf_stream;

/// Says when one launch has finished. This version has no function that makes one.
pub struct simsheaf_fence;

impl Handle for simsheaf_stream {
    type Object = std::convert::Infallible;
    const TAG: Tag = Tag::Stream;
}

impl Handle for simsheaf_fence {
    type Object = std::convert::Infallible;
    const TAG: Tag = Tag::Fence;
}

/// The last argument of every compute call and copy. NULL, like the defaults, means run now and return when done.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_launch {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// The stream to queue the work on, or NULL to run it now.
    pub stream: *mut simsheaf_stream,
    /// A fence to complete with the work, or NULL.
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
pub(super) unsafe fn launched(launch: *const simsheaf_launch, body: impl FnOnce() -> Result<()>) -> simsheaf_status {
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
        handles::optional("launch.stream", launch.stream)?;
        handles::optional("launch.fence", launch.fence)?;
        body()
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
