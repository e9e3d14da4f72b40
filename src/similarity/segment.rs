//! A run of an index's rows in one allocation, with its screen, and how it grows.
//!
//! A segment is a value. Appending gives a new one that shares the old one's memory while there is room: it writes
//! only past the old count, which is as far as any search of the old one reads.

use std::sync::Arc;

use super::centre;
use crate::backend::search_ops::{self, Format, Quantise, SearchOp, TILE_ROWS};
use crate::backend::value_ops::ValueOp;
use crate::backend::{Copy2d, Op, Ptr};
use crate::core::alloc;
use crate::core::bound::RowTerms;
use crate::core::error::{Result, ensure};
use crate::core::stored::{Stored, with_stored};
use crate::runtime::{Array, Block, Work};

/// Growing a segment holds its old and new rows at once, so this bounds what an add needs beyond the index.
const MAX_SEGMENT_BYTES: usize = 4 << 30;
/// Past this size a segment grows by a quarter rather than by double, as the slack starts to matter.
const LARGE_SEGMENT_BYTES: usize = 16 << 20;
const MAX_SAMPLE_BYTES: usize = 1 << 20;
/// Rows that must be rounded pass through scratch of at most this size, or that of one row.
const MAX_PIECE_BYTES: usize = 16 << 20;

/// What all of an index's segments have in common.
#[derive(Clone, Copy)]
pub struct Storage {
    pub format: Format,
    pub screened: bool,
    /// The most bytes in one block.
    pub max_block: usize,
}

impl Storage {
    /// The size of a centre, a query, or a row as it arrives.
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
        if self.screened { rows.min(self.max_block / tile_bytes * TILE_ROWS) } else { rows }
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
        unsafe {
            store(work, storage, rows, added)?;
            check_finite(work, storage.format.stored, added, rows, place)?;
        }
        if storage.screened {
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
            let centre = with_stored!(format.stored, V => {
                let mut sample = alloc::filled(V::default(), rows * format.dim as usize)?;
                work.read(to, &mut sample)?;
                centre::estimate(format.metric, format.dim as usize, &sample)?
            });
            work.write(&centre, screen.centre.ptr())?;
        }
        Ok(screen)
    }
}

/// Packs `rows` at `to`, in the stored type.
///
/// # Safety
/// `to` has room for them until the work ends.
unsafe fn store(work: &mut Work, storage: Storage, rows: &Array, to: Ptr) -> Result<()> {
    let narrow = match storage.format.stored {
        // SAFETY: the caller's promise.
        Stored::F32 => return unsafe { work.copy_in(rows, to) },
        Stored::F16 => |from, to, count| ValueOp::NarrowToF16 { from, to, count },
    };
    // The scratch is held while the screen is allocated, so it takes little of what the memory limit leaves.
    let piece_bytes = MAX_PIECE_BYTES.min(storage.max_block).min(work.headroom() / 16);
    let piece_rows = (piece_bytes / storage.vector_bytes()).max(1);
    (0..rows.rows()).step_by(piece_rows).try_for_each(|start| {
        let piece = rows.slice(start, piece_rows.min(rows.rows() - start));
        work.scope(|work| {
            let from = work.input(&piece, align_of::<f32>())?;
            // SAFETY: the caller's promise, and the work has placed the piece.
            unsafe { work.run(narrow(from, to.add(start * storage.format.row_bytes()), piece.len())) }
        })
    })
}

/// # Safety
/// `values` is the stored copy of `rows`.
unsafe fn check_finite(work: &mut Work, stored: Stored, values: Ptr, rows: &Array, place: usize) -> Result<()> {
    let (first, mut found) = (work.scratch(size_of::<u64>())?, [0u64]);
    // SAFETY: the caller's promise, and the scratch holds a u64.
    unsafe {
        work.run(Op::Fill { to: first, bytes: size_of::<u64>(), value: 0xff })?;
        work.run(ValueOp::FindNonFinite { values, count: rows.len(), first, stored })?;
        work.read(first, &mut found)?;
    }
    let (row, column) = (found[0] as usize / rows.cols(), found[0] as usize % rows.cols());
    let fault = match stored {
        Stored::F32 => "NaN or an infinity",
        Stored::F16 => "NaN, an infinity or a value that overflows F16 (a magnitude of 65520 or more)",
    };
    ensure!(
        found[0] == u64::MAX,
        InvalidArgument,
        "row {} of rows has {fault} in column {column}; expected finite values",
        place + row
    );
    Ok(())
}
