//! Moves bytes between host memory and the device, through mapped buffers that are kept for reuse.
//!
//! A long transfer goes in pieces, each submitted by itself, so the host copies one while the device copies others.

use std::ops::Range;
use std::sync::mpsc::{self, Receiver};

use bytemuck::Pod;
use parking_lot::Mutex;
use wgpu::{Buffer, BufferAsyncError, BufferUsages, MapMode};

use super::bytes;
use super::context::Context;
use super::memory::Offset;
use super::queue::Gpu;
use crate::backend::{Op, Ptr, Queue};
use crate::core::error::{Error, Result, error};

const PIECE_BYTES: usize = 8 << 20;
const LEAST_BYTES: usize = 4 << 10;
const IDLE_BYTES: u64 = 8 * PIECE_BYTES as u64;
const IDLE_BUFFERS: usize = 64;
const PARCELS_IN_A_BATCH: usize = 32;
/// Copies start and end at multiples of this.
const WORD: usize = 4;

const UPLOAD: BufferUsages = BufferUsages::MAP_WRITE.union(BufferUsages::COPY_SRC);
const DOWNLOAD: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);

/// Oldest first. Those for uploads are mapped, and those for downloads are not.
#[derive(Default)]
pub struct Idle(Mutex<Vec<Buffer>>);

/// A buffer that a batch copies from or to.
pub struct Parcel {
    buffer: Buffer,
    /// For a download, the part of the buffer that is wanted and the host address that it goes to.
    delivery: Option<(Range<usize>, Ptr)>,
    mapped: Option<Receiver<std::result::Result<(), BufferAsyncError>>>,
}

impl Context {
    fn take_mapped(&self, usage: BufferUsages, bytes: usize) -> Result<Buffer> {
        let (bytes, mut idle) = (bytes.next_power_of_two().max(LEAST_BYTES), self.idle.0.lock());
        if let Some(place) = idle.iter().rposition(|buffer| (buffer.usage(), buffer.size()) == (usage, bytes as u64)) {
            return Ok(idle.remove(place));
        }
        drop(idle);
        self.create_buffer(usage, bytes)
    }

    fn keep_mapped(&self, buffer: Buffer) {
        let mut idle = self.idle.0.lock();
        idle.push(buffer);
        while idle.len() > IDLE_BUFFERS || idle.iter().map(Buffer::size).sum::<u64>() > IDLE_BYTES {
            idle.remove(0);
        }
    }
}

/// Where some host memory is, for an operation to read or write. Nothing is nowhere.
pub fn address_of<T>(values: &mut [T]) -> Ptr {
    if values.is_empty() { Ptr::NULL } else { Ptr(values.as_mut_ptr() as u64) }
}

fn unmappable(cause: impl std::fmt::Display) -> Error {
    error!(Device, "mapping a buffer failed: {cause}")
}

impl Parcel {
    /// Asks for the buffer to be mapped once the batch, which has just been submitted, has run.
    pub fn request(&mut self) {
        let (sender, receiver) = mpsc::sync_channel(1);
        let mode = if self.buffer.usage() == UPLOAD { MapMode::Write } else { MapMode::Read };
        self.buffer.map_async(mode, .., move |outcome| _ = sender.send(outcome));
        self.mapped = Some(receiver);
    }

    pub fn cancel(&mut self) {
        self.delivery = None;
    }

    /// Its batch has been waited for, so this thread has mapped the buffer or another is about to say that it has.
    pub fn deliver(self, context: &Context, host: &mut dyn Queue) -> Result<()> {
        self.mapped.iter().try_for_each(|mapped| mapped.recv().map_err(unmappable)?.map_err(unmappable))?;
        if let Some((part, to)) = self.delivery {
            let view = self.buffer.get_mapped_range(..part.end.next_multiple_of(WORD) as u64).map_err(unmappable)?;
            let from = Ptr(view[part.clone()].as_ptr() as u64);
            // SAFETY: the promise made to `download`, and the view has that many bytes.
            unsafe { host.run(&Op::Download { from, to, bytes: part.len() }) }?;
        }
        if self.buffer.usage() == DOWNLOAD {
            self.buffer.unmap();
        }
        context.keep_mapped(self.buffer);
        Ok(())
    }
}

