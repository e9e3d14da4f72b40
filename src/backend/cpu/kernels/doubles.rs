//! Eight f64 that are worked on together. Only exact products are fused, so every type gives the same bits.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

pub const WIDTH: usize = 8;

type Square = [[f32; WIDTH]; WIDTH];

/// Arithmetic needs the processor to have the type's instructions.
pub trait Doubles: Copy {
    /// How many sums of one of these a kernel can keep in registers, beside their operands.
    const SUMS: usize;

    fn new(values: [f64; WIDTH]) -> Self;
    fn values(self) -> [f64; WIDTH];
    /// The columns of a square whose rows are given.
    unsafe fn transpose(rows: Square) -> [Self; WIDTH];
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
    ($name:ident, [$register:ty; $parts:literal], $sums:literal, $transpose:path, $add_product:expr, $($method:ident: $operation:path),*) => {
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
            unsafe fn transpose(rows: Square) -> [Self; WIDTH] {
                let mut wide = [[0.0; WIDTH]; WIDTH];
                // SAFETY: the caller has the instructions.
                for (wide, column) in wide.iter_mut().zip(unsafe { $transpose(rows) }) {
                    for lane in 0..WIDTH {
                        wide[lane] = column[lane].into();
                    }
                }
                // SAFETY: each of these is eight f64.
                unsafe { std::mem::transmute::<[[f64; WIDTH]; WIDTH], [Self; WIDTH]>(wide) }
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
doubles!(Baseline, [f64; 8], 2, transpose_plainly, |a: f64, b: f64, sum: f64| a * b + sum,
    add: std::ops::Add::add, sub: std::ops::Sub::sub, mul: std::ops::Mul::mul);
#[cfg(target_arch = "x86_64")]
doubles!(Baseline, [__m128d; 4], 2, transpose_plainly, |a, b, sum| _mm_add_pd(_mm_mul_pd(a, b), sum),
    add: _mm_add_pd, sub: _mm_sub_pd, mul: _mm_mul_pd);
#[cfg(target_arch = "x86_64")]
doubles!(Avx, [__m256d; 2], 6, transpose_with_avx, _mm256_fmadd_pd,
    add: _mm256_add_pd, sub: _mm256_sub_pd, mul: _mm256_mul_pd);
#[cfg(target_arch = "x86_64")]
doubles!(Avx512, [__m512d; 1], 12, transpose_with_avx, _mm512_fmadd_pd,
    add: _mm512_add_pd, sub: _mm512_sub_pd, mul: _mm512_mul_pd);

#[inline(always)]
fn transpose_plainly(rows: Square) -> Square {
    std::array::from_fn(|column| std::array::from_fn(|row| rows[row][column]))
}

/// Interleaving rows 0 and 1 with rows 2 and 3, twice over, transposes the four-by-four square in each half of the
/// registers. Exchanging halves then puts the four squares in their places.
#[cfg(target_arch = "x86_64")]
#[inline]
#[target_feature(enable = "avx")]
fn transpose_with_avx(rows: Square) -> Square {
    let mut rows: [__m256; WIDTH] = bytemuck::cast(rows);
    for four in rows.as_chunks_mut::<4>().0 {
        for _ in 0..2 {
            let [a, b, c, d] = *four;
            *four = [
                _mm256_unpacklo_ps(a, c),
                _mm256_unpackhi_ps(a, c),
                _mm256_unpacklo_ps(b, d),
                _mm256_unpackhi_ps(b, d),
            ];
        }
    }
    for row in 0..4 {
        let (upper, lower) = (rows[row], rows[row + 4]);
        rows[row] = _mm256_permute2f128_ps::<0x20>(upper, lower);
        rows[row + 4] = _mm256_permute2f128_ps::<0x31>(upper, lower);
    }
    bytemuck::cast(rows)
}
