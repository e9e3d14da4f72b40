//! Hotspots, attention and routing through the C ABI, and their checks against the energies that a graph reports.

use std::fmt::Debug;
use std::ptr::null;

use simsheaf::ffi::*;

use super::abi::{Outcome, call, defaults, host};
use super::energy_reference::{Expected, ROUNDING};
use super::fenced::{Fenced, Layout};
use super::gradient_reference::{assert_all, roundings};
use super::graph::{Energies, Graph};
use super::graph_outputs::hotter;
use super::sheaf::Sheaf;

pub const EDGES: u32 = SIMSHEAF_HOTSPOT_EDGES;
pub const NODES: u32 = SIMSHEAF_HOTSPOT_NODES;
pub const ANY: f32 = f32::NEG_INFINITY;

#[derive(Debug, PartialEq)]
pub struct Hotspots {
    pub indices: Vec<i64>,
    pub energies: Vec<f32>,
    pub shares: Vec<f32>,
    pub count: u64,
}

/// How a call is made. Each method starts it, and gives what reads its outputs once it has finished.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub graph: &'a Graph,
    pub states: *const simsheaf_array,
    pub layout: Layout<'a>,
    pub launch: *const simsheaf_launch,
}

impl Caller<'_> {
    pub fn hotspots(self, subject: u32, k: usize, threshold: f32) -> Outcome<impl FnOnce() -> Hotspots + use<>> {
        let Self { graph, states, layout, launch } = self;
        let options = simsheaf_hotspot_options { subject, threshold, ..defaults(simsheaf_hotspot_options_init) };
        let (indices, count) = (Fenced::output(k, 1, layout), Fenced::output(1, 1, layout));
        let [energies, shares] = [(); 2].map(|()| Fenced::output(k, 1, layout));
        let (i, e, s, c) = (&indices.raw, &energies.raw, &shares.raw, &count.raw);
        call!(simsheaf_graph_find_hotspots(graph.raw(), states, &options, i, e, s, c, launch))?;
        Ok(move || Hotspots {
            indices: indices.read(),
            energies: energies.read(),
            shares: shares.read(),
            count: count.read()[0],
        })
    }

    /// The weights and the neighbours' sums.
    pub fn attend(self, beta: f32) -> Outcome<impl FnOnce() -> [Vec<f32>; 2] + use<>> {
        let Self { graph, states, layout, launch } = self;
        let options = simsheaf_attention_options { beta, ..defaults(simsheaf_attention_options_init) };
        let (weights, sums) = (Fenced::output(graph.info().edge_count as usize, 1, layout), graph.vector(layout));
        call!(simsheaf_graph_attend(graph.raw(), states, &options, &weights.raw, &sums.raw, launch))?;
        Ok(move || [weights.read(), sums.read()])
    }

    /// The lanes and their counts.
    pub fn route(
        self,
        tokens: &simsheaf_array,
        thresholds: [f32; 3],
    ) -> Outcome<impl FnOnce() -> (Vec<u32>, Vec<u64>) + use<>> {
        let Self { graph, states, layout, launch } = self;
        let options = simsheaf_routing_options { thresholds, ..defaults(simsheaf_routing_options_init) };
        let (lanes, counts) =
            (Fenced::output((tokens.rows * tokens.cols) as usize, 1, layout), Fenced::output(4, 1, layout));
        call!(simsheaf_graph_route(graph.raw(), states, tokens, &options, &lanes.raw, &counts.raw, launch))?;
        Ok(move || (lanes.read(), counts.read()))
    }
}

