//! The gradient and the Laplacian's product in f64, with the error that f32 arithmetic is allowed.

use simsheaf::ffi::*;

use super::energy_reference::{Expected, ROUNDING};
use super::sheaf::{Maps, Sheaf};

/// The most roundings in a sum of `terms` at one node: a tree of runs of 64 has four levels for 16 million.
pub fn roundings(terms: usize) -> f64 {
    terms.min(4 * 64) as f64 * ROUNDING
}

impl Sheaf {
    /// The sum over each node's edges of `±scale w Aᵀ r`.
    fn terms(&self, scale: f64, biased: bool) -> Vec<Expected> {
        let (starts, table) = (self.starts(), self.table());
        let (mut sums, mut degrees) = (vec![Expected::default(); self.states.len()], vec![0; self.dims.len()]);
        let mut magnitudes = vec![0.0; sums.len()];
        self.residuals(biased, |number, residual| {
            let edge = self.edges[number];
            for (side, sign) in [1.0, -1.0].into_iter().enumerate().filter(|_| edge.weight > 0.0) {
                let (node, factor) = (edge.nodes[side] as usize, scale * f64::from(edge.weight));
                let identity = Maps::one(SIMSHEAF_MAP_IDENTITY, residual.len(), residual.len());
                let (maps, map) = usize::try_from(edge.maps[side]).map_or((&identity, 0), |map| table[map]);
                let mut in_column = vec![0.0; maps.cols];
                maps.entries(map, |_, col, _| in_column[col] += 1.0);
                maps.entries(map, |row, col, a| {
                    let (at, r) = (starts[node] + col, residual[row]);
                    let magnitude = factor * a.abs() * (r.value.abs() + r.error);
                    sums[at].value += sign * factor * a * r.value;
                    sums[at].error += factor * a.abs() * r.error + (in_column[col] + 3.0) * ROUNDING * magnitude;
                    magnitudes[at] += magnitude;
                });
                degrees[node] += 1;
            }
        });
        for (node, degree) in degrees.into_iter().enumerate() {
            (starts[node]..starts[node + 1]).for_each(|at| sums[at].error += roundings(degree) * magnitudes[at]);
        }
        sums
    }

    pub fn gradient(&self) -> Vec<Expected> {
        self.terms(2.0, true)
    }

    pub fn laplacian(&self) -> Vec<Expected> {
        self.terms(1.0, false)
    }
}

#[track_caller]
pub fn assert_all(found: &[f32], expected: &[Expected], name: &str, context: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len(), "{context:?}: the length of {name}");
    for (at, (&got, expected)) in found.iter().zip(expected).enumerate() {
        expected.assert(got, format_args!("{context:?}: {name}[{at}]"));
    }
}
