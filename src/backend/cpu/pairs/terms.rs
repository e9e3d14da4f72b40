//! Each metric's parts in f32: what a pair of elements adds, how partial sums merge, and the score that they give.
//!
//! Nothing is scaled beforehand. A sum that may have overflowed or lost too much to underflow gives [`UNSURE`].

use super::elementary::{angle, exp2, log2, polynomial};
use super::tile::UNSURE;
use crate::backend::cpu::kernels::Floats;
use crate::core::metric::Metric;

/// 2⁻⁸⁰. All the terms that underflow are together a negligible share of a sum as large as this.
const SOLID: f64 = f64::from_bits((1023 - 80) << 52);

/// Two zeros add nothing. A row with NaN or an infinity must not get a score.
pub trait Term: Copy {
    /// Whether the sums of two queries at once fit in registers.
    const LIGHT: bool = false;

    fn add<F: Floats>(self, sums: [F; 2], q: F, x: F) -> [F; 2];

    #[inline(always)]
    fn merge<F: Floats>(self, a: [F; 2], b: [F; 2]) -> [F; 2] {
        [a[0] + b[0], a[1] + b[1]]
    }

    #[inline(always)]
    fn merge_totals(self, a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
        [a[0] + b[0], a[1] + b[1]]
    }

    fn score(self, totals: [f64; 2], query_square: f64) -> f32;
}

#[inline(always)]
fn sure_if(sure: bool, score: f32) -> f32 {
    if sure { score } else { UNSURE }
}

#[inline(always)]
fn is_solid(sum: f64) -> bool {
    (SOLID..f64::INFINITY).contains(&sum)
}

/// 0, or NaN where `x` is not finite.
#[inline(always)]
fn taint<F: Floats>(x: F) -> F {
    x * x.constant(0.0)
}

#[derive(Clone, Copy)]
pub struct Dot;

impl Term for Dot {
    const LIGHT: bool = true;

    #[inline(always)]
    fn add<F: Floats>(self, [sum, unused]: [F; 2], q: F, x: F) -> [F; 2] {
        [q.mul_add(x, sum), unused]
    }

    /// Each product that underflows loses 2⁻¹⁵⁰ at most, and all of them less than the smallest normal f32.
    #[inline(always)]
    fn score(self, [sum, _]: [f64; 2], _: f64) -> f32 {
        sure_if(sum.is_finite(), Metric::Dot.finish(sum, 0.0))
    }
}

#[derive(Clone, Copy)]
pub struct Cosine;

impl Term for Cosine {
    #[inline(always)]
    fn add<F: Floats>(self, [product, square]: [F; 2], q: F, x: F) -> [F; 2] {
        [q.mul_add(x, product), x.mul_add(x, square)]
    }

    #[inline(always)]
    fn score(self, [product, square]: [f64; 2], query_square: f64) -> f32 {
        let sure = product.is_finite() && is_solid(square) && (is_solid(query_square) || query_square == 0.0);
        sure_if(sure, Metric::Cosine.finish(product, square * query_square))
    }
}

/// For L2, its square and Hellinger.
#[derive(Clone, Copy)]
pub struct Squares(pub Metric);

impl Term for Squares {
    const LIGHT: bool = true;

    #[inline(always)]
    fn add<F: Floats>(self, [sum, unused]: [F; 2], q: F, x: F) -> [F; 2] {
        [(q - x).mul_add(q - x, sum), unused]
    }

    #[inline(always)]
    fn score(self, [sum, _]: [f64; 2], _: f64) -> f32 {
        let sum_or_half = if self.0 == Metric::Hellinger { 0.5 * sum as f32 } else { sum as f32 };
        let score = if self.0 == Metric::SqL2 { sum_or_half } else { sum_or_half.sqrt() };
        sure_if(is_solid(sum) && score.is_finite(), score)
    }
}

#[derive(Clone, Copy)]
pub struct Angular;

impl Term for Angular {
    #[inline(always)]
    fn add<F: Floats>(self, [apart, together]: [F; 2], q: F, x: F) -> [F; 2] {
        [(q - x).mul_add(q - x, apart), (q + x).mul_add(q + x, together)]
    }

    #[inline(always)]
    fn score(self, [apart, together]: [f64; 2], _: f64) -> f32 {
        if apart == 0.0 { 0.0 } else { angle(apart as f32, together as f32) }
    }
}

#[derive(Clone, Copy)]
pub struct L1;

impl Term for L1 {
    const LIGHT: bool = true;

    #[inline(always)]
    fn add<F: Floats>(self, [sum, unused]: [F; 2], q: F, x: F) -> [F; 2] {
        [sum + (q - x).abs(), unused]
    }

    #[inline(always)]
    fn score(self, [sum, _]: [f64; 2], _: f64) -> f32 {
        sure_if(sum.is_finite(), sum as f32)
    }
}

#[derive(Clone, Copy)]
pub struct Chebyshev;

impl Term for Chebyshev {
    const LIGHT: bool = true;

    #[inline(always)]
    fn add<F: Floats>(self, [peak, unused]: [F; 2], q: F, x: F) -> [F; 2] {
        [peak.max_bits((q - x).abs()), unused]
    }

    #[inline(always)]
    fn merge<F: Floats>(self, a: [F; 2], b: [F; 2]) -> [F; 2] {
        [a[0].max_bits(b[0]), a[1]]
    }

