//! The operations on graphs. The CUDA kernels take these structs as they are: see `cuda/graph.cuh`.
//!
//! These hold for all of them:
//!
//! - A result's bits depend on the operation's fields and the values that it reads, never on timing or thread counts.
//! - A *wide* value is 8 bytes, aligned to 8, in a format of the backend's own: at least 44 bits of precision, the
//!   range of 2^32 times an f32's, infinities and NaN. Zero bytes are 0. Only [`Sum`] and [`Scopes`] give a real f64.
//! - An array is aligned to its element unless it says more, and need not start a block. An operation names at most
//!   8 blocks. What it writes overlaps nothing else that it names unless it says so, but may share a block with it.
//! - An i64 or u64 that is written is −1 or less than 2^32.

mod edges;
mod lists;
mod summaries;
mod vectors;

pub use edges::*;
pub use lists::*;
pub use summaries::*;
pub use vectors::*;

/// The bits of a removed edge's energy: −0, which no other energy is, and which adds nothing to a sum.
pub const REMOVED: u32 = 1 << 31;
/// The size of a wide value.
pub const WIDE_BYTES: usize = 8;

#[derive(Clone, Copy, Debug)]
pub enum GraphOp {
    EdgePass(EdgePass),
    Detail(Detail),
    Report(Report),
    Permute(Permute),
    Product(Product),
    Gather(Gather),
    Pull(Pull),
    Fold(Fold),
    Sum(Sum),
    SumPieces(SumPieces),
    Scopes(Scopes),
    Top(Top),
    Attend(Attend),
    Route(Route),
    Splat(Splat),
    Move(Move),
    Combine(Combine),
    Invert(Invert),
    Dot(Dot),
}

/// What an edge's *terms* are: the vectors that it adds at its source and at its target.
///
/// With `r` its residual, `w` its weight and `A` that side's matrix, a term is `Aᵀ y`. If `w` is 0 or the edge is
/// removed, both terms are zeros, whatever the states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Mode {
    /// `y` is `2 w r` at the source and `−2 w r` at the target.
    Gradient,
    /// `y` is `w r` and `−w r`, where `r` leaves the biases out.
    Laplacian,
    /// The terms of a diagonal that is no less than the Laplacian. No state is read. Every value of `y` is `2 w`, and
    /// `A` gives way to `A*`, which has `n a²` for each stored entry `a` in a row of `n` entries. So `n` is `cols` for
    /// a dense map, the row's length for a sparse one, and 1 for the others.
    Bound,
}
