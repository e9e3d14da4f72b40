//! Which of an index's rows a search must not return: a bit for each, on the host and on the device.
//!
//! A mask never changes while anything else holds it. The mask of a later version is made from one that nothing holds
//! any more, by replaying the removals and judging the rows that came since. So a change costs its own size, and a
//! whole mask is copied only when searches hold all the recent ones.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::filter::Filter;
use super::ids::Ids;
use crate::backend::Ptr;
use crate::backend::search_ops::Roster;
use crate::core::alloc;
use crate::core::epoch;
use crate::core::error::Result;
use crate::runtime::{Accelerator, Block};

const WORD_BITS: usize = u32::BITS as usize;
/// Masks kept for reuse.
const KEPT: usize = 4;
/// Sending a word by itself takes as long as sending this many together.
const WORDS_IN_A_TRANSFER: usize = 4096;

/// The rows removed since the last compaction, in turn. Like [`Ids`], a value that shares a list which only grows.
#[derive(Clone, Default)]
pub struct Removals {
    rows: Arc<Vec<AtomicU32>>,
    count: usize,
}

impl Removals {
    pub fn len(&self) -> usize {
        self.count
    }

    fn from(&self, first: usize) -> impl Iterator<Item = u32> {
        self.rows[first..self.count].iter().map(|row| row.load(Ordering::Relaxed))
    }

    /// These with `new` after them. Only the writer may call this.
    pub fn extended(&self, new: &[u32]) -> Result<Self> {
        let mut all = Self { rows: self.rows.clone(), count: self.count + new.len() };
        if all.count > self.rows.len() {
            let rows = self.from(0).chain(std::iter::repeat_n(0, all.count));
            all.rows = Arc::new(alloc::gather(rows.map(AtomicU32::new))?);
        }
        all.rows[self.count..].iter().zip(new).for_each(|(place, &row)| place.store(row, Ordering::Relaxed));
        Ok(all)
    }
}

/// What a mask is to describe.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub rows: usize,
    pub ids: &'a Ids,
    pub removals: &'a Removals,
    pub filter: Option<&'a Filter>,
}

#[derive(Default)]
pub struct Mask {
    words: Vec<u32>,
    /// The device's copy, unless it reads the host's memory.
    block: Option<Block>,
    /// When the block was allocated.
    pub epoch: u64,
    /// How many of the index's rows and removals it has taken in. Later rows are not hidden.
    rows: usize,
    removals: usize,
    hidden: usize,
}

impl Mask {
    pub fn hides(&self, row: u32) -> bool {
        self.words[row as usize / WORD_BITS] >> (row as usize % WORD_BITS) & 1 == 1
    }

    pub fn hidden(&self) -> usize {
        self.hidden
    }

    pub fn has_room_for(&self, rows: usize) -> bool {
        rows + Roster::SPARE_ROWS <= self.words.len() * WORD_BITS
    }

    pub fn memory_bytes(&self) -> usize {
        self.block.as_ref().map_or(0, Block::bytes)
    }

    /// Where the device finds it, and where the host does.
    pub fn places(&self) -> (Ptr, Ptr) {
        let on_host = Ptr(self.words.as_ptr() as u64);
        (self.block.as_ref().map_or(on_host, Block::ptr), on_host)
    }

    /// The rows from `first` to `end` that it does not hide.
    pub fn shown(&self, first: usize, end: usize) -> impl Iterator<Item = u32> {
        let rows_of = |place: usize| {
            let bits = std::iter::successors(Some(!self.words[place]), |bits| Some(bits & bits.wrapping_sub(1)));
            bits.take_while(|&bits| bits != 0).map(move |bits| place * WORD_BITS + bits.trailing_zeros() as usize)
        };
        let rows = (first / WORD_BITS..end.div_ceil(WORD_BITS)).flat_map(rows_of);
        rows.filter(move |row| (first..end).contains(row)).map(|row| row as u32)
    }

    /// A mask of `rows` that hides `more` as well as what `base` does.
    pub fn hiding(
        accelerator: &Accelerator,
        base: Option<&Self>,
        rows: usize,
        more: impl Iterator<Item = u32>,
    ) -> Result<Self> {
        let mut mask = base.unwrap_or(&Self::default()).copy(rows)?;
        more.for_each(|row| mask.set(row, true));
        mask.upload(accelerator, None).map(|()| mask)
    }

    /// On the host alone, with room for `rows` and some more.
    fn copy(&self, rows: usize) -> Result<Self> {
        let mut words = alloc::filled(0, (rows + rows / 2 + Roster::SPARE_ROWS).div_ceil(WORD_BITS))?;
        words.iter_mut().zip(&self.words).for_each(|(word, old)| *word = *old);
        Ok(Self { words, block: None, ..*self })
    }

