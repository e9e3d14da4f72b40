//! What is made of energies: totals, hotspots, attention and lanes.

use crate::backend::Ptr;

/// The wide values in a piece.
pub const PIECE: usize = 1024;
pub const LANES: usize = 4;

/// Sums `count` (possibly 0) wide `values`, by a tree fixed by `count` alone.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sum {
    pub values: Ptr,
    pub count: usize,
    /// Gets the sum as a wide value, or is null.
    pub wide: Ptr,
    /// Gets it as an f64, or is null.
    pub real: Ptr,
}

/// Cuts `len` wide `values` into pieces of [`PIECE`], the last of which may be short, and sums each by a fixed tree.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SumPieces {
    pub values: Ptr,
    /// `count` distinct u32: the only pieces to take. Null for the first `count`.
    pub pieces: Ptr,
    /// A wide value for each piece, by its number.
    pub sums: Ptr,
    pub len: u32,
    pub count: u32,
}

/// Unpacks `count` [`super::Tally`]s. Each output has a value for each, or is null.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Scopes {
    pub tallies: Ptr,
    /// f64.
    pub sums: Ptr,
    /// u64.
    pub counts: Ptr,
    /// i64: −1 where there are no edges.
    pub worst: Ptr,
    pub count: u32,
}

/// Finds the first `k` of the candidates among `count` (possibly 0) f32 `values`, in order.
///
/// A value is NaN of either sign, not negative, or [`super::REMOVED`]. It is a candidate if it is NaN, or is not
/// removed and is over `threshold`. NaNs come first, then greater values; equal values, and NaNs, go by lower index.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Top {
    pub values: Ptr,
    /// One wide value. Null if `shares` is.
    pub total: Ptr,
    /// [`Self::scratch_bytes`] with unspecified contents. It starts a block.
    pub scratch: Ptr,
    /// `k` i64, −1 past the last candidate, or null.
    pub indices: Ptr,
    /// `k` f32, their values and then 0, or null.
    pub energies: Ptr,
    /// `k` f32, or null: each value over the total, within 4 ulp. 0 past the last candidate, or if the total is 0.
    pub shares: Ptr,
    /// One u64, the number of candidates, which may be over `k`, or null.
    pub found: Ptr,
    pub count: u32,
    /// Possibly 0, or over `count`.
    pub k: u32,
    /// Not NaN.
    pub threshold: f32,
}

impl Top {
    /// Room for a radix select's histograms, and for two arrays of keys to sort.
    pub fn scratch_bytes(count: u32, k: u32) -> usize {
        (128 << 10) + 16 * (k.min(count) as usize).next_power_of_two()
    }
}

/// One of the two steps of attention, for `count` edges. Edge `e` has the caller's index `indices[e]`, or with null
/// `indices`, `first + e`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Attend {
    pub indices: Ptr,
    /// A u32 for each edge: the number of its source.
    pub sources: Ptr,
    /// An f32 for each node, `s` below.
    pub of_source: Ptr,
    /// An f32 by the caller's index, `E` below. Null for the second step.
    ///
    /// The first step writes 0 for a removed edge; else NaN if `E` is; else 1 if `E` equals `s` or `beta` is 0; else
    /// `exp(−beta (E − s))`, where `s ≤ E`, to a relative 2^-21 (1 + beta (E − s)) or an absolute 2^-125.
    /// The second divides what is there by `s`, within 3 ulp, unless it is 0.
    pub energies: Ptr,
    /// An f32 by the caller's index.
    pub weights: Ptr,
    pub first: u32,
    pub count: u32,
    /// Finite and not negative.
    pub beta: f32,
}

/// Gives each of `count` tokens the number of `thresholds` that its node's energy is not less than. NaN gets 3.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Route {
    /// Nodes' numbers, as unsigned integers of `token_words` words.
    pub tokens: Ptr,
    /// An f32 for each of `nodes` (possibly 0).
    pub energies: Ptr,
    /// A u32 for each token, or null.
    pub lanes: Ptr,
    /// [`LANES`] u64 that start at 0 and count the tokens of each lane, or null.
    pub counts: Ptr,
    /// One u32, which is lowered to the position of each token that is `nodes` or more. Such a token gets lane 3.
    pub fault: Ptr,
    pub count: u32,
    pub nodes: u32,
    /// 1 or 2.
    pub token_words: u32,
    /// Not NaN, and in order.
    pub thresholds: [f32; LANES - 1],
}
