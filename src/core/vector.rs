//! A vector whose type is known only at run time. Code that reads it through short runs of f32 is compiled once.

use super::stored::Stored;

/// The values in a run: whole canonical lanes, and whole bytes of bits.
pub const RUN: usize = 128;

#[derive(Clone, Copy)]
pub struct Vector<'a> {
    bytes: &'a [u8],
    stored: Stored,
    dim: usize,
}

impl<'a> Vector<'a> {
    /// `bytes` is one row, aligned as an element is.
    #[inline(always)]
    pub fn new(stored: Stored, dim: usize, bytes: &'a [u8]) -> Self {
        debug_assert_eq!(bytes.len(), stored.row_bytes(dim));
        Self { bytes, stored, dim }
    }

    #[inline(always)]
    pub fn of(values: &'a [f32]) -> Self {
        Self { bytes: bytemuck::cast_slice(values), stored: Stored::F32, dim: values.len() }
    }

    #[inline(always)]
    pub fn dim(self) -> usize {
        self.dim
    }

    /// Up to [`RUN`] values from `start`, a multiple of it: in place if they are f32, and otherwise in `space`.
    #[inline(always)]
    pub fn run<'s>(self, start: usize, space: &'s mut [f32; RUN]) -> &'s [f32]
    where
        'a: 's,
    {
        let count = RUN.min(self.dim - start);
        if self.stored == Stored::F32 {
            return &bytemuck::cast_slice(self.bytes)[start..][..count];
        }
        self.stored.widen(&self.bytes[self.stored.row_bytes(start)..], &mut space[..count]);
        &space[..count]
    }
}
