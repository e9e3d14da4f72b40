//! Totals, hotspots, attention and lanes.

use super::{NONE, THREADS, groups, pair, word};
use crate::backend::Ptr;
use crate::backend::graph_ops::{Attend, PIECE, Route, Scopes, Sum, SumPieces, Top};
use crate::backend::wgpu::bytes;
use crate::backend::wgpu::kernel::{Kernel, Shader, shaders};
use crate::backend::wgpu::queue::Gpu;
use crate::core::error::Result;

pub static SUM: Kernel = Kernel::new("sum_pieces", shaders!["graph/common", "graph/wide", "graph/sum"]);
static SCOPES: Kernel = Kernel::new("scopes", shaders!["graph/common", "graph/scopes"]);
static ATTEND: Kernel = Kernel::new("attend", shaders!["graph/common", "graph/attend"]);
static ROUTE: Kernel = Kernel::new("route", shaders!["graph/common", "graph/route"]);
static TOP: &[Shader] = shaders!["graph/common", "graph/wide", "graph/top"];

/// The values that a thread counts, so that a workgroup repays its atomics.
const ROUNDS: u32 = 16;
/// Room for the `State` of `top.wgsl`, after which its keys lie.
const TOP_STATE_BYTES: usize = 2048;

/// A wide value is an f64 here.
pub fn sum(gpu: &mut Gpu, op: &Sum) -> Result<()> {
    let parameters = [pair(op.values), op.count as u32, op.count as u32, NONE, pair(op.wide), pair(op.real)];
    gpu.dispatch(&SUM, &[op.values, Ptr::NULL, op.wide, op.real], &parameters, 1)
}

pub fn sum_pieces(gpu: &mut Gpu, op: &SumPieces) -> Result<()> {
    let parameters = [pair(op.values), op.len, PIECE as u32, word(op.pieces), pair(op.sums), NONE];
    gpu.dispatch(&SUM, &[op.values, op.pieces, op.sums, Ptr::NULL], &parameters, op.count as usize)
}

pub fn scopes(gpu: &mut Gpu, op: &Scopes) -> Result<()> {
    let places = [op.tallies, op.sums, op.counts, op.worst];
    gpu.dispatch(&SCOPES, &places, &[&places.map(pair)[..], &[op.count]].concat(), groups(op.count, THREADS))
}

pub fn top(gpu: &mut Gpu, op: &Top) -> Result<()> {
    let index_shift = op.count.saturating_sub(1).max(1).leading_zeros();
    let least = if op.threshold < 0.0 { 0 } else { op.threshold.abs().to_bits() + 1 };
    let places = [op.values, op.total, op.scratch, op.scratch, op.indices, op.energies, op.shares, op.found];
    let inputs = [word(op.values), op.count, op.k, least, index_shift, pair(op.total)];
    let outputs = [pair(op.indices), word(op.energies), word(op.shares), pair(op.found)];
    bytes::fill(gpu, op.scratch, TOP_STATE_BYTES, 0)?;
    let mut start = |entry, stage: u32, keys: [u32; 2], groups| {
        let parameters = [&[stage], &keys[..], &inputs, &outputs].concat();
        gpu.dispatch(&Kernel::new(entry, TOP).with("ROUNDS", ROUNDS), &places, &parameters, groups)
    };

    let (most, scans) = (op.k.min(op.count), groups(op.count, ROUNDS * THREADS));
    let mut keys = [0, most].map(|at| (TOP_STATE_BYTES / size_of::<u64>()) as u32 + at);
    // The first digit counts the candidates too.
    let digits = if most == 0 { 1 } else { (u64::BITS - index_shift).div_ceil(u8::BITS) };
    for digit in 0..digits {
        start("count_digits", digit, keys, scans)?;
        start("choose_digit", digit, keys, 1)?;
    }
    if most > 0 {
        start("collect", 0, keys, scans)?;
        start("sort_tiles", 0, keys, groups(most, THREADS))?;
        keys.reverse();
    }
    for sorted in (THREADS.ilog2()..u32::BITS).map(|bits| 1 << bits).take_while(|&sorted| sorted < most) {
        start("merge_runs", sorted, keys, groups(most, THREADS))?;
        keys.reverse();
    }
    start("write_top", 0, keys, groups(op.k, THREADS))
}

pub fn attend(gpu: &mut Gpu, op: &Attend) -> Result<()> {
    let places = [op.indices, op.sources, op.of_source, op.energies, op.weights];
    let parameters = [&places.map(word)[..], &[op.first, op.count, op.beta.abs().to_bits()]].concat();
    gpu.dispatch(&ATTEND, &places, &parameters, groups(op.count, THREADS))
}

pub fn route(gpu: &mut Gpu, op: &Route) -> Result<()> {
    let places = [op.tokens, op.energies, op.lanes, op.counts, op.fault];
    let least = op.thresholds.map(|threshold| if threshold > 0.0 { threshold.to_bits() } else { 0 });
    let parameters = [&places.map(word)[..], &[op.count, op.nodes, op.token_words], &least].concat();
    gpu.dispatch(&ROUTE.clone().with("ROUNDS", ROUNDS), &places, &parameters, groups(op.count, ROUNDS * THREADS))
}
