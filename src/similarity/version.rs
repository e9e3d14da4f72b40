//! An index as one change left it. Nothing that a version reads changes while it lives.
//!
//! Rows are numbered in the order that they were stored. A removed row keeps its place and is hidden, and an updated
//! one is removed and stored anew, until compaction renumbers them all.

use std::sync::Arc;

use super::filter::Filter;
use super::ids::Ids;
use super::mask::{Mask, Removals, Subject};
use super::segment::Storage;
use super::segments::Segments;
use super::view::Views;
use crate::backend::value_ops::{Convert, ValueOp};
use crate::core::dtype::Dtype;
use crate::core::epoch;
use crate::core::error::Result;
use crate::core::stored::Stored;
use crate::runtime::{Accelerator, Array, Work};

/// Rows on their way out pass through scratch of at most this size, or that of one row.
const MAX_PIECE_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Version {
    pub(super) storage: Storage,
    pub(super) segments: Segments,
    pub(super) ids: Ids,
    pub(super) removals: Removals,
    /// Of the removals, if there are any.
    pub(super) mask: Option<Arc<Mask>>,
    pub(super) views: Arc<Views>,
    /// Above every id that the index has held.
    pub next_id: u64,
    /// How many changes led to it.
    pub number: u64,
    pub(super) epoch: u64,
}

impl Version {
    pub(super) fn empty(storage: Storage) -> Self {
        let (segments, ids, removals, mask, views) = Default::default();
        Self { storage, segments, ids, removals, mask, views, next_id: 0, number: 0, epoch: 0 }
    }

    /// For a version whose rows and ids have all been written.
    pub(super) fn finished(self) -> Self {
        Self { epoch: epoch::advance(), ..self }
    }

    /// The rows that have not been removed.
    pub fn len(&self) -> usize {
        self.stored_rows() - self.removals.len()
    }

    pub(super) fn stored_rows(&self) -> usize {
        self.segments.rows()
    }

    pub(super) fn is_live(&self, row: u32) -> bool {
        self.mask.as_ref().is_none_or(|mask| !mask.hides(row))
    }

    /// The row that has this id.
    pub fn find(&self, id: i64) -> Option<u32> {
        self.ids.find(id).filter(|&row| self.is_live(row))
    }

    pub fn id(&self, row: u32) -> i64 {
        self.ids.get(row)
    }

    /// Up to `most` rows, by ascending id from `from_id`.
    pub fn page(&self, from_id: i64, most: usize) -> Result<Vec<u32>> {
        self.ids.page(from_id, most, |row| self.is_live(row))
    }

    pub(super) fn subject<'a>(&'a self, filter: Option<&'a Filter>) -> Subject<'a> {
        Subject { rows: self.stored_rows(), ids: &self.ids, removals: &self.removals, filter }
    }

    /// Copies these rows to `output`, which has as many, of F32 or the stored type. The work is a blocking one.
    pub fn read_rows(&self, work: &mut Work, rows: &[u32], output: &Array) -> Result<()> {
        let Storage { format, max_block, .. } = self.storage;
        let piece_bytes = MAX_PIECE_BYTES.min(max_block).min(work.headroom() / 4);
        let piece_rows = (piece_bytes / output.dtype().row_bytes(output.cols())).max(1);
        rows.chunks(piece_rows).enumerate().try_for_each(|(place, rows)| {
            work.scope(|work| {
                let piece = work.output(&output.slice(place * piece_rows, rows.len()), output.dtype().bytes())?;
                let widens = output.dtype() == Dtype::F32 && format.stored != Stored::F32;
                let from = if widens { work.scratch(rows.len() * format.row_bytes())? } else { piece.ptr };
                let (cols, source) = (output.cols(), format.stored.dtype());
                let convert = Convert { from, to: piece.ptr, rows: rows.len(), cols, source, target: Stored::F32 };
                // SAFETY: both places have room for the piece, and the work ends before this version does.
                unsafe {
                    self.segments.gather(work, self.storage, rows, from)?;
                    if widens {
                        work.run(ValueOp::Convert(convert))?;
                    }
                }
                work.deliver(piece)
            })
        })
    }

    /// A version that has only these rows, to be searched.
    pub(super) fn copy_of(&self, accelerator: &Accelerator, rows: &[u32]) -> Result<Self> {
        let mut copy = Self::empty(self.storage);
        accelerator.run(|work| {
            // SAFETY: the new segments are this thread's alone, and the old ones outlive the work.
            unsafe {
                copy.segments.append(work, self.storage, rows.len(), true, |work, part, to| {
                    self.segments.gather(work, self.storage, &rows[part], to)
                })?;
            }
            copy.ids = copy.ids.extended(accelerator, work, rows.iter().map(|&row| self.id(row)), 0)?;
            Ok(())
        })?;
        copy.ids.publish(0);
        Ok(copy.finished())
    }
}
