//! Every output of an evaluation, and its check against the reference.

use std::cmp::Ordering;
use std::fmt::Debug;
use std::ptr::null;

use simsheaf::ffi::*;

use super::abi::{Outcome, call, defaults};
use super::energy_reference::{Expected, square};
use super::fenced::{Fenced, Layout};
use super::gradient_reference::{assert_all, roundings};
use super::graph::{Energies, Graph};
use super::sheaf::Sheaf;

#[derive(Debug, PartialEq)]
pub struct Everything {
    pub energies: Energies,
    pub norms: Vec<f32>,
    pub residuals: Vec<f32>,
    pub offsets: Vec<i64>,
    pub nodes: Vec<f32>,
    /// Each scope's energy, count and worst edge, and those of one past the last.
    pub scopes: (Vec<f64>, Vec<u64>, Vec<i64>),
    pub gradient: Vec<f32>,
}

/// The order of hotspots, but for their indices.
pub fn hotter(a: f32, b: f32) -> Ordering {
    b.is_nan().cmp(&a.is_nan()).then(b.partial_cmp(&a).unwrap_or(Ordering::Equal))
}

impl Graph {
    pub fn evaluate_into(
        &self,
        states: *const simsheaf_array,
        ask: impl FnOnce(&mut simsheaf_graph_outputs),
    ) -> Outcome {
        let mut outputs = defaults(simsheaf_graph_outputs_init);
        ask(&mut outputs);
        call!(simsheaf_graph_evaluate(self.raw(), states, &outputs, null()))
    }

    /// An output laid out like the states.
    pub fn vector(&self, layout: Layout) -> Fenced<f32> {
        Fenced::output(1, self.info().state_count as usize, layout)
    }

    /// Calls `finish` after the call, and before the outputs are read.
    pub fn everything_by(
        &self,
        states: *const simsheaf_array,
        layout: Layout,
        launch: *const simsheaf_launch,
        finish: impl FnOnce(),
    ) -> Everything {
        let info = self.info();
        let floats = |len: u64| Fenced::<f32>::output(len as usize, 1, layout);
        let [edges, norms, nodes] = [info.edge_count, info.edge_count, info.node_count].map(floats);
        let (residuals, gradient) = (Fenced::output(1, info.residual_count as usize, layout), self.vector(layout));
        let (total, offsets) = (Fenced::output(1, 1, layout), Fenced::output(info.edge_count as usize + 1, 1, layout));
        let len = info.scope_count as usize + 1;
        let scopes = (Fenced::output(len, 1, layout), Fenced::output(len, 1, layout), Fenced::output(len, 1, layout));
        let outputs = simsheaf_graph_outputs {
            total: &total.raw,
            edge_energies: &edges.raw,
            squared_norms: &norms.raw,
            residuals: &residuals.raw,
            residual_offsets: &offsets.raw,
            node_energies: &nodes.raw,
            scope_energies: &scopes.0.raw,
            scope_counts: &scopes.1.raw,
            scope_worst_edges: &scopes.2.raw,
            gradient: &gradient.raw,
            ..defaults(simsheaf_graph_outputs_init)
        };
        call!(simsheaf_graph_evaluate(self.raw(), states, &outputs, launch)).unwrap();
        finish();
        Everything {
            energies: Energies { total: total.read()[0], edges: edges.read() },
            norms: norms.read(),
            residuals: residuals.read(),
            offsets: offsets.read(),
            nodes: nodes.read(),
            scopes: (scopes.0.read(), scopes.1.read(), scopes.2.read()),
            gradient: gradient.read(),
        }
    }

    pub fn everything(&self) -> Everything {
        self.everything_by(null(), Layout::default(), null(), || ())
    }

    pub fn node_energies(&self) -> Vec<f32> {
        let nodes = Fenced::output(self.info().node_count as usize, 1, Layout::default());
        self.evaluate_into(null(), |outputs| outputs.node_energies = &nodes.raw).unwrap();
        nodes.read()
    }

