//! How the CPU orders codes and terms, and typed views of the places that operations name.
//!
//! A tile is cut into *strips* of as many rows as the screen's kernel takes at once. A strip holds the first
//! [`GROUP`] codes of each of its rows, then the next group of each, and so on, so that a row keeps to one 32-bit
//! lane of a vector. Row codes are stored plus [`CODE_BIAS`], as the instructions multiply unsigned bytes by signed
//! ones. A tile's terms are four arrays, in the order of [`RowTerms`]' fields. A query's codes are plain i8.

use crate::backend::Ptr;
use crate::backend::search_ops::{Batch, Format, QueryState, Segment, TILE_ROWS};
use crate::core::bound::{QueryTerms, RowTerms};
use crate::core::vector::Vector;

/// The codes that one lane multiplies and adds in a step.
pub const GROUP: usize = 4;
pub const CODE_BIAS: u8 = 128;
/// The f32 in a [`RowTerms`].
pub const ROW_TERMS: usize = size_of::<RowTerms>() / size_of::<f32>();

#[inline(always)]
pub fn address<T>(place: Ptr) -> *mut T {
    std::ptr::with_exposed_provenance_mut(place.0 as usize)
}

/// Item `index` of the array at `place`.
#[inline(always)]
pub fn item<T>(place: Ptr, index: usize) -> *mut T {
    address::<T>(place).wrapping_add(index)
}

/// Row `index` of a packed matrix with rows of `len`.
///
/// # Safety
/// The row exists, and nothing writes it while the slice lives.
#[inline(always)]
pub unsafe fn slice<'a, T>(place: Ptr, index: usize, len: usize) -> &'a [T] {
    // SAFETY: the caller's promise; blocks are never uninitialised.
    unsafe { std::slice::from_raw_parts(item(place, index * len), len) }
}

/// As [`slice`], to write.
///
/// # Safety
/// The row exists, and nothing else uses it while the slice lives.
#[inline(always)]
pub unsafe fn slice_mut<'a, T>(place: Ptr, index: usize, len: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise; blocks are never uninitialised.
    unsafe { std::slice::from_raw_parts_mut(item(place, index * len), len) }
}

/// # Safety
/// The row is in the segment, which outlives the vector.
#[inline(always)]
pub unsafe fn row<'a>(segment: &Segment, format: &Format, row: usize) -> Vector<'a> {
    // SAFETY: the caller's promise.
    Vector::new(format.stored, format.dim as usize, unsafe { slice(segment.rows, row, format.row_bytes()) })
}

/// The first group of a row's codes. Each further one is `strip_rows × GROUP` bytes on.
#[inline(always)]
pub fn row_codes(segment: &Segment, format: &Format, strip_rows: usize, row: usize) -> *mut u8 {
    let lane = row % strip_rows;
    item(segment.codes, (row - lane) * format.code_dim as usize + lane * GROUP)
}

/// The first of a row's terms. Each further one is `TILE_ROWS` values on.
#[inline(always)]
pub fn row_terms(segment: &Segment, row: usize) -> *mut f32 {
    let lane = row % TILE_ROWS;
    item(segment.terms, (row - lane) * ROW_TERMS + lane)
}

#[inline(always)]
pub fn query_codes(batch: &Batch, query: usize) -> *mut i8 {
    item(batch.codes, query * batch.format.code_dim as usize)
}

#[inline(always)]
pub fn query_terms(batch: &Batch, query: usize) -> *mut QueryTerms {
    item(batch.terms, query)
}

#[inline(always)]
pub fn query_state(batch: &Batch, query: usize) -> *mut QueryState {
    item(batch.states, query)
}
