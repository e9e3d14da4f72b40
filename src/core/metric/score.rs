//! The canonical score: the sequence of IEEE f64 operations that every backend repeats bit for bit.
//!
//! Each vector is *prepared* alone. Element `i` of a pair then gives a *term*, which is *combined* into lane
//! `i % LANES` in order of `i`. The lanes are folded by halves, and the *finish* rounds once to f32. Nothing is fused.
//! `cuda/score.cuh` and `cuda/score_any.cuh` are the same sequence.
//!
//! Squares of f32 values, and the product of two sums of them, neither overflow nor vanish in f64.

use bytemuck::{Pod, Zeroable};

use super::Metric;
use super::elementary::{angle, exp, ln, series};
use crate::core::vector::{RUN, Vector};

pub const LANES: usize = 32;

/// What a metric needs to know of one vector as a whole.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Prepared {
    /// The mean for Pearson, and otherwise 0.
    pub shift: f64,
    /// What gives the shifted vector a norm or a sum of 1, if the metric normalises and it can, and otherwise 1.
    pub factor: f64,
    /// The square norm of the shifted vector for cosine, Pearson and angular, and otherwise 0.
    pub square: f64,
}

impl Prepared {
    pub const AS_IT_IS: Self = Self { shift: 0.0, factor: 1.0, square: 0.0 };

    /// For a vector whose square norm is `square` once `shift` is taken off it.
    #[inline(always)]
    pub fn unit(shift: f64, square: f64) -> Self {
        Self { shift, factor: if square > 0.0 { 1.0 / square.sqrt() } else { 1.0 }, square }
    }
}

/// These are all inlined, so that they take their caller's instruction set and lose the arms of a constant metric.
impl Metric {
    #[inline(always)]
    pub fn prepare(self, vector: Vector) -> Prepared {
        let mut prepared = Prepared::AS_IT_IS;
        if self == Self::Pearson || self.takes_distributions() {
            let [total, _] = fold(
                Self::Dot,
                [vector],
                #[inline(always)]
                |[x]| [x],
            );
            if self == Self::Pearson {
                // A constant vector's total is exact, so its square below is exactly 0.
                prepared.shift = total / vector.dim() as f64;
            } else if total > 0.0 {
                prepared.factor = 1.0 / total;
            }
        }
        if matches!(self, Self::Cosine | Self::Pearson | Self::Angular) {
            let shift = prepared.shift;
            let [square, _] = fold(
                Self::Dot,
                [vector],
                #[inline(always)]
                |[x]| [(x - shift) * (x - shift)],
            );
            prepared = Prepared::unit(shift, square);
        }
        prepared
    }

    /// An element of the vector that the metric compares in the end: centred, normalised or rooted.
    #[inline(always)]
    pub fn normalised(self, prepared: &Prepared, value: f64) -> f64 {
        let scaled = (value - prepared.shift) * prepared.factor;
        if self == Self::Hellinger { scaled.sqrt() } else { scaled }
    }

    /// What one pair of elements adds to each sum. Minkowski's is [`power_term`].
    #[inline(always)]
    fn term(self, query: &Prepared, row: &Prepared, q: f64, x: f64) -> [f64; 2] {
        let (u, v) = (self.normalised(query, q), self.normalised(row, x));
        let one_if = |holds: bool| if holds { 1.0 } else { 0.0 };
        match self {
            Self::Cosine | Self::Dot | Self::Pearson => [(q - query.shift) * (x - row.shift), 0.0],
            Self::L2 | Self::SqL2 => [(q - x) * (q - x), 0.0],
            Self::L1 | Self::Chebyshev | Self::Minkowski => [(q - x).abs(), 0.0],
            Self::Angular => [(u - v) * (u - v), (u + v) * (u + v)],
            Self::Canberra => [ratio((q - x).abs(), q.abs() + x.abs()), 0.0],
            Self::BrayCurtis => [(q - x).abs(), (q + x).abs()],
            Self::JensenShannon => [divergence(u, v), 0.0],
            Self::Hellinger => [(u - v) * (u - v), 0.0],
            Self::Hamming => [one_if(q != x), 0.0],
            Self::Jaccard => [one_if((q != 0.0) != (x != 0.0)), one_if((q != 0.0) | (x != 0.0))],
        }
    }

