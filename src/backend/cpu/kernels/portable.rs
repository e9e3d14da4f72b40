//! The screen in plain Rust: the twin of the tuned kernels, and what other processors run.
//!
//! A strip is one row, so its codes are contiguous and the compiler can vectorise the product for any target.
//! Widening the bytes limits the speed.

use super::{Probe, Strip};
use crate::backend::cpu::layout::ROW_TERMS;
use crate::backend::search_ops::TILE_ROWS;
use crate::core::bound::{self, RowTerms};

pub const STRIP_ROWS: usize = 1;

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
        let products = codes.iter().zip(probe.codes).map(|(&x, &q)| i32::from(x) * i32::from(q));
        let upper = bound::upper(&probe.terms, &terms, products.fold(probe.start, i32::wrapping_add));
        let loses = upper < probe.terms.floor;
        if !loses {
            probe.offer(strip.first_row, 1, &[upper]);
        }
    }
}
