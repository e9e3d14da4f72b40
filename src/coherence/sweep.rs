//! One sweep over a version's groups, by the fewest passes that give what is wanted.

use super::flow::Pass;
use super::tree::Sink;
use super::upload::WORD;
use super::version::{Group, PIECES, SQUARES, Version, ready};
use crate::backend::graph_ops::{
    Detail, EdgeGroup, EdgePass, GraphOp, Mode, REMOVED, Report, Splat, Sum, Vectors, WIDE_BYTES,
};
use crate::backend::{Op, Ptr};
use crate::core::error::Result;
use crate::runtime::Work;

/// Each place is null if it is not wanted.
#[derive(Clone, Copy, Default)]
pub struct Sweep {
    /// `None` for the stored states. They are aligned as [`Version::state_align`] says.
    pub states: Option<Ptr>,
    /// The total, as a wide value and as an f64.
    pub wide: Ptr,
    pub real: Ptr,
    /// An f32 for each edge.
    pub energies: Ptr,
    pub norms: Ptr,
    /// It needs each group's `residual_starts`.
    pub residuals: Ptr,
    /// The sum of the terms at each node, aligned to 16 bytes. It needs each group's flow. Nothing else is wanted
    /// unless the mode is the gradient.
    pub terms: Option<(Ptr, Mode)>,
}

/// The pass that writes only squares.
pub fn measure(group: EdgeGroup, states: Ptr, squares: Ptr) -> Detail {
    let (slots, positions, vectors) = Default::default();
    let (count, writes, mode) = (group.count, Vectors::None, Mode::Gradient);
    Detail { group, states, slots, squares, positions, vectors, count, writes, mode }
}

impl Sweep {
    fn wants_total(&self) -> bool {
        self.wide != Ptr::NULL || self.real != Ptr::NULL
    }

    fn wants_squares(&self) -> bool {
        self.wants_total() || self.energies != Ptr::NULL || self.norms != Ptr::NULL
    }

    /// Those that are wanted of the outputs with a word for each edge.
    fn by_edge(&self) -> impl Iterator<Item = Ptr> {
        [self.energies, self.norms].into_iter().filter(|&to| to != Ptr::NULL)
    }

    fn reads_kept(&self, version: &Version) -> bool {
        version.incremental && self.states.is_none()
    }

    fn computes(&self, version: &Version) -> bool {
        (self.wants_squares() && !self.reads_kept(version)) || self.residuals != Ptr::NULL || self.terms.is_some()
    }

    /// Returns the number of edges whose residuals it computes.
    ///
    /// # Safety
    /// Each place is as its field says, and like the version outlives the work.
    pub unsafe fn run(&self, work: &mut Work, version: &Version) -> Result<usize> {
        let (counts, groups, kept) = (version.counts, &version.groups, self.reads_kept(version));
        // Of each group, the total takes a sum for each chunk, or what the group keeps.
        let sums = |group: &Group| if kept { 1 } else { group.plain.chunks() };
        // SAFETY: the caller's promise, and the scratch has room for every group's sums.
        work.scope(|work| unsafe {
            if version.slots() < counts.edges {
                self.mark_removed(work, version)?;
            }
            let count = if self.wants_total() { groups.iter().map(sums).sum() } else { 0 };
            let mut total = Sum { values: work.scratch(count * WIDE_BYTES)?, count, wide: self.wide, real: self.real };
            let first = self.terms.and_then(|_| ready(&groups.first()?.aids.flow).last_tree());
            let sink = self.terms.map(|(out, _)| Sink::clear(work, out, counts.state_values * WORD, 0, first));
            let (mut sink, mut done) = (sink.transpose()?, 0);
            for group in groups {
                let partials = if count == 0 { Ptr::NULL } else { total.values.add(done * WIDE_BYTES) };
                if let Some(kept) = group.kept.as_ref().filter(|_| kept) {
                    self.report(work, group.bind_with_stand_ins(&version.table), kept.ptr(SQUARES), Ptr::NULL)?;
                    let (values, pieces) = (kept.ptr(PIECES), kept.words(PIECES) * WORD / WIDE_BYTES);
                    if count == 1 {
                        (total.values, total.count) = (values, pieces);
                    } else if count > 1 {
                        work.run(GraphOp::Sum(Sum { values, count: pieces, wide: partials, real: Ptr::NULL }))?;
                    }
                }
                if self.computes(version) {
                    work.scope(|work| self.compute(work, version, group, partials, sink))?;
                }
                if let Some(windows) = &group.windows {
                    self.by_edge().try_for_each(|values| windows.restore(work, values))?;
                }
                sink = sink.map(|sink| Sink { merge: true, ..sink });
                done += sums(group);
            }
            if self.wants_total() { work.run(GraphOp::Sum(total)) } else { Ok(()) }
        })?;
        Ok(if self.computes(version) { version.slots() } else { 0 })
    }

