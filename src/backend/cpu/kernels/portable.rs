//! The screen in plain Rust: the twin of the tuned kernels, and what other processors run.
//!
//! A strip is one row, so its codes are contiguous and the compiler can vectorise the product for any target.
//! Widening the bytes limits the speed.

use super::{Probe, Strip};
use crate::backend::cpu::layout::{CODE_BIAS, ROW_TERMS};
use crate::backend::search_ops::TILE_ROWS;
use crate::core::bound::{self, RowTerms};

pub const STRIP_ROWS: usize = 1;
/// A sum of fixed length compiles to wider instructions than an open loop does.
const BLOCK: usize = 32;

/// # Safety
/// As for [`super::Kernels::screen`].
pub unsafe fn screen(strip: &Strip, probes: &[Probe]) {
    debug_assert_eq!(strip.rows, STRIP_ROWS);
    // SAFETY: the strip's one row has its codes and terms.
    let (codes, terms) = unsafe {
        let terms: [f32; ROW_TERMS] = std::array::from_fn(|term| *strip.terms.add(term * TILE_ROWS));
        (std::slice::from_raw_parts(strip.codes, strip.code_dim), bytemuck::cast::<_, RowTerms>(terms))
    };
    for probe in probes {
        let upper = bound::upper(&probe.terms, &terms, product(codes, probe.codes));
        let loses = upper < probe.terms.floor;
        if !loses {
            probe.offer(strip.first_row, 1, &[upper]);
        }
    }
}

/// The bias is taken off each code, since most instruction sets multiply only bytes of like sign.
fn product(row: &[u8], query: &[i8]) -> i32 {
    let sum = |row: &[u8], query: &[i8]| {
        let products = row.iter().zip(query).map(|(&x, &q)| i32::from(x.wrapping_sub(CODE_BIAS) as i8) * i32::from(q));
        products.fold(0, i32::wrapping_add)
    };
    let ((row_blocks, row_tail), (query_blocks, query_tail)) = (row.as_chunks::<BLOCK>(), query.as_chunks::<BLOCK>());
    row_blocks.iter().zip(query_blocks).map(|(x, q)| sum(x, q)).fold(sum(row_tail, query_tail), i32::wrapping_add)
}
