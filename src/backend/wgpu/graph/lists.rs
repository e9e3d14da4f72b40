//! The sums over runs.

use super::{THREADS, ZERO, edges, groups, lane_bits, watch, word};
use crate::backend::Ptr;
use crate::backend::graph_ops::{Fold, Gather, Layout, Pull, Runs, Width};
use crate::backend::wgpu::kernel::{Kernel, Shader, shaders};
use crate::backend::wgpu::queue::Gpu;
use crate::core::error::Result;

static GATHERS: &[Shader] =
    shaders!["graph/common", "graph/quads", "graph/runs", "graph/run_sums", "graph/gather", "graph/watch"];
static PULL: Kernel = Kernel::new(
    "pull",
    shaders![
        "graph/common",
        "graph/quads",
        "graph/group",
        "graph/maps",
        "graph/runs",
        "graph/run_sums",
        "graph/pull",
        "graph/watch",
    ],
);
static FOLD: Kernel = Kernel::new("fold", shaders!["graph/common", "graph/wide", "graph/runs", "graph/fold"]);

/// The bindings of `runs.wgsl`, and then a kernel's `own`.
fn places(runs: &Runs, own: &[Ptr]) -> Vec<Ptr> {
    [&[runs.runs, runs.out, runs.spill], own].concat()
}

/// The parameters of `runs.wgsl`, between a kernel's own.
fn parameters(before: &[u32], runs: &Runs, after: &[u32]) -> Vec<u32> {
    [before, &[word(runs.runs), word(runs.entries), word(runs.out), runs.count, runs.direct, runs.merge], after]
        .concat()
}

pub fn gather(gpu: &mut Gpu, op: &Gather) -> Result<()> {
    let kernel = Kernel::new(if op.least == 1 { "gather_least" } else { "gather" }, GATHERS);
    let kernel = kernel.with("QUADS", op.width == Width::Quads).with("PADDED", op.width != Width::Words);
    let bits = if op.least == 1 || op.width == Width::Padded { 0 } else { lane_bits(op.dim.div_ceil(4)) };
    let places = places(&op.runs, &[op.values, op.factors]);
    let parameters = parameters(&[ZERO, bits], &op.runs, &[op.values, op.labels, op.factors].map(word));
    let teams = THREADS >> bits;
    let cost = teams as usize * op.length as usize * op.dim as usize;
    watch::dispatch(gpu, kernel, &places, &parameters, groups(op.runs.count, teams), cost)
}

pub fn pull(gpu: &mut Gpu, op: &Pull) -> Result<()> {
    let group = &op.group;
    if op.squares != Ptr::NULL {
        // The teams of a pull do not keep in step, so without subgroups they could not sum over their lanes.
        edges::squares(gpu, group, op.states, Ptr::NULL, group.count, op.squares)?;
    }
    let maps = group.has_maps();
    let entries = match (group.layout, maps) {
        (Layout::Quads, false) => 4u32,
        (Layout::Quads, true) | (_, false) => 2,
        _ => 1,
    };
    let kernel = edges::reading(&PULL, group.layout, maps).with("ENTRIES", entries);
    let bits = lane_bits(group.rows.div_ceil(4));
    let places = edges::places(group, op.states, &places(&op.runs, &[]));
    let parameters = edges::parameters(&parameters(&[ZERO, bits, op.mode as u32], &op.runs, &[]), group, op.states);
    let teams = THREADS >> bits;
    let cost = teams as usize * op.length as usize * group.cost as usize;
    watch::dispatch(gpu, kernel, &places, &parameters, groups(op.runs.count, teams), cost)
}

pub fn fold(gpu: &mut Gpu, op: &Fold) -> Result<()> {
    let own = [op.energies, op.tallies];
    let (kernel, parameters) = (FOLD.clone().with("QUADS", false), parameters(&[], &op.runs, &own.map(word)));
    gpu.dispatch(&kernel, &places(&op.runs, &own), &parameters, groups(op.runs.count, THREADS))
}
