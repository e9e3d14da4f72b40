//! The energies of one chunk of edges.
//!
//! One thread takes the edges in order. The limit is the latency of the scattered reads of states, so those are
//! prefetched some edges ahead. Records and private maps are read in order.

use std::ops::Range;

use super::group::{Edges, LOOK_AHEAD, PAGE_LEAD, both, listed, read, write};
use super::lanes::{Lanes, Portable};
use super::operand::{square_blocks, squared_distance};
use crate::backend::Ptr;
use crate::backend::cpu::kernels::{CACHE_LINE, Kernels, prefetch};
use crate::backend::cpu::layout::item;
use crate::backend::graph_ops::{EdgePass, Layout, MAX_CHUNK, MapKind, REMOVED, Report, Shape, TINY_BUNDLE};

/// # Safety
/// `op` is as its description says; the chunk exists and no other thread has it; `L` needs nothing that `kernels` lacks.
pub unsafe fn evaluate<L: Lanes>(kernels: Kernels, op: &EdgePass, number: usize) {
    let (group, chunk) = (&op.group, Chunk::new(*op, number));
    let squares = &mut [0.0; MAX_CHUNK][..chunk.slots.len()];
    let shapes = group.sides.map(|side| side.shape);
    let known = |kind| shapes.map(|shape| Shape { kind, biases: 0, ..shape });
    // Each use is a function of its own, compiled for the kernel set and for whatever it states as constants.
    macro_rules! run {
        ($work:expr) => {
            kernels.vectorised(
                #[inline(always)]
                // SAFETY: the caller's promise, and each method is called for its own layout.
                || unsafe { $work },
            )
        };
    }
    match (group.layout, group.rows) {
        (Layout::Mixed, _) => run!(chunk.mixed::<L>(squares)),
        (Layout::Tiny, 1) => run!(chunk.tiny::<1>(squares)),
        (Layout::Tiny, 2) => run!(chunk.tiny::<2>(squares)),
        (Layout::Tiny, 3) => run!(chunk.tiny::<3>(squares)),
        (Layout::Tiny, _) => run!(chunk.tiny::<4>(squares)),
        _ if both(group, MapKind::Identity) => run!(chunk.uniform::<L>(known(MapKind::Identity), squares)),
        _ if both(group, MapKind::Diagonal) => run!(chunk.uniform::<L>(known(MapKind::Diagonal), squares)),
        _ => run!(chunk.uniform::<L>(shapes, squares)),
    }
    run!(chunk.report(number, squares));
}

/// # Safety
/// `op` is as its description says, and the chunk exists and no other thread has it.
pub unsafe fn report(kernels: Kernels, op: &Report, number: usize) {
    let &Report { group, energies, partials, .. } = op;
    let chunk = Chunk::new(EdgePass { group, states: Ptr::NULL, energies, partials }, number);
    let squares = &mut [0.0; MAX_CHUNK][..chunk.slots.len()];
    // SAFETY: the caller's promise.
    unsafe {
        squares.as_mut_ptr().copy_from_nonoverlapping(item(op.squares, chunk.slots.start), squares.len());
        if op.norms != Ptr::NULL {
            for (&square, slot) in squares.iter().zip(chunk.slots.clone()) {
                let norm = if chunk.edges().weight(slot) < 0.0 { f32::from_bits(REMOVED) } else { square };
                write(op.norms, listed(group.indices, group.first, slot), norm);
            }
        }
        kernels.vectorised(
            #[inline(always)]
            || chunk.report(number, squares),
        );
    }
}

/// Every method needs what [`evaluate`] does, and the group to have the layout that it is named for.
/// `squares` has the squared norm of each edge's residual.
struct Chunk {
    op: EdgePass,
    slots: Range<usize>,
}

impl Chunk {
    fn new(op: EdgePass, number: usize) -> Self {
        let start = number * op.group.chunk as usize;
        Self { op, slots: start..(start + op.group.chunk as usize).min(op.group.count as usize) }
    }