    #[inline(always)]
    fn combine(self, sum: f64, term: f64) -> f64 {
        match self {
            Self::Chebyshev if sum > term => sum,
            Self::Chebyshev => term,
            _ => sum + term,
        }
    }

    /// The score from its sum. `other` is the product of the square norms for cosine and Pearson, the dimension for
    /// Hamming, the largest difference for Minkowski (whose sum has had its root taken), and otherwise the second sum.
    #[inline(always)]
    pub fn finish(self, sum: f64, other: f64) -> f32 {
        let score = match self {
            Self::Cosine | Self::Pearson if other == 0.0 => 0.0,
            Self::Cosine | Self::Pearson => (sum / other.sqrt()).clamp(-1.0, 1.0),
            Self::Dot | Self::SqL2 | Self::L1 | Self::Chebyshev | Self::Canberra => sum,
            Self::L2 => sum.sqrt(),
            Self::Minkowski => sum * other,
            Self::Angular => 2.0 * angle(sum, other),
            Self::JensenShannon | Self::Hellinger => (0.5 * sum).sqrt(),
            Self::BrayCurtis | Self::Hamming | Self::Jaccard => ratio(sum, other),
        };
        // Adding zero turns -0 into +0, so that equal scores have equal bits.
        score as f32 + 0.0
    }

    /// The score of two vectors of one dimension whose values are in the metric's domain. `power` is Minkowski's.
    ///
    /// This is the definition, which tuned kernels repeat in their own ways. It holds a loop for each metric, so call
    /// it from one place.
    #[inline(always)]
    pub fn score(self, power: f64, (query, of_query): (Vector, &Prepared), (row, of_row): (Vector, &Prepared)) -> f32 {
        macro_rules! sums {
            ($metric:ident, $count:literal) => {
                fold::<2, $count>(
                    Self::$metric,
                    [query, row],
                    #[inline(always)]
                    |[q, x]| *Self::$metric.term(of_query, of_row, q, x).first_chunk().expect("one sum or two"),
                )
            };
        }
        let [sum, second] = match self {
            Self::Cosine | Self::Dot | Self::Pearson => sums!(Pearson, 1),
            Self::L2 | Self::SqL2 => sums!(SqL2, 1),
            Self::L1 => sums!(L1, 1),
            Self::Chebyshev | Self::Minkowski => sums!(Chebyshev, 1),
            Self::Angular => sums!(Angular, 2),
            Self::Canberra => sums!(Canberra, 1),
            Self::BrayCurtis => sums!(BrayCurtis, 2),
            Self::JensenShannon => sums!(JensenShannon, 1),
            Self::Hellinger => sums!(Hellinger, 1),
            Self::Hamming => sums!(Hamming, 1),
            Self::Jaccard => sums!(Jaccard, 2),
        };
        let (sum, other) = match self {
            Self::Cosine | Self::Pearson => (sum, of_query.square * of_row.square),
            Self::Hamming => (sum, query.dim() as f64),
            Self::Minkowski if sum > 0.0 => {
                let [powers, _] = fold(
                    Self::Minkowski,
                    [query, row],
                    #[inline(always)]
                    |[q, x]| [power_term((q - x).abs(), sum, power)],
                );
                (exp(ln(powers) / power), sum)
            }
            _ => (sum, second),
        };
        self.finish(sum, other)
    }

    #[cfg(test)]
    pub fn score_alone(self, power: f64, query: &[f32], row: &[f32]) -> f32 {
        let (query, row) = (Vector::of(query), Vector::of(row));
        self.score(power, (query, &self.prepare(query)), (row, &self.prepare(row)))
    }
}

/// A quotient, with 0 / 0 as 0.
#[inline(always)]
fn ratio(above: f64, below: f64) -> f64 {
    if above == 0.0 { 0.0 } else { above / below }
}

