//! A run of an index's rows in one allocation, with its screen, and how it grows.
//!
//! A segment is a value. Appending gives a new one that shares the old one's memory while there is room: it writes
//! only past the old count, which is as far as any search of the old one reads.

use std::sync::Arc;

use super::{centre, intake};
use crate::backend::search_ops::{self, Format, Quantise, SearchOp, TILE_ROWS};
use crate::backend::{Copy2d, Op, Ptr};
use crate::core::alloc;
use crate::core::bound::RowTerms;
use crate::core::error::Result;
use crate::runtime::{Array, Block, Screen, Work};

/// Growing a segment holds its old and new rows at once, so this bounds what an add needs beyond the index.
const MAX_SEGMENT_BYTES: usize = 4 << 30;
/// Past this size a segment grows by a quarter rather than by double, as the slack starts to matter.
const LARGE_SEGMENT_BYTES: usize = 16 << 20;
const MAX_SAMPLE_BYTES: usize = 1 << 20;

/// What all of an index's segments have in common.
#[derive(Clone, Copy)]
pub struct Storage {
    pub format: Format,
    pub screen: Screen,
    /// The most bytes in one block.
    pub max_block: usize,
}

impl Storage {
    /// The size of a centre or a query.
    fn vector_bytes(self) -> usize {
        self.format.dim as usize * size_of::<f32>()
    }

    /// The most rows in a segment none of whose blocks is too large. It may be 0.
    pub fn max_rows(self) -> usize {
        if self.vector_bytes() > self.max_block {
            return 0;
        }
        let rows = self.max_block.min(MAX_SEGMENT_BYTES) / self.format.row_bytes();
        let tile_bytes = TILE_ROWS * (self.format.code_dim as usize).max(size_of::<RowTerms>());
        if self.screen == Screen::Int8 { rows.min(self.max_block / tile_bytes * TILE_ROWS) } else { rows }
    }
}

#[derive(Clone, Default)]
pub struct Segment {
    rows: Option<Arc<Block>>,
    screen: Option<ScreenBlocks>,
    first_row: usize,
    count: usize,
    capacity: usize,
}

#[derive(Clone)]
struct ScreenBlocks {
    centre: Arc<Block>,
    codes: Arc<Block>,
    terms: Arc<Block>,
}

impl Segment {
    pub fn starting_at(first_row: usize) -> Self {
        Self { first_row, ..Self::default() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn end_row(&self) -> usize {
        self.first_row + self.count
    }

    pub fn memory_bytes(&self) -> usize {
        let screen = self.screen.iter().flat_map(|screen| [&screen.centre, &screen.codes, &screen.terms]);
        self.rows.iter().chain(screen).map(|block| block.bytes()).sum()
    }

    pub fn view(&self) -> search_ops::Segment {
        let screen = |part: fn(&ScreenBlocks) -> &Block| self.screen.as_ref().map_or(Ptr::NULL, |s| part(s).ptr());
        search_ops::Segment {
            rows: self.rows.as_ref().map_or(Ptr::NULL, |rows| rows.ptr()),
            centre: screen(|screen| &screen.centre),
            codes: screen(|screen| &screen.codes),
            terms: screen(|screen| &screen.terms),
            first_row: self.first_row as u32,
            count: self.count as u32,
        }
    }

    /// This segment with `rows` after its own, at most `max_rows` in all. They start at `place` in the caller's array.
    ///
    /// # Safety
    /// `self` outlives the work, and nothing else appends to it meanwhile.
    pub unsafe fn append(
        &self,
        work: &mut Work,
        storage: Storage,
        max_rows: usize,
        rows: &Array,
        place: usize,
    ) -> Result<Self> {
        let mut grown = Self { count: self.count + rows.rows(), ..self.clone() };
        let old_bytes = self.count * storage.format.row_bytes();
        let moved = grown.count > self.capacity;
        if moved {
            let headroom = if old_bytes < LARGE_SEGMENT_BYTES { self.count } else { self.count / 4 };
            grown.capacity = grown.count.max(self.count + headroom).min(max_rows);
            grown.rows = Some(work.allocate(grown.capacity * storage.format.row_bytes())?);
            // SAFETY: both blocks hold the old rows, and outlive the work.
            unsafe { work.copy(self.view().rows, grown.view().rows, old_bytes) }?;
        }
        let added = grown.view().rows.add(old_bytes);
        // SAFETY: the capacity covers the new rows.
        unsafe { intake::store(work, storage, rows, place, added) }?;
        if storage.screen == Screen::Int8 {
            if moved {
                // The centre is found afresh at each move, so it follows the rows at constant amortised cost.
                grown.screen = Some(grown.new_screen(work, storage)?);
            }
            let start = if moved { 0 } else { self.count as u32 };
            // SAFETY: the screen's blocks are sized for the capacity.
            unsafe { work.run(SearchOp::Quantise(Quantise { segment: grown.view(), format: storage.format, start })) }?;
        }
        Ok(grown)
    }

    fn new_screen(&self, work: &mut Work, storage: Storage) -> Result<ScreenBlocks> {
        let (format, width) = (storage.format, storage.format.row_bytes());
        let padded = self.capacity.next_multiple_of(TILE_ROWS);
        let screen = ScreenBlocks {
            centre: work.allocate(storage.vector_bytes())?,
            codes: work.allocate(padded * format.code_dim as usize)?,
            terms: work.allocate(padded * size_of::<RowTerms>())?,
        };
        let rows = self.count.min(centre::SAMPLE_ROWS).min(MAX_SAMPLE_BYTES / width);
        let (from, from_stride, to) = (self.view().rows, self.count / rows * width, work.scratch(rows * width)?);
        // SAFETY: the sampled rows lie within the count, the scratch holds them, and the centre's block holds one.
        unsafe {
            work.run(Op::Copy(Copy2d { from, from_stride, to, to_stride: width, width, rows }))?;
            // Words, so that the rows are aligned.
            let mut words = alloc::filled(0u32, (rows * width).div_ceil(size_of::<u32>()))?;
            let sample = &mut bytemuck::cast_slice_mut::<u32, u8>(&mut words)[..rows * width];
            work.read(to, sample)?;
            let centre = centre::estimate(format, sample)?;
            work.write(&centre, screen.centre.ptr())?;
        }
        Ok(screen)
    }
}
