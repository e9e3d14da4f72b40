//! Builds arrays on the device, through a bounded piece of host memory that the accelerator's threads fill.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::NoUninit;

use super::values::partition_point;
use crate::backend::{BLOCK_ALIGN, Ptr};
use crate::core::alloc;
use crate::core::error::Result;
use crate::runtime::{Accelerator, Block};

pub const WORD: usize = size_of::<u32>();
/// A piece is no longer than this, unless it is a single run.
const PIECE_WORDS: usize = 1 << 22;
const TASK_WORDS: usize = 1 << 14;

/// `N` arrays in one block, which versions of a graph share until one of them must change it.
#[derive(Clone)]
pub struct Arrays<const N: usize> {
    pub block: Arc<Block>,
    /// In bytes.
    spans: [Range<usize>; N],
}

impl<const N: usize> Arrays<N> {
    /// Arrays of these lengths in words, with unspecified contents.
    pub fn new(accelerator: &Accelerator, words: [usize; N]) -> Result<Self> {
        let mut end = 0usize;
        let spans = words.map(|words| {
            let start = if words == 0 { end } else { end.next_multiple_of(BLOCK_ALIGN) };
            end = start + words * WORD;
            start..end
        });
        Ok(Self { block: Arc::new(accelerator.allocate(end)?), spans })
    }

    /// Null for an empty array.
    pub fn ptr(&self, array: usize) -> Ptr {
        if self.spans[array].is_empty() { Ptr::NULL } else { self.block.ptr().add(self.spans[array].start) }
    }

    pub fn words(&self, array: usize) -> usize {
        self.spans[array].len() / WORD
    }

    /// Fills an array with as many items as it has room for. Their type is made of 4-byte words.
    pub fn fill<T: NoUninit>(
        &self,
        accelerator: &Accelerator,
        array: usize,
        item: impl Fn(usize) -> T + Sync,
    ) -> Result<()> {
        let words = size_of::<T>() / WORD;
        let write = |index, to: &mut [u32]| to.copy_from_slice(bytemuck::cast_slice(&[item(index)]));
        // SAFETY: the items lie within the array.
        unsafe { runs(accelerator, self.ptr(array), self.words(array) / words, |index| index * words, write) }
    }
}

impl Arrays<1> {
    pub fn of<T: NoUninit>(accelerator: &Accelerator, count: usize, item: impl Fn(usize) -> T + Sync) -> Result<Self> {
        let array = Self::new(accelerator, [count * size_of::<T>() / WORD])?;
        array.fill(accelerator, 0, item).map(|()| array)
    }
}

/// Writes `count` runs of words, each by `write`. Run `i` is from `start(i)` to `start(i + 1)`; `start(0)` is 0.
///
/// # Safety
/// `to` has room for them, and nothing else uses that room.
pub unsafe fn runs(
    accelerator: &Accelerator,
    to: Ptr,
    count: usize,
    start: impl Fn(usize) -> usize + Sync,
    write: impl Fn(usize, &mut [u32]) + Sync,
) -> Result<()> {
    let (mut first, mut buffer) = (0, Vec::new());
    while start(first) < start(count) {
        let fitting = partition_point(count - first, |more| start(first + more + 1) - start(first) <= PIECE_WORDS);
        let end = first + fitting.max(1);
        let words = start(end) - start(first);
        alloc::grow(&mut buffer, words, 0)?;
        let piece = &mut buffer[..words];
        if words <= TASK_WORDS {
            fill(first..end, piece, &start, &write);
        } else {
            accelerator.threads().install(|| fill(first..end, piece, &start, &write));
        }
        // SAFETY: the caller's promise.
        accelerator.run(|work| unsafe { work.write(piece, to.add(start(first) * WORD)) })?;
        first = end;
    }
    Ok(())
}

/// Gives a growing block, whose first `used` bytes are kept, room for `needed`. It grows by a share of its size.
pub fn make_room(accelerator: &Accelerator, block: &mut Arc<Block>, used: usize, needed: usize) -> Result<()> {
    if needed <= block.bytes() {
        return Ok(());
    }
    let ample = (used + used / 2).min(accelerator.settings().max_buffer_bytes).max(needed);
    *block = copy(accelerator, block, used, ample).or_else(|_| copy(accelerator, block, used, needed))?;
    Ok(())
}

/// Readies a block to be changed in place, and gives its place. If an unfinished call still reads it, that is a copy.
pub fn make_own(accelerator: &Accelerator, block: &mut Arc<Block>) -> Result<Ptr> {
    if Arc::get_mut(block).is_none() {
        let bytes = block.bytes().min(accelerator.settings().max_buffer_bytes);
        *block = copy(accelerator, block, bytes, bytes)?;
    }
    Ok(block.ptr())
}

/// A block of `bytes` that starts with the first `used` of `block`.
fn copy(accelerator: &Accelerator, block: &Block, used: usize, bytes: usize) -> Result<Arc<Block>> {
    accelerator.run(|work| {
        let copy = work.allocate(bytes)?;
        // SAFETY: both have that many bytes, and outlive the work.
        unsafe { work.copy(block.ptr(), copy.ptr(), used) }.map(|()| copy)
    })
}

/// Writes `runs`, which `words` holds exactly. Past [`TASK_WORDS`] it must be called on the accelerator's threads.
fn fill(
    runs: Range<usize>,
    words: &mut [u32],
    start: &(impl Fn(usize) -> usize + Sync),
    write: &(impl Fn(usize, &mut [u32]) + Sync),
) {
    let base = start(runs.start);
    if words.len() <= TASK_WORDS || runs.len() == 1 {
        runs.for_each(|run| write(run, &mut words[start(run) - base..start(run + 1) - base]));
    } else {
        let middle = runs.start + runs.len() / 2;
        let (low, high) = words.split_at_mut(start(middle) - base);
        rayon::join(|| fill(runs.start..middle, low, start, write), || fill(middle..runs.end, high, start, write));
    }
}
