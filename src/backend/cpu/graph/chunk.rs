//! The energies of one chunk of edges.
//!
//! One thread takes the edges in order. The limit is the latency of the scattered reads of states, so those are
//! prefetched some edges ahead. Records and private maps are read in order, which the processor foresees by itself.

use std::ops::Range;

use super::lanes::{Lanes, Portable};
use super::operand::{Operand, square_blocks, squared_distance};
use crate::backend::Ptr;
use crate::backend::cpu::kernels::{CACHE_LINE, Kernels, prefetch};
use crate::backend::cpu::layout::address;
use crate::backend::graph_ops::{Descriptor, EdgePass, Layout, MAX_CHUNK, MapKind, PLACE_WORDS, Shape, TINY_BUNDLE};

/// How many edges ahead states are prefetched.
const LOOK_AHEAD: usize = 16;
/// How much of a state is prefetched. The processor follows a longer one unaided.
const PREFETCH_BYTES: usize = 8 * CACHE_LINE;

/// # Safety
/// As for [`super::pass`]; the chunk exists and no other thread has it; `L` needs nothing that `kernels` lacks.
pub unsafe fn evaluate<L: Lanes>(kernels: Kernels, op: &EdgePass, number: usize) {
    let group = &op.group;
    let start = number * group.chunk as usize;
    let edges = start..(start + group.chunk as usize).min(group.count as usize);
    let squares = &mut [0.0; MAX_CHUNK][..edges.len()];
    let chunk = Chunk { op: *op, edges };
    let shapes = group.sides.map(|side| side.shape);
    let both = |kind| shapes.iter().all(|shape| shape.kind == kind && shape.biases == 0);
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
        _ if both(MapKind::Identity) => run!(chunk.uniform::<L>(known(MapKind::Identity), squares)),
        _ if both(MapKind::Diagonal) => run!(chunk.uniform::<L>(known(MapKind::Diagonal), squares)),
        _ => run!(chunk.uniform::<L>(shapes, squares)),
    }
    run!(chunk.report(number, squares));
}

/// Every method needs what [`evaluate`] does, and the group to have the layout that it is named for.
/// `squares` has the squared norm of each edge's residual.
struct Chunk {
    op: EdgePass,
    edges: Range<usize>,
}

/// # Safety
/// `array` holds more than `index` values of the type.
#[inline(always)]
unsafe fn read<T: Copy>(array: Ptr, index: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { *address::<T>(array).add(index) }
}

impl Chunk {
    #[inline(always)]
    unsafe fn uniform<L: Lanes>(&self, shapes: [Shape; 2], squares: &mut [f32]) {
        for (square, edge) in squares.iter_mut().zip(self.edges.clone()) {
            // SAFETY: the edge is the group's, and its maps have the group's shapes.
            unsafe {
                self.prefetch_after(edge, shapes);
                let sides = [self.operand(edge, 0, shapes[0], 1), self.operand(edge, 1, shapes[1], 1)];
                *square = squared_distance::<L>(sides, self.op.group.rows as usize);
            }
        }
    }

    #[inline(always)]
    unsafe fn tiny<const ROWS: usize>(&self, squares: &mut [f32]) {
        let shapes = self.op.group.sides.map(|side| side.shape);
        for (square, edge) in squares.iter_mut().zip(self.edges.clone()) {
            // SAFETY: the edge is the group's, and its maps have the group's shapes and `ROWS` rows.
            unsafe {
                self.prefetch_after(edge, shapes);
                let sides =
                    [self.operand(edge, 0, shapes[0], TINY_BUNDLE), self.operand(edge, 1, shapes[1], TINY_BUNDLE)];
                *square = square_blocks::<Portable<1>, ROWS>(sides, ROWS, &mut 0).sum();
            }
        }
    }

    #[inline(always)]
    unsafe fn mixed<L: Lanes>(&self, squares: &mut [f32]) {
        let group = &self.op.group;
        for (square, edge) in squares.iter_mut().zip(self.edges.clone()) {
            // SAFETY: the edge is the group's, and its descriptor tells the truth about its maps and nodes.
            unsafe {
                self.prefetch_after(edge, [Shape::identity(group.rows); 2]);
                let Descriptor { rows, source, target, places } = read(group.descriptors, edge);
                let sides = [0, 1].map(|side| Operand {
                    shape: [source, target][side],
                    map: address::<f32>(group.sides[side].maps).wrapping_add(places[side] as usize * PLACE_WORDS),
                    step: 1,
                    state: self.state(edge, side),
                });
                *square = squared_distance::<L>(sides, rows as usize);
            }
        }
    }

    /// One side of an edge of a uniform group, whose private maps are interleaved `bundle` at a time.
    #[inline(always)]
    unsafe fn operand(&self, edge: usize, side: usize, shape: Shape, bundle: usize) -> Operand {
        let stored = &self.op.group.sides[side];
        // SAFETY: the edge is the group's.
        unsafe {
            let (start, step) = if stored.places == Ptr::NULL {
                ((edge - edge % bundle) * stored.words + edge % bundle, bundle)
            } else {
                (read::<u32>(stored.places, edge) as usize * PLACE_WORDS, 1)
            };
            Operand { shape, map: address::<f32>(stored.maps).wrapping_add(start), step, state: self.state(edge, side) }
        }
    }

    #[inline(always)]
    unsafe fn state(&self, edge: usize, side: usize) -> *const f32 {
        // SAFETY: the edge is the group's, and its ends lie among the states.
        unsafe { address::<f32>(self.op.states).add(read::<u32>(self.op.group.ends, 2 * edge + side) as usize) }
    }

    #[inline(always)]
    unsafe fn prefetch_after(&self, edge: usize, shapes: [Shape; 2]) {
        let later = (edge + LOOK_AHEAD).min(self.op.group.count as usize - 1);
        for (side, shape) in shapes.into_iter().enumerate() {
            // SAFETY: `later` is one of the group's edges.
            let state = unsafe { self.state(later, side) };
            let end = state.wrapping_byte_add((shape.cols as usize * size_of::<f32>()).min(PREFETCH_BYTES));
            let mut line = state.map_addr(|at| at & !(CACHE_LINE - 1));
            while line < end {
                prefetch(line);
                line = line.wrapping_byte_add(CACHE_LINE);
            }
        }
    }

    /// Weighs the squares, and writes the outputs.
    #[inline(always)]
    unsafe fn report(&self, number: usize, squares: &mut [f32]) {
        let EdgePass { group, energies, partials, .. } = self.op;
        // SAFETY: the edges are the group's, and their indices, and the chunk's number, are no other thread's.
        unsafe {
            if group.weights != Ptr::NULL {
                for (square, edge) in squares.iter_mut().zip(self.edges.clone()) {
                    let weight = read::<f32>(group.weights, edge);
                    // An edge of no weight counts for nothing, even if its square overflowed.
                    *square = if weight == 0.0 && square.is_infinite() { 0.0 } else { *square * weight };
                }
            }
            if energies != Ptr::NULL {
                for (&energy, edge) in squares.iter().zip(self.edges.clone()) {
                    let in_order = group.indices == Ptr::NULL;
                    let index = if in_order { group.first + edge as u32 } else { read(group.indices, edge) };
                    address::<f32>(energies).add(index as usize).write(energy);
                }
            }
            if partials != Ptr::NULL {
                address::<f64>(partials).add(number).write(wide_sum(squares));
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
