//! What is done with energies, on the device and with no wait: hotspots, attention and routing.

use super::call::{COUNTS, Delivery, begin, expect};
use super::graph::{Graph, State};
use super::lists::Lists;
use super::sweep::Sweep;
use super::upload::{Arrays, WORD};
use super::version::{INDICES, QUAD_BYTES, Version, ready};
use crate::backend::graph_ops::{Attend, GraphOp, LANES, Route, Top, WIDE_BYTES};
use crate::backend::{Op, Ptr};
use crate::core::dtype::Dtype::{self, F32, I32, I64, U32};
use crate::core::error::{Result, ensure};
use crate::runtime::{Activity, Array, Launch, Work, check_disjoint};

/// Hotspots and tokens are numbered by a u32 on the device.
const MAX_ITEMS: usize = u32::MAX as usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Edges,
    Nodes,
}

pub struct Hotspots {
    pub subject: Subject,
    pub threshold: f32,
    pub indices: Option<Array>,
    pub energies: Option<Array>,
    pub shares: Option<Array>,
    pub count: Option<Array>,
}

pub struct Attention {
    pub beta: f32,
    pub weights: Option<Array>,
    pub neighbour_sums: Option<Array>,
}

pub struct Routing {
    pub tokens: Array,
    pub thresholds: [f32; LANES - 1],
    pub lanes: Option<Array>,
    pub counts: Option<Array>,
}

/// Gives the energies of the edges or the nodes, in scratch. `wide` gets the total, or is null.
///
/// # Safety
/// For nodes, [`Lists::Touching`] is prepared. The rest is as for [`Sweep::run`].
unsafe fn energies(work: &mut Work, version: &Version, states: Option<Ptr>, of: Subject, wide: Ptr) -> Result<Ptr> {
    let energies = work.scratch(version.counts.edges * WORD)?;
    // SAFETY: the caller's promise, and the scratch has room.
    unsafe {
        Sweep { states, wide, energies, ..Sweep::default() }.run(work, version)?;
        if of == Subject::Edges {
            return Ok(energies);
        }
        let out = work.scratch(version.counts.nodes * WORD)?;
        Lists::Touching.gather(work, version, [energies, Ptr::NULL, out], false).map(|()| out)
    }
}

/// One step of attention over every group.
///
/// # Safety
/// Each group's sources are prepared. The places are as [`Attend`] says, and like the version outlive the work.
unsafe fn attend(
    work: &mut Work,
    version: &Version,
    [of_source, energies, weights]: [Ptr; 3],
    beta: f32,
) -> Result<()> {
    version.groups.iter().try_for_each(|group| {
        let (indices, sources) = (group.records.ptr(INDICES), ready(&group.aids.sources).ptr(0));
        let (first, count) = (group.plain.first, group.plain.count);
        // SAFETY: the caller's promise.
        unsafe {
            work.run(GraphOp::Attend(Attend { indices, sources, of_source, energies, weights, first, count, beta }))
        }
    })
}

impl Graph {
    pub fn find_hotspots(&self, states: Option<&Array>, wanted: &Hotspots, launch: &Launch) -> Result<()> {
        let &Hotspots { subject, threshold, .. } = wanted;
        let outputs = [&wanted.indices, &wanted.energies, &wanted.shares, &wanted.count].map(Option::as_ref);
        let k = outputs[..3].iter().flatten().next().map_or(0, |array| array.len());
        ensure!(!threshold.is_nan(), InvalidArgument, "options.threshold is NaN; expected a number");
        ensure!(k <= MAX_ITEMS, Limit, "the outputs have room for {k} hotspots; the limit is {MAX_ITEMS}");
        for (array, dtype) in outputs.into_iter().zip([I64, F32, F32]) {
            expect(array, &[dtype], k, "as the other outputs have")?;
        }
        expect(outputs[3], COUNTS, 1, "the one count")?;
        check_disjoint(&[states], &outputs)?;
        let State { topology, version, .. } = &*self.read()?;
        topology.nodes.expect_states(states)?;
        if subject == Subject::Nodes {
            Lists::Touching.prepare(&self.accelerator, topology, version)?;
        }
        let count = if subject == Subject::Nodes { version.counts.nodes } else { version.counts.edges } as u32;
        launch.submit(&self.accelerator, Activity::Compute, |work| {
            let (states, mut delivery) = (begin(work, version, states, version.state_align())?, Delivery::default());
            let shares = delivery.place(work, outputs[2])?;
            let total = work.scratch(if shares == Ptr::NULL { 0 } else { WIDE_BYTES })?;
            let top = Top {
                // SAFETY: the lists are prepared, the states checked and placed, and the work keeps the version.
                values: unsafe { energies(work, version, states, subject, total) }?,
                total,
                scratch: work.scratch(Top::scratch_bytes(count, k as u32))?,
                indices: delivery.place(work, outputs[0])?,
                energies: delivery.place(work, outputs[1])?,
                shares,
                found: delivery.place(work, outputs[3])?,
                count,
                k: k as u32,
                threshold,
            };
            // SAFETY: the outputs were checked, and the work has placed them.
            unsafe { work.run(GraphOp::Top(top)) }?;
            delivery.finish(work)
        })
    }

