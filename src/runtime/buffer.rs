//! Device memory that the caller manages.

use std::sync::Arc;
use std::time::Duration;

use super::accelerator::Accelerator;
use super::array::Layout;
use super::launch::Launch;
use super::pool::Block;
use super::stats::Activity;
use super::work::Work;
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

    fn range(&self, name: &str, offset: usize, bytes: usize) -> Result<Ptr> {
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

    /// Copies within one accelerator.
    pub fn copy_to(
        self: &Arc<Self>,
        offset: usize,
        bytes: usize,
        target: &Arc<Self>,
        target_offset: usize,
        launch: &Launch,
    ) -> Result<()> {
        target.ptr_on(&self.accelerator, "target")?;
        self.transfer_to(offset, bytes, target, target_offset, launch, |_| ())
    }

    /// Copies between any two accelerators, on a stream of either. `succeeded` gets the time before the fence completes.
    pub fn transfer_to(
        self: &Arc<Self>,
        offset: usize,
        bytes: usize,
        target: &Arc<Self>,
        target_offset: usize,
        launch: &Launch,
        succeeded: impl FnOnce(Duration) + Send + 'static,
    ) -> Result<()> {
        let from = self.range("source_offset", offset, bytes)?;
        let to = target.range("target_offset", target_offset, bytes)?;
        ensure!(
            !Arc::ptr_eq(self, target) || offset.abs_diff(target_offset) >= bytes,
            InvalidArgument,
            "the {bytes} bytes at {offset} overlap those at {target_offset} of the same buffer; expected separate ranges"
        );
        let transfer = Transfer { source: self.clone(), from, target: target.clone(), to, bytes };
        let on_target = match &launch.stream {
            Some(stream) => std::ptr::eq(stream.accelerator(), &*target.accelerator),
            None => self.accelerator.info().host_memory,
        };
        let runner = if on_target { &target.accelerator } else { &self.accelerator };
        launch.submit_then(runner, Activity::Transfer, |work| transfer.start(work), succeeded)
    }
}

/// A checked range of one buffer, and one of the same size that does not overlap it.
struct Transfer {
    source: Arc<Buffer>,
    from: Ptr,
    target: Arc<Buffer>,
    to: Ptr,
    bytes: usize,
}

impl Transfer {
    /// `work` is on the accelerator of one of the two ends.
    fn start(self, work: &mut Work) -> Result<()> {
        let (source, target) = (self.source.accelerator.clone(), self.target.accelerator.clone());
        let Self { from, to, bytes, .. } = self;
        let at_source = std::ptr::eq(work.accelerator, &*source);
        let other = if at_source { target } else { source };
        let connected = work.accelerator.device().connect(other.info());
        if !connected && work.accelerator.info().host_memory {
            // The host cannot reach the device's memory, so in its turn this queue has the device do the copy.
            return work.call(Box::new(move || other.run(|work| self.start(work))));
        }
        let reachable = connected || other.info().host_memory;
        ensure!(
            reachable,
            Unsupported,
            "the buffers are on GPUs of different backends, which have no path between them"
        );
        work.keep(self);
        // SAFETY: both ranges were checked and are kept. Memory of an accelerator that is not connected is the host's.
        unsafe {
            match (connected, at_source) {
                (true, _) => work.copy(from, to, bytes).inspect(|()| work.traffic.copied += bytes as u64),
                (false, true) => work.download(from, to.0 as usize, Layout::packed(bytes)),
                (false, false) => work.upload(from.0 as usize, Layout::packed(bytes), to),
            }
        }
    }
}
