//! Logarithms, powers and angles without branches, so that they fill vector registers.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

use crate::backend::cpu::kernels::Floats;

/// What adding one to the exponent adds to an f32's bits.
const EXPONENT_STEP: f32 = (1 << 23) as f32;

/// The coefficients are in rising order.
#[inline(always)]
pub fn polynomial<F: Floats, const N: usize>(x: F, coefficients: [f32; N]) -> F {
    let mut value = x.constant(coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        value = value.mul_add(x, x.constant(coefficients[power]));
    }
    value
}

/// Within a few ulps for a normal positive `x`. Zero and subnormals give about −127.
#[inline(always)]
pub fn log2<F: Floats>(x: F) -> F {
    let exponent = x.sub_bits(x.constant(FRAC_1_SQRT_2)).and(x.constant(f32::from_bits(!0 << 23)));
    let (mantissa, one) = (x.sub_bits(exponent), x.constant(1.0));
    // The mantissa is within √2 of 1, and ln m = 2 atanh((m − 1) / (m + 1)).
    let s = (mantissa - one) / (mantissa + one);
    let series =
        polynomial(s * s, const { [2.0 * LOG2_E, 2.0 * LOG2_E / 3.0, 2.0 * LOG2_E / 5.0, 2.0 * LOG2_E / 7.0] });
    s.mul_add(series, exponent.int_value() * x.constant(1.0 / EXPONENT_STEP))
}

/// Within a few ulps up to 128, where it stops being finite. What is under −125, or NaN, is taken as that.
#[inline(always)]
pub fn exp2<F: Floats>(x: F) -> F {
    let (x, rounder) = (x.max(x.constant(-125.0)), x.constant(1.5 * EXPONENT_STEP));
    let whole = (x + rounder) - rounder;
    let series = [1.0, 1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0];
    polynomial((x - whole) * x.constant(LN_2), series).sub_bits((whole * x.constant(-EXPONENT_STEP)).int_bits())
}

/// 2 atan2(‖u − v‖, ‖u + v‖), from the two squares. Halving the angle twice leaves a tangent under 0.42.
#[inline(always)]
pub fn angle(apart: f32, together: f32) -> f32 {
    let (less, more) = if apart < together { (apart, together) } else { (together, apart) };
    let tangent = less.sqrt() / (more.sqrt() + (apart + together).sqrt());
    let z = tangent * tangent;
    let tail = 1.0 / 9.0 - z * (1.0 / 11.0 - z * (1.0 / 13.0));
    let acute = 4.0 * tangent * (1.0 - z * (1.0 / 3.0 - z * (1.0 / 5.0 - z * (1.0 / 7.0 - z * tail))));
    if apart < together { acute } else { PI - acute }
}
