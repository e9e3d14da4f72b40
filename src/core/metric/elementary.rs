//! A logarithm, an exponential and an angle made of correctly rounded operations alone, so that they give the same bits
//! everywhere, as no two maths libraries do. They have no branches, so loops over them vectorise.
//! `cuda/elementary.cuh` is the same sequence.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding this leaves the nearest integer in the low bits.
const SHIFT: f64 = (3u64 << 51) as f64;

/// `Σ xᵏ / divisors[k]`, by Horner's rule on the rounded reciprocals.
#[inline(always)]
pub fn series<const TERMS: usize>(x: f64, divisors: [f64; TERMS]) -> f64 {
    let mut sum = 1.0 / divisors[TERMS - 1];
    for term in (0..TERMS - 1).rev() {
        sum = sum * x + 1.0 / divisors[term];
    }
    sum
}

/// For a positive normal `x`. It is finite at 0, so that `0 · ln 0` is 0.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // x = 2^exponent · m, with m from √½ to √2.
    let biased = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let m = f64::from_bits(x.to_bits().wrapping_sub(biased << 52).wrapping_add(1f64.to_bits()));
    let exponent = f64::from_bits(SHIFT.to_bits() + biased) - (SHIFT + 1023.0);
    let z = (m - 1.0) / (m + 1.0);
    exponent * LN_2 + (z + z) * series(z * z, [1.0, 3.0, 5.0, 7.0, 9.0, 11.0, 13.0, 15.0, 17.0, 19.0])
}

/// For `x` up to 700. Under −700 it is as at −700.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    const FACTORIALS: [f64; 13] =
        [1.0, 1.0, 2.0, 6.0, 24.0, 120.0, 720.0, 5040.0, 40320.0, 362_880.0, 3_628_800.0, 39_916_800.0, 479_001_600.0];
    let x = if x < -700.0 { -700.0 } else { x };
    let shifted = x * LOG2_E + SHIFT;
    series(x - (shifted - SHIFT) * LN_2, FACTORIALS) * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// `atan2(√y_square, √x_square)`, and 0 if both are 0.
#[inline(always)]
pub fn angle(y_square: f64, x_square: f64) -> f64 {
    let mut x = x_square.sqrt();
    // Adding the hypotenuse to x halves the angle.
    for _ in 0..4 {
        x += (x * x + y_square).sqrt();
    }
    let tangent = if x == 0.0 { 0.0 } else { y_square.sqrt() / x };
    16.0 * tangent * series(tangent * tangent, [1.0, -3.0, 5.0, -7.0, 9.0, -11.0, 13.0, -15.0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_maths_library() {
        let close = |got: f64, wanted: f64, ulps: f64| (got - wanted).abs() <= ulps * f64::EPSILON * wanted.abs();
        for step in -70_000..=70_000 {
            let x = f64::from(step) / 100.0;
            assert!(close(exp(x), x.exp(), 2.0 + x.abs()), "exp {x}");
            for y in [x.exp(), 1.0 + x / 1e3, 1.0 + x / 1e15] {
                assert!(close(ln(y), y.ln(), 3.0), "ln {y}");
            }
            let square = (x / 10.0).exp();
            assert!(close(angle(square, 1.0), square.sqrt().atan(), 4.0), "angle {square}");
        }
        assert_eq!([0.0 * ln(0.0), exp(0.0), angle(0.0, 0.0), angle(0.0, 4.0)], [0.0, 1.0, 0.0, 0.0]);
    }
}
