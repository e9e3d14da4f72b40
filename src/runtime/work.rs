//! One call's work on one queue: its operations, its scratch, and the moving of its arrays.

use std::borrow::Cow;
use std::sync::Arc;

use bytemuck::Pod;

use super::accelerator::Accelerator;
use super::array::{Array, Layout, Place};
use super::pool::Block;
use super::staging::{Direction, Staging};
use crate::backend::{Copy2d, Op, Ptr, Queue};
use crate::core::alloc;
use crate::core::error::Result;

/// Dropping it waits for the queue, so nothing that it holds is released while in use.
pub struct Work<'a> {
    accelerator: &'a Accelerator,
    queue: &'a mut dyn Queue,
    /// Whether anything has been started since the last wait.
    busy: bool,
    staging: Staging,
    scratch: Vec<Block>,
    /// Scratch whose scope has ended. The queue runs in order, so later operations may take it.
    spare: Vec<Block>,
    kept: Vec<Arc<Block>>,
}

/// Where kernels write an output: the caller's own memory, or scratch that [`Work::deliver`] copies there.
#[must_use]
pub struct Output {
    pub ptr: Ptr,
    copy_to: Option<Array>,
}

/// Where an array is, as the device sees it.
enum Reach {
    Direct(Ptr),
    Staged(usize),
}

impl<'a> Work<'a> {
    pub(super) fn new(accelerator: &'a Accelerator, queue: &'a mut dyn Queue) -> Self {
        let (scratch, spare, kept) = Default::default();
        Self { accelerator, queue, busy: false, staging: Staging::default(), scratch, spare, kept }
    }

    /// # Safety
    /// As [`Queue::run`], with every place valid until this work ends.
    pub unsafe fn run(&mut self, op: Op) -> Result<()> {
        self.busy = true;
        // SAFETY: the caller's promise.
        unsafe { self.queue.run(&op) }
    }

    /// Waits for all that has been started, and completes the downloads.
    pub fn wait(&mut self) -> Result<()> {
        if self.busy {
            self.queue.mark()?.wait()?;
            self.busy = false;
            // SAFETY: the queue has just drained.
            unsafe { self.staging.finish(self.accelerator) };
        }
        Ok(())
    }

    /// Device memory with unspecified contents, valid to the end of the work or of the enclosing [`Self::scope`].
    pub fn scratch(&mut self, bytes: usize) -> Result<Ptr> {
        let fitting = self.spare.iter().enumerate().filter(|(_, block)| block.bytes() >= bytes);
        let block = match fitting.min_by_key(|(_, block)| block.bytes()) {
            Some((place, _)) => self.spare.swap_remove(place),
            None => self.accelerator.memory.take_scratch(bytes)?,
        };
        let ptr = block.ptr();
        self.scratch.push(block);
        Ok(ptr)
    }

    /// Runs `body`, then lets later operations reuse the scratch that it took.
    pub fn scope(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outer = self.scratch.len();
        body(self)?;
        self.spare.extend(self.scratch.drain(outer..));
        Ok(())
    }

    /// A block for an object to keep, which stays valid to the end of the work even if the object is abandoned.
    pub fn allocate(&mut self, bytes: usize) -> Result<Arc<Block>> {
        let block = Arc::new(self.accelerator.allocate(bytes)?);
        self.kept.push(block.clone());
        Ok(block)
    }

    /// The array's values on the device, packed and aligned to `align` bytes.
    pub fn input(&mut self, array: &Array, align: usize) -> Result<Ptr> {
        if let Some(ptr) = self.in_place(array, align)? {
            return Ok(ptr);
        }
        let ptr = self.scratch(array.layout.bytes())?;
        // SAFETY: the scratch has room.
        unsafe { self.copy_in(array, ptr) }?;
        Ok(ptr)
    }

    /// A place for the array's values on the device, packed and aligned to `align` bytes.
    pub fn output(&mut self, array: &Array, align: usize) -> Result<Output> {
        Ok(match self.in_place(array, align)? {
            Some(ptr) => Output { ptr, copy_to: None },
            None => Output { ptr: self.scratch(array.layout.bytes())?, copy_to: Some(array.clone()) },
        })
    }

    /// Sends what the operations so far have written to `output` on to the caller's array.
    pub fn deliver(&mut self, output: Output) -> Result<()> {
        let Some(array) = output.copy_to else { return Ok(()) };
        let Layout { rows, width, stride } = array.layout;
        // SAFETY: an array is valid by construction, and the output's scratch has its size.
        unsafe {
            match self.reach(&array)? {
                Reach::Staged(address) => self.download(output.ptr, address, array.layout),
                Reach::Direct(to) => {
                    self.copy_2d(Copy2d { from: output.ptr, from_stride: width, to, to_stride: stride, width, rows })
                }
            }
        }
    }

    /// Packs the array's values at `to`.
    ///
    /// # Safety
    /// `to` has room for them until this work ends.
    pub unsafe fn copy_in(&mut self, array: &Array, to: Ptr) -> Result<()> {
        // SAFETY: the caller's promise, and an array is valid by construction.
        unsafe {
            match self.reach(array)? {
                Reach::Staged(address) => self.upload(address, array.layout, to),
                Reach::Direct(from) => self.pack(from, array.layout, to),
            }
        }
    }

