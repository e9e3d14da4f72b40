//! Scattered writes to a graph's blocks, sent to the device as one packet.

use bytemuck::NoUninit;

use crate::backend::Ptr;
use crate::backend::graph_ops::{GraphOp, MAX_SPAN, Move, Span};
use crate::coherence::upload::WORD;
use crate::core::alloc;
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure};
use crate::runtime::{Array, Place, Work};

/// A packet's words are numbered by a u32.
const MAX_PACKET_WORDS: usize = u32::MAX as usize;

/// The spans of one [`Move`].
pub struct Spans {
    steps: [usize; 2],
    list: Vec<Span>,
    words: usize,
}

impl Spans {
    pub fn new(from_step: usize, to_step: usize) -> Self {
        Self { steps: [from_step, to_step], list: Vec::new(), words: 0 }
    }

    pub fn list(&self) -> &[Span] {
        &self.list
    }

    pub fn add(&mut self, from: usize, to: usize, words: usize) -> Result<()> {
        self.words += words;
        (0..words).step_by(MAX_SPAN).try_for_each(|done| {
            let (from, to) = ((from + done * self.steps[0]) as u32, (to + done * self.steps[1]) as u32);
            alloc::push(&mut self.list, Span { from, to, words: MAX_SPAN.min(words - done) as u32 })
        })
    }

    /// # Safety
    /// `spans` has a copy of the list, and the places are as [`Move`] needs them until the work ends.
    pub unsafe fn run(&self, work: &mut Work, spans: Ptr, from: Ptr, to: Ptr) -> Result<()> {
        let Some(words) = self.words.checked_div(self.list.len()) else { return Ok(()) };
        let (count, words, [from_step, to_step]) =
            (self.list.len() as u32, words as u32, self.steps.map(|step| step as u32));
        // SAFETY: the caller's promise.
        unsafe { work.run(GraphOp::Move(Move { spans, from, to, count, words, from_step, to_step })) }
    }
}

/// Where the words of a write come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Packet,
    /// The array that is given when the patch is sent.
    Input,
    Device(Ptr),
}

#[derive(Default)]
pub struct Patch {
    packet: Vec<u32>,
    /// Each with where it writes, and once sealed, where its spans are in the packet.
    moves: Vec<(Origin, Ptr, Spans, usize)>,
}

/// Where a patch is on the device.
#[derive(Clone, Copy)]
pub struct Sent {
    packet: Ptr,
    input: Ptr,
}

impl Sent {
    /// The place of a word of the packet.
    pub fn at(self, word: usize) -> Ptr {
        self.packet.add(word * WORD)
    }
}

impl Patch {
    /// Room for `words` in the packet, and where that starts.
    pub fn room(&mut self, words: usize) -> Result<(usize, &mut [u32])> {
        let start = self.packet.len();
        ensure!(words <= MAX_PACKET_WORDS - start, Limit, "the change is over the limit of 16 GiB for one call");
        alloc::grow(&mut self.packet, start + words, 0)?;
        Ok((start, &mut self.packet[start..]))
    }

    /// Puts items, which are made of words, in the packet, and gives where they start.
    pub fn put<T: NoUninit>(&mut self, items: &[T]) -> Result<usize> {
        let (start, room) = self.room(size_of_val(items) / WORD)?;
        room.copy_from_slice(bytemuck::cast_slice(items));
        Ok(start)
    }

    /// The spans that go from `origin` to `to` with these steps.
    pub fn spans(&mut self, origin: Origin, to: Ptr, steps: [usize; 2]) -> &mut Spans {
        let found = self.moves.iter().rposition(|entry| (entry.0, entry.1, entry.2.steps) == (origin, to, steps));
        let place = found.unwrap_or_else(|| {
            self.moves.push((origin, to, Spans::new(steps[0], steps[1]), 0));
            self.moves.len() - 1
        });
        &mut self.moves[place].2
    }

    /// Adds a write of one word.
    pub fn write(&mut self, to: Ptr, word: usize, value: u32) -> Result<()> {
        let from = self.put(&[value])?;
        self.spans(Origin::Packet, to, [1, 1]).add(from, word, 1)
    }

    /// Starts the upload of the packet and of `input`. Nothing may be added after it.
    ///
    /// # Safety
    /// The patch outlives the work.
    pub unsafe fn send(&mut self, work: &mut Work, input: Option<&Array>) -> Result<Sent> {
        let mut moves = std::mem::take(&mut self.moves);
        for (_, _, spans, start) in &mut moves {
            *start = self.put(spans.list())?;
        }
        self.moves = moves;
        let (place, shape) = (Place::Host(self.packet.as_ptr() as usize), (1, self.packet.len()));
        // SAFETY: the caller's promise.
        let packet = unsafe { Array::new("the change", place, 0, Dtype::U32, shape, None) }?;
        let input = input.map_or(Ok(Ptr::NULL), |input| work.input(input, WORD))?;
        Ok(Sent { packet: work.input(&packet, WORD)?, input })
    }

    /// Starts the writes.
    ///
    /// # Safety
    /// It was sent by this work. Each span lies within its blocks, which outlive the work, and no other call reads
    /// what it writes.
    pub unsafe fn apply(&self, work: &mut Work, sent: Sent) -> Result<()> {
        self.moves.iter().try_for_each(|&(origin, to, ref spans, start)| {
            let from = match origin {
                Origin::Packet => sent.packet,
                Origin::Input => sent.input,
                Origin::Device(from) => from,
            };
            // SAFETY: the caller's promise.
            unsafe { spans.run(work, sent.at(start), from, to) }
        })
    }
}