    #[inline(always)]
    fn edges(&self) -> Edges<'_> {
        Edges { group: &self.op.group, states: self.op.states }
    }

    #[inline(always)]
    unsafe fn uniform<L: Lanes>(&self, shapes: [Shape; 2], squares: &mut [f32]) {
        for (square, slot) in squares.iter_mut().zip(self.slots.clone()) {
            // SAFETY: the edge is the group's, and its maps have the group's shapes.
            unsafe {
                self.prefetch_after(slot, shapes);
                let sides = self.edges().uniform(slot, shapes, 1);
                *square = squared_distance::<L>(sides, self.op.group.rows as usize, None);
            }
        }
    }

    #[inline(always)]
    unsafe fn tiny<const ROWS: usize>(&self, squares: &mut [f32]) {
        let shapes = self.op.group.sides.map(|side| side.shape);
        for (square, slot) in squares.iter_mut().zip(self.slots.clone()) {
            // SAFETY: the edge is the group's, and its maps have the group's shapes and `ROWS` rows.
            unsafe {
                self.prefetch_after(slot, shapes);
                let sides = self.edges().uniform(slot, shapes, TINY_BUNDLE);
                *square = square_blocks::<Portable<1>, ROWS>(sides, ROWS, &mut 0, None).sum();
            }
        }
    }

    #[inline(always)]
    unsafe fn mixed<L: Lanes>(&self, squares: &mut [f32]) {
        for (square, slot) in squares.iter_mut().zip(self.slots.clone()) {
            // SAFETY: the edge is the group's, and its descriptor tells the truth about its maps and nodes.
            unsafe {
                self.prefetch_after(slot, [Shape::identity(self.op.group.rows); 2]);
                let (sides, rows) = self.edges().mixed(slot);
                *square = squared_distance::<L>(sides, rows, None);
            }
        }
    }

    #[inline(always)]
    unsafe fn prefetch_after(&self, slot: usize, shapes: [Shape; 2]) {
        let after = |edges: usize| (slot + edges).min(self.op.group.count as usize - 1);
        // SAFETY: those are the group's edges.
        unsafe {
            if shapes[1].cols as usize * size_of::<f32>() > CACHE_LINE {
                self.edges().prefetch_first_lines(after(LOOK_AHEAD + PAGE_LEAD));
            }
            self.edges().prefetch(after(LOOK_AHEAD), shapes);
        }
    }

    /// Weighs the squares, and writes the outputs.
    #[inline(always)]
    unsafe fn report(&self, number: usize, squares: &mut [f32]) {
        let EdgePass { group, energies, partials, .. } = self.op;
        // SAFETY: the edges are the group's, and their indices, and the chunk's number, are no other thread's.
        unsafe {
            if group.weights != Ptr::NULL {
                for (square, slot) in squares.iter_mut().zip(self.slots.clone()) {
                    let weight = read::<f32>(group.weights, slot);
                    // An edge of no weight counts for nothing, even if its square overflowed.
                    let energy = if weight == 0.0 && square.is_infinite() { 0.0 } else { *square * weight };
                    *square = if weight < 0.0 { f32::from_bits(REMOVED) } else { energy };
                }
            }
            if energies != Ptr::NULL {
                for (&energy, slot) in squares.iter().zip(self.slots.clone()) {
                    let later = listed(group.indices, group.first, (slot + 2 * LOOK_AHEAD).min(self.slots.end - 1));
                    prefetch(item::<f32>(energies, later));
                    write(energies, listed(group.indices, group.first, slot), energy);
                }
            }
            if partials != Ptr::NULL {
                write(partials, number, wide_sum(squares));
            }
        }
    }
}

#[inline(always)]
fn wide_sum(values: &[f32]) -> f64 {
    let mut lanes = [0.0; 8];
    let (blocks, rest) = values.as_chunks::<8>();
    for block in blocks {
        for (lane, &value) in lanes.iter_mut().zip(block) {
            *lane += f64::from(value);
        }
    }
    lanes.into_iter().chain(rest.iter().map(|&value| value.into())).sum()
}
