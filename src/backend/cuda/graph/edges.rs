//! The kernels of `cuda/edges*.cu`: passes over edges, and their totals.

use std::ffi::CStr;

use super::{Call, Teamed, blocks_of, team_bits, team_each};
use crate::backend::Ptr;
use crate::backend::cuda::launch::Grid;
use crate::backend::cuda::modules::{KernelSet, Module, module};
use crate::backend::graph_ops::{
    Detail, EdgeGroup, EdgePass, Layout, MAX_CHUNK, MapKind, Mode, Permute, Report, Sum, SumPieces, TINY_DIM, Vectors,
    WINDOW,
};

pub const SQUARES: Module = module!("edges.sm75");
pub const TOTALS: Module = module!("edges_totals.sm75");
pub const DETAIL: Module = module!("edges_detail.sm75");

const DETAIL_THREADS: usize = 128;
const STAGED_THREADS: usize = 256;
const WINDOW_THREADS: usize = 512;
const PIECE_THREADS: usize = 256;
const SUM_THREADS: usize = 1024;
/// The most shared memory of a block that stages maps. Several must fit on an SM, to load while one computes.
const STAGED_BYTES: usize = 40 << 10;
const BANKS: usize = 32;

pub fn staged_module(kernels: KernelSet) -> Module {
    if kernels == KernelSet::Sm75 { module!("edges_staged.sm75") } else { module!("edges_staged.sm80") }
}

/// The team that sums an edge's square. Its size is part of the square's bits, so every kernel takes it from here.
pub fn square_bits(group: &EdgeGroup) -> u32 {
    team_bits(if group.layout == Layout::Quads { group.rows / 4 } else { group.rows })
}

fn has_dense(group: &EdgeGroup) -> bool {
    group.sides.iter().any(|side| side.shape.kind == MapKind::Dense)
}

#[repr(C)]
pub struct SquarePass {
    /// With `slots`, its group's count is theirs.
    op: EdgePass,
    slots: Ptr,
    squares: Ptr,
    team_bits: u32,
}

pub fn pass(op: EdgePass) -> Call<SquarePass> {
    square_pass(op, Ptr::NULL, Ptr::NULL)
}

/// For a [`Detail`] that writes no vectors.
pub fn squares(op: Detail) -> Call<SquarePass> {
    let group = EdgeGroup { count: op.count, weights: Ptr::NULL, ..op.group };
    square_pass(EdgePass { group, states: op.states, energies: Ptr::NULL, partials: Ptr::NULL }, op.slots, op.squares)
}

fn square_pass(op: EdgePass, slots: Ptr, squares: Ptr) -> Call<SquarePass> {
    const TINY: [&CStr; TINY_DIM] = [c"edges_tiny_1", c"edges_tiny_2", c"edges_tiny_3", c"edges_tiny_4"];
    let group = &op.group;
    let kernel = match group.layout {
        Layout::Tiny => TINY[group.rows as usize - 1],
        Layout::Mixed => c"edges_mixed",
        Layout::Rows if has_dense(group) => c"edges_dense_1",
        Layout::Quads if has_dense(group) => c"edges_dense_4",
        Layout::Rows if group.has_maps() => c"edges_scaled_1",
        Layout::Quads if group.has_maps() => c"edges_scaled_4",
        Layout::Rows => c"edges_plain_1",
        Layout::Quads => c"edges_plain_4",
    };
    let params = SquarePass { op, slots, squares, team_bits: square_bits(group) };
    Call { module: SQUARES, kernel, grid: blocks_of(MAX_CHUNK, group.chunks()), params }
}

pub fn detail(op: Detail) -> Call<Teamed<Detail>> {
    const TINY: [&CStr; TINY_DIM] = [c"detail_tiny_1", c"detail_tiny_2", c"detail_tiny_3", c"detail_tiny_4"];
    let (kernel, team_bits) = match op.group.layout {
        Layout::Tiny => (TINY[op.group.rows as usize - 1], 0),
        Layout::Quads => (c"detail_4", square_bits(&op.group)),
        Layout::Rows | Layout::Mixed => (c"detail_1", square_bits(&op.group)),
    };
    let grid = team_each(DETAIL_THREADS, op.count as usize, team_bits);
    Call { module: DETAIL, kernel, grid, params: Teamed { op, team_bits } }
}

#[repr(C)]
pub struct StagedPass {
    op: Detail,
    team_bits: u32,
    square_bits: u32,
    /// The words of shared memory for each edge.
    stride: u32,
}

/// `None` unless the op would read private dense maps twice, and an edge's fit in shared memory.
pub fn staged(kernels: KernelSet, op: Detail) -> Option<Call<StagedPass>> {
    let group = &op.group;
    let kernel = match group.layout {
        Layout::Rows => c"staged_1",
        Layout::Quads => c"staged_4",
        Layout::Tiny | Layout::Mixed => return None,
    };
    let is_private = group.sides.iter().all(|side| side.places == Ptr::NULL);
    if op.writes != Vectors::Terms || op.mode == Mode::Bound || !has_dense(group) || !is_private {
        return None;
    }
    let words =
        group.rows as usize + group.sides.iter().map(|side| side.words + side.shape.cols as usize).sum::<usize>();
    let square_bits = square_bits(group);
    // The least team, so the most edges, that fits. With 4 lanes or more, the padding keeps quads aligned.
    (square_bits.max(2)..=STAGED_THREADS.ilog2()).find_map(|team_bits| {
        // Each edge starts as many banks after the last as a team has lanes, so a warp's teams do not collide.
        let stride = words + (1usize << team_bits).wrapping_sub(words) % BANKS;
        let shared = (STAGED_THREADS >> team_bits) * stride * size_of::<f32>();
        let grid = Grid { shared, ..team_each(STAGED_THREADS, op.count as usize, team_bits) };
        let params = StagedPass { op, team_bits, square_bits, stride: stride as u32 };
        (shared <= STAGED_BYTES).then_some(Call { module: staged_module(kernels), kernel, grid, params })
    })
}

pub fn report(op: Report) -> Call<Report> {
    Call { module: TOTALS, kernel: c"report", grid: blocks_of(MAX_CHUNK, op.count as usize), params: op }
}

pub fn permute(op: Permute) -> Call<Permute> {
    let grid = blocks_of(WINDOW_THREADS, (op.count as usize).div_ceil(WINDOW));
    Call { module: TOTALS, kernel: c"permute", grid, params: op }
}

pub fn sum(op: Sum) -> Call<Sum> {
    Call { module: TOTALS, kernel: c"sum_all", grid: blocks_of(SUM_THREADS, 1), params: op }
}

pub fn sum_pieces(op: SumPieces) -> Call<SumPieces> {
    Call { module: TOTALS, kernel: c"sum_pieces", grid: blocks_of(PIECE_THREADS, op.count as usize), params: op }
}
