//! The operations on flat arrays of words.

use super::{THREADS, groups, lane_bits, pair, word};
use crate::backend::Ptr;
use crate::backend::graph_ops::{Combine, DOT_CHUNK, Dot, Invert, Move, Permute, WINDOW};
use crate::backend::wgpu::kernel::{Kernel, Shader, shaders};
use crate::backend::wgpu::queue::Gpu;
use crate::core::error::Result;

static MOVE: Kernel = Kernel::new("move_spans", shaders!["graph/common", "graph/move"]);
static PERMUTE: Kernel = Kernel::new("permute", shaders!["graph/common", "graph/permute"]);
static DOT: Kernel = Kernel::new("dot_chunks", shaders!["graph/common", "graph/wide", "graph/dot"]);
static ELEMENTS: &[Shader] = shaders!["graph/common", "graph/wide", "graph/elements"];

/// The values that a thread has in flight.
const ROUNDS: u32 = 4;

pub fn move_spans(gpu: &mut Gpu, op: &Move) -> Result<()> {
    let (places, bits) = ([op.spans, op.from, op.to], lane_bits(op.words));
    let parameters = [&[bits], &places.map(word)[..], &[op.count, op.from_step, op.to_step]].concat();
    gpu.dispatch(&MOVE, &places, &parameters, groups(op.count, THREADS >> bits))
}

pub fn permute(gpu: &mut Gpu, op: &Permute) -> Result<()> {
    let kernel = PERMUTE.clone().with("WINDOW", WINDOW as u32);
    gpu.dispatch(&kernel, &[op.values, op.places], &[word(op.values), op.count], groups(op.count, WINDOW as u32))
}

pub fn combine(gpu: &mut Gpu, op: &Combine) -> Result<()> {
    let floor = op.floor.abs().to_bits();
    let ratio = [pair(op.numerator), pair(op.denominator), op.factor.to_bits(), floor as u32, (floor >> 32) as u32];
    elements(gpu, "combine", op.count, [op.out, op.y, op.x, op.scales, op.numerator], &ratio)
}

pub fn invert(gpu: &mut Gpu, op: &Invert) -> Result<()> {
    elements(gpu, "invert", op.count, [op.out, op.values, Ptr::NULL, Ptr::NULL, Ptr::NULL], &[0, 0, op.under.to_bits()])
}

fn elements(gpu: &mut Gpu, entry: &'static str, count: u32, places: [Ptr; 5], ratio: &[u32]) -> Result<()> {
    let kernel = Kernel::new(entry, ELEMENTS).with("ROUNDS", ROUNDS);
    let parameters = [&[count], &places.map(word)[..4], ratio].concat();
    gpu.dispatch(&kernel, &places, &parameters, groups(count, ROUNDS * THREADS))
}

pub fn dot(gpu: &mut Gpu, op: &Dot) -> Result<()> {
    let (chunk, parameters) = (DOT_CHUNK as u32, [word(op.x), word(op.y), pair(op.partials), op.count]);
    gpu.dispatch(&DOT.clone().with("CHUNK", chunk), &[op.x, op.y, op.partials], &parameters, groups(op.count, chunk))
}
