//! The matrix of scores between two sets of vectors.

use super::Ptr;
use crate::core::metric::Metric;
use crate::core::stored::Stored;

/// `count` vectors, packed, and aligned as one element is.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Vectors {
    pub values: Ptr,
    pub count: u32,
    pub stored: Stored,
}

/// Writes the score of every query against every row.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pairs {
    pub queries: Vectors,
    pub rows: Vectors,
    /// An f32 for each pair, a query's together.
    pub scores: Ptr,
    /// From one query's scores to the next's, in values.
    pub score_stride: usize,
    /// As many bytes as `Device::pair_scratch` asks for.
    pub scratch: Ptr,
    pub metric: Metric,
    pub dim: u32,
    /// Minkowski's exponent.
    pub power: f64,
    /// Whether products may be taken in half precision.
    pub half: bool,
}
