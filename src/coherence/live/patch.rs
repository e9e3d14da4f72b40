//! Scattered writes to a graph's blocks, sent to the device in as few packets as `max_buffer_bytes` allows.

use bytemuck::NoUninit;

use crate::backend::Ptr;
use crate::backend::graph_ops::{GraphOp, MAX_SPAN, Move, Span};
use crate::coherence::upload::WORD;
use crate::core::alloc;
use crate::core::dtype::Dtype;
use crate::core::error::Result;
use crate::runtime::{Accelerator, Array, Place, Work};

/// The most words in a block, which a [`Move`] numbers by a u32.
fn block_words(accelerator: &Accelerator) -> usize {
    (accelerator.settings().max_buffer_bytes / WORD).min(u32::MAX as usize)
}

/// The spans that go from one place to another.
pub struct Spans {
    steps: [usize; 2],
    list: Vec<Span>,
    words: usize,
}

impl Spans {
    pub fn new(from_step: usize, to_step: usize) -> Self {
        Self { steps: [from_step, to_step], list: Vec::new(), words: 0 }
    }

    /// The list, in parts that each fit a block.
    pub fn parts(&self, accelerator: &Accelerator) -> impl Iterator<Item = &[Span]> {
        self.list.chunks(block_words(accelerator) * WORD / size_of::<Span>())
    }

    pub fn add(&mut self, from: usize, to: usize, words: usize) -> Result<()> {
        self.words += words;
        let ([from_step, to_step], mut joined) = (self.steps, 0);
        if let Some(last) = self.list.last_mut() {
            let length = last.words as usize;
            if (last.from as usize + length * from_step, last.to as usize + length * to_step) == (from, to) {
                joined = words.min(MAX_SPAN - length);
                last.words += joined as u32;
            }
        }
        (joined..words).step_by(MAX_SPAN).try_for_each(|done| {
            let (from, to) = ((from + done * from_step) as u32, (to + done * to_step) as u32);
            alloc::push(&mut self.list, Span { from, to, words: MAX_SPAN.min(words - done) as u32 })
        })
    }

    /// Runs one of its parts, which has `count` spans.
    ///
    /// # Safety
    /// `spans` has a copy of the part, and the places are as [`Move`] needs them until the work ends.
    pub unsafe fn run(&self, work: &mut Work, (spans, count): (Ptr, u32), from: Ptr, to: Ptr) -> Result<()> {
        let (words, [from_step, to_step]) = ((self.words / self.list.len()) as u32, self.steps.map(|step| step as u32));
        // SAFETY: the caller's promise.
        unsafe { work.run(GraphOp::Move(Move { spans, from, to, count, words, from_step, to_step })) }
    }
}

/// Where the words of a write come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Packet(usize),
    /// The array that is given when the patch is sent.
    Input,
    Device(Ptr),
}

/// A word of one of the packets.
#[derive(Clone, Copy)]
pub struct Mark {
    packet: usize,
    word: usize,
}

/// A list in a packet: its start and its length.
pub type List = (Mark, u32);

pub struct Patch<'a> {
    accelerator: &'a Accelerator,
    packets: Vec<Vec<u32>>,
    /// Each with where it writes, and once sent, the parts of its spans.
    moves: Vec<(Origin, Ptr, Spans, Vec<List>)>,
}

/// Where a patch is on the device.
pub struct Sent {
    packets: Vec<Ptr>,
    input: Ptr,
}

impl Sent {
    pub fn find(&self, (Mark { packet, word }, count): List) -> (Ptr, u32) {
        (self.packets[packet].add(word * WORD), count)
    }
}

impl<'a> Patch<'a> {
    pub fn new(accelerator: &'a Accelerator) -> Self {
        Self { accelerator, packets: Vec::new(), moves: Vec::new() }
    }

    /// Room in a packet for `words`, which fit a block, and where that starts.
    pub fn room(&mut self, words: usize) -> Result<(Mark, &mut [u32])> {
        if self.packets.last().is_none_or(|last| last.len() + words > block_words(self.accelerator)) {
            self.packets.push(Vec::new());
        }
        let packet = self.packets.len() - 1;
        let last = &mut self.packets[packet];
        let word = last.len();
        alloc::grow(last, word + words, 0)?;
        Ok((Mark { packet, word }, &mut last[word..]))
    }

    /// Puts items, which are made of words, in a packet.
    pub fn put<T: NoUninit>(&mut self, items: &[T]) -> Result<List> {
        let (start, room) = self.room(size_of_val(items) / WORD)?;
        room.copy_from_slice(bytemuck::cast_slice(items));
        Ok((start, items.len() as u32))
    }

    /// The spans that go from `origin` to `to` with these steps.
    pub fn spans(&mut self, origin: Origin, to: Ptr, steps: [usize; 2]) -> &mut Spans {
        let found = self.moves.iter().rposition(|entry| (entry.0, entry.1, entry.2.steps) == (origin, to, steps));
        let place = found.unwrap_or_else(|| {
            self.moves.push((origin, to, Spans::new(steps[0], steps[1]), Vec::new()));
            self.moves.len() - 1
        });
        &mut self.moves[place].2
    }

    /// Adds a write of `words` of a packet to every `step`th word of `to`, from its word `start` on.
    pub fn copy(&mut self, from: Mark, words: usize, to: Ptr, (start, step): (usize, usize)) -> Result<()> {
        self.spans(Origin::Packet(from.packet), to, [1, step]).add(from.word, start, words)
    }

    /// Adds a write of one word.
    pub fn write(&mut self, to: Ptr, word: usize, value: u32) -> Result<()> {
        let (from, _) = self.put(&[value])?;
        self.copy(from, 1, to, (word, 1))
    }

    /// Starts the upload of the packets and of `input`. Nothing may be added after it.
    ///
    /// # Safety
    /// The patch outlives the work.
    pub unsafe fn send(&mut self, work: &mut Work, input: Option<&Array>) -> Result<Sent> {
        let mut moves = std::mem::take(&mut self.moves);
        for (_, _, spans, parts) in &mut moves {
            *parts = spans.parts(self.accelerator).map(|part| self.put(part)).collect::<Result<_>>()?;
        }
        self.moves = moves;
        let input = input.map_or(Ok(Ptr::NULL), |input| work.input(input, WORD))?;
        let packets = self.packets.iter().map(|packet| {
            let (place, shape) = (Place::Host(packet.as_ptr() as usize), (1, packet.len()));
            // SAFETY: the caller's promise.
            work.input(&unsafe { Array::new("the change", place, 0, Dtype::U32, shape, None) }?, WORD)
        });
        Ok(Sent { packets: packets.collect::<Result<_>>()?, input })
    }

    /// Starts the writes.
    ///
    /// # Safety
    /// It was sent by this work. Each span lies within its blocks, which outlive the work, and no other call reads
    /// what it writes.
    pub unsafe fn apply(&self, work: &mut Work, sent: &Sent) -> Result<()> {
        self.moves.iter().try_for_each(|(origin, to, spans, parts)| {
            let from = match *origin {
                Origin::Packet(packet) => sent.packets[packet],
                Origin::Input => sent.input,
                Origin::Device(from) => from,
            };
            // SAFETY: the caller's promise.
            parts.iter().try_for_each(|&part| unsafe { spans.run(work, sent.find(part), from, *to) })
        })
    }
}