/// Differences are taken as shares of the largest, `peak`, so that no exponent overflows the sum or empties it.
#[inline(always)]
fn power_term(difference: f64, peak: f64, power: f64) -> f64 {
    let term = exp(power * ln(difference / peak));
    if difference == 0.0 { 0.0 } else { term }
}

/// `p ln(p / m) + q ln(q / m)`, with `m` their mean. Where the two would cancel it is a series in `(p − q) / (p + q)`.
#[inline(always)]
fn divergence(p: f64, q: f64) -> f64 {
    let mean = 0.5 * (p + q);
    let gap = ratio(p - q, p + q);
    let near = mean * (gap * gap) * series(gap * gap, [1.0, 6.0, 15.0, 28.0, 45.0, 66.0, 91.0, 120.0]);
    let far = p * ln(p / mean) + q * ln(q / mean);
    if gap.abs() < 0.125 { near } else { far }
}

/// Combines, as `metric` does, each of the terms that the vectors' elements give. A sum that is not asked for is 0.
#[inline(always)]
fn fold<const VECTORS: usize, const SUMS: usize>(
    metric: Metric,
    vectors: [Vector; VECTORS],
    term: impl Fn([f64; VECTORS]) -> [f64; SUMS],
) -> [f64; 2] {
    let (mut lanes, mut spaces) = ([[0.0; LANES]; SUMS], [[0.0; RUN]; VECTORS]);
    for start in (0..vectors[0].dim()).step_by(RUN) {
        let mut runs: [&[f32]; VECTORS] = [&[]; VECTORS];
        for ((run, vector), space) in runs.iter_mut().zip(vectors).zip(&mut spaces) {
            *run = vector.run(start, space);
        }
        for first in (0..runs[0].len()).step_by(LANES) {
            let (count, mut blocks) = (LANES.min(runs[0].len() - first), runs);
            for block in &mut blocks {
                *block = &block[first..][..count];
            }
            for lane in 0..count {
                let mut values = [0.0; VECTORS];
                for (value, block) in values.iter_mut().zip(blocks) {
                    *value = block[lane].into();
                }
                for (lanes, term) in lanes.iter_mut().zip(term(values)) {
                    lanes[lane] = metric.combine(lanes[lane], term);
                }
            }
        }
    }
    let mut sums = [0.0; 2];
    for (sum, lanes) in sums.iter_mut().zip(lanes) {
        *sum = fold_lanes(metric, lanes);
    }
    sums
}

#[inline(always)]
fn fold_lanes(metric: Metric, lanes: [f64; LANES]) -> f64 {
    let half: [f64; 16] = std::array::from_fn(|lane| metric.combine(lanes[lane], lanes[lane + 16]));
    let quarter: [f64; 8] = std::array::from_fn(|lane| metric.combine(half[lane], half[lane + 8]));
    let eighth: [f64; 4] = std::array::from_fn(|lane| metric.combine(quarter[lane], quarter[lane + 4]));
    metric.combine(metric.combine(eighth[0], eighth[2]), metric.combine(eighth[1], eighth[3]))
}

#[inline(always)]
pub fn square_norm(vector: &[f32]) -> f64 {
    // Seeing the same slice twice, the compiler gives up on vectorising the sum.
    sum(vector, std::hint::black_box(vector), |q, x| q * x)
}

/// The canonical sum of a `term` that is 0 for two zeros, with the lanes in registers.
#[inline(always)]
pub fn sum(left: &[f32], right: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut lanes = [0.0; LANES];
    let (left_blocks, left_tail) = left.as_chunks::<LANES>();
    let (right_blocks, right_tail) = right.as_chunks::<LANES>();
    for (a, b) in left_blocks.iter().zip(right_blocks) {
        for lane in 0..LANES {
            lanes[lane] += term(a[lane].into(), b[lane].into());
        }
    }
    if !left_tail.is_empty() {
        let (mut a, mut b) = ([0.0; LANES], [0.0; LANES]);
        a[..left_tail.len()].copy_from_slice(left_tail);
        b[..right_tail.len()].copy_from_slice(right_tail);
        for lane in 0..LANES {
            lanes[lane] += term(a[lane].into(), b[lane].into());
        }
    }
    fold_lanes(Metric::Dot, lanes)
}
