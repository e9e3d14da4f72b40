//! All pairs, in up to three passes over a tile, each for what the one before could not be sure of: a matrix product,
//! a sum of terms in f32, and the canonical score in f64.

mod across;
mod along;
mod bits;
mod direct;
mod elementary;
mod plan;
mod products;
mod terms;
mod tile;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use self::plan::{Plan, TILE_QUERIES};
use self::tile::Tile;
use super::Cpu;
use super::layout::slice;
use crate::backend::pair_ops::Pairs;
use crate::core::metric::square_norm;
use crate::core::stored::Stored;

/// A pair costs about this many times more in f64 than as a sum of terms in f32.
const CAREFUL_COST: usize = 12;

pub fn scratch(cpu: &Cpu, op: &Pairs) -> usize {
    Plan::new(cpu, op).scratch_bytes
}

/// # Safety
/// `op` is as its description says.
pub unsafe fn run(cpu: &Cpu, op: &Pairs) {
    let (plan, bits) = (Plan::new(cpu, op), op.rows.stored == Stored::Bits);
    // SAFETY: the caller's promise.
    let queries = if bits { &[] } else { unsafe { prepare_queries(cpu, op, &plan) } };
    let ((count, task), next) = (plan.tasks(op), AtomicUsize::new(0));
    cpu.run_tasks(plan.workers, plan.workers.min(count), &|worker| {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for (some_queries, some_rows) in numbers.take_while(|&number| number < count).map(&task) {
            for rows in cut(some_rows, plan.tile_rows) {
                // SAFETY: the caller's promise. Tasks share no pair, and workers no space.
                unsafe {
                    if bits {
                        bits::score(cpu.kernels, op, some_queries.clone(), rows);
                    } else {
                        score_rows(cpu, op, (&plan, worker), (queries, some_queries.clone()), rows);
                    }
                }
            }
        }
    });
}

fn cut(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(length).map(move |start| start..range.end.min(start + length))
}

/// Fills the queries' part of the scratch, and gives them plain.
///
/// # Safety
/// As [`run`].
unsafe fn prepare_queries<'a>(cpu: &Cpu, op: &Pairs, plan: &Plan) -> &'a [f32] {
    let (count, dim) = (op.queries.count as usize, op.dim as usize);
    // SAFETY: the caller's promise, and each task writes only its own part.
    unsafe {
        cpu.split(count, 8 * dim, |part| {
            let plain =
                tile::plain(cpu.kernels, op, op.queries, part.clone(), plan.queries.plain.get_mut(part.clone()));
            cpu.kernels.vectorised(
                #[inline(always)]
                || {
                    for (square, query) in plan.query_squares.get_mut(part).iter_mut().zip(plain.chunks_exact(dim)) {
                        *square = square_norm(query);
                    }
                },
            );
        });
        let in_place = tile::are_plain(op.metric, op.queries);
        let plain = if in_place { slice(op.queries.values, 0, count * dim) } else { plan.queries.plain.get(0..count) };
        if plan.multiplies {
            products::find_centre(op.metric, plain, plan.centre.get_mut(0..1));
            cpu.split(count, 8 * dim, |part| {
                let vectors = (&plain[part.start * dim..part.end * dim], plan.centre.get(0..1));
                products::prepare(cpu.kernels, op, vectors, plan.queries.to_prepare(part));
            });
        }
        plain
    }
}

/// Scores one tile's `rows` for a range of the plain queries.
///
/// # Safety
/// As [`run`]. The queries are prepared, and nothing else uses these scores or this worker's space.
unsafe fn score_rows(
    cpu: &Cpu,
    op: &Pairs,
    (plan, worker): (&Plan, usize),
    (plain_queries, queries): (&[f32], Range<usize>),
    rows: Range<usize>,
) {
    let (kernels, dim) = (cpu.kernels, op.dim as usize);
    let (own, own_rows) = (worker..worker + 1, worker * plan.tile_rows..(worker + 1) * plan.tile_rows);
    // SAFETY: the caller's promise.
    unsafe {
        let plain = tile::plain(kernels, op, op.rows, rows.clone(), plan.rows.plain.get_mut(own_rows.clone()));
        let operand = (plan.multiplies)
            .then(|| products::prepare(kernels, op, (plain, plan.centre.get(0..1)), plan.rows.to_prepare(own_rows)));
        for part in cut(queries, TILE_QUERIES) {
            let vectors = (&plain_queries[part.start * dim..part.end * dim], plan.query_squares.get(part.clone()));
            let mut tile = Tile::new(kernels, op, (part.start, rows.start), vectors, plain);
            let pairs = part.len() * rows.len();
            let unsure = operand.map_or(pairs, |operand| {
                let spaces = (plan.sums.get_mut(own.clone()), plan.totals.get_mut(own.clone()));
                products::score(&mut tile, plan.queries.prepared(part), operand, spaces)
            });
            if unsure * CAREFUL_COST > pairs {
                direct::score(&mut tile, plan.columns.get_mut(own.clone()));
            }
            if unsure > 0 {
                tile.settle();
            }
        }
    }
}
