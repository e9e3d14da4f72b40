//! Device memory that the caller manages.

use std::sync::Arc;

use super::accelerator::Accelerator;
use super::array::{Array, Layout, Place};
use super::launch::Launch;
use super::stats::Activity;

use crate::backend::{Backend, Op, Ptr};
use crate::core::epoch;
use crate::core::error::{Result, ensure, error};

pub struct Buffer {
    ptr: Ptr,
    len: usize,
    writable: bool,
    pub(super) epoch: u64,
    /// What keeps the memory: a block of the pool, or its lender's claim.
    _owner: Box<dyn Send + Sync>,
    accelerator: Arc<Accelerator>,
}

impl Buffer {
    pub fn new(accelerator: Arc<Accelerator>, len: usize) -> Result<Arc<Self>> {
        let block = accelerator.allocate(len)?;
        if len > 0 {
            // SAFETY: the block has `len` bytes and outlives the run.
            accelerator.run(|work| unsafe { work.run(Op::Fill { to: block.ptr(), bytes: len, value: 0 }) })?;
        }
        Ok(Arc::new(Self {
            ptr: block.ptr(),
            len,
            writable: true,
            epoch: epoch::advance(),
            _owner: Box::new(block),
            accelerator,
        }))
    }

    /// A buffer over the caller's memory, from the first byte of `array` to its last.
    ///
    /// # Safety
    /// That memory stays valid, and if `writable` may be written, until `owner` is dropped.
    pub unsafe fn borrow(
        accelerator: Arc<Accelerator>,
        array: &Array,
        writable: bool,
        owner: impl Send + Sync + 'static,
    ) -> Result<Arc<Self>> {
        let (len, info) = (array.span(), accelerator.info());
        let ptr = match array.place {
            Place::Host(address) if info.host_memory => Ok(Ptr((address + array.offset) as u64)),
            Place::Cuda(address) => accelerator.device().borrow_cuda(address + array.offset, len),
            _ => Err(error!(Unsupported, "it is in host memory; a buffer on {} cannot be", info.backend.name())),
        };
        let ptr = ptr.map_err(|error| error.at(array.name()))?;
        Ok(Arc::new(Self { ptr, len, writable, epoch: epoch::advance(), _owner: Box::new(owner), accelerator }))
    }

    /// Where it starts in this process's address space, which wgpu's memory is outside.
    pub fn address(&self) -> Option<usize> {
        (self.accelerator.info().backend != Backend::Wgpu).then_some(self.ptr.0 as usize)
    }

    pub fn expect_writable(&self, name: &str) -> Result<()> {
        ensure!(self.writable, InvalidArgument, "{name} is read-only memory; expected a buffer that may be written");
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn accelerator(&self) -> &Arc<Accelerator> {
        &self.accelerator
    }

    /// The start of the buffer, for work on `accelerator`.
    pub fn ptr_on(&self, accelerator: &Accelerator, name: &str) -> Result<Ptr> {
        let own = std::ptr::eq(&*self.accelerator, accelerator);
        ensure!(own, InvalidArgument, "{name} is in a buffer of another accelerator; expected the one doing the work");
        Ok(self.ptr)
    }

    pub(super) fn range(&self, name: &str, offset: usize, bytes: usize) -> Result<Ptr> {
        let fits = offset <= self.len && bytes <= self.len - offset;
        ensure!(fits, InvalidArgument, "{name} is {offset} and bytes is {bytes}; the buffer has {} bytes", self.len);
        Ok(self.ptr.add(offset))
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
        self.expect_writable("buffer")?;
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
