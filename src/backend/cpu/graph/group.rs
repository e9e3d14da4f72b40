//! Finds an edge's maps and states in its group.

use super::lanes::{Lanes, Portable};
use super::operand::{Operand, square_blocks, squared_distance};
use crate::backend::Ptr;
use crate::backend::cpu::kernels::{CACHE_LINE, prefetch};
use crate::backend::cpu::layout::{address, item};
use crate::backend::graph_ops::{Descriptor, EdgeGroup, Layout, MapKind, PLACE_WORDS, Shape, TINY_BUNDLE};

/// How many edges ahead states are prefetched.
pub const LOOK_AHEAD: usize = 16;
/// A state's first line is prefetched this many edges sooner still. Prefetches that come while the first waits for its
/// page's address can be dropped.
pub const PAGE_LEAD: usize = 4;
/// How much of a vector is prefetched. The processor follows a longer one unaided.
const PREFETCH_BYTES: usize = 8 * CACHE_LINE;
/// What an edge costs beside the words that it reads, in the same unit.
const EDGE_OVERHEAD: usize = 32;

/// # Safety
/// `array` holds more than `index` values of the type.
#[inline(always)]
pub unsafe fn read<T: Copy>(array: Ptr, index: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { *address::<T>(array).add(index) }
}

/// # Safety
/// `array` is null, and nothing is written, or has room for more than `index` values of the type.
#[inline(always)]
pub unsafe fn write<T>(array: Ptr, index: usize, value: T) {
    if array != Ptr::NULL {
        // SAFETY: the caller's promise.
        unsafe { address::<T>(array).add(index).write(value) }
    }
}

/// Item `position` of a list of u32, where a null list counts up from `first`.
///
/// # Safety
/// The list is null or that long.
#[inline(always)]
pub unsafe fn listed(list: Ptr, first: u32, position: usize) -> usize {
    // SAFETY: the caller's promise.
    if list == Ptr::NULL { first as usize + position } else { unsafe { read::<u32>(list, position) as usize } }
}

#[inline(always)]
pub fn prefetch_vector(vector: *const f32, dim: u32) {
    let end = vector.wrapping_byte_add((dim as usize * size_of::<f32>()).min(PREFETCH_BYTES));
    let mut line = vector.map_addr(|at| at & !(CACHE_LINE - 1));
    while line < end {
        prefetch(line);
        line = line.wrapping_byte_add(CACHE_LINE);
    }
}

/// What an edge takes, as [`crate::backend::cpu::Cpu::split`] counts it.
pub fn edge_work(group: &EdgeGroup) -> usize {
    (group.cost as usize + EDGE_OVERHEAD) * size_of::<f32>()
}

/// Whether both sides are of `kind`, with no biases.
pub fn both(group: &EdgeGroup, kind: MapKind) -> bool {
    group.sides.iter().all(|side| side.shape.kind == kind && side.shape.biases == 0)
}

/// Each method needs the slot to be one of the group's, and the group to be as its description says.
#[derive(Clone, Copy)]
pub struct Edges<'a> {
    pub group: &'a EdgeGroup,
    /// It may be null, as long as no operand's state is read.
    pub states: Ptr,
}

impl Edges<'_> {
    #[inline(always)]
    unsafe fn state(self, slot: usize, side: usize) -> *const f32 {
        // SAFETY: the slot is the group's.
        item::<f32>(self.states, unsafe { read::<u32>(self.group.ends, 2 * slot + side) } as usize)
    }

    #[inline(always)]
    pub unsafe fn weight(self, slot: usize) -> f32 {
        // SAFETY: the slot is the group's.
        if self.group.weights == Ptr::NULL { 1.0 } else { unsafe { read(self.group.weights, slot) } }
    }

    #[inline(always)]
    pub unsafe fn prefetch(self, slot: usize, shapes: [Shape; 2]) {
        for (side, shape) in shapes.into_iter().enumerate() {
            // SAFETY: the slot is the group's.
            prefetch_vector(unsafe { self.state(slot, side) }, shape.cols);
        }
    }

    #[inline(always)]
    pub unsafe fn prefetch_first_lines(self, slot: usize) {
        // SAFETY: the slot is the group's.
        (0..2).for_each(|side| prefetch(unsafe { self.state(slot, side) }));
    }

    /// One side of an edge of a uniform group, whose private maps are interleaved `bundle` at a time.
    #[inline(always)]
    pub unsafe fn operand(self, slot: usize, side: usize, shape: Shape, bundle: usize, state: *const f32) -> Operand {
        let stored = &self.group.sides[side];
        let (start, step) = if stored.places == Ptr::NULL {
            ((slot - slot % bundle) * stored.words + slot % bundle, bundle)
        } else {
            // SAFETY: the slot is the group's.
            (unsafe { read::<u32>(stored.places, slot) } as usize * PLACE_WORDS, 1)
        };
        Operand { shape, map: item::<f32>(stored.maps, start), step, state }
    }

    /// Both sides, likewise.
    #[inline(always)]
    pub unsafe fn uniform(self, slot: usize, shapes: [Shape; 2], bundle: usize) -> [Operand; 2] {
        // SAFETY: the slot is the group's.
        unsafe {
            [
                self.operand(slot, 0, shapes[0], bundle, self.state(slot, 0)),
                self.operand(slot, 1, shapes[1], bundle, self.state(slot, 1)),
            ]
        }
    }

    /// The sides and rows of an edge of a mixed group.
    #[inline(always)]
    pub unsafe fn mixed(self, slot: usize) -> ([Operand; 2], usize) {
        // SAFETY: the slot is the group's.
        unsafe {
            let Descriptor { rows, source, target, places } = read(self.group.descriptors, slot);
            let sides = [0, 1].map(|side| Operand {
                shape: [source, target][side],
                map: item::<f32>(self.group.sides[side].maps, places[side] as usize * PLACE_WORDS),
                step: 1,
                state: self.state(slot, side),
            });
            (sides, rows as usize)
        }
    }

    /// The sides and rows of an edge of any group.
    #[inline(always)]
    pub unsafe fn any(self, slot: usize) -> ([Operand; 2], usize) {
        let (shapes, rows) = (self.group.sides.map(|side| side.shape), self.group.rows as usize);
        // SAFETY: the slot is the group's.
        unsafe {
            match self.group.layout {
                Layout::Mixed => self.mixed(slot),
                Layout::Tiny => (self.uniform(slot, shapes, TINY_BUNDLE), rows),
                Layout::Rows | Layout::Quads => (self.uniform(slot, shapes, 1), rows),
            }
        }
    }

    /// An edge's square, with its residual written to `residual`, in the order of sums that its layout has everywhere.
    ///
    /// The sides are one edge's, `residual` has its rows, and the processor can run `L`.
    #[inline(always)]
    pub unsafe fn square<L: Lanes>(self, sides: [Operand; 2], residual: &mut [f32]) -> f32 {
        let (rows, keep) = (residual.len(), Some(residual.as_mut_ptr()));
        // SAFETY: the caller's promise.
        unsafe {
            if self.group.layout == Layout::Tiny {
                square_blocks::<Portable<1>, 1>(sides, rows, &mut 0, keep).sum()
            } else {
                squared_distance::<L>(sides, rows, keep)
            }
        }
    }
}
