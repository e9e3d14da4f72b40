//! Brings a segment's rows to the host a piece at a time, and has their codes made there.

use super::super::mapped::address_of;
use super::super::queue::Gpu;
use crate::backend::search_ops::{Format, Quantise, SearchOp, Segment, TILE_ROWS};
use crate::backend::{Op, Ptr, Queue};
use crate::core::alloc;
use crate::core::bound::RowTerms;
use crate::core::error::Result;

const PIECE_BYTES: usize = 8 << 20;

/// Calls `visit` with a segment on the host for each run of the rows from `start`, while the next is on its way. A run
/// is a multiple of `unit` rows, but for the last.
pub fn for_each(
    gpu: &mut Gpu,
    (segment, format): (&Segment, Format),
    (start, unit): (usize, usize),
    mut visit: impl FnMut(&mut Gpu, Segment) -> Result<()>,
) -> Result<()> {
    let (count, row_bytes) = (segment.count as usize, format.row_bytes());
    let rows = ((PIECE_BYTES / row_bytes.max(size_of::<RowTerms>()) / unit).max(1) * unit).min(count - start);
    let space = |rows: usize| alloc::filled(0u32, (rows * row_bytes).div_ceil(size_of::<u32>()));
    let mut spaces = [space(rows)?, space(rows.min(count - start - rows))?];
    let fetch = |gpu: &mut Gpu, first: usize, space: &mut [u32]| {
        let bytes = rows.min(count - first) * row_bytes;
        // SAFETY: the space has room for the run, and outlives the wait for it.
        unsafe { gpu.download(segment.rows.add(first * row_bytes), address_of(space), bytes) }?;
        gpu.submit()
    };
    fetch(gpu, start, &mut spaces[0])?;
    for first in (start..count).step_by(rows) {
        gpu.wait()?;
        let end = count.min(first + rows);
        fetch(gpu, end, &mut spaces[1])?;
        let (rows, first_row, count) =
            (address_of(&mut spaces[0]), segment.first_row + first as u32, (end - first) as u32);
        visit(gpu, Segment { rows, centre: Ptr::NULL, codes: Ptr::NULL, terms: Ptr::NULL, first_row, count })?;
        spaces.swap(0, 1);
    }
    Ok(())
}

/// Tiles are made whole. The rows that were in the first already get the codes that they had.
pub fn quantise(gpu: &mut Gpu, op: &Quantise) -> Result<()> {
    let Quantise { segment, format, .. } = *op;
    let (mut centre, mut space) = (alloc::filled(0f32, format.dim as usize)?, Vec::new());
    // SAFETY: the first piece is waited for before it is visited.
    unsafe { gpu.download_into(segment.centre, &mut centre) }?;
    let (code_dim, start) = (format.code_dim as usize, op.start as usize / TILE_ROWS * TILE_ROWS);
    for_each(gpu, (&segment, format), (start, TILE_ROWS), |gpu, piece| {
        let (first, rows) =
            ((piece.first_row - segment.first_row) as usize, (piece.count as usize).next_multiple_of(TILE_ROWS));
        let [code_words, term_words] = [code_dim, size_of::<RowTerms>()].map(|bytes| rows * bytes / size_of::<u32>());
        if space.is_empty() {
            space = alloc::filled(0u32, code_words + term_words)?;
        }
        let (codes, terms) = space[..code_words + term_words].split_at_mut(code_words);
        let piece =
            Segment { centre: address_of(&mut centre), codes: address_of(codes), terms: address_of(terms), ..piece };
        // SAFETY: the piece is on the host, with room for whole tiles.
        unsafe { gpu.host.run(&Op::from(SearchOp::Quantise(Quantise { segment: piece, format, start: 0 }))) }?;
        gpu.write(codes, segment.codes.add(first * code_dim))?;
        gpu.write(terms, segment.terms.add(first * size_of::<RowTerms>()))
    })
}
