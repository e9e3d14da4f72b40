//! Moves states towards the least energy, with some nodes held fixed: by diffusion, or by conjugate gradients.
//!
//! Both work on one version of the graph, in memory of their own, and hold no lock or queue between their steps.

mod diffusion;
mod rounds;
mod solver;

use std::sync::Arc;

pub use diffusion::Diffusion;
pub use rounds::{Ending, Solving};

use super::call::Delivery;
use super::flow;
use super::graph::State;
use super::live::Spans;
use super::sweep::Sweep;
use super::topology::Topology;
use super::upload::{Arrays, WORD};
use super::values::indices;
use super::version::Version;
use crate::backend::Ptr;
use crate::backend::graph_ops::{Combine, Mode, REMOVED_WEIGHT, Span};
use crate::core::alloc;
use crate::core::error::Result;
use crate::runtime::{Accelerator, Array, Block, Work, check_disjoint};

/// Each unsafe method needs its vectors to be from [`Self::vector`], and them and the problem to outlive the work.
struct Problem<'a> {
    accelerator: &'a Accelerator,
    version: Arc<Version>,
    /// The fixed nodes in order, the spans of their values, those in parts on the device, and a word to fill them with.
    held: Vec<u32>,
    spans: Spans,
    parts: Vec<Arrays<1>>,
    zero: Arrays<1>,
}

impl<'a> Problem<'a> {
    /// Checks the arguments, and gives the problem and a copy of the states to start from.
    fn new(
        accelerator: &'a Accelerator,
        State { topology, version, .. }: &State,
        states: Option<&Array>,
        fixed: Option<&Array>,
        result: &Array,
    ) -> Result<(Self, Block)> {
        let nodes = &topology.nodes;
        nodes.expect_states(states)?;
        nodes.expect_states(Some(result))?;
        check_disjoint(&[states, fixed], &[Some(result)])?;
        let mut held = fixed.map_or(Ok(Vec::new()), |fixed| indices(accelerator, fixed, nodes.count(), "nodes"))?;
        held.sort_unstable();
        held.dedup();
        let mut spans = Spans::new(0, 1);
        held.iter().try_for_each(|&node| spans.add(0, nodes.start(node) as usize, nodes.dim(node) as usize))?;
        let parts = spans.parts(accelerator).map(|part| Arrays::of(accelerator, part.len(), |span| part[span]));
        let (parts, zero) = (parts.collect::<Result<_>>()?, Arrays::of(accelerator, 1, |_| 0f32)?);
        flow::prepare(accelerator, topology, version)?;

        let problem = Self { accelerator, version: version.clone(), held, spans, parts, zero };
        let start = problem.vector()?;
        // SAFETY: the vector has the size of the states, and both outlive the work.
        accelerator.run(|work| unsafe {
            match states {
                Some(states) => work.copy_in(states, start.ptr()),
                None => work.copy(version.states.ptr(), start.ptr(), problem.len() * WORD),
            }
        })?;
        Ok((problem, start))
    }

    /// A version whose total leaves out the edges between fixed nodes, if there are any. Their energy never changes, so
    /// it says nothing of progress or of rounding, and it may be great enough to hide the rest.
    fn without_held_edges(&self, topology: &Topology) -> Result<Option<Version>> {
        if self.held.is_empty() {
            return Ok(None);
        }
        let (mut is_fixed, mut version) = (alloc::filled(false, topology.counts.nodes)?, None);
        self.held.iter().for_each(|&node| is_fixed[node as usize] = true);
        let is_held = |edge| (0..2).all(|side| is_fixed[topology.node(edge, side) as usize]);
        for (number, group) in self.version.groups.iter().enumerate() {
            let edge = |slot| group.members.get(slot);
            if (0..group.count()).map(edge).any(is_held) {
                let weight = |slot| if is_held(edge(slot)) { REMOVED_WEIGHT } else { topology.weight(edge(slot)) };
                version.get_or_insert_with(|| Version::clone(&self.version)).groups[number].weights =
                    Arrays::of(self.accelerator, group.count(), weight)?;
            }
        }
        Ok(version)
    }

    /// The values in a vector.
    fn len(&self) -> usize {
        self.version.counts.state_values
    }

    fn vector(&self) -> Result<Block> {
        self.accelerator.allocate(self.len() * WORD)
    }

    /// `out = x + factor × y`.
    fn combine(&self, out: Ptr, x: Ptr, factor: f32, y: Ptr) -> Combine {
        let (scales, numerator, denominator) = Default::default();
        Combine { out, x, y, scales, numerator, denominator, floor: 0.0, count: self.len() as u32, factor }
    }

    /// Sums the terms of `states` at each node, and writes the total to `real` unless that is null.
    unsafe fn terms(&self, work: &mut Work, mode: Mode, [states, out, real]: [Ptr; 3]) -> Result<()> {
        let sweep = Sweep { states: Some(states), real, terms: Some((out, mode)), ..Sweep::default() };
        // SAFETY: the caller's promise, and the flows were prepared.
        unsafe { sweep.run(work, &self.version) }.map(drop)
    }

    /// Zeroes the values of the fixed nodes.
    unsafe fn hold(&self, work: &mut Work, vector: Ptr) -> Result<()> {
        self.parts.iter().try_for_each(|part| {
            let count = (part.words(0) * WORD / size_of::<Span>()) as u32;
            // SAFETY: the caller's promise, and the spans are those of nodes.
            unsafe { self.spans.run(work, (part.ptr(0), count), self.zero.ptr(0), vector) }
        })
    }

    /// Writes a diagonal that is no less than the Laplacian among the free nodes, and 0 at the fixed ones.
    unsafe fn bound(&self, work: &mut Work, out: Ptr) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.terms(work, Mode::Bound, [Ptr::NULL, out, Ptr::NULL]).and_then(|()| self.hold(work, out)) }
    }

    fn deliver(&self, vector: &Block, result: &Array) -> Result<()> {
        self.accelerator.run(|work| {
            let mut delivery = Delivery::default();
            let to = delivery.place(work, Some(result))?;
            // SAFETY: both have the size of the states, and outlive the work.
            unsafe { work.copy(vector.ptr(), to, self.len() * WORD) }?;
            delivery.finish(work)
        })
    }
}
