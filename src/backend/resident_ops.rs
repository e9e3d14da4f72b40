//! What the host and a resident kernel say to each other. The kernel takes these structs as they are: see
//! `cuda/resident.cuh`, and `cuda/words.cuh` for the tagged words that they travel in.

use super::Ptr;
use super::small_ops::{self, Small, SmallIndex};
use crate::core::error::Result;
use crate::core::metric::Prepared;

pub const MAX_THREADS: usize = 512;
/// A request is a [`Head`], padded to this many words, and then for a search the query. It is padded to whole
/// pairs of words, and further to the length of the request before it, as the kernel waits for that many.
pub const HEAD_WORDS: usize = 32;
/// The distance between the ring's entries.
pub const REQUEST_WORDS: usize = HEAD_WORDS + small_ops::MAX_DIM;
/// The most positions that a scan gives.
pub const MAX_POSITIONS: usize = 4096;
/// A search's answer has a key and an id for each slot, each in two words with the lower half first. A key whose upper
/// half is 0 stands for no row.
pub const SLOT_WORDS: usize = 4;
/// A scan's is its count and then its positions.
pub const ANSWER_WORDS: usize = MAX_POSITIONS + 16;

/// The tag of the words for the task with this number in the ring's sequence. It is never 0.
pub fn tag(sequence: u64) -> u32 {
    sequence as u32 | 1 << 31
}

/// Like the tasks, it has no padding.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Head<T> {
    /// The request's own length, in whole pairs of words.
    pub words: u32,
    pub kind: u32,
    /// [`ANSWER_WORDS`] in host memory.
    pub answer: Ptr,
    pub task: T,
}

/// # Safety
/// The type is `repr(C)` with no padding, and its size is a multiple of 8 bytes.
pub unsafe trait Task: Copy {
    const KIND: u32;

    /// Whether the tuned kernel takes it.
    fn is_tuned(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct SearchTask {
    /// Its count is 0 if the query is not valid.
    pub index: SmallIndex,
    pub prepared: Prepared,
    /// The id to leave out, or -1.
    pub excluded: i64,
    /// That of the rows or of their mask, whichever is later: see [`crate::core::epoch`].
    pub epoch: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ScanTask {
    /// `count` f32, packed and aligned. There are fewer than 2³¹.
    pub values: Ptr,
    pub count: u32,
    /// How many positions to give.
    pub room: u32,
    pub least: f32,
    pub most: f32,
    pub epoch: u64,
}

// SAFETY: its size is that of its fields, which is asserted below.
unsafe impl Task for SearchTask {
    const KIND: u32 = 0;

    fn is_tuned(&self) -> bool {
        self.index.format.is_tuned()
    }
}

// SAFETY: as above.
unsafe impl Task for ScanTask {
    const KIND: u32 = 1;
}

const _: () = assert!(size_of::<SearchTask>() == 104 && size_of::<ScanTask>() == 32);

/// When a kernel, or a worker, leaves.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stay {
    pub task_limit: u64,
    pub idle_nanos: u64,
    pub run_nanos: u64,
}

/// One launch of the kernel.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Serve {
    /// `ring_size` requests in host memory. A task's is at its sequence number modulo that.
    pub ring: Ptr,
    /// A word in host memory. As it leaves, the kernel posts there how many tasks it has answered, with the tag 1.
    pub left: Ptr,
    /// [`board_bytes`] of device memory, for the blocks to talk through.
    pub board: Ptr,
    pub ring_size: u64,
    /// The sequence number of its first task.
    pub first: u64,
    /// It leaves a task with a later epoch to the next launch.
    pub epoch: u64,
    pub stay: Stay,
}

pub fn board_bytes(blocks: usize) -> usize {
    (2 + REQUEST_WORDS) * size_of::<u64>() + Small::list_bytes(small_ops::MAX_K, blocks)
}

/// A grid that can stay on a device. Dropping it stops the kernel.
pub trait ResidentKernel: Send + Sync {
    fn blocks(&self) -> usize;

    /// It is quicker than a launched search for one that costs less than this.
    fn search_budget(&self) -> usize;

    /// There are two kernels. The `tuned` one is quicker, but leaves a task that is not tuned to the next launch.
    fn load(&self, tuned: bool) -> Result<()>;

    /// Launches the kernel, and says whether it did. It does not while the library is doing something that waits for
    /// every kernel on the device. A launch answers at least one task, if one is waiting.
    ///
    /// # Safety
    /// The kernel is loaded, and the launch before has left. Every place named here or in a task stays valid until it has been answered or this
    /// is dropped.
    unsafe fn start(&self, serve: &Serve, tuned: bool) -> Result<bool>;

    /// Fails if the kernel has.
    fn check(&self) -> Result<()>;

    /// Asks the kernel to leave after the task in hand, and waits until it has.
    fn stop(&self) -> Result<()>;
}
