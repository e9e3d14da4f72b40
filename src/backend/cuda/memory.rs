//! Device memory, pinned staging, and the caller's own device pointers.

use std::ffi::c_void;

use cudarc::driver::sys::{self, CUpointer_attribute as Attribute};

use super::context::{Checked, Context};
use crate::backend::{Ptr, Space};
use crate::core::error::{Result, ensure};

pub fn allocate(context: &Context, space: Space, bytes: usize) -> Result<Ptr> {
    let _current = context.enter()?;
    let (mut device, mut host) = (0, std::ptr::null_mut());
    // SAFETY: the pointers are to live locals. Staging is not write-combined, as the host reads it too.
    let status = unsafe {
        match space {
            Space::Device => sys::cuMemAlloc_v2(&mut device, bytes),
            Space::Staging => sys::cuMemHostAlloc(&mut host, bytes, 0),
        }
    };
    status.or_fail(&format!("allocate {bytes} bytes"))?;
    Ok(Ptr(if space == Space::Device { device } else { host as u64 }))
}

/// # Safety
/// The block came from [`allocate`], and no work uses it.
pub unsafe fn free(context: &Context, space: Space, block: Ptr) {
    // A failure means that the context is lost, and its memory goes when it is released.
    let Ok(_current) = context.enter() else { return };
    // SAFETY: the caller's promise.
    unsafe {
        match space {
            Space::Device => sys::cuMemFree_v2(block.0),
            Space::Staging => sys::cuMemFreeHost(block.0 as *mut c_void),
        }
    };
}

/// Checks both ends of the range, as a wrong pointer in a kernel would cost the whole process its context.
pub fn borrow(context: &Context, ordinal: u32, address: usize, bytes: usize) -> Result<Ptr> {
    let _current = context.enter()?;
    for end in [address, address + bytes.saturating_sub(1)].into_iter().filter(|_| bytes > 0) {
        let (mut mapped, mut owner, mut kind, mut managed) = (0u64, 0i32, 0u32, 0u32);
        let mut attributes = [
            Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
            Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED,
        ];
        let mut values: [*mut c_void; 4] =
            [(&raw mut mapped).cast(), (&raw mut owner).cast(), (&raw mut kind).cast(), (&raw mut managed).cast()];
        // SAFETY: each value has its attribute's type. For memory that it does not know, the driver writes zeros.
        unsafe { sys::cuPointerGetAttributes(4, attributes.as_mut_ptr(), values.as_mut_ptr(), end as u64) }
            .or_fail("look up the pointer")?;
        let known = kind != 0 && mapped == end as u64;
        ensure!(known, InvalidArgument, "the {bytes} bytes at {address:#x} are not all memory that CUDA allocated");
        let local = managed != 0 || kind == sys::CUmemorytype::CU_MEMORYTYPE_HOST as u32 || owner == ordinal as i32;
        ensure!(local, InvalidArgument, "{address:#x} is on CUDA device {owner}; expected device {ordinal}");
    }
    Ok(Ptr(address as u64))
}
