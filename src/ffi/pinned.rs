//! Pinned host memory.

use std::ffi::c_void;

use super::accelerator::simsheaf_accelerator;
use super::guard::guard;
use super::handles::{self, Handle, Tag};
use super::status::simsheaf_status;
use super::structs;
use crate::runtime::Pinned;

/// Host memory that a GPU copies to and from directly. Use its address wherever host memory is taken.
pub struct simsheaf_pinned;

impl Handle for simsheaf_pinned {
    type Object = Pinned;
    const TAG: Tag = Tag::Pinned;
}

/// Allocates `bytes` (at least 1) of pinned host memory, filled with zeros. On the CPU it is ordinary memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_pinned_create(
    accelerator: *mut simsheaf_accelerator,
    bytes: u64,
    pinned: *mut *mut simsheaf_pinned,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        handles::create("pinned", pinned, || Pinned::new(handles::get("accelerator", accelerator)?, bytes as usize))
    }
}

/// Frees the memory. As with any host memory, no running or queued call may still be using it.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_pinned_destroy(pinned: *mut simsheaf_pinned) -> simsheaf_status {
    handles::destroy("pinned", pinned)
}

/// Gives the memory's address, which is aligned to 256 bytes and valid as long as the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_pinned_get_data(
    pinned: *const simsheaf_pinned,
    data: *mut *mut c_void,
) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe { structs::put("data", data, handles::get("pinned", pinned)?.address() as *mut c_void) })
}

/// Reads the memory's size in bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_pinned_get_size(pinned: *const simsheaf_pinned, bytes: *mut u64) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe { structs::put("bytes", bytes, handles::get("pinned", pinned)?.len() as u64) })
}
