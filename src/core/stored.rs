//! The types that an index keeps its rows in. Every finite value of each is exactly an f32.

use bytemuck::Pod;
use half::f16;

use super::dtype::Dtype;
use super::error::{Result, error};

/// The discriminants are shared with `cuda/stored.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Stored {
    F32 = 0,
    F16 = 1,
}

impl Stored {
    pub fn of(dtype: Dtype) -> Result<Self> {
        let found = [Self::F32, Self::F16].into_iter().find(|stored| stored.dtype() == dtype);
        found.ok_or_else(|| error!(Unsupported, "rows cannot be stored as {dtype:?}; expected F32 or F16"))
    }

    pub fn dtype(self) -> Dtype {
        match self {
            Self::F32 => Dtype::F32,
            Self::F16 => Dtype::F16,
        }
    }
}

/// Evaluates `$body` with `$value` naming the [`Value`] of a [`Stored`].
macro_rules! with_stored {
    ($stored:expr, $value:ident => $body:expr) => {
        match $stored {
            $crate::core::stored::Stored::F32 => {
                type $value = f32;
                $body
            }
            $crate::core::stored::Stored::F16 => {
                type $value = half::f16;
                $body
            }
        }
    };
}
pub(crate) use with_stored;

/// An element of a stored row.
pub trait Value: Pod + Sync {
    fn is_finite(self) -> bool;

    /// The same number, if it is finite.
    fn widen(self) -> f64;
}

impl Value for f32 {
    #[inline(always)]
    fn is_finite(self) -> bool {
        self.is_finite()
    }

    #[inline(always)]
    fn widen(self) -> f64 {
        self.into()
    }
}

impl Value for f16 {
    #[inline(always)]
    fn is_finite(self) -> bool {
        self.is_finite()
    }

    /// The crate's own conversion branches on each value, which keeps a loop from vectorising.
    #[inline(always)]
    fn widen(self) -> f64 {
        const REBIAS: u32 = (127 - 15) << 23;
        let bits = u32::from(self.to_bits());
        let as_normal = f32::from_bits(((bits & 0x7fff) << 13) + REBIAS);
        // This is the smaller of the two just when the value is subnormal.
        let as_subnormal = 2.0 * as_normal - const { f16::MIN_POSITIVE.to_f32_const() };
        let magnitude = if as_subnormal < as_normal { as_subnormal } else { as_normal };
        f32::from_bits(magnitude.to_bits() | (bits & 0x8000) << 16).into()
    }
}
