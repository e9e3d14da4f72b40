//! All pairs: the matrix of scores between queries and rows.

use crate::runtime::Precision;

/// Dot products within 1e-5 of |q| |x|, cosine and Pearson within 1e-5, and distances within 1e-4 of their value.
pub const SIMSHEAF_PRECISION_FULL: u32 = 0;
/// Values are scaled and rounded to f16 before they are multiplied, which is faster on a GPU. Dot products are within
/// 4e-3 of |q| |x|, cosine and Pearson within 4e-3, and l2 and sql2 within 2e-2 of their value. No other metric has it.
pub const SIMSHEAF_PRECISION_HALF: u32 = 1;

pub(super) const PRECISIONS: [(u32, Precision); 2] =
    [(SIMSHEAF_PRECISION_FULL, Precision::Full), (SIMSHEAF_PRECISION_HALF, Precision::Half)];