impl Gpu {
    /// Copies from the host now, and to the device in its turn.
    ///
    /// # Safety
    /// `from` is the address of that many readable bytes.
    pub unsafe fn upload(&mut self, from: Ptr, to: Ptr, bytes: usize) -> Result<()> {
        let awaited = |(part, at): &(Range<usize>, Ptr)| at.0 < from.add(bytes).0 && from.0 < at.add(part.len()).0;
        if self.undelivered().any(|parcel| parcel.delivery.as_ref().is_some_and(awaited)) {
            self.wait()?;
        }
        let head = (to.byte() as usize).wrapping_neg() % WORD;
        let body = head.min(bytes)..bytes - bytes.saturating_sub(head) % WORD;
        for ragged in [0..body.start, body.end..bytes].into_iter().filter(|ragged| !ragged.is_empty()) {
            let (mut word, at) = ([0; WORD], to.add(ragged.start));
            // SAFETY: the caller's promise.
            let values = unsafe { std::slice::from_raw_parts(from.add(ragged.start).0 as *const u8, ragged.len()) };
            word[at.byte() as usize % WORD..][..values.len()].copy_from_slice(values);
            bytes::fill(self, at, values.len(), u32::from_le_bytes(word))?;
        }
        for start in body.clone().step_by(PIECE_BYTES) {
            let bytes = PIECE_BYTES.min(body.end - start);
            let (buffer, target) = (self.context.take_mapped(UPLOAD, bytes)?, self.context.buffer(to)?);
            let mut view = buffer.get_mapped_range_mut(..bytes as u64).map_err(unmappable)?;
            let staged = Ptr(view.slice(..).as_raw_element_ptr().as_ptr() as u64);
            // SAFETY: the caller's promise, and the view has that many bytes.
            unsafe { self.host.run(&Op::Upload { from: from.add(start), to: staged, bytes }) }?;
            drop(view);
            buffer.unmap();
            self.encoder().copy_buffer_to_buffer(&buffer, 0, &target, to.add(start).byte().into(), bytes as u64);
            self.post(Parcel { buffer, delivery: None, mapped: None })?;
        }
        Ok(())
    }

    /// Copies to the host by the time that the next [`Self::wait`] returns.
    ///
    /// # Safety
    /// `to` is the address of that many bytes, writable until then or until the operation has failed.
    pub unsafe fn download(&mut self, from: Ptr, to: Ptr, bytes: usize) -> Result<()> {
        let wanted = from.byte() as usize..from.byte() as usize + bytes;
        for start in (wanted.start / WORD * WORD..wanted.end).step_by(PIECE_BYTES).filter(|_| bytes > 0) {
            let part = wanted.start.max(start) - start..PIECE_BYTES.min(wanted.end - start);
            let (source, size) = (self.context.buffer(from)?, part.end.next_multiple_of(WORD));
            let (buffer, to) = (self.context.take_mapped(DOWNLOAD, size)?, to.add(start + part.start - wanted.start));
            self.encoder().copy_buffer_to_buffer(&source, start as u64, &buffer, 0, size as u64);
            self.post(Parcel { buffer, delivery: Some((part, to)), mapped: None })?;
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::download`], and nothing else uses `values` meanwhile.
    pub unsafe fn download_into<T: Pod>(&mut self, from: Ptr, values: &mut [T]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.download(from, address_of(values), size_of_val(values)) }
    }

    fn post(&mut self, parcel: Parcel) -> Result<()> {
        self.parcels.push(parcel);
        let bytes: u64 = self.parcels.iter().map(|parcel| parcel.buffer.size()).sum();
        if bytes >= PIECE_BYTES as u64 || self.parcels.len() >= PARCELS_IN_A_BATCH { self.submit() } else { Ok(()) }
    }

    /// Copies `values` to the device, with no wait.
    pub fn write<T: Pod>(&mut self, values: &[T], to: Ptr) -> Result<()> {
        // SAFETY: the slice has that many bytes.
        unsafe { self.upload(Ptr(values.as_ptr() as u64), to, size_of_val(values)) }
    }

    /// Waits for the work so far, and copies from the device into `values`.
    pub fn read<T: Pod>(&mut self, from: Ptr, values: &mut [T]) -> Result<()> {
        // SAFETY: the download ends here.
        unsafe { self.download_into(from, values) }.and_then(|()| self.wait())
    }
}