    pub fn attend(&self, states: Option<&Array>, wanted: &Attention, launch: &Launch) -> Result<()> {
        let (beta, weights, sums) = (wanted.beta, wanted.weights.as_ref(), wanted.neighbour_sums.as_ref());
        let valid = beta.is_finite() && beta >= 0.0;
        ensure!(valid, InvalidArgument, "options.beta is {beta}; expected a finite number, not negative");
        let (accelerator, State { topology, version, .. }) = (&*self.accelerator, &*self.read()?);
        let counts = version.counts;
        topology.nodes.expect_states(states)?;
        topology.nodes.expect_states(sums)?;
        expect(weights, &[F32], counts.edges, "one for each edge")?;
        check_disjoint(&[states], &[weights, sums])?;
        Lists::Leaving.prepare(accelerator, topology, version)?;
        sums.map_or(Ok(()), |_| Lists::Neighbours.prepare(accelerator, topology, version))?;
        for group in &version.groups {
            let source = |slot| topology.node(group.members.get(slot), 0);
            group.aids.sources.get_or_try_init(|| Arrays::of(accelerator, group.count(), source))?;
        }
        // SAFETY: the aids are prepared, the arrays checked and placed, and the work keeps the version.
        launch.submit(accelerator, Activity::Compute, |work| unsafe {
            let (states, mut delivery) = (begin(work, version, states, QUAD_BYTES)?, Delivery::default());
            let energies = energies(work, version, states, Subject::Edges, Ptr::NULL)?;
            let weights = delivery.or_scratch(work, weights, counts.edges * WORD)?;
            let of_source = work.scratch(counts.nodes * WORD)?;
            if version.slots() < counts.edges {
                work.run(Op::Fill { to: weights, bytes: counts.edges * WORD, value: 0 })?;
            }
            // As u32, the bits of energies are in their order, and those of NaN and of a removed edge come last.
            Lists::Leaving.gather(work, version, [energies, Ptr::NULL, of_source], true)?;
            attend(work, version, [of_source, energies, weights], beta.abs())?;
            Lists::Leaving.gather(work, version, [weights, Ptr::NULL, of_source], false)?;
            attend(work, version, [of_source, Ptr::NULL, weights], beta.abs())?;
            if sums.is_some() {
                let (states, out) = (states.unwrap_or(version.states.ptr()), delivery.aligned(work, sums, QUAD_BYTES)?);
                Lists::Neighbours.gather(work, version, [states, weights, out], false)?;
            }
            delivery.finish(work)
        })
    }

    pub fn route(&self, states: Option<&Array>, wanted: &Routing, launch: &Launch) -> Result<()> {
        let (&Routing { ref tokens, thresholds, .. }, count) = (wanted, wanted.tokens.len());
        let (lanes, counts) = (wanted.lanes.as_ref(), wanted.counts.as_ref());
        ensure!(
            thresholds.is_sorted(),
            InvalidArgument,
            "options.thresholds is {thresholds:?}; expected numbers in order, none less than the one before"
        );
        tokens.expect_dtype(Dtype::INTEGERS)?;
        ensure!(count <= MAX_ITEMS, Limit, "tokens has {count} values; the limit is {MAX_ITEMS}");
        expect(lanes, &[I32, U32], count, "one for each token")?;
        expect(counts, COUNTS, LANES, "one for each lane")?;
        check_disjoint(&[states, Some(tokens)], &[lanes, counts])?;
        let State { topology, version, .. } = &*self.read()?;
        topology.nodes.expect_states(states)?;
        Lists::Touching.prepare(&self.accelerator, topology, version)?;
        let nodes = version.counts.nodes;
        // A negative i32 must not pass for a node.
        let limit = if tokens.dtype() == I32 { nodes.min(1 << 31) } else { nodes };
        // SAFETY: the lists are prepared, the arrays checked and placed, and the work keeps the version.
        launch.submit(&self.accelerator, Activity::Compute, |work| unsafe {
            let (states, mut delivery) = (begin(work, version, states, version.state_align())?, Delivery::default());
            let counts = delivery.place(work, counts)?;
            if counts != Ptr::NULL {
                work.run(Op::Fill { to: counts, bytes: LANES * size_of::<u64>(), value: 0 })?;
            }
            if count == 0 {
                return delivery.finish(work);
            }
            let route = Route {
                tokens: work.input(tokens, tokens.dtype().bytes())?,
                energies: energies(work, version, states, Subject::Nodes, Ptr::NULL)?,
                lanes: delivery.place(work, lanes)?,
                counts,
                fault: work.scratch(WORD)?,
                count: count as u32,
                nodes: limit as u32,
                token_words: (tokens.dtype().bytes() / WORD) as u32,
                thresholds,
            };
            work.run(Op::Fill { to: route.fault, bytes: WORD, value: !0 })?;
            work.run(GraphOp::Route(route))?;
            delivery.finish(work)?;
            work.inspect(route.fault, move |token| {
                let valid = token == u32::MAX;
                ensure!(
                    valid,
                    InvalidArgument,
                    "tokens[{token}] is no node; expected one of the {nodes}, numbered from 0"
                );
                Ok(())
            })
        })
    }
}
