//! Device memory that the caller manages.

use std::sync::Arc;

use super::accelerator::Accelerator;
use super::array::Layout;
use super::launch::Launch;
use super::pool::Block;
use super::stats::Activity;

use crate::backend::{Op, Ptr};
use crate::core::error::{Result, ensure};

pub struct Buffer {
    block: Block,
    len: usize,
    accelerator: Arc<Accelerator>,
}

impl Buffer {
    pub fn new(accelerator: Arc<Accelerator>, len: usize) -> Result<Arc<Self>> {
        let block = accelerator.allocate(len)?;
        if len > 0 {
            // SAFETY: the block has `len` bytes and outlives the run.
            accelerator.run(|work| unsafe { work.run(Op::Fill { to: block.ptr(), bytes: len, value: 0 }) })?;
        }
        Ok(Arc::new(Self { block, len, accelerator }))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn accelerator(&self) -> &Arc<Accelerator> {
        &self.accelerator
    }

    /// The start of the buffer, for work on `accelerator`.
    pub(super) fn ptr_on(&self, accelerator: &Accelerator, name: &str) -> Result<Ptr> {
        let own = std::ptr::eq(&*self.accelerator, accelerator);
        ensure!(own, InvalidArgument, "{name} is in a buffer of another accelerator; expected the one doing the work");
        Ok(self.block.ptr())
    }

    pub(super) fn range(&self, name: &str, offset: usize, bytes: usize) -> Result<Ptr> {
        let fits = offset <= self.len && bytes <= self.len - offset;
        ensure!(fits, InvalidArgument, "{name} is {offset} and bytes is {bytes}; the buffer has {} bytes", self.len);
        Ok(self.block.ptr().add(offset))
    }

    fn transfer_range(&self, offset: usize, bytes: usize, data: *const u8) -> Result<Ptr> {
        ensure!(!data.is_null() || bytes == 0, InvalidArgument, "data is NULL; expected {bytes} bytes of host memory");
        self.range("offset", offset, bytes)
    }

    /// # Safety
    /// `data` is null or readable for `bytes` until the launch has finished.
    pub unsafe fn upload(
        self: &Arc<Self>,
        offset: usize,
        bytes: usize,
        data: *const u8,
        launch: &Launch,
    ) -> Result<()> {
        let to = self.transfer_range(offset, bytes, data)?;
        launch.submit(&self.accelerator, Activity::Transfer, |work| {
            work.keep(self.clone());
            // SAFETY: the caller's promise, and the range was checked.
            unsafe { work.upload(data as usize, Layout::packed(bytes), to) }
        })
    }

    /// # Safety
    /// `data` is null or writable for `bytes` until the launch has finished.
    pub unsafe fn download(
        self: &Arc<Self>,
        offset: usize,
        bytes: usize,
        data: *mut u8,
        launch: &Launch,
    ) -> Result<()> {
        let from = self.transfer_range(offset, bytes, data)?;
        launch.submit(&self.accelerator, Activity::Transfer, |work| {
            work.keep(self.clone());
            // SAFETY: the caller's promise, and the range was checked.
            unsafe { work.download(from, data as usize, Layout::packed(bytes)) }
        })
    }
}
