//! The matrix of scores between two sets of vectors, and how close to exact every backend's scores are.

use super::Ptr;
use crate::core::metric::Metric;
use crate::core::stored::Stored;

/// The most queries in one [`Pairs`].
pub const MAX_QUERIES: usize = 1 << 16;
/// The most rows in one [`Pairs`]. Offsets into its arrays may still pass 32 bits.
pub const MAX_ROWS: usize = 1 << 24;

/// `count` vectors, packed, and aligned as one element is. A kernel that wants more alignment checks for it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Vectors {
    pub values: Ptr,
    pub count: u32,
    pub stored: Stored,
}

/// Writes the score of every query against every row, within [`tolerance`] for any finite values and any `dim`.
///
/// - The queries are F32 or of the rows' type. Packed bits meet only packed bits, in Hamming or Jaccard.
/// - Equal vectors are at a distance of exactly 0, no distance is negative, and cosine and Pearson are in [−1, 1].
/// - In full precision, the dot product of two integer vectors is their exact sum, rounded once.
/// - A vector with NaN, an infinity or a value outside the metric's domain scores NaN against every other. A score
///   too large for f32 is an infinity.
/// - The same operation on the same values gives the same bits. A pair's score may depend on the other vectors.
///
/// The sides may share memory. Nothing past the last value of an array is used, and only scores and scratch are written.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pairs {
    pub queries: Vectors,
    pub rows: Vectors,
    /// An aligned f32 for each pair, a query's together.
    pub scores: Ptr,
    /// From one query's scores to the next's, in values: at least `rows.count`.
    pub score_stride: usize,
    /// The start of a block of unspecified contents, as large as `Device::pair_scratch` asks. That depends on nothing
    /// but the counts, types, `metric`, `dim` and `half`, and is enough for any smaller counts too.
    pub scratch: Ptr,
    pub metric: Metric,
    /// The values in a vector, 1 to `MAX_DIM`.
    pub dim: u32,
    /// Minkowski's exponent.
    pub power: f64,
    /// Whether a matrix product is to take its values scaled and rounded to f16. Only where [`has_half`] says so.
    pub half: bool,
}

/// Whether the metric can be computed in half precision.
pub fn has_half(metric: Metric) -> bool {
    matches!(metric, Metric::Cosine | Metric::Dot | Metric::Pearson | Metric::L2 | Metric::SqL2)
}

/// A distance is within `relative × exact distance + absolute` of the exact one. It is an infinity only if that range
/// reaches past the largest f32.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

/// What every backend meets for a distance, and what a search may rely on when it screens by [`Pairs`]. The
/// similarities are within 1e-5, or in half precision 4e-3, of their largest magnitude: 1, or `‖q‖‖x‖` for dot.
pub fn tolerance(metric: Metric, half: bool) -> Tolerance {
    let absolute = match metric {
        // These take differences of vectors that were normalised in f32.
        Metric::Angular | Metric::Hellinger | Metric::JensenShannon => 1e-5,
        // A device may flush a subnormal score to zero.
        _ => f32::MIN_POSITIVE.into(),
    };
    Tolerance { relative: if half { 2e-2 } else { 1e-4 }, absolute }
}
