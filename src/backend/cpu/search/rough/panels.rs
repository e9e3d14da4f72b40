//! The f32 screen for many queries at once, with a query in each lane. The multipliers limit the speed.
//!
//! The queries are transposed once into *panels* of two vectors. A few rows, read as they are stored, then meet each
//! panel in turn, with all their sums in registers. A sum takes its terms one after another, so its error is that of a
//! single lane. A row's norm is found in f64, and adds nothing to it.

use super::{Rough, TRUSTED, error};
use crate::backend::cpu::kernels::{CACHE_LINE, Floats, Kernels, WithFloats, prefetch};
use crate::backend::search_ops::{Format, TILE_ROWS};
use crate::core::alloc;
use crate::core::metric::{Metric, square_norm};

const VECTORS: usize = 2;
const ROWS: usize = 6;
const LINE: usize = CACHE_LINE / size_of::<f32>();
/// The queries in the widest set's panel.
const WIDEST: usize = VECTORS * LINE;
/// Panels of longer queries would not stay in the cache.
const MAX_DIM: u32 = 4096;
/// The time that [`Rough::keep`] takes for a pair, in units of a panel's for a product. A distance takes a panel two.
const SINGLE_COST: usize = 5;

pub struct Panels {
    kernels: Kernels,
    metric: Metric,
    dim: usize,
    /// From `start`, which is that of a cache line: each panel's first elements, then its second, and so on.
    values: Vec<f32>,
    start: usize,
}

fn width(kernels: Kernels) -> usize {
    VECTORS * kernels.float_lanes()
}

impl Panels {
    /// Whether meeting each of `rows` with every one of `queries` is quicker than taking just `pairs` singly.
    pub fn repay(kernels: Kernels, format: Format, queries: usize, rows: usize, pairs: usize) -> bool {
        let (lanes, cost) = (queries.next_multiple_of(width(kernels)), if format.metric.is_distance() { 2 } else { 1 });
        format.dim <= MAX_DIM && pairs * SINGLE_COST >= rows * lanes * cost
    }

    /// `None` if the host has no room to spare.
    pub fn new<'q>(
        kernels: Kernels,
        metric: Metric,
        dim: usize,
        queries: impl ExactSizeIterator<Item = &'q [f32]>,
    ) -> Option<Self> {
        let width = width(kernels);
        let mut values = alloc::filled(0.0, queries.len().next_multiple_of(width) * dim + LINE).ok()?;
        let start = values.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<f32>();
        for (number, query) in queries.enumerate() {
            let lane = values[start + number / width * width * dim + number % width..].iter_mut().step_by(width);
            lane.zip(query).for_each(|(place, &value)| *place = value);
        }
        Some(Self { kernels, metric, dim, values, start })
    }

    /// Clears the bits in each query's item of `wanted` whose rows cannot reach its threshold. A query with no
    /// [`Rough`] keeps them all. `row` gives the row at a bit's place.
    pub fn keep<'r>(&self, roughs: &[Option<Rough>], wanted: &mut [u128], row: impl Fn(usize) -> &'r [f32]) {
        assert!(roughs.len() * self.dim <= self.values.len() - LINE);
        self.kernels.with_floats(Keep { panels: self, roughs, wanted, row });
    }
}

/// A panel's queries. A row loses if its bound is under the floor.
#[derive(Clone)]
struct Limits {
    norms: [f64; WIDEST],
    floors: [f64; WIDEST],
    /// A bit for each row that has not lost.
    kept: [u128; WIDEST],
}

/// What makes a row's bound from a sum: `scale × sum + slack × ‖q‖`. For cosine, bound and floor are both times ‖q‖.
#[derive(Clone, Copy)]
struct Bound {
    scale: f64,
    slack: f64,
}

impl Bound {
    #[inline(always)]
    fn of(metric: Metric, row: &[f32]) -> Self {
        let error = error(row.len(), 1);
        if metric.is_distance() {
            return Self { scale: -0.5 * (1.0 - error), slack: 0.0 };
        }
        let square = square_norm(row);
        match metric {
            // NaN is under no floor.
            _ if !TRUSTED.contains(&(square as f32)) => Self { scale: f64::NAN, slack: 0.0 },
            Metric::Cosine => Self { scale: square.sqrt().recip(), slack: error },
            _ => Self { scale: 1.0, slack: error * square.sqrt() },
        }
    }
}

struct Keep<'a, 'q, R> {
    panels: &'a Panels,
    roughs: &'a [Option<Rough<'q>>],
    wanted: &'a mut [u128],
    row: R,
}

impl<'r, R: Fn(usize) -> &'r [f32]> WithFloats for Keep<'_, '_, R> {
    #[inline(always)]
    unsafe fn run<F: Floats>(self) {
        // SAFETY: the caller has the instructions.
        unsafe { if self.panels.metric.is_distance() { self.sweep::<F, true>() } else { self.sweep::<F, false>() } }
    }
}

