//! Rounds one vector to codes, in two passes in f64: one finds its scale, and one rounds it and measures the error.

use std::hint::black_box;
use std::ops::Add;

use bytemuck::Pod;

use crate::backend::cpu::layout::GROUP;
use crate::core::metric::{Metric, Prepared};

/// Sums run in this many lanes, so that they vectorise.
const LANES: usize = 16;

/// A vector as [`Metric::normalised`] gives it.
#[derive(Clone, Copy)]
pub enum Normalised<'a> {
    /// The values and a factor.
    Scaled(&'a [f32], f64),
    Mapped(&'a [f64]),
}

impl<'a> Normalised<'a> {
    #[inline(always)]
    pub fn new(metric: Metric, prepared: &Prepared, values: &'a [f32], space: &'a mut Vec<f64>) -> Self {
        if !matches!(metric, Metric::Pearson | Metric::Hellinger) {
            return Self::Scaled(values, prepared.factor);
        }
        space.resize(values.len(), 0.0);
        for (mapped, &value) in space.iter_mut().zip(values) {
            *mapped = metric.normalised(prepared, value.into());
        }
        Self::Mapped(space)
    }

    /// The size of what is left when `weight × centre` is taken off.
    #[inline(always)]
    pub fn measure(self, centre: &[f32], weight: f64) -> Size {
        match self {
            Self::Scaled(values, factor) => Rest { values, factor, centre, weight }.measure(),
            Self::Mapped(values) => Rest { values, factor: 1.0, centre, weight }.measure(),
        }
    }

    /// Writes the codes of the same remainder.
    ///
    /// # Safety
    /// `codes` has room for the vector, padded to whole groups.
    #[inline(always)]
    pub unsafe fn round(self, centre: &[f32], weight: f64, codes: &Codes) -> Rounded {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Scaled(values, factor) => Rest { values, factor, centre, weight }.round(codes),
                Self::Mapped(values) => Rest { values, factor: 1.0, centre, weight }.round(codes),
            }
        }
    }
}

/// `factor × values − weight × centre`: the bound's `x′` or `q′`.
struct Rest<'a, V> {
    values: &'a [V],
    factor: f64,
    centre: &'a [f32],
    weight: f64,
}

pub struct Size {
    pub peak: f64,
    pub square: f64,
    /// The product with the centre.
    pub along: f64,
}

/// What a vector's codes count in, and where they go: a group every `stride` bytes.
pub struct Codes {
    pub scale: f64,
    pub levels: f64,
    pub first: *mut u8,
    pub stride: usize,
    pub bias: u8,
}

/// In units of the scale.
pub struct Rounded {
    pub code_square: f64,
    pub error_square: f64,
}

impl<V: Pod + Into<f64>> Rest<'_, V> {
    /// Calls `visit` with each block's start, its elements and the centre's. The last is padded with zeros.
    #[inline(always)]
    fn for_each_block(&self, mut visit: impl FnMut(usize, &[f64; LANES], &[f32; LANES])) {
        let ((values, values_tail), (centre, centre_tail)) = (self.values.as_chunks(), self.centre.as_chunks());
        for (index, (values, centre)) in values.iter().zip(centre).enumerate() {
            visit(index * LANES, &self.block(values, centre), centre);
        }
        if !values_tail.is_empty() {
            let centre = padded(centre_tail);
            visit(values.len() * LANES, &self.block(&padded(values_tail), &centre), &centre);
        }
    }

    #[inline(always)]
    fn block(&self, values: &[V; LANES], centre: &[f32; LANES]) -> [f64; LANES] {
        let mut rest = [0.0; LANES];
        for lane in 0..LANES {
            rest[lane] = self.factor * values[lane].into() - self.weight * f64::from(centre[lane]);
        }
        rest
    }

    #[inline(always)]
    fn measure(&self) -> Size {
        let (mut peak, mut square, mut along) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
        self.for_each_block(
            #[inline(always)]
            |_, rest, centre| {
                for lane in 0..LANES {
                    peak[lane] = larger(peak[lane], rest[lane].abs());
                    square[lane] += rest[lane] * rest[lane];
                    along[lane] += rest[lane] * f64::from(centre[lane]);
                }
            },
        );
        Size { peak: fold(peak, larger), square: fold(square, f64::add), along: fold(along, f64::add) }
    }

    /// # Safety
    /// `codes` has room for the vector, padded to whole groups.
    #[inline(always)]
    unsafe fn round(&self, codes: &Codes) -> Rounded {
        // Adding this leaves the nearest integer in the low bits, and needs no rounding instruction.
        const SHIFT: f64 = (3u64 << 51) as f64;
        let (inverse, levels, len) = (codes.scale.recip(), codes.levels, self.values.len());
        let (mut code_square, mut error_square) = ([0.0; LANES], [0.0; LANES]);
        self.for_each_block(
            #[inline(always)]
            |start, rest, _| {
                let mut bytes = [0; LANES];
                for lane in 0..LANES {
                    let exact = rest[lane] * inverse;
                    let shifted = exact.clamp(-levels, levels) + SHIFT;
                    let code = shifted - SHIFT;
                    bytes[lane] = (shifted.to_bits() as u8).wrapping_add(codes.bias);
                    code_square[lane] += code * code;
                    error_square[lane] += (exact - code) * (exact - code);
                }
                // SAFETY: only groups that hold one of the vector's elements are written.
                unsafe { codes.write(start, &bytes, len) };
            },
        );
        Rounded { code_square: fold(code_square, f64::add), error_square: fold(error_square, f64::add) }
    }
}

impl Codes {
    /// Writes the block that starts at element `start`, leaving out any groups wholly past `len`.
    #[inline(always)]
    unsafe fn write(&self, start: usize, bytes: &[u8; LANES], len: usize) {
        // The barrier makes the block one vector: without it the compiler rounds each group apart.
        for (index, group) in black_box(bytes).as_chunks::<GROUP>().0.iter().enumerate() {
            if start + index * GROUP < len {
                // SAFETY: the caller has room for `len` codes, padded to whole groups.
                unsafe { self.first.add((start / GROUP + index) * self.stride).cast::<[u8; GROUP]>().write(*group) };
            }
        }
    }
}

#[inline(always)]
fn padded<V: Pod>(tail: &[V]) -> [V; LANES] {
    let mut block = [V::zeroed(); LANES];
    block[..tail.len()].copy_from_slice(tail);
    block
}

#[inline(always)]
fn fold(lanes: [f64; LANES], combine: impl Fn(f64, f64) -> f64) -> f64 {
    // The barrier keeps the narrow end of this tree from narrowing the loop that fills the lanes.
    let mut lanes = black_box(lanes);
    for width in [LANES / 2, LANES / 4, LANES / 8, LANES / 16] {
        for lane in 0..width {
            lanes[lane] = combine(lanes[lane], lanes[lane + width]);
        }
    }
    lanes[0]
}

/// One instruction, where `f64::max` takes several to deal with NaN.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
