//! The host's side of a resident kernel: the ring that it reads, the answers that it writes, and starting it again.
//!
//! Everything travels in words that carry their task's tag, so neither side needs the other's writes to arrive in
//! order. A word that is not in use is zero, so that a tag can never meet itself from 2³¹ tasks before.

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering, fence};
use std::time::Duration;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::backend::Ptr;
use crate::backend::resident_ops::{
    ANSWER_WORDS, HEAD_WORDS, Head, REQUEST_WORDS, ResidentKernel, ScanTask, Serve, Stay, Task, board_bytes, tag,
};
use crate::core::epoch;
use crate::core::error::Result;
use crate::runtime::{Accelerator, Block, Pinned};

/// The first cache lines hold the word that the kernel posts as it leaves.
const LEFT_WORDS: usize = 16;
/// That word when no kernel is running, and the tasks that the last one answered have been counted.
const ABSENT: u64 = 1 << 32;
/// The first task's sequence number. Tags wrap soon after it, so that this is no rare event.
const FIRST: u64 = (1 << 32) - 100;

pub struct Ring {
    // First, as dropping it stops the kernel that uses the rest.
    kernel: Box<dyn ResidentKernel>,
    memory: Arc<Pinned>,
    board: Block,
    size: usize,
    stay: Stay,
    /// Whether the general kernel and the tuned one are loaded.
    loaded: [OnceCell<()>; 2],
    /// Never held across a call of the driver, so that no submission waits for one.
    state: Mutex<State>,
    /// The first task of the kernel now running, or of the next. Only its holder starts or stops the kernel.
    first: Mutex<u64>,
    starts: AtomicU64,
}

struct State {
    /// The sequence number of the next task.
    submitted: u64,
    /// The words in use in each entry.
    lengths: Vec<usize>,
    last_length: usize,
    /// Whether the tuned kernel has sufficed so far. Going back to it could cost a launch for every task.
    tuned: bool,
}

/// Where one task's answer comes.
#[derive(Clone, Copy)]
pub struct Answer<'a> {
    words: &'a [AtomicU64],
    tag: u32,
}

impl Answer<'_> {
    /// The value of a word that has come.
    pub fn get(&self, word: usize) -> Option<u32> {
        let word = self.words[word].load(Ordering::Acquire);
        (word >> 32 == u64::from(self.tag)).then_some(word as u32)
    }

    pub fn has(&self, words: usize) -> bool {
        (0..words).rev().all(|word| self.get(word).is_some())
    }

    pub fn clear(&self, words: usize) {
        self.words[..words].iter().for_each(|word| word.store(0, Ordering::Relaxed));
    }
}

impl Ring {
    pub fn new(
        accelerator: &Arc<Accelerator>,
        kernel: Box<dyn ResidentKernel>,
        size: usize,
        stay: Stay,
    ) -> Result<Self> {
        let board = accelerator.allocate(board_bytes(kernel.blocks()))?;
        let words = LEFT_WORDS + size * (REQUEST_WORDS + ANSWER_WORDS);
        let memory = Pinned::new(accelerator.clone(), words * size_of::<u64>())?;
        let state = Mutex::new(State { submitted: FIRST, lengths: vec![0; size], last_length: 0, tuned: true });
        let (first, starts) = (Mutex::new(FIRST), AtomicU64::new(0));
        let ring = Self { kernel, memory, board, size, stay, loaded: Default::default(), state, first, starts };
        ring.left().store(ABSENT, Ordering::Relaxed);
        Ok(ring)
    }

    pub fn kernel(&self) -> &dyn ResidentKernel {
        &*self.kernel
    }

    /// Loading pauses resident kernels, so it cannot be left to the launch.
    pub fn load(&self, tuned: bool) -> Result<()> {
        self.loaded[usize::from(tuned)].get_or_try_init(|| self.kernel.load(tuned)).copied()
    }

    pub fn starts(&self) -> u64 {
        self.starts.load(Ordering::Relaxed)
    }

    pub fn is_running(&self) -> bool {
        self.left().load(Ordering::Acquire) == 0
    }

    /// Puts a task in the ring, and gives its sequence number. [`Self::resume`] then sees that a kernel runs it.
    ///
    /// # Safety
    /// The task's kernel is loaded. The caller holds `slot`, one of the ring's size, until the task has been answered,
    /// and keeps all that the task names until then or until it is withdrawn. Tasks are answered in order, so while a
    /// slot was free the oldest entry has been read.
    pub unsafe fn submit<T: Task>(&self, slot: usize, task: T, query: &[f32]) -> u64 {
        let length = HEAD_WORDS + query.len().next_multiple_of(2);
        let values = self.head(slot, length as u32, task);
        let mut state = self.state.lock();
        let sequence = state.submitted;
        let ((entry, words), post) = (self.entry(sequence), poster(sequence));
        // The answer's words were cleared before the kernel can write them.
        fence(Ordering::Release);
        words.iter().zip(values).for_each(post);
        words[HEAD_WORDS..].iter().zip(query.iter().map(|value| value.to_bits())).for_each(post);
        let padded = length.max(std::mem::replace(&mut state.last_length, length));
        words[HEAD_WORDS + query.len()..padded].iter().for_each(|word| post((word, 0)));
        let before = std::mem::replace(&mut state.lengths[entry], padded);
        words[padded..padded.max(before)].iter().for_each(|word| word.store(0, Ordering::Relaxed));
        state.tuned &= task.is_tuned();
        state.submitted += 1;
        sequence
    }

