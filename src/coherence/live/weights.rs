//! Changes of weights. To remove an edge is to give it a weight that says so.

use std::mem::offset_of;
use std::sync::Arc;

use super::incremental::Affected;
use super::patch::Patch;
use super::set::latest;
use crate::backend::graph_ops::{Incidence, REMOVED_WEIGHT};
use crate::coherence::call::expect;
use crate::coherence::graph::{Graph, State};
use crate::coherence::topology::{Topology, check_weight};
use crate::coherence::tree::ENTRIES;
use crate::coherence::upload::{Arrays, WORD, make_own};
use crate::coherence::values::{floats, indices, unpair};
use crate::coherence::version::Group;
use crate::core::alloc;
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure};
use crate::runtime::{Accelerator, Array};

/// A weight that is sent with its own span takes this many words.
const SCATTERED_WORDS: usize = 4;
/// Where the first incidence's weight is, and the distance to the next, in words.
const IN_INCIDENCES: (usize, usize) = (offset_of!(Incidence, weight) / WORD, size_of::<Incidence>() / WORD);

impl Group {
    /// Adds the writes of some slots' new weights, to the group's array and to its incidences.
    fn write_weights(
        &mut self,
        accelerator: &Accelerator,
        topology: &Topology,
        patch: &mut Patch,
        mut changes: impl ExactSizeIterator<Item = (usize, u32)> + Clone,
    ) -> Result<()> {
        let count = self.count();
        if self.weights.words(0) == 0 {
            self.weights = Arrays::of(accelerator, count, |_| 1f32)?;
        }
        let weights = make_own(accelerator, &mut self.weights.block)?;
        let mut incidences = None;
        if let Some(star) = self.aids.flow.get_mut().and_then(|flow| flow.star.as_mut()) {
            let arrays = &mut star.tree.levels[0].arrays;
            make_own(accelerator, &mut arrays.block)?;
            incidences = Some((arrays.ptr(ENTRIES), &star.entries));
        }
        if changes.len() * SCATTERED_WORDS < count {
            changes.clone().try_for_each(|(slot, weight)| patch.write(weights, slot, weight))?;
            let (Some((to, entries)), (start, step)) = (incidences, IN_INCIDENCES) else { return Ok(()) };
            return changes.try_for_each(|(slot, weight)| {
                let mut ends = entries[2 * slot..][..2].iter();
                ends.try_for_each(|&entry| patch.write(to, start + entry as usize * step, weight))
            });
        }
        // It is less to send them all.
        let mut all = alloc::collect((0..count).map(|slot| topology.weight(self.members.get(slot)).to_bits()))?;
        changes.for_each(|(slot, weight)| all[slot] = weight);
        let (from, _) = patch.put(&all)?;
        patch.copy(from, count, weights, (0, 1))?;
        let Some((to, entries)) = incidences else { return Ok(()) };
        let (from, room) = patch.room(entries.len())?;
        entries.iter().enumerate().for_each(|(end, &entry)| room[entry as usize] = all[end / 2]);
        patch.copy(from, entries.len(), to, IN_INCIDENCES)
    }
}

impl State {
    /// Gives distinct edges, none of them removed, their new weights.
    fn reweigh(&mut self, accelerator: &Accelerator, changes: &[(u32, f32)]) -> Result<()> {
        let Self { topology, version, ledger, .. } = self;
        ledger.locate(topology, &version.groups)?;
        alloc::grow(&mut topology.weights, topology.counts.edges, 1.0)?;
        let mut slots = alloc::collect(changes.iter().map(|&(edge, weight)| (ledger.slot(edge), weight.to_bits())))?;
        slots.sort_unstable();
        let (version, mut patch) = (Arc::make_mut(version), Patch::new(accelerator));
        for slots in slots.chunk_by(|a, b| unpair(a.0).0 == unpair(b.0).0) {
            let group = &mut version.groups[unpair(slots[0].0).0 as usize];
            let changes = slots.iter().map(|&(slot, weight)| (unpair(slot).1 as usize, weight));
            group.write_weights(accelerator, topology, &mut patch, changes)?;
        }
        let affected = Affected::Weights(alloc::collect(slots.iter().map(|slot| slot.0))?);
        // SAFETY: each write is to a slot's own words, in a block that the version has just been given.
        unsafe { self.commit(accelerator, (patch, None), affected) }?;
        changes.iter().for_each(|&(edge, weight)| self.topology.weights[edge as usize] = weight);
        Ok(())
    }

    fn check_present(&self, edges: &[u32]) -> Result<()> {
        for (position, &edge) in edges.iter().enumerate() {
            let present = !self.topology.is_removed(edge);
            ensure!(
                present,
                InvalidArgument,
                "edges[{position}] is {edge}, which has been removed; expected one that has not"
            );
        }
        Ok(())
    }
}

impl Graph {
    /// With no `edges` it takes all of them, and passes over those that have been removed.
    pub fn set_weights(&self, edges: Option<&Array>, weights: &Array) -> Result<()> {
        let (accelerator, state) = (self.accelerator(), &mut *self.write()?);
        let count = state.topology.counts.edges;
        expect(Some(weights), &[Dtype::F32], edges.map_or(count, Array::len), "one for each edge")?;
        let weights = floats(accelerator, Some(weights))?;
        let edges = if let Some(edges) = edges {
            let edges = indices(accelerator, edges, count, "edges")?;
            state.check_present(&edges).and_then(|()| latest(accelerator, &edges))?
        } else {
            alloc::gather(
                (0..count as u32).filter(|&edge| !state.topology.is_removed(edge)).map(|edge| (edge, edge as usize)),
            )?
        };
        let mut changes = alloc::with_capacity(edges.len())?;
        for (edge, position) in edges {
            changes
                .push((edge, check_weight(weights[position]).map_err(|error| error.at(format_args!("edge {edge}")))?));
        }
        state.reweigh(accelerator, &changes)
    }

    pub fn remove_edges(&self, edges: &Array) -> Result<()> {
        let (accelerator, state) = (self.accelerator(), &mut *self.write()?);
        let edges = indices(accelerator, edges, state.topology.counts.edges, "edges")?;
        state.check_present(&edges)?;
        let changes = alloc::collect(latest(accelerator, &edges)?.into_iter().map(|(edge, _)| (edge, REMOVED_WEIGHT)))?;
        state.reweigh(accelerator, &changes)?;
        state.ledger.removed += changes.len();
        Ok(())
    }
}