    /// The gradient, and the energies that come of the same passes.
    pub fn gradient(&self) -> (Vec<f32>, Energies) {
        let layout = Layout::default();
        let (total, edges) = (Fenced::output(1, 1, layout), Fenced::output(self.info().edge_count as usize, 1, layout));
        let gradient = self.vector(layout);
        self.evaluate_into(null(), |to| {
            (to.total, to.edge_energies, to.gradient) = (&total.raw, &edges.raw, &gradient.raw)
        })
        .unwrap();
        (gradient.read(), Energies { total: total.read()[0], edges: edges.read() })
    }

    pub fn laplacian(&self, states: *const simsheaf_array, layout: Layout) -> Vec<f32> {
        let product = self.vector(layout);
        call!(simsheaf_graph_apply_laplacian(self.raw(), states, &product.raw, null())).unwrap();
        product.read()
    }

    /// Asserts that every output agrees with the reference, and has the same bits whatever is asked for beside it.
    #[track_caller]
    pub fn check(&self, sheaf: &Sheaf, context: impl Debug) -> Everything {
        let found = self.everything();
        sheaf.assert_everything(&found, &context);
        assert!(self.energies() == found.energies, "{context:?}: the energies when asked for alone");
        let (gradient, energies) = self.gradient();
        assert!(energies == found.energies, "{context:?}: the energies when asked for with the gradient");
        assert!(gradient == found.gradient, "{context:?}: the gradient when asked for with no residuals");
        let norms = Fenced::<f32>::output(sheaf.edges.len(), 1, Layout::default());
        self.evaluate_into(null(), |outputs| outputs.squared_norms = &norms.raw).unwrap();
        assert!(norms.read() == found.norms, "{context:?}: the squared norms when asked for alone");
        assert_all(&self.laplacian(null(), Layout::default()), &sheaf.laplacian(), "the Laplacian's product", &context);
        found
    }
}

impl Sheaf {
    #[track_caller]
    pub fn assert_everything(&self, found: &Everything, context: impl Debug) {
        self.assert_energies(&found.energies, &context);
        let mut end = 0;
        self.residuals(true, |edge, residual| {
            assert_eq!(found.offsets[edge], end as i64, "{context:?}: offset {edge}");
            assert_all(&found.residuals[end..][..residual.len()], residual, "the residual", (&context, edge));
            square(residual).assert(found.norms[edge], format_args!("{context:?}: the squared norm of edge {edge}"));
            end += residual.len();
        });
        assert_eq!((found.offsets[self.edges.len()], found.residuals.len()), (end as i64, end), "{context:?}");
        self.assert_node_energies(&found.nodes, &found.energies.edges, &context);
        self.assert_scopes(found, &context);
        assert_all(&found.gradient, &self.gradient(), "the gradient", &context);
    }

    #[track_caller]
    pub fn assert_node_energies(&self, found: &[f32], energies: &[f32], context: impl Debug) {
        let mut sums = vec![(0.0, 0); self.dims.len()];
        for (edge, &energy) in self.edges.iter().zip(energies) {
            for &node in &edge.nodes[..if edge.nodes[0] == edge.nodes[1] { 1 } else { 2 }] {
                let sum = &mut sums[node as usize];
                *sum = (sum.0 + f64::from(energy), sum.1 + 1);
            }
        }
        let expected: Vec<_> =
            sums.into_iter().map(|(value, n)| Expected { value, error: roundings(n) * value }).collect();
        assert_all(found, &expected, "node_energies", context);
    }

    fn assert_scopes(&self, found: &Everything, context: impl Debug) {
        let (energies, (sums, counts, worst)) = (&found.energies.edges, &found.scopes);
        let mut members = vec![Vec::new(); sums.len()];
        for (number, edge) in self.edges.iter().enumerate().filter(|(_, edge)| edge.scope >= 0 && !edge.removed) {
            members[edge.scope as usize].push(number);
        }
        for (scope, edges) in members.into_iter().enumerate() {
            let value: f64 = edges.iter().map(|&edge| f64::from(energies[edge])).sum();
            Expected { value, error: 1e-11 * value }.assert(sums[scope], format_args!("{context:?}: scope {scope}"));
            let hottest =
                edges.iter().min_by(|&&a, &&b| hotter(energies[a], energies[b])).map_or(-1, |&edge| edge as i64);
            assert_eq!((counts[scope], worst[scope]), (edges.len() as u64, hottest), "{context:?}: scope {scope}");
        }
    }
}