impl<'r, R: Fn(usize) -> &'r [f32]> Keep<'_, '_, R> {
    #[inline(always)]
    unsafe fn sweep<F: Floats, const DISTANCE: bool>(self) {
        let (&Panels { metric, dim, ref values, start, .. }, width) = (self.panels, VECTORS * F::WIDTH);
        let unused = Limits { norms: [0.0; WIDEST], floors: [f64::INFINITY; WIDEST], kept: [0; WIDEST] };
        let (mut limits, mut any) = (vec![unused; self.roughs.len().div_ceil(width)], 0);
        for (query, (rough, wanted)) in self.roughs.iter().zip(&*self.wanted).enumerate() {
            let (limits, lane) = (&mut limits[query / width], query % width);
            let Some(Rough { norm, floor, .. }) = *rough else {
                limits.kept[lane] = u128::MAX;
                continue;
            };
            (limits.norms[lane], any) = (norm, any | wanted);
            limits.floors[lane] = if metric == Metric::Cosine { floor * norm } else { floor };
        }
        let places = Vec::from_iter((0..TILE_ROWS).filter(|place| any >> place & 1 == 1));
        // The last row stands in for any that are missing.
        let rows_from = |first: usize| -> [&[f32]; ROWS] {
            std::array::from_fn(|row| &(self.row)(places[(first + row).min(places.len() - 1)])[..dim])
        };
        for first in (0..places.len()).step_by(ROWS) {
            let (rows, next) = (rows_from(first), rows_from(first + ROWS));
            let mut bounds = [Bound { scale: 0.0, slack: 0.0 }; ROWS];
            for (bound, row) in bounds.iter_mut().zip(rows) {
                *bound = Bound::of(metric, row);
            }
            for (panel, limits) in values[start..].chunks_exact(width * dim).zip(&mut limits) {
                // SAFETY: the caller has the instructions, and the panel and the rows are of `dim` elements.
                let sums = unsafe { sums::<F, DISTANCE>(panel, rows, next) };
                for ((sums, bound), &place) in sums.iter().zip(bounds).zip(&places[first..]) {
                    limits.test::<DISTANCE>(&sums[..width], bound, place);
                }
            }
        }
        for (query, wanted) in self.wanted.iter_mut().enumerate() {
            *wanted &= limits[query / width].kept[query % width];
        }
    }
}

impl Limits {
    #[inline(always)]
    fn test<const DISTANCE: bool>(&mut self, sums: &[f32], Bound { scale, slack }: Bound, place: usize) {
        let (mut loses, mut all) = ([true; WIDEST], true);
        for (lane, &sum) in sums.iter().enumerate() {
            let trusted = !DISTANCE | ((sum >= *TRUSTED.start()) & (sum <= *TRUSTED.end()));
            loses[lane] = trusted & (scale * f64::from(sum) + slack * self.norms[lane] < self.floors[lane]);
            all &= loses[lane];
        }
        if !all {
            self.kept.iter_mut().zip(loses).for_each(|(kept, loses)| *kept |= u128::from(!loses) << place);
        }
    }
}

/// Each row's product with each of the panel's queries, or else their squared distance. Prefetches the `next` rows.
///
/// # Safety
/// The processor has `F`'s instructions, all the rows are of one length, and the panel has `VECTORS` vectors
/// for each element.
#[inline(always)]
unsafe fn sums<F: Floats, const DISTANCE: bool>(
    panel: &[f32],
    rows: [&[f32]; ROWS],
    next: [&[f32]; ROWS],
) -> [[f32; WIDEST]; ROWS] {
    // SAFETY: the caller's promise.
    unsafe {
        let (mut sums, dim) = ([[F::splat(0.0); VECTORS]; ROWS], rows[0].len());
        for line in (0..dim).step_by(LINE) {
            for row in next {
                prefetch(row.as_ptr().add(line));
            }
            for element in line..dim.min(line + LINE) {
                let at = panel.as_ptr().add(element * VECTORS * F::WIDTH);
                let queries: [F; VECTORS] = [F::load(at), F::load(at.add(F::WIDTH))];
                for row in 0..ROWS {
                    let x = F::splat(*rows[row].get_unchecked(element));
                    for (sum, q) in sums[row].iter_mut().zip(queries) {
                        *sum = if DISTANCE { (q - x).mul_add(q - x, *sum) } else { q.mul_add(x, *sum) };
                    }
                }
            }
        }
        let mut totals = [[0.0; WIDEST]; ROWS];
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                sums[row][vector].store(&mut totals[row][vector * F::WIDTH..]);
            }
        }
        totals
    }
}
