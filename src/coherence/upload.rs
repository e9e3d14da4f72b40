//! Builds arrays on the device, through a bounded piece of host memory that the accelerator's threads fill.

use std::ops::Range;

use bytemuck::NoUninit;

use super::values::partition_point;
use crate::backend::Ptr;
use crate::core::alloc;
use crate::core::error::Result;
use crate::runtime::{Accelerator, Array, Block};

const WORD: usize = size_of::<u32>();
/// A piece is no longer than this, unless it is a single run.
const PIECE_WORDS: usize = 1 << 22;
const TASK_WORDS: usize = 1 << 14;

/// Each array that it builds is valid as long as its blocks are.
pub struct Uploader<'a> {
    accelerator: &'a Accelerator,
    blocks: Vec<Block>,
    piece: Vec<u32>,
}

impl<'a> Uploader<'a> {
    pub fn new(accelerator: &'a Accelerator) -> Self {
        Self { accelerator, blocks: Vec::new(), piece: Vec::new() }
    }

    pub fn into_blocks(self) -> Vec<Block> {
        self.blocks
    }

    /// The caller's array, packed.
    pub fn copy(&mut self, array: &Array) -> Result<Ptr> {
        let to = self.allocate(array.len() * array.dtype().bytes())?;
        // SAFETY: the block has the array's size, and outlives the work.
        self.accelerator.run(|work| unsafe { work.copy_in(array, to) })?;
        Ok(to)
    }

    /// An item for each of `members`. Its type is made of 4-byte words.
    pub fn items<T: NoUninit>(&mut self, members: &[u32], item: impl Fn(usize) -> T + Sync) -> Result<Ptr> {
        self.runs(
            members.len(),
            |index| index * (size_of::<T>() / WORD),
            |index, to| to.copy_from_slice(bytemuck::cast_slice(&[item(members[index] as usize)])),
        )
    }

    /// `count` runs of words, each written by `write`. Run `i` is from `start(i)` to `start(i + 1)`; `start(0)` is 0.
    pub fn runs(
        &mut self,
        count: usize,
        start: impl Fn(usize) -> usize + Sync,
        write: impl Fn(usize, &mut [u32]) + Sync,
    ) -> Result<Ptr> {
        if start(count) == 0 {
            return Ok(Ptr::NULL);
        }
        let block = self.allocate(start(count) * WORD)?;
        let mut first = 0;
        while first < count {
            let fitting = partition_point(count - first, |more| start(first + more + 1) - start(first) <= PIECE_WORDS);
            let end = first + fitting.max(1);
            let words = start(end) - start(first);
            if self.piece.len() < words {
                self.piece = alloc::filled(0, words)?;
            }
            let piece = &mut self.piece[..words];
            if words <= TASK_WORDS {
                fill(first..end, piece, &start, &write);
            } else {
                self.accelerator.threads().install(|| fill(first..end, piece, &start, &write));
            }
            // SAFETY: the piece lies within the block, which outlives the work.
            self.accelerator.run(|work| unsafe { work.write(piece, block.add(start(first) * WORD)) })?;
            first = end;
        }
        Ok(block)
    }

    fn allocate(&mut self, bytes: usize) -> Result<Ptr> {
        let block = self.accelerator.allocate(bytes)?;
        let ptr = block.ptr();
        self.blocks.push(block);
        Ok(ptr)
    }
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
