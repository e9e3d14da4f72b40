//! Metrics and their canonical scores: the sequence of IEEE operations that every backend repeats bit for bit.
//!
//! Element `i` adds its term to lane `i % LANES`, in order of `i`, in f64. The lanes are folded by halves, and
//! [`Metric::finish`] rounds once to f32. `cuda/score.cuh` is the same sequence.

use super::stored::Value;

pub const LANES: usize = 32;

/// The discriminants are shared with `cuda/search.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Metric {
    Cosine = 0,
    Dot = 1,
    L2 = 2,
    SqL2 = 3,
}

impl Metric {
    /// Whether a smaller score is a better one.
    pub fn is_distance(self) -> bool {
        matches!(self, Self::L2 | Self::SqL2)
    }

    /// The score of an empty slot.
    pub fn worst(self) -> f32 {
        if self.is_distance() { f32::INFINITY } else { f32::NEG_INFINITY }
    }

    /// The score of `row` for `query`. `query_square` is [`square_norm`] of the query.
    ///
    /// This is the definition. The backends' kernels repeat it in their own ways.
    #[cfg(test)]
    pub fn score(self, query: &[f32], query_square: f64, row: &[impl Value]) -> f32 {
        match self {
            Self::Cosine => self.finish(sum(query, row, product), query_square * square_norm(row)),
            Self::Dot => self.finish(sum(query, row, product), 0.0),
            Self::L2 | Self::SqL2 => self.finish(sum(query, row, |q, x| (q - x) * (q - x)), 0.0),
        }
    }

    /// The score from its canonical sum and, for cosine, the product of the two square norms.
    ///
    /// Squares of f32 values, and the product of two sums of them, neither overflow nor vanish in f64.
    #[inline(always)]
    pub fn finish(self, sum: f64, squares: f64) -> f32 {
        let score = match self {
            Self::Cosine if squares == 0.0 => 0.0,
            Self::Cosine => (sum / squares.sqrt()).clamp(-1.0, 1.0),
            Self::L2 => sum.sqrt(),
            Self::Dot | Self::SqL2 => sum,
        };
        // Adding zero turns -0 into +0, so that equal scores have equal bits.
        score as f32 + 0.0
    }

    /// What a vector is multiplied by before the screen sees it: cosine screens unit vectors.
    pub fn screen_factor(self, square_norm: f64) -> f64 {
        if self == Self::Cosine && square_norm > 0.0 { square_norm.sqrt().recip() } else { 1.0 }
    }
}

#[inline(always)]
pub fn square_norm(vector: &[impl Value]) -> f64 {
    // Seeing the same slice twice, the compiler gives up on vectorising the sum.
    sum(vector, std::hint::black_box(vector), product)
}

#[inline(always)]
fn product(q: f64, x: f64) -> f64 {
    q * x
}

/// The canonical sum of `term` over the pairs of elements.
#[inline(always)]
pub fn sum<L: Value, R: Value>(left: &[L], right: &[R], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut lanes = [0.0; LANES];
    let (left_blocks, left_tail) = left.as_chunks::<LANES>();
    let (right_blocks, right_tail) = right.as_chunks::<LANES>();
    for (a, b) in left_blocks.iter().zip(right_blocks) {
        for lane in 0..LANES {
            lanes[lane] += term(a[lane].widen(), b[lane].widen());
        }
    }
    if !left_tail.is_empty() {
        // A term of two zeros is zero, so padding changes nothing, and it keeps the lanes in registers.
        let (mut a, mut b) = ([L::zeroed(); LANES], [R::zeroed(); LANES]);
        a[..left_tail.len()].copy_from_slice(left_tail);
        b[..right_tail.len()].copy_from_slice(right_tail);
        for lane in 0..LANES {
            lanes[lane] += term(a[lane].widen(), b[lane].widen());
        }
    }
    let half: [f64; 16] = std::array::from_fn(|lane| lanes[lane] + lanes[lane + 16]);
    let quarter: [f64; 8] = std::array::from_fn(|lane| half[lane] + half[lane + 8]);
    let eighth: [f64; 4] = std::array::from_fn(|lane| quarter[lane] + quarter[lane + 4]);
    (eighth[0] + eighth[2]) + (eighth[1] + eighth[3])
}
