//! The point that a segment's rows are measured from before they are rounded.
//!
//! Any finite point gives right answers. One amid the rows leaves small values to round, and so a tight bound.

use crate::backend::search_ops::Format;
use crate::core::alloc;
use crate::core::error::Result;
use crate::core::vector::Vector;

/// Enough that the centre's own noise adds under 1% to the rows' variance.
pub const SAMPLE_ROWS: usize = 192;

/// In each dimension, the median of the means of three parts of `sample`, which one wild row cannot move far.
pub fn estimate(format: Format, sample: &[u8]) -> Result<Vec<f32>> {
    let (metric, dim, rows) = (format.metric, format.dim as usize, sample.chunks_exact(format.row_bytes()));
    let (mut sums, mut values) = (alloc::filled([0.0f64; 3], dim)?, alloc::filled(0.0, dim)?);
    let per_part = rows.len().div_ceil(3);
    for (place, row) in rows.cycle().take(3 * per_part).enumerate() {
        format.stored.widen(row, &mut values);
        let prepared = metric.prepare(Vector::of(&values));
        for (sum, &value) in sums.iter_mut().zip(&values) {
            sum[place % 3] += metric.normalised(&prepared, value.into());
        }
    }
    alloc::collect(sums.iter().map(|&[a, b, c]| (a.min(b).max(a.max(b).min(c)) / per_part as f64) as f32))
}