    /// Copies `values` to the device. They may be dropped as soon as this returns.
    ///
    /// # Safety
    /// `to` has room for them until this work ends.
    pub unsafe fn write<T: Pod>(&mut self, values: &[T], to: Ptr) -> Result<()> {
        // SAFETY: the caller's promise. Staging copies the values at once, and otherwise the copy is waited for.
        unsafe { self.upload(values.as_ptr() as usize, Layout::packed(size_of_val(values)), to) }?;
        if self.accelerator.info().host_memory { self.wait() } else { Ok(()) }
    }

    /// Waits for the work so far, and copies from the device into `values`.
    ///
    /// # Safety
    /// `from` is readable for that many values.
    pub unsafe fn read<T: Pod>(&mut self, from: Ptr, values: &mut [T]) -> Result<()> {
        // SAFETY: the caller's promise. The download ends here, and after a failure it is never handed over.
        unsafe { self.download(from, values.as_mut_ptr() as usize, Layout::packed(size_of_val(values))) }?;
        self.wait()
    }

    /// The array's values on the host, borrowed if they are packed and aligned there. `T` is the size of its dtype.
    pub fn host_values<'v, T: Pod>(&mut self, array: &'v Array) -> Result<Cow<'v, [T]>> {
        assert_eq!(size_of::<T>(), array.dtype().bytes());
        let Layout { rows, width, stride } = array.layout;
        let mut values = Vec::new();
        if array.len() == 0 {
            return Ok(Cow::Owned(values));
        }
        if let Place::Host(address) = array.place {
            let first = (address + array.offset) as *const T;
            if array.layout.is_packed() && first.is_aligned() {
                // SAFETY: an array is valid by construction.
                return Ok(Cow::Borrowed(unsafe { std::slice::from_raw_parts(first, array.len()) }));
            }
            values = alloc::filled(T::zeroed(), array.len())?;
            for (row, to) in (0..rows).zip(bytemuck::cast_slice_mut::<T, u8>(&mut values).chunks_exact_mut(width)) {
                // SAFETY: an array is valid by construction.
                to.copy_from_slice(unsafe { std::slice::from_raw_parts(first.byte_add(row * stride).cast(), width) });
            }
        } else {
            values = alloc::filled(T::zeroed(), array.len())?;
            self.scope(|work| {
                let packed = work.input(array, 1)?;
                // SAFETY: `input` gave that many values.
                unsafe { work.read(packed, &mut values) }
            })?;
        }
        Ok(Cow::Owned(values))
    }

    /// # Safety
    /// Both ranges are valid until this work ends, and separate.
    pub unsafe fn copy(&mut self, from: Ptr, to: Ptr, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.pack(from, Layout::packed(bytes), to) }
    }

    /// # Safety
    /// The host matrix, and room for it at `to`, are valid until this work ends.
    pub(super) unsafe fn upload(&mut self, address: usize, layout: Layout, to: Ptr) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.accelerator.info().host_memory {
                return self.pack(Ptr(address as u64), layout, to);
            }
            self.busy = true;
            self.staging.transfer(self.accelerator, self.queue, Direction::Upload, (address, layout), to)
        }
    }

    /// # Safety
    /// The host matrix, and its packed values at `from`, are valid until this work ends.
    pub(super) unsafe fn download(&mut self, from: Ptr, address: usize, layout: Layout) -> Result<()> {
        let Layout { rows, width, stride } = layout;
        // SAFETY: the caller's promise.
        unsafe {
            if self.accelerator.info().host_memory {
                let to = Ptr(address as u64);
                return self.copy_2d(Copy2d { from, from_stride: width, to, to_stride: stride, width, rows });
            }
            self.busy = true;
            self.staging.transfer(self.accelerator, self.queue, Direction::Download, (address, layout), from)
        }
    }

    unsafe fn pack(&mut self, from: Ptr, Layout { rows, width, stride }: Layout, to: Ptr) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy_2d(Copy2d { from, from_stride: stride, to, to_stride: width, width, rows }) }
    }

    unsafe fn copy_2d(&mut self, mut copy: Copy2d) -> Result<()> {
        let bytes = copy.width * copy.rows;
        if copy.rows == 1 || (copy.from_stride == copy.width && copy.to_stride == copy.width) {
            copy = Copy2d { from_stride: bytes, to_stride: bytes, width: bytes, rows: 1, ..copy };
        }
        // SAFETY: the caller's promise.
        if bytes == 0 { Ok(()) } else { unsafe { self.run(Op::Copy(copy)) } }
    }

    fn in_place(&self, array: &Array, align: usize) -> Result<Option<Ptr>> {
        Ok(match self.reach(array)? {
            Reach::Direct(ptr) if array.layout.is_packed() && ptr.0.is_multiple_of(align as u64) => Some(ptr),
            _ => None,
        })
    }

    fn reach(&self, array: &Array) -> Result<Reach> {
        let (accelerator, offset) = (self.accelerator, array.offset);
        Ok(match &array.place {
            Place::Host(address) if accelerator.info().host_memory => Reach::Direct(Ptr((address + offset) as u64)),
            Place::Host(address) => Reach::Staged(address + offset),
            Place::Buffer(buffer) => Reach::Direct(buffer.ptr_on(accelerator, array.name())?.add(offset)),
            Place::Cuda(address) => {
                let borrowed = accelerator.device().borrow_cuda(address + offset, array.layout.span());
                Reach::Direct(borrowed.map_err(|error| error.at(array.name()))?)
            }
        })
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        if self.busy {
            // The call has failed already, and a queue that cannot be waited for is no longer running anything.
            let _ = self.queue.mark().and_then(|marker| marker.wait());
        }
    }
}
