//! A register of f32, for kernels that promise a tolerance rather than the same bits in every set.

use std::ops::{Add, Div, Mul, Sub};

/// Making one needs the processor to have the type's instructions, so using one is safe.
pub trait Floats: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    const WIDTH: usize;

    unsafe fn splat(value: f32) -> Self;
    /// Reads `WIDTH` values.
    unsafe fn load(from: *const f32) -> Self;
    /// Reads fewer than `WIDTH` values. The other lanes are zero.
    unsafe fn load_first(from: *const f32, count: usize) -> Self;

    fn first(self) -> f32;
    /// Lane `i` takes lane `i ^ distance`.
    fn swap(self, distance: usize) -> Self;
    /// Fused where that is as fast.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// `then` where the two are unequal or either is NaN.
    fn if_differs(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// `other` where either is NaN.
    fn max(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    /// These three treat the bits as integers. That orders magnitudes, with NaN above them all.
    fn sub_bits(self, other: Self) -> Self;
    fn min_bits(self, other: Self) -> Self;
    fn max_bits(self, other: Self) -> Self;
    /// The value of the i32 with these bits.
    fn int_value(self) -> Self;
    /// The bits of the i32 with this value.
    fn int_bits(self) -> Self;

    #[inline(always)]
    fn constant(self, value: f32) -> Self {
        // SAFETY: `self` exists.
        unsafe { Self::splat(value) }
    }

    /// Fills the first `WIDTH` of `to`.
    #[inline(always)]
    fn store(self, to: &mut [f32]) {
        // SAFETY: each type is `WIDTH` f32, and the slice has room for them.
        unsafe { to[..Self::WIDTH].as_mut_ptr().cast::<Self>().write_unaligned(self) }
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.and(self.constant(f32::from_bits(u32::MAX >> 1)))
    }
}

/// Work that is written once for every type of [`Floats`]: see [`super::Kernels::with_floats`].
pub trait WithFloats {
    /// It and its hot callees are marked `inline(always)`.
    ///
    /// # Safety
    /// The processor has `F`'s instructions.
    unsafe fn run<F: Floats>(self);
}

/// Defines each method as an expression of the registers that it is given.
macro_rules! methods {
    ($($method:ident($first:ident $(, $other:ident)*) $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        fn $method(self $(, Self($other): Self)*) -> Self {
            let $first = self.0;
            // SAFETY: a value exists only where the processor has its type's instructions.
            Self(unsafe { $body })
        }
    )*};
}

macro_rules! arithmetic {
    ($name:ident: $($trait:ident $method:ident($a:ident, $b:ident) $body:expr;)*) => {$(
        impl $trait for $name {
            type Output = Self;
            methods! { $method($a, $b) $body; }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
pub mod x86;

#[derive(Clone, Copy)]
pub struct Portable([f32; 4]);

#[inline(always)]
fn each(lane: impl Fn(usize) -> f32) -> [f32; 4] {
    [lane(0), lane(1), lane(2), lane(3)]
}

arithmetic! { Portable:
    Add add(a, b) each(|i| a[i] + b[i]);
    Sub sub(a, b) each(|i| a[i] - b[i]);
    Mul mul(a, b) each(|i| a[i] * b[i]);
    Div div(a, b) each(|i| a[i] / b[i]);
}

impl Floats for Portable {
    const WIDTH: usize = 4;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self([value; 4])
    }

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the caller has four values there.
        Self(unsafe { *from.cast() })
    }

    #[inline(always)]
    unsafe fn load_first(from: *const f32, count: usize) -> Self {
        // SAFETY: the caller has `count` values there.
        Self(each(|i| if i < count { unsafe { *from.add(i) } } else { 0.0 }))
    }

    #[inline(always)]
    fn first(self) -> f32 {
        self.0[0]
    }

    #[inline(always)]
    fn swap(self, distance: usize) -> Self {
        Self(each(|i| self.0[i ^ distance]))
    }

    methods! {
        mul_add(a, b, c) each(|i| a[i] * b[i] + c[i]);
        if_differs(a, b, then, otherwise) each(|i| if a[i] != b[i] { then[i] } else { otherwise[i] });
        max(a, b) each(|i| if a[i] > b[i] { a[i] } else { b[i] });
        and(a, b) each(|i| f32::from_bits(a[i].to_bits() & b[i].to_bits()));
        sub_bits(a, b) each(|i| f32::from_bits(a[i].to_bits().wrapping_sub(b[i].to_bits())));
        min_bits(a, b) each(|i| if (a[i].to_bits() as i32) < b[i].to_bits() as i32 { a[i] } else { b[i] });
        max_bits(a, b) each(|i| if a[i].to_bits() as i32 > b[i].to_bits() as i32 { a[i] } else { b[i] });
        int_value(a) each(|i| a[i].to_bits() as i32 as f32);
        int_bits(a) each(|i| f32::from_bits(a[i] as i32 as u32));
    }
}
