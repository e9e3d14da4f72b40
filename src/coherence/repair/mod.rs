//! Moves states towards the least energy, with some nodes held fixed: by diffusion, or by conjugate gradients.
//!
//! Both work on one version of the graph, in memory of their own, and hold no lock or queue between their steps.

mod diffusion;
mod solver;

use std::sync::Arc;

pub use diffusion::Diffusion;
pub use solver::{Ending, Solving};

use super::call::Delivery;
use super::flow;
use super::graph::{Graph, State};
use super::live::Spans;
use super::sweep::Sweep;
use super::upload::{Arrays, WORD};
use super::values::indices;
use super::version::Version;
use crate::backend::Ptr;
use crate::backend::graph_ops::{Combine, Mode, Span};
use crate::core::error::Result;
use crate::runtime::{Accelerator, Array, Block, Work, check_disjoint};

/// The arrays of [`Problem::fixed`].
const SPANS: usize = 0;
const ZERO: usize = 1;

/// Each unsafe method needs its vectors to be from [`Self::vector`], and them and the problem to outlive the work.
struct Problem<'a> {
    accelerator: &'a Accelerator,
    version: Arc<Version>,
    /// The spans of the fixed nodes' values, and a word to fill them with.
    fixed: Arrays<2>,
    spans: Spans,
}

impl<'a> Problem<'a> {
    /// Checks the arguments, and gives the problem and a copy of the states to start from.
    fn new(graph: &'a Graph, states: Option<&Array>, fixed: Option<&Array>, result: &Array) -> Result<(Self, Block)> {
        let (accelerator, State { topology, version, .. }) = (graph.accelerator(), &*graph.read()?);
        let nodes = &topology.nodes;
        nodes.expect_states(states)?;
        nodes.expect_states(Some(result))?;
        check_disjoint(&[states, fixed], &[Some(result)])?;
        let mut held = fixed.map_or(Ok(Vec::new()), |fixed| indices(accelerator, fixed, nodes.count(), "nodes"))?;
        held.sort_unstable();
        held.dedup();
        let mut spans = Spans::new(0, 1);
        held.into_iter().try_for_each(|node| spans.add(0, nodes.start(node) as usize, nodes.dim(node) as usize))?;
        let list = spans.list();
        let fixed = Arrays::new(accelerator, [size_of_val(list) / WORD, 1])?;
        fixed.fill(accelerator, SPANS, |span| -> Span { list[span] })?;
        fixed.fill(accelerator, ZERO, |_| 0f32)?;
        flow::prepare(accelerator, topology, version)?;

        let problem = Self { accelerator, version: version.clone(), fixed, spans };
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
        // SAFETY: the caller's promise, and the spans are those of nodes.
        unsafe { self.spans.run(work, self.fixed.ptr(SPANS), self.fixed.ptr(ZERO), vector) }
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
