//! Vectors in each type that rows and queries may have.

use simsheaf::ffi::*;

use super::fenced::{Fenced, Layout};

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
pub enum Type {
    F32 = SIMSHEAF_DTYPE_F32,
    F64 = SIMSHEAF_DTYPE_F64,
    F16 = SIMSHEAF_DTYPE_F16,
    BF16 = SIMSHEAF_DTYPE_BF16,
    I8 = SIMSHEAF_DTYPE_I8,
    U8 = SIMSHEAF_DTYPE_U8,
    Bits = SIMSHEAF_DTYPE_BITS,
}

use Type::*;

pub const INPUT_TYPES: [Type; 7] = [F32, F64, F16, BF16, I8, U8, Bits];
pub const STORED_TYPES: [Type; 6] = [F32, F16, BF16, I8, U8, Bits];

/// An input array, and the fenced bytes that it describes.
pub struct Typed {
    pub raw: simsheaf_array,
    _bytes: Fenced<u8>,
}

impl Type {
    /// The distance to the next value of a narrow float from one of this magnitude.
    pub fn spacing(self, value: f32) -> f32 {
        let (least, fraction_bits) = if self == F16 { (-14, 10) } else { (-126, 7) };
        2f64.powi(((value.abs().to_bits() >> 23) as i32 - 127).max(least) - fraction_bits) as f32
    }

    /// The nearest values that it holds, ties to even. A bit is set for a positive value.
    pub fn rounded(self, values: &[f32]) -> Vec<f32> {
        let narrow = |value: f32, largest: f32| {
            ((value / self.spacing(value)).round_ties_even() * self.spacing(value)).clamp(-largest, largest)
        };
        let round = |value: f32| match self {
            F32 | F64 => value,
            F16 => narrow(value, 65_504.0),
            BF16 => narrow(value, f32::from_bits(0x7f7f_0000)),
            I8 => value.round_ties_even().clamp(-128.0, 127.0),
            U8 => value.round_ties_even().clamp(0.0, 255.0),
            Bits => f32::from(value > 0.0),
        };
        values.iter().map(|&value| round(value)).collect()
    }

    /// Values of about 1, spread over the type's range if it is an integer, then rounded.
    pub fn fitted(self, values: &[f32]) -> Vec<f32> {
        let scale = if matches!(self, I8 | U8) { 60.0 } else { 1.0 };
        self.rounded(&values.iter().map(|value| value * scale).collect::<Vec<_>>())
    }

    /// Rows of `cols` values that it holds exactly. The bits that pad a row are set in every other row.
    pub fn bytes(self, values: &[f32], cols: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (number, row) in values.chunks(cols).enumerate() {
            match self {
                F32 => bytes.extend(row.iter().flat_map(|value| value.to_ne_bytes())),
                F64 => bytes.extend(row.iter().flat_map(|&value| f64::from(value).to_ne_bytes())),
                F16 => bytes.extend(row.iter().flat_map(|&value| half::f16::from_f32(value).to_ne_bytes())),
                BF16 => bytes.extend(row.iter().flat_map(|value| ((value.to_bits() >> 16) as u16).to_ne_bytes())),
                I8 | U8 => bytes.extend(row.iter().map(|&value| value as i32 as u8)),
                Bits => bytes.extend(row.chunks(8).map(|bits| {
                    let is_set = |place: usize| bits.get(place).map_or(number % 2 == 1, |&bit| bit != 0.0);
                    (0..8).fold(0, |byte, place| 2 * byte + u8::from(is_set(place)))
                })),
            }
        }
        bytes
    }

    /// As [`Self::bytes`], as an array.
    pub fn array(self, values: &[f32], cols: usize, layout: Layout) -> Typed {
        let width = self.bytes(&vec![0.0; cols], cols).len();
        let bytes = Fenced::input(&self.bytes(values, cols), width, layout);
        Typed { raw: simsheaf_array { dtype: self as u32, cols: cols as u64, ..bytes.raw }, _bytes: bytes }
    }
}
