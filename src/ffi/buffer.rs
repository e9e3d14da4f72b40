//! The buffer: plain device memory.

use std::ffi::c_void;

use super::accelerator::simsheaf_accelerator;
use super::guard::guard;
use super::handles::{self, Handle, Tag};
use super::launch::{launched, simsheaf_launch};
use super::status::simsheaf_status;
use super::structs;
use crate::runtime::{Buffer, Launch};

/// Memory on an accelerator's device.
pub struct simsheaf_buffer;

impl Handle for simsheaf_buffer {
    type Object = Buffer;
    const TAG: Tag = Tag::Buffer;
}

/// Allocates `bytes` of device memory, filled with zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_buffer_create(
    accelerator: *mut simsheaf_accelerator,
    bytes: u64,
    buffer: *mut *mut simsheaf_buffer,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        handles::create("buffer", buffer, || Buffer::new(handles::get("accelerator", accelerator)?, bytes as usize))
    }
}

/// Ends the handle. The memory is released once no running or queued call uses it.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_buffer_destroy(buffer: *mut simsheaf_buffer) -> simsheaf_status {
    handles::destroy("buffer", buffer)
}

/// Reads the buffer's size in bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_buffer_get_size(buffer: *const simsheaf_buffer, bytes: *mut u64) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe { structs::put("bytes", bytes, handles::get("buffer", buffer)?.len() as u64) })
}

/// Copies `bytes` from host memory at `data` into the buffer, starting `offset` bytes into it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_buffer_upload(
    buffer: *mut simsheaf_buffer,
    offset: u64,
    bytes: u64,
    data: *const c_void,
    launch: *const simsheaf_launch,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        launched(launch, |launch| {
            handles::get("buffer", buffer)?.upload(offset as usize, bytes as usize, data.cast(), launch)
        })
    }
}

/// Copies `bytes` from the buffer, starting `offset` bytes into it, to host memory at `data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_buffer_download(
    buffer: *const simsheaf_buffer,
    offset: u64,
    bytes: u64,
    data: *mut c_void,
    launch: *const simsheaf_launch,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        launched(launch, |launch| {
            handles::get("buffer", buffer)?.download(offset as usize, bytes as usize, data.cast(), launch)
        })
    }
}

/// Copies `bytes` from `source` at `source_offset` to `target` at `target_offset`.
///
/// Both buffers belong to one accelerator. They may be the same buffer if the two ranges do not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_buffer_copy(
    source: *const simsheaf_buffer,
    source_offset: u64,
    bytes: u64,
    target: *mut simsheaf_buffer,
    target_offset: u64,
    launch: *const simsheaf_launch,
) -> simsheaf_status {
    let copy = |launch: &Launch| {
        let (source, target) = (handles::get("source", source)?, handles::get("target", target)?);
        source.copy_to(source_offset as usize, bytes as usize, &target, target_offset as usize, launch)
    };
    // SAFETY: the C contract.
    unsafe { launched(launch, copy) }
}
