//! Operations that pass once over an array's values.

use super::Ptr;
use crate::core::stored::Stored;

#[derive(Clone, Copy, Debug)]
pub enum ValueOp {
    /// Lowers the u64 at `first` to the index of the first of `count` `values` that is NaN or infinite, if any is.
    FindNonFinite { values: Ptr, count: usize, first: Ptr, stored: Stored },
    /// Rounds `count` f32 to the nearest f16, ties to even. What is too large becomes an infinity.
    NarrowToF16 { from: Ptr, to: Ptr, count: usize },
}
