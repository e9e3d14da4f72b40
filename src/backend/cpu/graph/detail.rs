//! Squares, residuals and terms, an edge at a time. A dense map is still in cache when its transpose is applied.

use std::ops::Range;

use super::group::{Edges, LOOK_AHEAD, listed, read, write};
use super::lanes::Lanes;
use super::room;
use super::transpose::add_term;
use crate::backend::cpu::kernels::Kernels;
use crate::backend::cpu::layout::item;
use crate::backend::graph_ops::{Detail, Layout, Mode, Shape, Vectors};
use crate::core::error::Result;

/// # Safety
/// `op` is as its description says; no other thread has these of its `count`; `L` needs nothing that `kernels` lacks.
pub unsafe fn take<L: Lanes>(kernels: Kernels, op: &Detail, positions: Range<usize>) -> Result<()> {
    let mut outcome = Ok(());
    kernels.vectorised(
        #[inline(always)]
        // SAFETY: the caller's promise.
        || outcome = unsafe { take_inlined::<L>(op, positions) },
    );
    outcome
}

#[inline(always)]
unsafe fn take_inlined<L: Lanes>(op: &Detail, positions: Range<usize>) -> Result<()> {
    let (group, edges, mut buffer) = (&op.group, Edges { group: &op.group, states: op.states }, Vec::new());
    let ahead =
        group.sides.map(|side| if group.layout == Layout::Mixed { Shape::identity(group.rows) } else { side.shape });
    // SAFETY: the promise made to `take`. Each vector has room of its own.
    unsafe {
        let vector = |at: usize, len| {
            std::slice::from_raw_parts_mut(item::<f32>(op.vectors, read::<u32>(op.positions, at) as usize), len)
        };
        for position in positions {
            let slot = listed(op.slots, 0, position);
            let (mut sides, rows) = edges.any(slot);
            let residual = if op.writes == Vectors::Residuals { vector(slot, rows) } else { room(&mut buffer, rows)? };
            if op.mode == Mode::Laplacian {
                sides = [sides[0].linear(), sides[1].linear()];
            }
            if op.mode != Mode::Bound {
                edges.prefetch(listed(op.slots, 0, (position + LOOK_AHEAD).min(op.count as usize - 1)), ahead);
                write(op.squares, slot, edges.square::<L>(sides, residual));
            }
            match op.writes {
                Vectors::Residuals if edges.weight(slot) < 0.0 => residual.fill(0.0),
                Vectors::Terms => {
                    for (side, operand) in sides.into_iter().enumerate() {
                        let term = vector(2 * slot + side, operand.shape.cols as usize);
                        term.fill(0.0);
                        add_term::<L>(operand, (op.mode, edges.weight(slot), side), residual, term);
                    }
                }
                _ => {}
            }
        }
    }
    Ok(())
}