impl Graph {
    /// Blocking calls on the stored states, with outputs on the host.
    pub fn now(&self) -> Caller<'_> {
        Caller { graph: self, states: null(), layout: Layout::default(), launch: null() }
    }

    #[track_caller]
    pub fn check_hotspots(&self, subject: u32, k: usize, threshold: f32, context: impl Debug) -> Hotspots {
        let (context, Energies { total, edges }) = ((context, subject, k, threshold), self.energies());
        let energies = if subject == EDGES { edges } else { self.node_energies() };
        let passes = |energy: f32| energy.is_nan() || (energy > threshold && energy.is_sign_positive());
        let mut order: Vec<_> = (0..energies.len()).filter(|&index| passes(energies[index])).collect();
        order.sort_by(|&a, &b| hotter(energies[a], energies[b]));
        let found = self.now().hotspots(subject, k, threshold).unwrap()();
        assert_eq!(found.count, order.len() as u64, "{context:?}: the count");
        for place in 0..k {
            let index = order.get(place);
            assert_eq!(found.indices[place], index.map_or(-1, |&index| index as i64), "{context:?}: place {place}");
            let value = index.map_or(0.0, |&index| energies[index].into());
            Expected { value, error: 0.0 }.assert(found.energies[place], format_args!("{context:?}: energy {place}"));
            let value = if index.is_none() || total == 0.0 { 0.0 } else { value / total };
            let error = 8.0 * ROUNDING * value + f64::from(f32::MIN_POSITIVE);
            Expected { value, error }.assert(found.shares[place], format_args!("{context:?}: share {place}"));
        }
        found
    }

    /// Gives the weights.
    #[track_caller]
    pub fn check_attention(&self, sheaf: &Sheaf, beta: f32, context: impl Debug) -> Vec<f32> {
        let (context, energies, starts) = ((context, beta), self.energies().edges, sheaf.starts());
        let [weights, sums] = self.now().attend(beta).unwrap()();
        let mut leaving = vec![Vec::new(); sheaf.dims.len()];
        (0..energies.len())
            .filter(|&e| !sheaf.edges[e].removed)
            .for_each(|e| leaving[sheaf.edges[e].nodes[0] as usize].push(e));
        let (mut expected, mut expected_sums) =
            (vec![Expected::default(); energies.len()], vec![Expected::default(); sums.len()]);
        for (node, edges) in leaving.iter().enumerate() {
            let least = edges.iter().map(|&edge| f64::from(energies[edge])).fold(f64::INFINITY, f64::min);
            let exponent = |edge: usize| f64::from(beta) * (f64::from(energies[edge]) - least);
            let sum: f64 = edges.iter().map(|&edge| (-exponent(edge)).exp()).sum();
            // An exponential is within 8 (1 + exponent) roundings, and their sum within the weighted mean of that.
            let of_sum = edges.iter().map(|&edge| exponent(edge) * (-exponent(edge)).exp()).sum::<f64>() / sum;
            for &edge in edges {
                let value = (-exponent(edge)).exp() / sum;
                let relative = 8.0 * (3.0 + exponent(edge) + of_sum) * ROUNDING + roundings(edges.len());
                expected[edge] = Expected { value, error: relative * value + 4.0 * f64::from(f32::MIN_POSITIVE) };
                let target = sheaf.edges[edge].nodes[1] as usize;
                for at in (0..sheaf.dims[node] as usize).filter(|_| sheaf.dims[node] == sheaf.dims[target]) {
                    let term = f64::from(weights[edge]) * f64::from(sheaf.states[starts[target] + at]);
                    let sum = &mut expected_sums[starts[node] + at];
                    sum.value += term;
                    sum.error += (roundings(edges.len()) + ROUNDING) * term.abs() + f64::from(f32::MIN_POSITIVE);
                }
            }
        }
        assert_all(&weights, &expected, "the attention", &context);
        assert_all(&sums, &expected_sums, "the neighbours' sums", &context);
        weights
    }

    /// Gives the lanes.
    #[track_caller]
    pub fn check_lanes(&self, tokens: &[i64], thresholds: [f32; 3], context: impl Debug) -> Vec<u32> {
        let energies = self.node_energies();
        let lane =
            |energy: f32| thresholds.iter().filter(|&&threshold| energy >= threshold || energy.is_nan()).count() as u32;
        let expected: Vec<_> = tokens.iter().map(|&token| lane(energies[token as usize])).collect();
        let counts: Vec<_> =
            (0..4).map(|lane| expected.iter().filter(|&&found| found == lane).count() as u64).collect();
        let (lanes, counted) = self.now().route(&host(tokens, 1), thresholds).unwrap()();
        assert!(lanes == expected, "{context:?}: the lanes under {thresholds:?}");
        assert_eq!(counted, counts, "{context:?}");
        lanes
    }

    /// One call of each kind.
    #[track_caller]
    pub fn check_actions(&self, sheaf: &Sheaf, context: impl Debug) {
        self.check_hotspots(EDGES, sheaf.edges.len().min(300) + 2, ANY, &context);
        let top = self.check_hotspots(NODES, 9, ANY, &context).energies;
        self.check_attention(sheaf, 0.5, &context);
        self.check_lanes(&Vec::from_iter(0..sheaf.dims.len() as i64), [top[8], top[4], top[0]], &context);
    }
}
