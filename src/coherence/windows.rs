//! Keeps the writes of a sorted group's energies from missing the cache. Its passes are given *stand-ins* for the
//! caller's indices, which fill each window of the output from its start, and a [`Permute`] then puts the values right.

use super::upload::{Arrays, WORD};
use crate::backend::Ptr;
use crate::backend::graph_ops::{GraphOp, Permute, WINDOW};
use crate::core::alloc;
use crate::core::error::Result;
use crate::runtime::{Accelerator, Work};

/// The energies of fewer edges than this stay in cache however they are written.
const MIN_EDGES: usize = 1 << 18;
/// Other groups' edges are moved too, onto themselves. That pays until the group has only one index in this many.
const MAX_SPREAD: usize = 4;
/// Marks one of the group's indices that has yet to stand in for an edge.
const FREE: u16 = u16::MAX;

#[derive(Clone)]
pub struct Windows {
    /// The group's least index, and how many there are from that to its greatest.
    first: usize,
    count: usize,
    pub places: Arrays<1>,
}

impl Windows {
    /// Gives each slot's stand-in too, or nothing if these edges are better written directly.
    pub fn new(accelerator: &Accelerator, members: &[u32]) -> Result<Option<(Self, Vec<u32>)>> {
        let (least, most) =
            members.iter().fold((u32::MAX, 0), |(least, most), &edge| (least.min(edge), most.max(edge)));
        let (first, count) = (least as usize, (most - least) as usize + 1);
        if members.len() < MIN_EDGES || count > MAX_SPREAD * members.len() || members.is_sorted() {
            return Ok(None);
        }
        let mut places = alloc::collect((0..count.next_multiple_of(2)).map(|at| (at % WINDOW) as u16))?;
        members.iter().for_each(|&edge| places[edge as usize - first] = FREE);
        let mut cursors = alloc::collect((0..count).step_by(WINDOW))?;
        let stand_ins = alloc::collect(members.iter().map(|&edge| {
            let (window, place) = ((edge as usize - first) / WINDOW, (edge as usize - first) % WINDOW);
            let cursor = &mut cursors[window];
            while places[*cursor] != FREE {
                *cursor += 1;
            }
            places[*cursor] = place as u16;
            (first + *cursor) as u32
        }))?;
        let places = Arrays::of(accelerator, places.len() / 2, |pair| [places[2 * pair], places[2 * pair + 1]])?;
        Ok(Some((Self { first, count, places }, stand_ins)))
    }

    /// Moves the group's values from its stand-ins to its indices.
    ///
    /// # Safety
    /// `values` has a word for each edge of the graph. Like these windows, it outlives the work.
    pub unsafe fn restore(&self, work: &mut Work, values: Ptr) -> Result<()> {
        let op =
            Permute { values: values.add(self.first * WORD), places: self.places.ptr(0), count: self.count as u32 };
        // SAFETY: the caller's promise, and the windows lie among the graph's edges.
        unsafe { work.run(GraphOp::Permute(op)) }
    }
}

const _: () = assert!(WINDOW <= FREE as usize);
