//! Operations on flat arrays of words: the changes to a live graph, and the solver's arithmetic.

use bytemuck::NoUninit;

use crate::backend::Ptr;

/// The most words in a [`Span`].
pub const MAX_SPAN: usize = 1024;
/// The products that share a partial sum of a [`Dot`].
pub const DOT_CHUNK: usize = 4096;

/// Writes `word` `count` times.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Splat {
    pub to: Ptr,
    pub count: u32,
    pub word: u32,
}

#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub struct Span {
    pub from: u32,
    pub to: u32,
    /// From 1 to [`MAX_SPAN`].
    pub words: u32,
}

/// For each of `count` [`Span`]s and each `i` under its `words`, copies the bits of word `span.from + i × from_step` of
/// `from` to word `span.to + i × to_step` of `to`. Those are under 2^32, and no word is written twice.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Move {
    pub spans: Ptr,
    pub from: Ptr,
    pub to: Ptr,
    pub count: u32,
    /// A typical span's words, to size the work by.
    pub words: u32,
    /// Possibly 0.
    pub from_step: u32,
    pub to_step: u32,
}

/// `out[i] = x[i] + c × (scales[i] × y[i])` for `count` f32, fused or not. `out` may be `x` or `y`. A scale
/// of 0 adds nothing, whatever `y[i]` is.
///
/// `c` is `factor`, or with a ratio, `factor × numerator / denominator` within 4 ulp of an f32. But then if the
/// numerator is not over `floor`, or the denominator is not over 0, `c` is 0. So a solver that has converged stands
/// still until the host looks.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Combine {
    pub out: Ptr,
    /// Null for zeros.
    pub x: Ptr,
    pub y: Ptr,
    /// Null for ones.
    pub scales: Ptr,
    /// A wide value each, in one block, or both null for no ratio.
    pub numerator: Ptr,
    pub denominator: Ptr,
    /// Finite and not negative.
    pub floor: f64,
    pub count: u32,
    pub factor: f32,
}

/// `out[i] = 1 / min(values[i], 2^126)` within 3 ulp, for `count` f32 that are not negative; but `under` where the value
/// is under 2^-126.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Invert {
    pub out: Ptr,
    pub values: Ptr,
    pub count: u32,
    pub under: f32,
}

/// Sums `x[i] × y[i]` over each [`DOT_CHUNK`] of `count` f32, by a fixed tree. `x` may be `y`. A `y[i]` of 0 adds
/// nothing, whatever `x[i]` is.
///
/// A product may be rounded to f32, overflow and underflow included, but the sums are wide.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Dot {
    pub x: Ptr,
    pub y: Ptr,
    /// A wide value for each chunk.
    pub partials: Ptr,
    pub count: u32,
}