    #[inline(always)]
    fn merge_totals(self, a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
        if a[0].to_bits() > b[0].to_bits() { a } else { b }
    }

    #[inline(always)]
    fn score(self, totals: [f64; 2], query_square: f64) -> f32 {
        L1.score(totals, query_square)
    }
}

/// It has the exponent. It keeps the largest difference so far, and the sum of the powers of the differences as shares
/// of that one, so no exponent overflows the sum or empties it.
#[derive(Clone, Copy)]
pub struct Minkowski(pub f64);

impl Term for Minkowski {
    #[inline(always)]
    fn add<F: Floats>(self, sums: [F; 2], q: F, x: F) -> [F; 2] {
        self.merge(sums, [(q - x).abs(), q.constant(1.0)])
    }

    #[inline(always)]
    fn merge<F: Floats>(self, a: [F; 2], b: [F; 2]) -> [F; 2] {
        let peak = a[0].max_bits(b[0]);
        let share = a[0].min_bits(b[0]) / peak.max_bits(peak.constant(f32::MIN_POSITIVE));
        let weight = exp2(log2(share) * peak.constant(self.0 as f32));
        [peak, peak.if_differs(a[0], a[1].mul_add(weight, b[1]), b[1].mul_add(weight, a[1]))]
    }

    #[inline(always)]
    fn merge_totals(self, a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
        let (high, low) = if a[0].to_bits() > b[0].to_bits() { (a, b) } else { (b, a) };
        if low[0] == 0.0 { high } else { [high[0], high[1] + low[1] * (low[0] / high[0]).powf(self.0)] }
    }

    #[inline(always)]
    fn score(self, [peak, sum]: [f64; 2], _: f64) -> f32 {
        sure_if(is_solid(peak) || peak == 0.0, peak as f32 * (sum as f32).powf(self.0.recip() as f32))
    }
}

#[derive(Clone, Copy)]
pub struct Canberra;

impl Term for Canberra {
    #[inline(always)]
    fn add<F: Floats>(self, [sum, unused]: [F; 2], q: F, x: F) -> [F; 2] {
        let (below, zero) = (q.abs() + x.abs(), q.constant(0.0));
        [sum + below.if_differs(zero, (q - x).abs() / below + taint(below), zero), unused]
    }

    #[inline(always)]
    fn score(self, totals: [f64; 2], query_square: f64) -> f32 {
        L1.score(totals, query_square)
    }
}

#[derive(Clone, Copy)]
pub struct BrayCurtis;

impl Term for BrayCurtis {
    #[inline(always)]
    fn add<F: Floats>(self, [above, below]: [F; 2], q: F, x: F) -> [F; 2] {
        [above + (q - x).abs(), below + (q + x).abs()]
    }

    #[inline(always)]
    fn score(self, [above, below]: [f64; 2], _: f64) -> f32 {
        sure_if((above + below).is_finite(), Metric::BrayCurtis.finish(above, below))
    }
}

/// With `t = |p − q| / (p + q)`, a term is `|p − q| t h / 2`, where `h = ((1 + t) ln(1 + t) + (1 − t) ln(1 − t)) / t²`.
/// Nothing cancels in that form. With `u = 1 − t`, the fit `h = P(u) + u log₂(u) Q(u)` is within 6e-6 of its value.
#[derive(Clone, Copy)]
pub struct JensenShannon;

impl Term for JensenShannon {
    #[inline(always)]
    fn add<F: Floats>(self, [sum, unused]: [F; 2], q: F, x: F) -> [F; 2] {
        let difference = (q - x).abs();
        let t = difference / (q + x).max(q.constant(f32::MIN_POSITIVE));
        let u = q.constant(1.0) - t;
        let smooth = polynomial(u, [1.386_287_2, 1.044_164, 0.036_103_506, -1.365_155_7, -0.101_404_22]);
        let h = (u * log2(u)).mul_add(polynomial(u, [0.688_790_4, 1.139_074_2, 0.517_981_47]), smooth);
        [(difference * t).mul_add(h, sum), unused]
    }

    #[inline(always)]
    fn score(self, [sum, _]: [f64; 2], _: f64) -> f32 {
        (0.25 * sum as f32).sqrt()
    }
}

/// It has the dimension.
#[derive(Clone, Copy)]
pub struct Hamming(pub f64);

impl Term for Hamming {
    const LIGHT: bool = true;

    #[inline(always)]
    fn add<F: Floats>(self, [count, unused]: [F; 2], q: F, x: F) -> [F; 2] {
        [count + q.if_differs(x, q.constant(1.0) + taint(x), q.constant(0.0)), unused]
    }

    #[inline(always)]
    fn score(self, [count, _]: [f64; 2], _: f64) -> f32 {
        Metric::Hamming.finish(count, self.0)
    }
}

#[derive(Clone, Copy)]
pub struct Jaccard;

impl Term for Jaccard {
    #[inline(always)]
    fn add<F: Floats>(self, [one, either]: [F; 2], q: F, x: F) -> [F; 2] {
        let (zero, set) = (q.constant(0.0), q.constant(1.0));
        let (q, x) = (q.if_differs(zero, set, zero), x.if_differs(zero, set + taint(x), zero));
        [one + (q - x).abs(), either + q.max(x)]
    }

    #[inline(always)]
    fn score(self, [one, either]: [f64; 2], _: f64) -> f32 {
        Metric::Jaccard.finish(one, either)
    }
}