    fn set(&mut self, row: u32, hidden: bool) {
        if self.hides(row) != hidden {
            self.words[row as usize / WORD_BITS] ^= 1 << (row as usize % WORD_BITS);
            self.hidden = if hidden { self.hidden + 1 } else { self.hidden - 1 };
        }
    }

    /// Takes in the rows that came since it was made.
    fn judge(&mut self, subject: Subject, filter: &Filter) {
        if self.rows > 0 || filter.listed() > subject.rows {
            let denied = (self.rows as u32..subject.rows as u32).filter(|&row| !filter.allows(subject.ids.get(row)));
            return denied.for_each(|row| self.set(row, true));
        }
        // The list is the shorter. It finds only an id's last row, but any before that have been removed.
        if !filter.denies() {
            self.words[..subject.rows / WORD_BITS].fill(u32::MAX);
            self.words[subject.rows / WORD_BITS] = (1 << (subject.rows % WORD_BITS)) - 1;
            self.hidden = subject.rows;
        }
        filter.for_each(|id| subject.ids.find(id).into_iter().for_each(|row| self.set(row, filter.denies())));
    }

    /// Gives the device the words at the `changed` places, or all of them.
    fn upload(&mut self, accelerator: &Accelerator, changed: Option<Vec<usize>>) -> Result<()> {
        if accelerator.info().host_memory {
            return Ok(());
        }
        let (block, changed) = match self.block.take() {
            Some(block) => (block, changed),
            None => {
                let block = accelerator.allocate(size_of_val(&self.words[..]))?;
                self.epoch = epoch::advance();
                (block, None)
            }
        };
        accelerator.run(|work| {
            // SAFETY: the block is as long as the words, and both outlive the work.
            let mut send =
                |at: usize, words: &[u32]| unsafe { work.send(words, block.ptr().add(at * size_of::<u32>())) };
            let Some(changed) = &changed else { return send(0, &self.words) };
            let mut runs = changed.chunk_by(|a, b| b - a <= WORDS_IN_A_TRANSFER);
            runs.try_for_each(|run| send(run[0], &self.words[run[0]..=run[run.len() - 1]]))
        })?;
        self.block = Some(block);
        Ok(())
    }
}

/// Recent masks for one filter, or for none, and one numbering of the rows. The newest is last.
#[derive(Default)]
pub struct Masks(Vec<Arc<Mask>>);

impl Masks {
    /// A mask of `subject`. It is not kept, as the subject may yet be abandoned.
    pub fn next(&mut self, accelerator: &Accelerator, subject: Subject) -> Result<Arc<Mask>> {
        let (rows, removals) = (subject.rows, subject.removals.len());
        let precedes = |mask: &Mask| mask.rows <= rows && mask.removals <= removals;
        if let Some(mask) = self.0.iter().find(|mask| (mask.rows, mask.removals) == (rows, removals)) {
            return Ok(mask.clone());
        }
        let is_free = |mask: &Arc<Mask>| Arc::strong_count(mask) == 1 && precedes(mask) && mask.has_room_for(rows);
        let free = self.0.iter().rposition(is_free).and_then(|place| Arc::into_inner(self.0.remove(place)));
        let mut mask = match free {
            Some(mask) => mask,
            None => self.0.iter().rfind(|mask| precedes(mask)).map_or(&Mask::default(), |mask| mask).copy(rows)?,
        };
        let mut changed = alloc::gather(subject.removals.from(mask.removals).map(|row| row as usize / WORD_BITS))?;
        if let Some(filter) = subject.filter.filter(|_| mask.rows < rows) {
            alloc::reserve(&mut changed, (rows - mask.rows) / WORD_BITS + 2)?;
            changed.extend(mask.rows / WORD_BITS..rows.div_ceil(WORD_BITS));
            mask.judge(subject, filter);
        }
        subject.removals.from(mask.removals).for_each(|row| mask.set(row, true));
        (mask.rows, mask.removals) = (rows, removals);
        changed.sort_unstable();
        mask.upload(accelerator, Some(changed))?;
        Ok(Arc::new(mask))
    }

    /// Their size on the host, which is that on a device too.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|mask| size_of_val(&mask.words[..])).sum()
    }

    /// Makes it the newest.
    pub fn keep(&mut self, mask: &Arc<Mask>) {
        self.0.retain(|kept| !Arc::ptr_eq(kept, mask));
        if self.0.len() == KEPT {
            self.0.remove(0);
        }
        self.0.push(mask.clone());
    }
}
