//! One evaluation, with any of its outputs, and the product with the Laplacian.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::call::{COUNTS, Delivery, begin, expect};
use super::flow;
use super::graph::{Graph, State};
use super::lists::{Lists, tally};
use super::sweep::Sweep;
use super::upload::{Arrays, WORD};
use super::version::{QUAD_BYTES, Version, ready};
use crate::backend::Ptr;
use crate::backend::graph_ops::{GraphOp, Mode, Scopes};
use crate::core::alloc;
use crate::core::dtype::Dtype::{F32, F64, I64};
use crate::core::error::{Result, ensure};
use crate::runtime::{Accelerator, Activity, Array, Launch, Work, check_disjoint};

/// A residual's start, and a scope's number, is a u32 on the device.
const MAX_OUTPUT_VALUES: usize = u32::MAX as usize;

/// What one evaluation writes.
pub struct Outputs {
    pub total: Option<Array>,
    pub edge_energies: Option<Array>,
    pub squared_norms: Option<Array>,
    pub residuals: Option<Array>,
    pub residual_offsets: Option<Array>,
    pub node_energies: Option<Array>,
    pub scope_energies: Option<Array>,
    pub scope_counts: Option<Array>,
    pub scope_worst_edges: Option<Array>,
    pub gradient: Option<Array>,
}

impl Outputs {
    /// The length of the outputs by scope, if any is wanted.
    fn scopes(&self) -> Option<&Array> {
        self.scope_energies.as_ref().or(self.scope_counts.as_ref()).or(self.scope_worst_edges.as_ref())
    }

    fn check(&self, state: &State, states: Option<&Array>) -> Result<()> {
        let (counts, scopes) = (state.version.counts, self.scopes().map_or(0, Array::len));
        let alike = "as the other outputs by scope have";
        let arrays = [
            (&self.total, &[F64][..], 1, "the one total"),
            (&self.edge_energies, &[F32], counts.edges, "one for each edge"),
            (&self.squared_norms, &[F32], counts.edges, "one for each edge"),
            (&self.residuals, &[F32], counts.residual_values, "the sum of the edges' dimensions"),
            (&self.residual_offsets, COUNTS, counts.edges + 1, "one for each edge and one more"),
            (&self.node_energies, &[F32], counts.nodes, "one for each node"),
            (&self.scope_energies, &[F64], scopes, alike),
            (&self.scope_counts, COUNTS, scopes, alike),
            (&self.scope_worst_edges, &[I64], scopes, alike),
        ];
        state.topology.nodes.expect_states(states)?;
        state.topology.nodes.expect_states(self.gradient.as_ref())?;
        arrays.iter().try_for_each(|&(array, dtypes, len, why)| expect(array.as_ref(), dtypes, len, why))?;
        if let Some(name) = self.scopes().map(Array::name) {
            let least = counts.scopes;
            ensure!(
                scopes >= least,
                InvalidArgument,
                "{name} has {scopes} values; expected {least} or more, one for each scope"
            );
        }
        for array in [self.residuals.as_ref(), self.scopes()].into_iter().flatten() {
            let (name, len) = (array.name(), array.len());
            ensure!(len <= MAX_OUTPUT_VALUES, Limit, "{name} has {len} values; the limit is {MAX_OUTPUT_VALUES}");
        }
        let all: Vec<_> = arrays.iter().map(|entry| entry.0.as_ref()).chain([self.gradient.as_ref()]).collect();
        check_disjoint(&[states], &all)
    }

    fn prepare(&self, accelerator: &Accelerator, State { topology, version, .. }: &State) -> Result<()> {
        if self.gradient.is_some() {
            flow::prepare(accelerator, topology, version)?;
        }
        for (wanted, lists) in [(self.node_energies.as_ref(), Lists::Touching), (self.scopes(), Lists::Scopes)] {
            wanted.map_or(Ok(()), |_| lists.prepare(accelerator, topology, version))?;
        }
        let computed = once_cell::unsync::OnceCell::new();
        let offsets = || {
            computed.get_or_try_init(|| {
                let (mut offsets, edges) = (alloc::filled(0u64, version.counts.edges + 1)?, 0..version.counts.edges);
                edges.for_each(|edge| offsets[edge + 1] = offsets[edge] + u64::from(topology.shape(edge as u32, 0).0));
                Result::Ok(offsets)
            })
        };
        if self.residual_offsets.is_some() {
            version.residual_offsets.get_or_try_init(|| {
                offsets().and_then(|offsets| Arrays::of(accelerator, offsets.len(), |edge| offsets[edge]))
            })?;
        }
        for group in version.groups.iter().filter(|_| self.residuals.is_some()) {
            group.aids.residual_starts.get_or_try_init(|| {
                let offsets = offsets()?;
                Arrays::of(accelerator, group.count(), |slot| offsets[group.members.get(slot) as usize] as u32)
            })?;
        }
        Ok(())
    }

