//! A segment's rows as f32, so that the tuned kernels are compiled for that type alone.

use crate::backend::Ptr;
use crate::backend::cpu::layout::slice;
use crate::backend::search_ops::{Format, Segment};
use crate::core::bound;
use crate::core::stored::Stored;

/// The most values that are widened at once: any row that has codes.
pub const MAX_WIDENED: usize = bound::MAX_DIM;

pub struct Rows {
    values: Ptr,
    stored: Stored,
    dim: usize,
    space: Vec<f32>,
}

impl Rows {
    pub fn new(segment: &Segment, format: Format) -> Self {
        Self { values: segment.rows, stored: format.stored, dim: format.dim as usize, space: Vec::new() }
    }

    /// `count` rows from `first`: in place if they are f32, and otherwise widened.
    ///
    /// # Safety
    /// They are in the segment.
    #[inline(always)]
    pub unsafe fn get(&mut self, first: usize, count: usize) -> &[f32] {
        let row_bytes = self.stored.row_bytes(self.dim);
        let (start, len) = (self.values.add(first * row_bytes), count * self.dim);
        if self.stored == Stored::F32 {
            // SAFETY: the caller's promise.
            return unsafe { slice(start, 0, len) };
        }
        // SAFETY: likewise.
        self.widen(unsafe { slice(start, 0, count * row_bytes) }, len)
    }

    #[inline(never)]
    fn widen(&mut self, bytes: &[u8], len: usize) -> &[f32] {
        debug_assert!(len <= MAX_WIDENED);
        self.space.resize(self.space.len().max(len), 0.0);
        self.stored.widen(bytes, &mut self.space[..len]);
        &self.space[..len]
    }
}