    /// Some removed edges have no slot, so no pass writes their outputs.
    unsafe fn mark_removed(&self, work: &mut Work, version: &Version) -> Result<()> {
        // SAFETY: the promise made to `run`.
        unsafe {
            for to in self.by_edge() {
                work.run(GraphOp::Splat(Splat { to, count: version.counts.edges as u32, word: REMOVED }))?;
            }
            if self.residuals != Ptr::NULL {
                work.run(Op::Fill { to: self.residuals, bytes: version.counts.residual_values * WORD, value: 0 })?;
            }
        }
        Ok(())
    }

    unsafe fn report(&self, work: &mut Work, group: EdgeGroup, squares: Ptr, partials: Ptr) -> Result<()> {
        let Self { energies, norms, .. } = *self;
        if [energies, norms, partials] == [Ptr::NULL; 3] {
            return Ok(());
        }
        let (chunks, count) = (Ptr::NULL, group.chunks() as u32);
        // SAFETY: the promise made to `run`, and the squares are the group's.
        unsafe { work.run(GraphOp::Report(Report { group, squares, chunks, energies, norms, partials, count })) }
    }

    unsafe fn compute(
        &self,
        work: &mut Work,
        version: &Version,
        stored: &Group,
        partials: Ptr,
        sink: Option<Sink>,
    ) -> Result<()> {
        let group = stored.bind_with_stand_ins(&version.table);
        let (table, images) = (version.table.ptr(), stored.images.as_deref());
        let mode = self.terms.map_or(Mode::Gradient, |terms| terms.1);
        let flow = sink.map(|sink| (ready(&stored.aids.flow), sink));
        let wanted = self.wants_squares() && !self.reads_kept(version);
        let has_residuals = self.residuals != Ptr::NULL;
        let from_flow = wanted && !has_residuals && flow.is_some_and(|(flow, _)| flow.gives_squares(&group));
        let fused = wanted && !has_residuals && !from_flow && self.norms == Ptr::NULL;
        let squares = work.scratch(if wanted && !fused { stored.count() * WORD } else { 0 })?;
        let mut values = self.states.unwrap_or(version.states.ptr());
        // SAFETY: the promise made to `run`, and the scratch has the sizes that the group needs.
        unsafe {
            if let Some(images) = images {
                let product = images.product(table, values, work.scratch(images.bytes())?, mode);
                values = product.images;
                if mode != Mode::Bound {
                    work.run(GraphOp::Product(product))?;
                }
            }
            if has_residuals {
                let (positions, writes) = (ready(&stored.aids.residual_starts).ptr(0), Vectors::Residuals);
                let pass = Detail { positions, vectors: self.residuals, writes, ..measure(group, values, squares) };
                work.run(GraphOp::Detail(pass))?;
            } else if fused {
                work.run(GraphOp::EdgePass(EdgePass { group, states: values, energies: self.energies, partials }))?;
            } else if wanted && !from_flow {
                work.run(GraphOp::Detail(measure(group, values, squares)))?;
            }
            if let Some((flow, sink)) = flow {
                let squares = if from_flow { squares } else { Ptr::NULL };
                flow.run(work, &Pass { group, images, table, values, squares, mode }, sink)?;
            }
            if squares == Ptr::NULL { Ok(()) } else { self.report(work, group, squares, partials) }
        }
    }
}
