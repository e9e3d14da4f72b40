//! Eight f64 that are worked on together. Only exact products are fused, so every type gives the same bits.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

pub const WIDTH: usize = 8;

/// Arithmetic needs the processor to have the type's instructions.
pub trait Doubles: Copy {
    /// How many sums of one of these a kernel can keep in registers, beside their operands.
    const SUMS: usize;

    fn new(values: [f64; WIDTH]) -> Self;
    fn values(self) -> [f64; WIDTH];
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn sub(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    /// For factors that were f32, whose product is exact.
    unsafe fn add_product(self, a: Self, b: Self) -> Self;
}

/// Work that is written once for every type of [`Doubles`]: see [`super::Kernels::with_doubles`].
pub trait WithDoubles {
    /// It and its hot callees are marked `inline(always)`.
    ///
    /// # Safety
    /// The processor has `D`'s instructions, and whatever else the work asks.
    unsafe fn run<D: Doubles>(self);
}

/// Defines a type that is `$parts` registers of `$register`.
macro_rules! doubles {
    ($name:ident, [$register:ty; $parts:literal], $sums:literal, $add_product:expr, $($method:ident: $operation:path),*) => {
        #[derive(Clone, Copy)]
        pub struct $name([$register; $parts]);

        impl Doubles for $name {
            const SUMS: usize = $sums;

            #[inline(always)]
            fn new(values: [f64; WIDTH]) -> Self {
                // SAFETY: both are eight f64.
                unsafe { std::mem::transmute::<[f64; WIDTH], Self>(values) }
            }

            #[inline(always)]
            fn values(self) -> [f64; WIDTH] {
                // SAFETY: both are eight f64.
                unsafe { std::mem::transmute::<Self, [f64; WIDTH]>(self) }
            }

            #[inline(always)]
            #[allow(unused_unsafe)]
            unsafe fn add_product(mut self, a: Self, b: Self) -> Self {
                for part in 0..$parts {
                    // SAFETY: the caller has the instructions.
                    self.0[part] = unsafe { $add_product(a.0[part], b.0[part], self.0[part]) };
                }
                self
            }

            $(
                #[inline(always)]
                #[allow(unused_unsafe)]
                unsafe fn $method(mut self, other: Self) -> Self {
                    for part in 0..$parts {
                        // SAFETY: the caller has the instruction.
                        self.0[part] = unsafe { $operation(self.0[part], other.0[part]) };
                    }
                    self
                }
            )*
        }
    };
}

#[cfg(not(target_arch = "x86_64"))]
doubles!(Baseline, [f64; 8], 2, |a: f64, b: f64, sum: f64| a * b + sum,
    add: std::ops::Add::add, sub: std::ops::Sub::sub, mul: std::ops::Mul::mul);
#[cfg(target_arch = "x86_64")]
doubles!(Baseline, [__m128d; 4], 2, |a, b, sum| _mm_add_pd(_mm_mul_pd(a, b), sum),
    add: _mm_add_pd, sub: _mm_sub_pd, mul: _mm_mul_pd);
#[cfg(target_arch = "x86_64")]
doubles!(Avx, [__m256d; 2], 4, _mm256_fmadd_pd, add: _mm256_add_pd, sub: _mm256_sub_pd, mul: _mm256_mul_pd);
#[cfg(target_arch = "x86_64")]
doubles!(Avx512, [__m512d; 1], 8, _mm512_fmadd_pd, add: _mm512_add_pd, sub: _mm512_sub_pd, mul: _mm512_mul_pd);
