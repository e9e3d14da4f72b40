//! The operations on graphs. Threads take whole chunks, runs or tiles, so no sum depends on how many there are.

mod chunk;
mod detail;
mod group;
mod lanes;
mod lists;
mod operand;
mod product;
mod summaries;
mod transpose;
mod vectors;

use std::ops::Range;

use once_cell::sync::OnceCell;

use self::group::{edge_work, listed};
use self::lanes::Lanes;
use super::Cpu;
use super::kernels::CACHE_LINE;
use crate::backend::graph_ops::{DOT_CHUNK, GraphOp, MAX_RUN, PIECE, TILE_IMAGES, WIDE_BYTES, WINDOW};
use crate::core::alloc;
use crate::core::error::Result;

const WORD: usize = size_of::<f32>();
/// About how many products take as long as streaming a byte.
const PRODUCTS_PER_BYTE: usize = 4;

/// # Safety
/// `op` is as its description says, and every start, place and column that it reads is in range.
pub unsafe fn run(cpu: &Cpu, op: &GraphOp) -> Result<()> {
    // SAFETY: the caller's promise, and these kernel sets have AVX.
    unsafe {
        match cpu.kernels.name() {
            #[cfg(target_arch = "x86_64")]
            "avx2" | "avx512vnni" => run_with::<lanes::Avx>(cpu, op),
            _ => run_with::<lanes::Portable<{ lanes::MAX_WIDTH }>>(cpu, op),
        }
    }
}

/// # Safety
/// As for [`run`], and the processor can run `L`.
unsafe fn run_with<L: Lanes>(cpu: &Cpu, op: &GraphOp) -> Result<()> {
    let kernels = cpu.kernels;
    let split = |count: u32, work, task: &(dyn Fn(Range<usize>) + Sync)| cpu.split(count as usize, work, task);
    let scattered = |entries: u32, dim: u32| (entries as usize + 1) * (CACHE_LINE + dim as usize * WORD);
    // SAFETY: the caller's promise. Each range is taken once, and writes only what is its own.
    unsafe {
        match op {
            GraphOp::EdgePass(op) => {
                let work = op.group.chunk as usize * edge_work(&op.group);
                cpu.split(op.group.chunks(), work, |all| all.for_each(|one| chunk::evaluate::<L>(kernels, op, one)));
            }
            GraphOp::Detail(op) => {
                try_split(cpu, op.count as usize, edge_work(&op.group), |all| detail::take::<L>(kernels, op, all))?;
            }
            GraphOp::Report(op) => split(op.count, scattered(op.group.chunk, 0), &|all| {
                all.for_each(|position| chunk::report(kernels, op, listed(op.chunks, 0, position)));
            }),
            GraphOp::Permute(op) => {
                split(op.count.div_ceil(WINDOW as u32), 3 * WINDOW * WORD, &|all| vectors::permute(op, all));
            }
            GraphOp::Product(op) => {
                let work = TILE_IMAGES * op.rows as usize * op.cols as usize / PRODUCTS_PER_BYTE;
                try_split(cpu, op.count as usize, work, |all| product::take(op, all))?;
            }
            GraphOp::Gather(op) => try_split(cpu, op.runs.count as usize, scattered(op.length, op.dim), |all| {
                let mut outcome = Ok(());
                kernels.vectorised(
                    #[inline(always)]
                    || outcome = lists::gather(op, all),
                );
                outcome
            })?,
            GraphOp::Pull(op) => {
                let work = (op.length as usize + 1) * edge_work(&op.group);
                try_split(cpu, op.runs.count as usize, work, |all| lists::pull::<L>(kernels, op, all))?;
            }
            GraphOp::Fold(op) => split(op.runs.count, MAX_RUN * CACHE_LINE, &|all| lists::fold(op, all)),
            GraphOp::Sum(op) => summaries::sum(op),
            GraphOp::SumPieces(op) => split(op.count, PIECE * WIDE_BYTES, &|all| summaries::sum_pieces(op, all)),
            GraphOp::Scopes(op) => split(op.count, CACHE_LINE, &|all| summaries::scopes(op, all)),
            GraphOp::Top(op) => summaries::top(cpu, op)?,
            GraphOp::Attend(op) => split(op.count, 2 * CACHE_LINE, &|all| summaries::attend(op, all)),
            GraphOp::Route(op) => split(op.count, CACHE_LINE, &|all| summaries::route(op, all)),
            GraphOp::Splat(op) => split(op.count, WORD, &|all| vectors::splat(op, all)),
            GraphOp::Move(op) => split(op.count, scattered(0, op.words), &|all| vectors::move_spans(op, all)),
            GraphOp::Combine(op) => split(op.count, 3 * WORD, &|all| vectors::combine(op, all)),
            GraphOp::Invert(op) => split(op.count, 2 * WORD, &|all| vectors::invert(op, all)),
            GraphOp::Dot(op) => {
                split(op.count.div_ceil(DOT_CHUNK as u32), 2 * DOT_CHUNK * WORD, &|all| vectors::dot(op, all));
            }
        }
    }
    Ok(())
}

/// [`Cpu::split`], for tasks that may find no memory.
fn try_split(cpu: &Cpu, count: usize, work: usize, task: impl Fn(Range<usize>) -> Result<()> + Sync) -> Result<()> {
    let failure = OnceCell::new();
    cpu.split(count, work, |range| {
        if let Err(error) = task(range) {
            failure.get_or_init(|| error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// The first `len` values of a task's buffer, which grows to have them.
#[inline(always)]
fn room(buffer: &mut Vec<f32>, len: usize) -> Result<&mut [f32]> {
    if buffer.len() < len {
        *buffer = alloc::filled(0.0, len)?;
    }
    Ok(&mut buffer[..len])
}
