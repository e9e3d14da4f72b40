//! Edge energies in f64, each with the error that f32 arithmetic is allowed.

use std::collections::HashMap;

use simsheaf::ffi::*;

use super::graph::Energies;
use super::sheaf::{Maps, Sheaf};

pub const ROUNDING: f64 = 1.0 / (1 << 24) as f64;

/// One component of A x + b.
#[derive(Clone, Copy, Default)]
struct Component {
    value: f64,
    /// The sum of |A||x| and |b|.
    magnitude: f64,
    terms: f64,
}

/// A value, and how far from it a result may be.
#[derive(Clone, Copy, Default)]
pub struct Expected {
    pub value: f64,
    pub error: f64,
}

impl Expected {
    #[track_caller]
    pub fn assert(self, got: impl Into<f64>, what: std::fmt::Arguments) {
        let (Self { value, error }, got) = (self, got.into());
        let close = if value.is_nan() { got.is_nan() } else { got == value || (got - value).abs() <= error };
        assert!(close, "{what} is {got:e}; expected {value:e} within {error:e}");
    }
}

impl Maps {
    /// Visits the row, column and value of each entry of one map.
    pub fn entries(&self, map: usize, mut visit: impl FnMut(usize, usize, f64)) {
        let value = |entry: usize| f64::from(self.values.as_ref().unwrap()[entry]);
        let integer = |array: &Option<Vec<i64>>, entry: usize| array.as_ref().unwrap()[entry] as usize;
        let run = |run: usize| match self.offsets {
            Some(_) => integer(&self.offsets, run)..integer(&self.offsets, run + 1),
            None => 0..self.values.as_ref().unwrap().len(),
        };
        if self.kind == SIMSHEAF_MAP_COO {
            run(map).for_each(|at| visit(integer(&self.row_indices, at), integer(&self.columns, at), value(at)));
        }
        for (row, stacked) in (0..self.rows).zip(map * self.rows..) {
            match self.kind {
                SIMSHEAF_MAP_IDENTITY => visit(row, row, 1.0),
                SIMSHEAF_MAP_DIAGONAL => visit(row, row, value(stacked)),
                SIMSHEAF_MAP_PROJECTION => visit(row, integer(&self.columns, stacked), 1.0),
                SIMSHEAF_MAP_DENSE => (0..self.cols).for_each(|col| visit(row, col, value(stacked * self.cols + col))),
                SIMSHEAF_MAP_CSR => run(stacked).for_each(|at| visit(row, integer(&self.columns, at), value(at))),
                _ => {}
            }
        }
    }
}

fn apply(maps: &Maps, map: usize, state: &[f32], biased: bool) -> Vec<Component> {
    let mut image = vec![Component::default(); maps.rows];
    maps.entries(map, |row, column, coefficient| {
        let (term, sum) = (coefficient * f64::from(state[column]), image[row]);
        image[row] =
            Component { value: sum.value + term, magnitude: sum.magnitude + term.abs(), terms: sum.terms + 1.0 };
    });
    let biases = maps.biases.iter().filter(|_| biased).flat_map(|biases| &biases[map * maps.rows..]);
    for (component, &bias) in image.iter_mut().zip(biases) {
        component.value += f64::from(bias);
        component.magnitude += f64::from(bias.abs());
    }
    image
}

/// The energy of an edge of weight 1.
///
/// If a residual component r is within d, its square is within d (2 |r| + d). Squaring, summing n squares in any order,
/// and weighting round at most n + 1 times more; one more covers the second order.
pub fn square(residual: &[Expected]) -> Expected {
    let value: f64 = residual.iter().map(|r| r.value * r.value).sum();
    let error: f64 = residual.iter().map(|r| r.error * (2.0 * r.value.abs() + r.error)).sum();
    Expected { value, error: error + (residual.len() + 2) as f64 * ROUNDING * (value + error) }
}

impl Sheaf {
    /// Visits each edge's number and residual, whose components are within (terms + 4) 2^-24 magnitude.
    pub fn residuals(&self, biased: bool, mut visit: impl FnMut(usize, &[Expected])) {
        let (starts, table, mut images, mut residual) = (self.starts(), self.table(), HashMap::new(), Vec::new());
        for (number, edge) in self.edges.iter().enumerate() {
            let sides = [0, 1].map(|side| (edge.maps[side], edge.nodes[side] as usize));
            for (map, node) in sides {
                let state = &self.states[starts[node]..starts[node + 1]];
                images.entry((map, node)).or_insert_with(|| match usize::try_from(map) {
                    Ok(map) => apply(table[map].0, table[map].1, state, biased),
                    Err(_) => apply(&Maps::one(SIMSHEAF_MAP_IDENTITY, state.len(), state.len()), 0, state, biased),
                });
            }
            residual.clear();
            residual.extend(images[&sides[0]].iter().zip(&images[&sides[1]]).map(|(a, b)| {
                let error = (a.terms + b.terms + 4.0) * ROUNDING * (a.magnitude + b.magnitude);
                if edge.removed { Expected::default() } else { Expected { value: a.value - b.value, error } }
            }));
            visit(number, &residual);
        }
    }

    /// The total, in f64 throughout.
    pub fn energy(&self) -> f64 {
        let mut total = 0.0;
        self.residuals(true, |edge, residual| total += f64::from(self.edges[edge].weight) * square(residual).value);
        total
    }

    /// Asserts that `found` holds the energies of this sheaf.
    #[track_caller]
    pub fn assert_energies(&self, found: &Energies, context: impl std::fmt::Debug) {
        assert_eq!(found.edges.len(), self.edges.len(), "{context:?}");
        self.residuals(true, |number, residual| {
            let (edge, got, Expected { value, error }) = (self.edges[number], found.edges[number], square(residual));
            let (value, error) = (f64::from(edge.weight) * value, f64::from(edge.weight) * error);
            Expected { value, error }.assert(got, format_args!("{context:?}: the energy of edge {number}"));
            assert_eq!(got.to_bits() == (-0f32).to_bits(), edge.removed, "{context:?}: whether edge {number} has -0");
        });
        // A tree over the edges rounds once at each level, and an energy once more when it is reported.
        let value: f64 = found.edges.iter().map(|&energy| f64::from(energy)).sum();
        let error = f64::from(self.edges.len().next_power_of_two().ilog2() + 1) * ROUNDING * value;
        Expected { value, error }.assert(found.total, format_args!("{context:?}: the total"));
    }
}