    /// Puts a scan of nothing, which has an answer of one word, in the place of a task, and says whether it did. It can
    /// only while no kernel is running and the task has not been answered.
    pub fn withdraw(&self, slot: usize, sequence: u64) -> bool {
        let Some(mut first) = self.first.try_lock() else { return false };
        // Blocks that were late onto the device may outlast the word that says that the kernel has left.
        if !self.has_left(&mut first) || sequence < *first || self.kernel.stop().is_err() {
            return false;
        }
        let (words, nothing) = (
            self.entry(sequence).1,
            ScanTask { values: Ptr::NULL, count: 0, room: 0, least: 0.0, most: 0.0, epoch: 0 },
        );
        let length = words[0].load(Ordering::Relaxed) as u32;
        words.iter().zip(self.head(slot, length, nothing)).for_each(poster(sequence));
        // A launch that gave up on the task may have posted a part of its answer.
        self.answer(slot, sequence).clear(ANSWER_WORDS);
        true
    }

    pub fn answer(&self, slot: usize, sequence: u64) -> Answer<'_> {
        let start = LEFT_WORDS + self.size * REQUEST_WORDS + slot * ANSWER_WORDS;
        Answer { words: &self.words()[start..][..ANSWER_WORDS], tag: tag(sequence) }
    }

    /// Starts the kernel if it has left with tasks in the ring, unless another thread is seeing to it.
    pub fn resume(&self) -> Result<()> {
        if self.is_running() {
            return Ok(());
        }
        self.first.try_lock().map_or(Ok(()), |mut first| self.start(&mut first))
    }

    /// Returns once the tasks submitted so far have been answered, and the kernel has ended.
    pub fn stop(&self) -> Result<()> {
        let end = self.state.lock().submitted;
        loop {
            let mut first = self.first.lock();
            self.kernel.stop()?;
            if self.has_left(&mut first) && *first >= end {
                return Ok(());
            }
            self.start(&mut first)?;
            drop(first);
            if !self.is_running() {
                std::thread::sleep(Duration::from_micros(50));
            }
        }
    }

    /// If it has, the tasks that it answered are counted.
    fn has_left(&self, first: &mut u64) -> bool {
        let left = self.left().load(Ordering::Acquire);
        if left != 0 {
            *first += left - ABSENT;
            self.left().store(ABSENT, Ordering::Release);
        }
        left != 0
    }

    fn start(&self, first: &mut u64) -> Result<()> {
        if !self.has_left(first) {
            return Ok(());
        }
        let State { submitted, tuned, .. } = *self.state.lock();
        if *first == submitted {
            return Ok(());
        }
        self.left().store(0, Ordering::Release);
        let serve = Serve {
            ring: address(&self.words()[LEFT_WORDS..]),
            left: address(self.words()),
            board: self.board.ptr(),
            ring_size: self.size as u64,
            first: *first,
            epoch: epoch::now(),
            stay: self.stay,
        };
        // SAFETY: the last kernel has posted that it has left, the memory outlives the next, and the promise made to
        // `submit` covers the tasks.
        let started = unsafe { self.kernel.start(&serve, tuned) };
        match started {
            Ok(true) => _ = self.starts.fetch_add(1, Ordering::Relaxed),
            _ => self.left().store(ABSENT, Ordering::Release),
        }
        started.map(drop)
    }

    fn head<T: Task>(&self, slot: usize, length: u32, task: T) -> [u32; HEAD_WORDS] {
        let head = Head { words: length, kind: T::KIND, answer: address(self.answer(slot, 0).words), task };
        let mut values = [0u32; HEAD_WORDS];
        const { assert!(size_of::<Head<T>>() <= size_of::<[u32; HEAD_WORDS]>()) };
        // SAFETY: it fits, and has no padding.
        unsafe { values.as_mut_ptr().cast::<Head<T>>().write_unaligned(head) };
        values
    }

    /// The number and the words of a task's entry.
    fn entry(&self, sequence: u64) -> (usize, &[AtomicU64]) {
        let entry = (sequence % self.size as u64) as usize;
        (entry, &self.words()[LEFT_WORDS + entry * REQUEST_WORDS..][..REQUEST_WORDS])
    }

    /// 0 while a kernel is running.
    fn left(&self) -> &AtomicU64 {
        &self.words()[0]
    }

    fn words(&self) -> &[AtomicU64] {
        // SAFETY: the memory is aligned and zeroed, and both sides touch only whole words.
        unsafe { std::slice::from_raw_parts(self.memory.address() as *const _, self.memory.len() / size_of::<u64>()) }
    }
}

/// What writes a value in a word of that task's request.
fn poster(sequence: u64) -> impl Fn((&AtomicU64, u32)) + Copy {
    let tag = u64::from(tag(sequence)) << 32;
    move |(word, value)| word.store(tag | u64::from(value), Ordering::Relaxed)
}

fn address(words: &[AtomicU64]) -> Ptr {
    Ptr(words.as_ptr() as u64)
}
