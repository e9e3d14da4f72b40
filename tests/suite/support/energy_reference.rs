//! Edge energies in f64, each with the error that f32 arithmetic is allowed.

use std::collections::HashMap;

use simsheaf::ffi::*;

use super::graph::Energies;
use super::sheaf::{Maps, Sheaf};

const ROUNDING: f64 = 1.0 / (1 << 24) as f64;

/// One component of A x + b.
#[derive(Clone, Copy, Default)]
struct Component {
    value: f64,
    /// The sum of |A||x| and |b|.
    magnitude: f64,
    terms: f64,
}

fn apply(maps: &Maps, map: usize, state: &[f32]) -> Vec<Component> {
    let mut image = vec![Component::default(); maps.rows];
    let mut add = |row: usize, coefficient: f32, column: usize| {
        let term = f64::from(coefficient) * f64::from(state[column]);
        let sum = image[row];
        image[row] =
            Component { value: sum.value + term, magnitude: sum.magnitude + term.abs(), terms: sum.terms + 1.0 };
    };
    let value = |entry: usize| maps.values.as_ref().unwrap()[entry];
    let integer = |array: &Option<Vec<i64>>, entry: usize| array.as_ref().unwrap()[entry] as usize;
    let run = |run: usize| match maps.offsets {
        Some(_) => integer(&maps.offsets, run)..integer(&maps.offsets, run + 1),
        None => 0..maps.values.as_ref().unwrap().len(),
    };
    if maps.kind == SIMSHEAF_MAP_COO {
        run(map).for_each(|entry| add(integer(&maps.row_indices, entry), value(entry), integer(&maps.columns, entry)));
    }
    for (row, stacked) in (0..maps.rows).zip(map * maps.rows..) {
        match maps.kind {
            SIMSHEAF_MAP_IDENTITY => add(row, 1.0, row),
            SIMSHEAF_MAP_DIAGONAL => add(row, value(stacked), row),
            SIMSHEAF_MAP_PROJECTION => add(row, 1.0, integer(&maps.columns, stacked)),
            SIMSHEAF_MAP_DENSE => (0..maps.cols).for_each(|col| add(row, value(stacked * maps.cols + col), col)),
            SIMSHEAF_MAP_CSR => run(stacked).for_each(|entry| add(row, value(entry), integer(&maps.columns, entry))),
            _ => {}
        }
    }
    for (component, &bias) in image.iter_mut().zip(maps.biases.iter().flat_map(|biases| &biases[map * maps.rows..])) {
        component.value += f64::from(bias);
        component.magnitude += f64::from(bias.abs());
    }
    image
}

/// The energy of an edge of weight 1, and how far from it a result may be.
///
/// A residual component r is within d = (terms + 4) 2^-24 magnitude, so its square is within d (2 |r| + d). Squaring,
/// summing n squares in any order, and weighting round at most n + 1 times more; one more covers the second order.
fn square_residual(source: &[Component], target: &[Component]) -> (f64, f64) {
    let (mut energy, mut error) = (0.0, 0.0);
    for (a, b) in source.iter().zip(target) {
        let residual = (a.value - b.value).abs();
        let bound = (a.terms + b.terms + 4.0) * ROUNDING * (a.magnitude + b.magnitude);
        energy += residual * residual;
        error += bound * (2.0 * residual + bound);
    }
    (energy, error + (source.len() + 2) as f64 * ROUNDING * (energy + error))
}

impl Sheaf {
    /// Asserts that `found` holds the energies of this sheaf.
    #[track_caller]
    pub fn assert_energies(&self, found: &Energies, context: impl std::fmt::Debug) {
        let mut rest = &self.states[..];
        let states: Vec<_> = self.dims.iter().map(|&dim| rest.split_off(..dim as usize).unwrap()).collect();
        let table: Vec<_> = self.sets.iter().flat_map(|set| (0..set.count).map(move |map| (set, map))).collect();
        let mut images = HashMap::new();
        assert_eq!(found.edges.len(), self.edges.len(), "{context:?}");
        for (number, (edge, &got)) in self.edges.iter().zip(&found.edges).enumerate() {
            let sides = [0, 1].map(|side| (edge.maps[side], edge.nodes[side]));
            for (map, node) in sides {
                let state = states[node as usize];
                images.entry((map, node)).or_insert_with(|| match usize::try_from(map) {
                    Ok(map) => apply(table[map].0, table[map].1, state),
                    Err(_) => apply(&Maps::one(SIMSHEAF_MAP_IDENTITY, state.len(), state.len()), 0, state),
                });
            }
            let (energy, error) = square_residual(&images[&sides[0]], &images[&sides[1]]);
            let (energy, error) = (f64::from(edge.weight) * energy, f64::from(edge.weight) * error);
            let close = if energy.is_nan() { got.is_nan() } else { (f64::from(got) - energy).abs() <= error };
            assert!(close, "{context:?}: edge {number} has energy {got:e}; expected {energy:e} within {error:e}");
        }
        // A tree over the edges rounds once at each level, and an energy once more when it is reported.
        let sum: f64 = found.edges.iter().map(|&energy| f64::from(energy)).sum();
        let error = f64::from(self.edges.len().next_power_of_two().ilog2() + 1) * ROUNDING * sum;
        let close = if sum.is_nan() { found.total.is_nan() } else { (found.total - sum).abs() <= error };
        assert!(close, "{context:?}: the total is {:e}; expected {sum:e} within {error:e}", found.total);
    }
}
