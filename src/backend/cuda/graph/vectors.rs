//! The kernels of `cuda/graph_vectors.cu`.

use std::ffi::CStr;

use super::{Call, Teamed, blocks_of, team_bits, team_each};
use crate::backend::cuda::launch::Launcher;
use crate::backend::cuda::modules::{Module, module};
use crate::backend::graph_ops::{DOT_CHUNK, Dot, Move};

pub const VECTORS: Module = module!("graph_vectors.sm75");

const THREADS: usize = 256;
/// The items that a thread loads at once.
const IN_FLIGHT: usize = 4;
/// Several times what an SM holds, so that the last blocks to start leave little of the device idle.
const BLOCKS_EACH: usize = 32;

/// For a kernel whose threads stride over `count` items.
pub fn striding<Op>(launcher: &Launcher, kernel: &'static CStr, count: u32, op: Op) -> Call<Op> {
    let blocks = (count as usize).div_ceil(THREADS * IN_FLIGHT).min(BLOCKS_EACH * launcher.multiprocessors);
    Call { module: VECTORS, kernel, grid: blocks_of(THREADS, blocks), params: op }
}

pub fn move_spans(op: Move) -> Call<Teamed<Move>> {
    let team_bits = team_bits(op.words);
    let grid = team_each(THREADS, op.count as usize, team_bits);
    Call { module: VECTORS, kernel: c"move", grid, params: Teamed { op, team_bits } }
}

pub fn dot(op: Dot) -> Call<Dot> {
    let grid = blocks_of(THREADS, (op.count as usize).div_ceil(DOT_CHUNK));
    Call { module: VECTORS, kernel: c"dot", grid, params: op }
}
