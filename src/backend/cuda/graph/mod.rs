//! Chooses and launches the kernels of `cuda/edges.cu`.

use super::launch::{Grid, Launcher};
use super::modules::{Module, module};
use super::queue::QueueSetup;
use crate::backend::Ptr;
use crate::backend::graph_ops::{self, EdgePass, GraphOp, Layout, MAX_CHUNK, MapKind, TINY_DIM};
use crate::core::error::{Result, error};

const EDGES: Module = module!("edges.sm75");
const WARP: u32 = 32;
const SUM_THREADS: usize = 1024;

#[derive(Clone, Copy)]
#[repr(C)]
struct TeamPass {
    op: EdgePass,
    /// Each edge is shared among `2^team_bits` threads.
    team_bits: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Sum {
    values: Ptr,
    count: usize,
    total: Ptr,
}

pub fn modules(_setup: QueueSetup) -> Vec<Module> {
    vec![EDGES]
}

/// # Safety
/// As for [`crate::backend::Queue::run`].
pub unsafe fn run(launcher: &Launcher, op: &GraphOp) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match *op {
            GraphOp::EdgePass(ref op) => pass(launcher, op),
            GraphOp::Sum(graph_ops::Sum { values, count, wide, real }) => {
                let mut totals = [wide, real].into_iter().filter(|&total| total != Ptr::NULL);
                totals.try_for_each(|total| sum(launcher, values, count, total))
            }
            _ => Err(error!(Unsupported, "the cuda backend lacks this operation on graphs")),
        }
    }
}

/// # Safety
/// As for [`crate::backend::Queue::run`].
unsafe fn pass(launcher: &Launcher, op: &EdgePass) -> Result<()> {
    let group = &op.group;
    let grid = Grid { blocks: group.chunks(), threads: MAX_CHUNK, shared: 0 };
    if group.layout == Layout::Tiny {
        let by_rows: [_; TINY_DIM] = [c"edges_tiny_1", c"edges_tiny_2", c"edges_tiny_3", c"edges_tiny_4"];
        // SAFETY: these kernels take an `EdgePass` and a block a chunk; the caller vouches for the memory.
        return unsafe { launcher.launch(EDGES, by_rows[group.rows as usize - 1], grid, op) };
    }

    let quads = group.layout == Layout::Quads;
    let [by_ones, by_quads] = if group.layout == Layout::Mixed {
        [c"edges_mixed"; 2]
    } else if group.sides.iter().any(|side| side.shape.kind == MapKind::Dense) {
        [c"edges_dense_1", c"edges_dense_4"]
    } else if group.sides.iter().any(|side| side.words > 0) {
        [c"edges_scaled_1", c"edges_scaled_4"]
    } else {
        [c"edges_plain_1", c"edges_plain_4"]
    };
    let (kernel, loads) = if quads { (by_quads, group.rows / 4) } else { (by_ones, group.rows) };
    let params = TeamPass { op: *op, team_bits: loads.min(WARP).next_power_of_two().ilog2() };
    // SAFETY: these kernels take a `TeamPass` and a block a chunk; the caller vouches for the memory.
    unsafe { launcher.launch(EDGES, kernel, grid, &params) }
}

/// # Safety
/// As for [`crate::backend::Queue::run`].
unsafe fn sum(launcher: &Launcher, values: Ptr, count: usize, total: Ptr) -> Result<()> {
    let grid = Grid { blocks: 1, threads: SUM_THREADS, shared: 0 };
    // SAFETY: the kernel takes a `Sum` and one block; the caller vouches for the memory.
    unsafe { launcher.launch(EDGES, c"edges_sum", grid, &Sum { values, count, total }) }
}
