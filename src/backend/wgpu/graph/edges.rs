//! The passes over a group's edges.

use super::{NONE, THREADS, ZERO, groups, lane_bits, pair, watch, word};
use crate::backend::Ptr;
use crate::backend::graph_ops::{Detail, EdgeGroup, EdgePass, Layout, Mode, Report, TINY_BUNDLE, Vectors};
use crate::backend::wgpu::kernel::{Kernel, shaders};
use crate::backend::wgpu::queue::Gpu;
use crate::core::error::Result;

static ENERGY: Kernel = Kernel::new(
    "energy_pass",
    shaders![
        "graph/common",
        "graph/wide",
        "graph/quads",
        "graph/group",
        "graph/maps",
        "graph/teams",
        "graph/reporter",
        "graph/energy",
        "graph/watch",
    ],
);
static DETAIL: Kernel = Kernel::new(
    "detail_pass",
    shaders!["graph/common", "graph/quads", "graph/group", "graph/maps", "graph/teams", "graph/detail", "graph/watch"],
);
static REPORT: Kernel = Kernel::new(
    "report_squares",
    shaders!["graph/common", "graph/wide", "graph/group", "graph/reporter", "graph/report"],
);

/// The most lanes that all of a chunk's edges have between them. Each takes a word of workgroup memory.
const PARTS: u32 = 8 * THREADS;

/// `kernel`, made to read one layout. Tiny groups are read as rows are, by teams of one.
pub fn reading(kernel: &Kernel, layout: Layout, maps: bool) -> Kernel {
    kernel.clone().with("QUADS", layout == Layout::Quads).with("MIXED", layout == Layout::Mixed).with("MAPS", maps)
}

fn energy_kernel(layout: Layout, maps: bool) -> Kernel {
    let edges = if layout == Layout::Quads && !maps { 4u32 } else { 1 };
    reading(&ENERGY, layout, maps).with("PARTS", PARTS).with("EDGES", edges)
}

pub fn energy_kernels() -> impl Iterator<Item = Kernel> {
    let uniform = [Layout::Rows, Layout::Quads].into_iter().flat_map(|layout| [(layout, false), (layout, true)]);
    uniform.chain([(Layout::Mixed, true)]).map(|(layout, maps)| energy_kernel(layout, maps))
}

/// The bindings of `group.wgsl` and `maps.wgsl`, and then a kernel's `own`.
pub fn places(group: &EdgeGroup, states: Ptr, own: &[Ptr]) -> Vec<Ptr> {
    [&[group.ends, group.weights, group.sides[0].maps, group.sides[1].maps, states], own].concat()
}

/// A kernel's `own` parameters, and then a `Group`.
pub fn parameters(own: &[u32], group: &EdgeGroup, states: Ptr) -> Vec<u32> {
    let mut words = own.to_vec();
    // With `first_group`, they fill whole 16-byte units.
    words.resize((own.len() + 1).next_multiple_of(4) - 1, 0);
    words.extend([group.ends, group.weights, group.indices, group.descriptors].map(word));
    let bundle = if group.layout == Layout::Tiny { TINY_BUNDLE as u32 } else { 1 };
    words.extend([group.count, group.first, group.rows, group.chunk, bundle, word(states)]);
    let [source, target] = group
        .sides
        .map(|side| [word(side.places), side.words as u32, side.shape.kind as u32, side.shape.biases, side.shape.cols]);
    words.extend(source.into_iter().zip(target).flat_map(<[u32; 2]>::from));
    words
}

/// It depends on the group alone, and so therefore does the order of a square's sum.
fn team_bits(group: &EdgeGroup) -> u32 {
    lane_bits(group.rows.div_ceil(4)).min((PARTS / group.chunk).ilog2())
}

fn chunk_cost(group: &EdgeGroup) -> usize {
    group.chunk as usize * group.cost as usize
}

pub fn energy(gpu: &mut Gpu, op: &EdgePass) -> Result<()> {
    let own = [op.group.count, NONE, NONE, word(op.energies), pair(op.partials)];
    energy_pass(gpu, &op.group, op.states, [op.energies, op.partials, Ptr::NULL], own)
}

/// Writes the squares of `count` `slots`, or with none, of the first `count`.
pub fn squares(gpu: &mut Gpu, group: &EdgeGroup, states: Ptr, slots: Ptr, count: u32, squares: Ptr) -> Result<()> {
    energy_pass(gpu, group, states, [squares, Ptr::NULL, slots], [count, word(slots), word(squares), NONE, NONE])
}

/// `own` is the kernel's parameters from `count` on.
fn energy_pass(gpu: &mut Gpu, group: &EdgeGroup, states: Ptr, bound: [Ptr; 3], own: [u32; 5]) -> Result<()> {
    let kernel = energy_kernel(group.layout, group.has_maps());
    let parameters = parameters(&[&[ZERO, team_bits(group), Mode::Gradient as u32], &own[..]].concat(), group, states);
    let chunks = groups(own[0], group.chunk);
    watch::dispatch(gpu, kernel, &places(group, states, &bound), &parameters, chunks, chunk_cost(group))
}

pub fn detail(gpu: &mut Gpu, op: &Detail) -> Result<()> {
    let group = &op.group;
    if op.writes == Vectors::None {
        return squares(gpu, group, op.states, op.slots, op.count, op.squares);
    }
    let terms = op.writes == Vectors::Terms;
    let padded = terms && matches!(group.layout, Layout::Quads | Layout::Tiny);
    let kernel = reading(&DETAIL, group.layout, true).with("PARTS", PARTS).with("TERMS", terms).with("PADDED", padded);
    let places = places(group, op.states, &[op.positions, op.squares, op.vectors]);
    let own = [ZERO, team_bits(group), op.mode as u32, word(op.squares), word(op.positions), word(op.vectors)];
    watch::dispatch(gpu, kernel, &places, &parameters(&own, group, op.states), group.chunks(), 2 * chunk_cost(group))
}

pub fn report(gpu: &mut Gpu, op: &Report) -> Result<()> {
    let places = [op.group.ends, op.group.weights, op.energies, op.partials, op.squares, op.chunks, op.norms];
    let own = [word(op.squares), word(op.chunks), word(op.norms), word(op.energies), pair(op.partials)];
    gpu.dispatch(&REPORT, &places, &parameters(&own, &op.group, Ptr::NULL), op.count as usize)
}