    /// Returns the number of edges whose residuals it computes.
    ///
    /// # Safety
    /// They were checked and prepared for this version, which like the states outlives the work.
    unsafe fn write(&self, work: &mut Work, version: &Version, states: Option<Ptr>) -> Result<usize> {
        let (counts, mut delivery) = (version.counts, Delivery::default());
        let summed = self.node_energies.is_some() || self.scopes().is_some();
        let energy_bytes = if summed { counts.edges * WORD } else { 0 };
        let gradient = delivery.aligned(work, self.gradient.as_ref(), QUAD_BYTES)?;
        let sweep = Sweep {
            states,
            wide: Ptr::NULL,
            real: delivery.place(work, self.total.as_ref())?,
            energies: delivery.or_scratch(work, self.edge_energies.as_ref(), energy_bytes)?,
            norms: delivery.place(work, self.squared_norms.as_ref())?,
            residuals: delivery.place(work, self.residuals.as_ref())?,
            terms: self.gradient.as_ref().map(|_| (gradient, Mode::Gradient)),
        };
        // SAFETY: the caller's promise, and the work has placed and aligned the arrays.
        unsafe {
            let evaluated = sweep.run(work, version)?;
            if let Some(array) = &self.residual_offsets {
                let to = delivery.place(work, Some(array))?;
                work.copy(ready(&version.residual_offsets).ptr(0), to, array.len() * size_of::<u64>())?;
            }
            if self.node_energies.is_some() {
                let out = delivery.place(work, self.node_energies.as_ref())?;
                Lists::Touching.gather(work, version, [sweep.energies, Ptr::NULL, out], false)?;
            }
            if let Some(count) = self.scopes().map(Array::len).filter(|&count| count > 0) {
                let op = Scopes {
                    tallies: tally(work, version, sweep.energies, count)?,
                    sums: delivery.place(work, self.scope_energies.as_ref())?,
                    counts: delivery.place(work, self.scope_counts.as_ref())?,
                    worst: delivery.place(work, self.scope_worst_edges.as_ref())?,
                    count: count as u32,
                };
                work.run(GraphOp::Scopes(op))?;
            }
            delivery.finish(work).map(|()| evaluated)
        }
    }
}

impl Graph {
    /// With no `states` it takes the stored ones. Once the work has succeeded, `report` is given the number of edges
    /// whose residuals were computed, and the time taken.
    pub fn evaluate(
        &self,
        states: Option<&Array>,
        outputs: &Outputs,
        report: impl FnOnce(usize, Duration) + Send + 'static,
        launch: &Launch,
    ) -> Result<()> {
        let state = self.read()?;
        outputs.check(&state, states)?;
        outputs.prepare(&self.accelerator, &state)?;
        let (version, evaluated) = (&state.version, Arc::new(AtomicUsize::new(0)));
        let counted = evaluated.clone();
        let body = |work: &mut Work| {
            let states = begin(work, version, states, version.state_align())?;
            // SAFETY: the outputs were checked and prepared above, and the work keeps the version.
            unsafe { outputs.write(work, version, states) }.map(|edges| counted.store(edges, Relaxed))
        };
        launch
            .submit_then(&self.accelerator, Activity::Compute, body, move |time| report(evaluated.load(Relaxed), time))
    }

    pub fn apply_laplacian(&self, states: Option<&Array>, product: &Array, launch: &Launch) -> Result<()> {
        let State { topology, version, .. } = &*self.read()?;
        topology.nodes.expect_states(states)?;
        topology.nodes.expect_states(Some(product))?;
        check_disjoint(&[states], &[Some(product)])?;
        flow::prepare(&self.accelerator, topology, version)?;
        launch.submit(&self.accelerator, Activity::Compute, |work| {
            let (states, mut delivery) = (begin(work, version, states, version.state_align())?, Delivery::default());
            let terms = Some((delivery.aligned(work, Some(product), QUAD_BYTES)?, Mode::Laplacian));
            // SAFETY: both arrays were checked and placed, the flows are prepared, and the work keeps the version.
            unsafe { Sweep { states, terms, ..Sweep::default() }.run(work, version) }?;
            delivery.finish(work)
        })
    }
}
