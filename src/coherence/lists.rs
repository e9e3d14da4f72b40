//! The lists of a node's or a scope's edges, and the sums over them of what each edge has.

use super::nodes::Nodes;
use super::topology::Topology;
use super::tree::{LABELS, Outline, Sink, Tree};
use super::upload::WORD;
use super::values::{pair, sort, unpair};
use super::version::{Group, Version, ready};
use crate::backend::Ptr;
use crate::backend::graph_ops::{Fold, Gather, GraphOp, Tally, Width};
use crate::core::alloc;
use crate::core::error::Result;
use crate::runtime::{Accelerator, Work};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lists {
    /// The edges that touch each node, a self-loop once.
    Touching,
    /// Those that leave it.
    Leaving,
    /// The states at the far ends of those, where they have the node's dimension, each labelled with its edge.
    Neighbours,
    /// The edges of each scope.
    Scopes,
}

/// The nodes that a group's tree should cover, with this many entries. Only the first group's can spare the clearing of
/// the output, and that is worth a run for every node only if most have one anyway.
pub fn coverage(nodes: &Nodes, first: bool, entries: usize) -> u32 {
    if first && entries >= nodes.count() { nodes.count() as u32 } else { 0 }
}

/// The width at which whole states can be moved.
pub fn state_width(nodes: &Nodes) -> Width {
    if nodes.common_dim().is_some_and(|dim| dim.is_multiple_of(4)) { Width::Quads } else { Width::Words }
}

impl Lists {
    fn owners(self, topology: &Topology, edge: u32) -> [Option<u32>; 2] {
        let (source, target) = (topology.node(edge, 0), topology.node(edge, 1));
        match self {
            Self::Touching => [Some(source), (target != source).then_some(target)],
            Self::Leaving => [Some(source), None],
            Self::Neighbours => [(topology.nodes.dim(source) == topology.nodes.dim(target)).then_some(source), None],
            Self::Scopes => [topology.scope(edge), None],
        }
    }

    fn tree(self, accelerator: &Accelerator, topology: &Topology, group: &Group, first: bool) -> Result<Tree> {
        let (nodes, edges) = (&topology.nodes, (0..group.count()).map(|slot| group.members.get(slot)));
        let pairs = |edge| self.owners(topology, edge).into_iter().flatten().map(move |owner| pair(owner, edge));
        let mut keys = alloc::gather(edges.flat_map(pairs))?;
        sort(accelerator, &mut keys);
        let outline = Outline {
            keys: &keys,
            result: &|owner| (owner, 1),
            covered: coverage(nodes, first && self != Self::Scopes, keys.len()),
            width: Width::Words,
            pulled: false,
            labelled: false,
        };
        if self != Self::Neighbours {
            return Tree::new(accelerator, &outline, |edge| edge);
        }
        let result = &|node| (nodes.start(node), nodes.dim(node));
        let outline = Outline { result, width: state_width(nodes), labelled: true, ..outline };
        let tree = Tree::new(accelerator, &outline, |edge| topology.starts(edge)[1])?;
        if let Some(level) = tree.levels.first() {
            level.arrays.fill(accelerator, LABELS, |at| unpair(keys[at]).1)?;
        }
        Ok(tree)
    }

    /// Makes those of its trees that `version`, the current one, lacks.
    pub fn prepare(self, accelerator: &Accelerator, topology: &Topology, version: &Version) -> Result<()> {
        version.groups.iter().enumerate().try_for_each(|(number, group)| {
            let make = || self.tree(accelerator, topology, group, number == 0);
            group.aids.trees[self as usize].get_or_try_init(make).map(drop)
        })
    }

    fn trees(self, version: &Version) -> impl Iterator<Item = &Tree> {
        version.groups.iter().map(move |group| ready(&group.aids.trees[self as usize]))
    }

    /// Writes the sum for each node of the `values` that its list names, weighted by `factors` if it has labels.
    /// With `least` it writes the least instead.
    ///
    /// # Safety
    /// These are lists of nodes, and prepared. The places suit them and are aligned to their width, and like the
    /// version they outlive the work.
    pub unsafe fn gather(
        self,
        work: &mut Work,
        version: &Version,
        [values, factors, out]: [Ptr; 3],
        least: bool,
    ) -> Result<()> {
        let words = if self == Self::Neighbours { version.counts.state_values } else { version.counts.nodes };
        // SAFETY: the caller's promise.
        unsafe {
            let mut sink =
                Sink::clear(work, out, words * WORD, if least { !0 } else { 0 }, self.trees(version).next())?;
            for tree in self.trees(version) {
                tree.run(work, sink, WORD, |runs, level, below| {
                    GraphOp::Gather(Gather { factors, least: least.into(), ..tree.gather(runs, level, below, values) })
                })?;
                sink.merge = true;
            }
        }
        Ok(())
    }
}

/// Gives `count` tallies, no fewer than the scopes, in scratch.
///
/// # Safety
/// [`Lists::Scopes`] is prepared. `energies` has each edge's, and like the version outlives the work.
pub unsafe fn tally(work: &mut Work, version: &Version, energies: Ptr, count: usize) -> Result<Ptr> {
    let bytes = count * size_of::<Tally>();
    let out = work.scratch(bytes)?;
    // SAFETY: the caller's promise, and the scratch has a tally for each scope.
    unsafe {
        let sink = Sink::clear(work, out, bytes, 0, None)?;
        for tree in Lists::Scopes.trees(version) {
            tree.run(work, sink, size_of::<Tally>(), |runs, _, below| {
                GraphOp::Fold(Fold { runs, energies, tallies: below.unwrap_or(Ptr::NULL) })
            })?;
        }
    }
    Ok(out)
}
