//! The choice of kernel and grid for each operation on graphs.

mod edges;
mod lists;
mod product;
mod top;
mod vectors;

use std::ffi::CStr;

use super::launch::{Grid, Launcher};
use super::modules::Module;
use super::queue::QueueSetup;
use crate::backend::graph_ops::{GraphOp, Vectors};
use crate::core::error::Result;

const WARP: u32 = 32;

pub fn modules(setup: QueueSetup) -> Vec<Module> {
    let of_edges = [edges::SQUARES, edges::TOTALS, edges::DETAIL, edges::staged_module(setup.kernels)];
    [of_edges.as_slice(), &[lists::GATHER, lists::PULL, product::PRODUCT, top::TOP, vectors::VECTORS]].concat()
}

/// # Safety
/// As for [`crate::backend::Queue::run`].
pub unsafe fn run(launcher: &Launcher, op: &GraphOp) -> Result<()> {
    // SAFETY: the caller's promise, and each call's argument mirrors its kernel's.
    unsafe {
        match *op {
            GraphOp::EdgePass(op) => edges::pass(op).launch(launcher),
            GraphOp::Detail(op) if op.writes == Vectors::None => edges::squares(op).launch(launcher),
            GraphOp::Detail(op) => match edges::staged(launcher.kernels, op) {
                Some(call) => call.launch(launcher),
                None => edges::detail(op).launch(launcher),
            },
            GraphOp::Report(op) => edges::report(op).launch(launcher),
            GraphOp::Permute(op) => edges::permute(op).launch(launcher),
            GraphOp::Sum(op) => edges::sum(op).launch(launcher),
            GraphOp::SumPieces(op) => edges::sum_pieces(op).launch(launcher),
            GraphOp::Product(op) => product::product(op).launch(launcher),
            GraphOp::Gather(op) => lists::gather(op).launch(launcher),
            GraphOp::Pull(op) => lists::pull(op).launch(launcher),
            GraphOp::Fold(op) => lists::fold(op).launch(launcher),
            GraphOp::Scopes(op) => lists::scopes(launcher, op).launch(launcher),
            GraphOp::Top(op) => top::run(launcher, op),
            GraphOp::Attend(op) => vectors::striding(launcher, c"attend", op.count, op).launch(launcher),
            GraphOp::Route(op) => vectors::striding(launcher, c"route", op.count, op).launch(launcher),
            GraphOp::Splat(op) => vectors::striding(launcher, c"splat", op.count, op).launch(launcher),
            GraphOp::Combine(op) => vectors::striding(launcher, c"combine", op.count, op).launch(launcher),
            GraphOp::Invert(op) => vectors::striding(launcher, c"invert", op.count, op).launch(launcher),
            GraphOp::Move(op) => vectors::move_spans(op).launch(launcher),
            GraphOp::Dot(op) => vectors::dot(op).launch(launcher),
        }
    }
}

/// One launch, whose kernel takes a `P`.
struct Call<P> {
    module: Module,
    kernel: &'static CStr,
    grid: Grid,
    params: P,
}

impl<P> Call<P> {
    /// # Safety
    /// As for [`Launcher::launch`].
    unsafe fn launch(&self, launcher: &Launcher) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { launcher.launch(self.module, self.kernel, self.grid, &self.params) }
    }
}

/// An operation whose items are each shared among `2^team_bits` threads.
#[repr(C)]
struct Teamed<Op> {
    op: Op,
    team_bits: u32,
}

/// For the least team that has a lane for each of `loads`, or else a warp.
fn team_bits(loads: u32) -> u32 {
    loads.min(WARP).next_power_of_two().ilog2()
}

fn blocks_of(threads: usize, blocks: usize) -> Grid {
    Grid { blocks, threads, shared: 0 }
}

fn team_each(threads: usize, items: usize, team_bits: u32) -> Grid {
    blocks_of(threads, (items << team_bits).div_ceil(threads))
}
