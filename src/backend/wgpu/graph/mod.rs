//! Chooses and starts the kernels of `shaders/graph`.

mod edges;
mod lists;
mod product;
mod summaries;
mod vectors;
mod watch;

use super::bytes;
use super::context::Context;
use super::kernel::Kernel;
use super::memory::Offset;
use super::queue::Gpu;
use crate::backend::Ptr;
use crate::backend::graph_ops::{GraphOp, MAX_CHUNK};
use crate::core::error::Result;

/// In every workgroup. A chunk has a thread for each edge.
const THREADS: u32 = MAX_CHUNK as u32;
/// The offset of a null place.
const NONE: u32 = u32::MAX;
/// A parameter that is 0, which the compiler cannot know.
const ZERO: u32 = 0;
/// The words that one submission may read: a fraction of a second's work for a small GPU.
const SUBMISSION_WORDS: usize = 1 << 30;

/// Those that warming up compiles: what the energy of any graph needs.
pub fn kernels(context: &Context) -> Vec<Kernel> {
    edges::energy_kernels().map(|kernel| watch::watched(context, kernel)).chain([summaries::SUM.clone()]).collect()
}

pub fn run(gpu: &mut Gpu, op: &GraphOp) -> Result<()> {
    match op {
        GraphOp::EdgePass(op) => edges::energy(gpu, op),
        GraphOp::Detail(op) => edges::detail(gpu, op),
        GraphOp::Report(op) => edges::report(gpu, op),
        GraphOp::Permute(op) => vectors::permute(gpu, op),
        GraphOp::Product(op) => product::run(gpu, op),
        GraphOp::Gather(op) => lists::gather(gpu, op),
        GraphOp::Pull(op) => lists::pull(gpu, op),
        GraphOp::Fold(op) => lists::fold(gpu, op),
        GraphOp::Sum(op) => summaries::sum(gpu, op),
        GraphOp::SumPieces(op) => summaries::sum_pieces(gpu, op),
        GraphOp::Scopes(op) => summaries::scopes(gpu, op),
        GraphOp::Top(op) => summaries::top(gpu, op),
        GraphOp::Attend(op) => summaries::attend(gpu, op),
        GraphOp::Route(op) => summaries::route(gpu, op),
        GraphOp::Splat(op) => bytes::fill(gpu, op.to, op.count as usize * size_of::<u32>(), op.word),
        GraphOp::Move(op) => vectors::move_spans(gpu, op),
        GraphOp::Combine(op) => vectors::combine(gpu, op),
        GraphOp::Invert(op) => vectors::invert(gpu, op),
        GraphOp::Dot(op) => vectors::dot(gpu, op),
    }
}

/// A place's index in its block, as an array of 4-byte elements.
fn word(place: Ptr) -> u32 {
    if place == Ptr::NULL { NONE } else { place.word() }
}

/// The same for 8-byte elements.
fn pair(place: Ptr) -> u32 {
    if place == Ptr::NULL { NONE } else { place.word() / 2 }
}

/// The logarithm of the lanes in a team that has one for each of `loads`, within a workgroup.
fn lane_bits(loads: u32) -> u32 {
    loads.min(THREADS).next_power_of_two().ilog2()
}

/// The workgroups for `count` items, of which each takes `share`.
fn groups(count: u32, share: u32) -> usize {
    count.div_ceil(share) as usize
}
