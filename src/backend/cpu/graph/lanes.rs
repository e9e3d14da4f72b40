//! A few f32 that are worked on together. Nothing is fused, so every type of the same width gives the same bits.

/// Every method needs the processor to have the type's instructions.
pub trait Lanes: Copy {
    const WIDTH: usize;

    /// `from` has `WIDTH` values, at any alignment that suits an f32.
    unsafe fn load(from: *const f32) -> Self;
    /// `to` has room for as many.
    unsafe fn store(self, to: *mut f32);
    unsafe fn splat(value: f32) -> Self;
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn sub(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    /// Adds the upper half of the lanes to the lower, until one is left.
    unsafe fn sum(self) -> f32;
}

/// The width of the widest type.
pub const MAX_WIDTH: usize = 8;

/// In plain Rust. `N` is a power of two.
#[derive(Clone, Copy)]
pub struct Portable<const N: usize>([f32; N]);

impl<const N: usize> Portable<N> {
    #[inline(always)]
    fn combine(mut self, other: Self, operation: impl Fn(f32, f32) -> f32) -> Self {
        for lane in 0..N {
            self.0[lane] = operation(self.0[lane], other.0[lane]);
        }
        self
    }
}

impl<const N: usize> Lanes for Portable<N> {
    const WIDTH: usize = N;

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the caller has `N` values there.
        Self(unsafe { *from.cast() })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller has room for `N` values there.
        unsafe { *to.cast() = self.0 }
    }

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        self.combine(other, |a, b| a + b)
    }

    #[inline(always)]
    unsafe fn sub(self, other: Self) -> Self {
        self.combine(other, |a, b| a - b)
    }

    #[inline(always)]
    unsafe fn mul(self, other: Self) -> Self {
        self.combine(other, |a, b| a * b)
    }

    #[inline(always)]
    unsafe fn sum(mut self) -> f32 {
        for half in (0..N.ilog2()).rev().map(|bit| 1 << bit) {
            for lane in 0..half {
                self.0[lane] += self.0[lane + half];
            }
        }
        self.0[0]
    }
}

#[cfg(target_arch = "x86_64")]
pub use avx::Avx;

#[cfg(target_arch = "x86_64")]
mod avx {
    use std::arch::x86_64::*;

    /// Memory is the limit at this width already, so AVX-512 has no type of its own.
    #[derive(Clone, Copy)]
    pub struct Avx(__m256);

    impl super::Lanes for Avx {
        const WIDTH: usize = 8;

        #[inline]
        #[target_feature(enable = "avx")]
        unsafe fn load(from: *const f32) -> Self {
            // SAFETY: the caller has 8 values there.
            Self(unsafe { _mm256_loadu_ps(from) })
        }

        #[inline]
        #[target_feature(enable = "avx")]
        unsafe fn store(self, to: *mut f32) {
            // SAFETY: the caller has room for 8 values there.
            unsafe { _mm256_storeu_ps(to, self.0) }
        }

        #[inline]
        #[target_feature(enable = "avx")]
        unsafe fn splat(value: f32) -> Self {
            Self(_mm256_set1_ps(value))
        }

        #[inline]
        #[target_feature(enable = "avx")]
        unsafe fn add(self, other: Self) -> Self {
            Self(_mm256_add_ps(self.0, other.0))
        }

        #[inline]
        #[target_feature(enable = "avx")]
        unsafe fn sub(self, other: Self) -> Self {
            Self(_mm256_sub_ps(self.0, other.0))
        }

        #[inline]
        #[target_feature(enable = "avx")]
        unsafe fn mul(self, other: Self) -> Self {
            Self(_mm256_mul_ps(self.0, other.0))
        }

        #[inline]
        #[target_feature(enable = "avx")]
        unsafe fn sum(self) -> f32 {
            let four = _mm_add_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }
}
