//! Every metric's score in f64, as the manual gives it, with the maths library's logarithm, power and angle.

use simsheaf::ffi::*;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
pub enum Metric {
    Cosine = SIMSHEAF_METRIC_COSINE,
    Dot = SIMSHEAF_METRIC_DOT,
    Pearson = SIMSHEAF_METRIC_PEARSON,
    L2 = SIMSHEAF_METRIC_L2,
    SqL2 = SIMSHEAF_METRIC_SQL2,
    L1 = SIMSHEAF_METRIC_L1,
    Chebyshev = SIMSHEAF_METRIC_CHEBYSHEV,
    Minkowski = SIMSHEAF_METRIC_MINKOWSKI,
    Angular = SIMSHEAF_METRIC_ANGULAR,
    Canberra = SIMSHEAF_METRIC_CANBERRA,
    BrayCurtis = SIMSHEAF_METRIC_BRAYCURTIS,
    JensenShannon = SIMSHEAF_METRIC_JENSENSHANNON,
    Hellinger = SIMSHEAF_METRIC_HELLINGER,
    Hamming = SIMSHEAF_METRIC_HAMMING,
    Jaccard = SIMSHEAF_METRIC_JACCARD,
}

use Metric::*;

pub const ALL_METRICS: [Metric; 15] = [
    Cosine,
    Dot,
    Pearson,
    L2,
    SqL2,
    L1,
    Chebyshev,
    Minkowski,
    Angular,
    Canberra,
    BrayCurtis,
    JensenShannon,
    Hellinger,
    Hamming,
    Jaccard,
];

/// Minkowski's, unless a case gives its own.
pub const EXPONENT: f64 = 3.2;

impl Metric {
    pub fn is_distance(self) -> bool {
        !matches!(self, Cosine | Dot | Pearson)
    }

    pub fn takes_bits(self) -> bool {
        matches!(self, Hamming | Jaccard)
    }

    pub fn takes_negatives(self) -> bool {
        !matches!(self, JensenShannon | Hellinger)
    }

    /// Whether all the values are in its domain.
    pub fn takes(self, values: &[f32]) -> bool {
        values.iter().all(|&value| value.is_finite() && (value >= 0.0 || self.takes_negatives()))
    }

    /// The values, with no sign if it takes none.
    pub fn fitted(self, values: &[f32]) -> Vec<f32> {
        values.iter().map(|&value| if self.takes_negatives() { value } else { value.abs() }).collect()
    }

    /// The screen that suits it.
    pub fn screen(self) -> u32 {
        let is_product = matches!(self, Cosine | Dot | Pearson | L2 | SqL2 | Angular | Hellinger);
        if is_product { SIMSHEAF_SCREEN_INT8 } else { SIMSHEAF_SCREEN_DIRECT }
    }

    /// What the options' `exponent` is set to.
    pub fn exponent(self) -> f64 {
        if self == Minkowski { EXPONENT } else { 2.0 }
    }

    /// The score by sequential sums, or NaN outside the domain.
    pub fn plain(self, query: &[f32], row: &[f32]) -> f64 {
        self.plain_with(EXPONENT, query, row)
    }

    pub fn plain_with(self, exponent: f64, query: &[f32], row: &[f32]) -> f64 {
        if self.takes(query) && self.takes(row) { self.score::<1>(exponent, query, row) } else { f64::NAN }
    }

    /// The score that a search gives.
    pub fn canonical(self, query: &[f32], row: &[f32]) -> f32 {
        let score = self.score::<32>(EXPONENT, query, row) as f32;
        if score == 0.0 { 0.0 } else { score }
    }

    fn score<const LANES: usize>(self, exponent: f64, q: &[f32], x: &[f32]) -> f64 {
        let dim = q.len() as f64;
        let ratio = |above: f64, below: f64| if above == 0.0 { 0.0 } else { above / below };
        let inverse = |size: f64| if size > 0.0 { 1.0 / size } else { 0.0 };
        let total = |vector| sum::<LANES>(vector, vector, |a, _| a);
        let square = |vector, mean: f64| sum::<LANES>(vector, vector, |a, _| (a - mean) * (a - mean));
        let peak = || q.iter().zip(x).map(|(&a, &b)| (f64::from(a) - f64::from(b)).abs()).fold(0.0, f64::max);
        let count = |holds: fn(f64, f64) -> bool| sum::<LANES>(q, x, |a, b| f64::from(holds(a, b)));
        match self {
            Cosine | Pearson => {
                let [m, n] = [q, x].map(|vector| if self == Pearson { total(vector) / dim } else { 0.0 });
                let product = sum::<LANES>(q, x, |a, b| (a - m) * (b - n));
                ratio(product, (square(q, m) * square(x, n)).sqrt()).clamp(-1.0, 1.0)
            }
            Dot => sum::<LANES>(q, x, |a, b| a * b),
            L2 => sum::<LANES>(q, x, |a, b| (a - b) * (a - b)).sqrt(),
            SqL2 => sum::<LANES>(q, x, |a, b| (a - b) * (a - b)),
            L1 => sum::<LANES>(q, x, |a, b| (a - b).abs()),
            Chebyshev => peak(),
            Minkowski => {
                let peak = peak();
                peak * sum::<LANES>(q, x, |a, b| ratio((a - b).abs(), peak).powf(exponent)).powf(1.0 / exponent)
            }
            Angular => {
                let [f, g] = [q, x].map(|vector| inverse(square(vector, 0.0).sqrt()));
                let norm = |g: f64| sum::<LANES>(q, x, |a, b| (a * f + b * g) * (a * f + b * g)).sqrt();
                2.0 * norm(-g).atan2(norm(g))
            }
            Canberra => sum::<LANES>(q, x, |a, b| ratio((a - b).abs(), a.abs() + b.abs())),
            BrayCurtis => ratio(sum::<LANES>(q, x, |a, b| (a - b).abs()), sum::<LANES>(q, x, |a, b| (a + b).abs())),
            JensenShannon | Hellinger => {
                let [f, g] = [q, x].map(|vector| inverse(total(vector)));
                let term =
                    |p: f64, r: f64| if self == Hellinger { (p.sqrt() - r.sqrt()).powi(2) } else { entropy(p, r) };
                (sum::<LANES>(q, x, |a, b| term(a * f, b * g)) / 2.0).sqrt()
            }
            Hamming => count(|a, b| a != b) / dim,
            Jaccard => ratio(count(|a, b| (a != 0.0) != (b != 0.0)), count(|a, b| a != 0.0 || b != 0.0)),
        }
    }
}

/// Element i goes to lane i % LANES, and the lanes are folded by halves.
fn sum<const LANES: usize>(left: &[f32], right: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let (mut lanes, mut half) = ([0.0; LANES], LANES / 2);
    for (left, right) in left.chunks(LANES).zip(right.chunks(LANES)) {
        for ((lane, &a), &b) in lanes.iter_mut().zip(left).zip(right) {
            *lane += term(a.into(), b.into());
        }
    }
    while half > 0 {
        (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
        half /= 2;
    }
    lanes[0]
}

/// p ln(p / m) + r ln(r / m), with m their mean, in a form that does not cancel when they are close.
fn entropy(p: f64, r: f64) -> f64 {
    let (mean, gap) = ((p + r) / 2.0, (p - r).abs() / (p + r));
    if gap < 0.5 {
        return mean * ((-gap * gap).ln_1p() + 2.0 * gap * gap.atanh());
    }
    [p, r].map(|share| if share > 0.0 { share * (share / mean).ln() } else { 0.0 }).iter().sum()
}
