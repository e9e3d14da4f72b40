//! The point that a segment's rows are measured from before they are rounded.
//!
//! Any finite point gives right answers. One amid the rows leaves small values to round, and so a tight bound.

use crate::core::alloc;
use crate::core::error::Result;
use crate::core::metric::{Metric, square_norm};
use crate::core::stored::Value;

/// Enough that the centre's own noise adds under 1% to the rows' variance.
pub const SAMPLE_ROWS: usize = 192;

/// In each dimension, the median of the means of three parts of `sample`, which one wild row cannot move far.
pub fn estimate(metric: Metric, dim: usize, sample: &[impl Value]) -> Result<Vec<f32>> {
    let rows = sample.len() / dim;
    let mut sums = alloc::filled([0.0f64; 3], dim)?;
    let per_part = rows.div_ceil(3);
    for (place, row) in sample.chunks_exact(dim).cycle().take(3 * per_part).enumerate() {
        let factor = metric.screen_factor(square_norm(row));
        for (sum, &value) in sums.iter_mut().zip(row) {
            sum[place % 3] += value.widen() * factor;
        }
    }
    alloc::collect(sums.iter().map(|&[a, b, c]| (a.min(b).max(a.max(b).min(c)) / per_part as f64) as f32))
}
