//! Host memory that the device copies to and from directly, with no staging.

use std::sync::Arc;

use super::accelerator::Accelerator;
use crate::backend::{Ptr, Space};
use crate::core::error::{Result, ensure};

pub struct Pinned {
    block: Ptr,
    len: usize,
    accelerator: Arc<Accelerator>,
}

impl Pinned {
    pub fn new(accelerator: Arc<Accelerator>, len: usize) -> Result<Arc<Self>> {
        ensure!(len > 0, InvalidArgument, "bytes is 0; expected at least 1");
        ensure!(isize::try_from(len).is_ok(), OutOfMemory, "the host could not allocate {len} bytes");
        let block = accelerator.device().allocate(Space::Staging, len)?;
        // SAFETY: staging is host memory, and the block has `len` bytes.
        unsafe { (block.0 as *mut u8).write_bytes(0, len) };
        Ok(Arc::new(Self { block, len, accelerator }))
    }

    pub fn address(&self) -> usize {
        self.block.0 as usize
    }

    pub fn len(&self) -> usize {
        self.len
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the block is this object's, and memory lent to a launch must outlive it.
        unsafe { self.accelerator.device().free(Space::Staging, self.block, self.len) };
    }
}
