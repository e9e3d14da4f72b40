//! The types that kernels read vectors in, and that an index keeps them in. Every value of each is exactly an f32.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::dtype::Dtype;
use super::error::{Result, error};

/// The discriminants are shared with `cuda/stored.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Stored {
    F32,
    F16,
    BF16,
    I8,
    U8,
    /// As [`Dtype::Bits`], and the bits that pad a row are zero.
    Bits,
}

/// A set of values. NaN is in none.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Allowed {
    pub least: f32,
    pub most: f32,
    /// Whether it has only whole numbers, in which case none is above 2²² in magnitude.
    pub whole: bool,
}

impl Allowed {
    pub const FINITE: Self = Self::up_to(f32::MAX);

    const fn up_to(magnitude: f32) -> Self {
        Self { least: -magnitude, most: magnitude, whole: false }
    }

    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self { least: self.least.max(other.least), most: self.most.min(other.most), whole: self.whole | other.whole }
    }

    /// It has no branch, so that a loop over it vectorises.
    #[inline(always)]
    pub fn has(self, value: f32) -> bool {
        const SHIFT: f32 = (3 << 22) as f32;
        (value >= self.least) & (value <= self.most) & (!self.whole | (value + SHIFT - SHIFT == value))
    }
}

impl Stored {
    pub const ALL: [Self; 6] = [Self::F32, Self::F16, Self::BF16, Self::I8, Self::U8, Self::Bits];

    pub fn of(dtype: Dtype) -> Result<Self> {
        Self::ALL.into_iter().find(|stored| stored.dtype() == dtype).ok_or_else(|| {
            let names = Self::ALL.map(|stored| stored.dtype().name()).join(", ");
            error!(Unsupported, "rows cannot be stored as {}; expected one of {names}", dtype.name())
        })
    }

    /// What one of [`Dtype::VECTORS`] is read as: itself, or f32 for f64.
    pub fn nearest(dtype: Dtype) -> Self {
        Self::ALL.into_iter().find(|stored| stored.dtype() == dtype).unwrap_or(Self::F32)
    }

    #[inline(always)]
    pub fn dtype(self) -> Dtype {
        match self {
            Self::F32 => Dtype::F32,
            Self::F16 => Dtype::F16,
            Self::BF16 => Dtype::BF16,
            Self::I8 => Dtype::I8,
            Self::U8 => Dtype::U8,
            Self::Bits => Dtype::Bits,
        }
    }

    #[inline(always)]
    pub fn row_bytes(self, dim: usize) -> usize {
        self.dtype().row_bytes(dim)
    }

    /// The f32 that it holds exactly or, if it is a float, rounds to a finite value.
    pub fn holds(self) -> Allowed {
        match self {
            Self::F32 => Allowed::FINITE,
            Self::F16 => Allowed::up_to(65_520f32.next_down()),
            Self::BF16 => Allowed::up_to(f32::from_bits(0x7f7f_7fff)),
            Self::I8 => Allowed { least: -128.0, most: 127.0, whole: true },
            Self::U8 => Allowed { least: 0.0, most: 255.0, whole: true },
            Self::Bits => Allowed { least: 0.0, most: 1.0, whole: true },
        }
    }

    /// Fills `to` from the first values of `from`, which is aligned. NaN and infinities stay what they are.
    pub fn widen(self, from: &[u8], to: &mut [f32]) {
        fn each<V: Pod>(from: &[u8], to: &mut [f32], widen: impl Fn(V) -> f32) {
            to.iter_mut().zip(cast_slice(from)).for_each(|(to, &value)| *to = widen(value));
        }
        let from = &from[..self.row_bytes(to.len())];
        match self {
            Self::F32 => to.copy_from_slice(cast_slice(from)),
            Self::F16 => cast_slice::<u8, f16>(from).convert_to_f32_slice(to),
            Self::BF16 => each(from, to, |bits: u16| f32::from_bits(u32::from(bits) << 16)),
            Self::I8 => each::<i8>(from, to, f32::from),
            Self::U8 => each::<u8>(from, to, f32::from),
            Self::Bits => {
                for (to, byte) in to.chunks_mut(8).zip(from) {
                    to.iter_mut().enumerate().for_each(|(place, to)| *to = f32::from(byte >> (7 - place) & 1));
                }
            }
        }
    }

    /// Writes `from` at the start of `to`, which is aligned. A float is rounded to nearest even, and may become an
    /// infinity. An integer that the type cannot hold is unspecified. A bit is set for any value but zero.
    pub fn narrow(self, from: &[f32], to: &mut [u8]) {
        fn each<V: Pod>(from: &[f32], to: &mut [u8], narrow: impl Fn(f32) -> V) {
            cast_slice_mut(to).iter_mut().zip(from).for_each(|(to, &value)| *to = narrow(value));
        }
        let to = &mut to[..self.row_bytes(from.len())];
        match self {
            Self::F32 => to.copy_from_slice(cast_slice(from)),
            Self::F16 => cast_slice_mut::<u8, f16>(to).convert_from_f32_slice(from),
            Self::BF16 => each(from, to, bf16::from_f32),
            Self::I8 => each(from, to, |value| value as i8),
            Self::U8 => each(from, to, |value| value as u8),
            Self::Bits => {
                for (byte, from) in to.iter_mut().zip(from.chunks(8)) {
                    *byte = from.iter().enumerate().map(|(place, &value)| u8::from(value != 0.0) << (7 - place)).sum();
                }
            }
        }
    }
}
