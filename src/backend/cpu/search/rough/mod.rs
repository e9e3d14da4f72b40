//! A second screen, in f32, for rows that the codes could not rule out. It is several times as quick as an exact score.
//!
//! One query meets four rows at a time, with the elements in the lanes. Loading the rows limits the speed, so
//! many queries that want the same rows go by [`Panels`].
//!
//! A term passes through at most `dim / lanes + 9` roundings of 2⁻²⁴: up to three to make it, one for each later term of
//! its lane, and the fold. [`error`] is that with a sixteenth to spare, for its own powers and the canonical score's
//! rounding. A distance is a sum of squared differences, so it errs by that share of itself, wherever the rows lie. A
//! product errs by that share of `‖q‖‖x‖`, and a cosine by half as much again, for the row's norm. Underflow adds at most
//! 2⁻¹⁴⁹ a term, which is nothing beside sums in [`TRUSTED`]. A row with a sum outside that range is kept.

mod panels;

use std::ops::RangeInclusive;

pub use self::panels::Panels;
use crate::backend::cpu::kernels::{Floats, Kernels, WithFloats};
use crate::backend::search_ops::Format;
use crate::core::bound::{self, QueryFrame};
use crate::core::key::Key;
use crate::core::metric::Metric;
use crate::core::stored::Stored;

/// Under the first, an exact score costs little more. Over the second, the error is too large to be of use.
const DIMS: RangeInclusive<u32> = 32..=1 << 16;
const TRUSTED: RangeInclusive<f32> = 1e-18..=1e18;
const ROWS: usize = 4;

/// One query, and the threshold that a row has to reach.
#[derive(Clone, Copy)]
pub struct Rough<'a> {
    kernels: Kernels,
    metric: Metric,
    query: &'a [f32],
    norm: f64,
    floor: f64,
}

impl<'a> Rough<'a> {
    pub fn suits(format: Format) -> bool {
        format.metric.is_plain_product() && format.stored == Stored::F32 && DIMS.contains(&format.dim)
    }

    /// `None` if it could rule out no row. `square` is the query's square norm, which a distance does not need.
    pub fn new(kernels: Kernels, metric: Metric, (query, square): (&'a [f32], f64), threshold: Key) -> Option<Self> {
        let floor = f64::from(bound::floor(metric, &QueryFrame::of_tolerance(0.0, 0.0), threshold));
        let useful = floor > f64::NEG_INFINITY && (metric.is_distance() || TRUSTED.contains(&(square as f32)));
        useful.then(|| Self { kernels, metric, query, norm: square.sqrt(), floor })
    }

    /// Moves the `items` whose rows may reach the threshold to the front, and counts them.
    pub fn keep<'r, T: Copy>(self, items: &mut [T], row: impl Fn(T) -> &'r [f32]) -> usize {
        let mut kept = 0;
        self.kernels.with_floats(Keep { rough: self, items, row, kept: &mut kept });
        kept
    }

    /// `square` is that of the distance, or else of the row's norm.
    #[inline(always)]
    fn loses(&self, [product, square]: [f32; 2], error: f64) -> bool {
        let upper = match self.metric {
            Metric::Dot => f64::from(product) + error * self.norm * f64::from(square).sqrt(),
            Metric::Cosine => f64::from(product) / (self.norm * f64::from(square).sqrt()) + 1.5 * error,
            _ => -0.5 * f64::from(square) * (1.0 - error),
        };
        TRUSTED.contains(&square) && upper < self.floor
    }
}

#[inline(always)]
fn error(dim: usize, lanes: usize) -> f64 {
    (dim / lanes + 9) as f64 * (17.0 / 16.0) / f64::from(1 << 24)
}

struct Keep<'a, T, R> {
    rough: Rough<'a>,
    items: &'a mut [T],
    row: R,
    kept: &'a mut usize,
}

impl<'r, T: Copy, R: Fn(T) -> &'r [f32]> WithFloats for Keep<'_, T, R> {
    #[inline(always)]
    unsafe fn run<F: Floats>(self) {
        let Self { rough, items, row, kept } = self;
        let error = error(rough.query.len(), F::WIDTH);
        for first in (0..items.len()).step_by(ROWS) {
            let (count, mut rows) = (ROWS.min(items.len() - first), [rough.query; ROWS]);
            for (values, &item) in rows.iter_mut().zip(&items[first..]) {
                *values = &row(item)[..rough.query.len()];
            }
            // SAFETY: the caller has the instructions, and the rows are as long as the query.
            let sums = unsafe {
                if rough.metric.is_distance() {
                    sums::<F, true>(rough.query, rows)
                } else {
                    sums::<F, false>(rough.query, rows)
                }
            };
            for (place, &sums) in (first..).zip(&sums[..count]) {
                items[*kept] = items[place];
                *kept += usize::from(!rough.loses(sums, error));
            }
        }
    }
}

/// Gives what [`Rough::loses`] takes.
///
/// # Safety
/// The processor has `F`'s instructions, and the rows are as long as the query.
#[inline(always)]
unsafe fn sums<F: Floats, const DISTANCE: bool>(query: &[f32], rows: [&[f32]; ROWS]) -> [[f32; 2]; ROWS] {
    // SAFETY: the caller's promise, and no load passes the query's length.
    unsafe {
        let (mut sums, mut start) = ([[F::splat(0.0); 2]; ROWS], 0);
        // A distance is made in two parts, which take turns so that neither waits for its last addition.
        macro_rules! add {
            ($turn:expr, $load:expr) => {
                let q: F = $load(query.as_ptr().add(start));
                for row in 0..ROWS {
                    let (x, sums): (F, _) = ($load(rows[row].as_ptr().add(start)), &mut sums[row]);
                    if DISTANCE {
                        sums[$turn] = (q - x).mul_add(q - x, sums[$turn]);
                    } else {
                        *sums = [q.mul_add(x, sums[0]), x.mul_add(x, sums[1])];
                    }
                }
                start += F::WIDTH;
            };
        }
        while start + 2 * F::WIDTH <= query.len() {
            add!(0, F::load);
            add!(1, F::load);
        }
        if start + F::WIDTH <= query.len() {
            add!(0, F::load);
        }
        while start < query.len() {
            add!(1, |from| F::load_first(from, query.len() - start));
        }
        let mut totals = [[0.0; 2]; ROWS];
        for row in 0..ROWS {
            let [first, second] = sums[row];
            totals[row] = if DISTANCE { [0.0, total(first + second)] } else { [total(first), total(second)] };
        }
        totals
    }
}

#[inline(always)]
fn total<F: Floats>(mut lanes: F) -> f32 {
    for level in (0..F::WIDTH.ilog2()).rev() {
        lanes = lanes + lanes.swap(1 << level);
    }
    lanes.first()
}
