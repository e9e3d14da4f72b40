//! Solves at the edge of what f32 can do, and what their reports say.

use simsheaf::ffi::*;

use super::repair::{is_solved, line};
use crate::support::sheaf::{Edge, Maps, Sheaf};
use crate::support::target::Target;

cases!("graph/endings":
    fixed_nodes_that_disagree_hide_nothing, a_hidden_part_has_not_converged, unread_states_may_be_anything, tiny_units,
    tiny_states, stalls, weights_of_many_sizes,
);

/// How far the first states are from the answer for a [`line`] of that many edges.
fn distance(found: &[f32], edges: usize) -> f32 {
    (0..=edges).map(|node| (found[node] - node as f32 / edges as f32).abs()).fold(0.0, f32::max)
}

fn fixed_nodes_that_disagree_hide_nothing(target: &Target) {
    let accelerator = target.open();
    for far in [1e5, 1e7, 1e18] {
        let mut sheaf = line(30);
        sheaf.extend(Sheaf::uniform(1, vec![0.0, far], vec![Edge::plain(31, 32)]));
        let (found, report) = accelerator.graph(&sheaf).unwrap().solve(&[0, 30, 31, 32], |_| {}).unwrap();
        assert!(is_solved(&report) && distance(&found, 30) < 1e-5, "{far}: {found:?}");
        assert!((report.energy / sheaf.with_states(found).energy() - 1.0).abs() < 1e-6, "{far}: {}", report.energy);
    }
}

/// Node 32 is free, so the rounding of its edges is as large as the line's residual.
fn a_hidden_part_has_not_converged(target: &Target) {
    let mut sheaf = line(30);
    sheaf.extend(Sheaf::uniform(1, vec![-1e7, 0.0, 1e7], vec![Edge::plain(31, 32), Edge::plain(32, 33)]));
    let (_, report) = target.open().graph(&sheaf).unwrap().solve(&[0, 30, 31, 33], |_| {}).unwrap();
    assert_eq!((report.outcome, report.residual), (SIMSHEAF_SOLVE_ROUNDING_LIMIT, 1.0));
}

/// Node 3 has been cut off, and no map reads the second value of node 4.
fn unread_states_may_be_anything(target: &Target) {
    let accelerator = target.open();
    for (bad, fixed) in [(f32::NAN, &[0, 2][..]), (f32::INFINITY, &[0, 2]), (f32::NAN, &[0, 2, 3])] {
        let mut edges = [[0, 1], [1, 2], [2, 3], [4, 1]].map(|[source, target]| Edge::plain(source, target));
        edges[3].maps[0] = 0;
        let sets = vec![Maps { columns: Some(vec![0]), ..Maps::one(SIMSHEAF_MAP_PROJECTION, 1, 2) }];
        let states = vec![0.0, 5.0, 1.0, bad, 7.0, bad];
        let graph = accelerator.graph(&Sheaf { states, dims: vec![1, 1, 1, 1, 2], edges: edges.into(), sets }).unwrap();
        graph.remove_edges(&[2]).unwrap();
        let (found, report) = graph.solve(fixed, |_| {}).unwrap();
        assert!(is_solved(&report) && [1, 4].iter().all(|&at| (found[at] - 0.5).abs() < 1e-5), "{found:?}");
        assert!([3, 5].iter().all(|&at| found[at] == bad || (bad.is_nan() && found[at].is_nan())), "{found:?}");
    }
}

/// Node 1's bound is under f32's normal range. At first it can still be solved for. Then it is lost beside node 3.
fn tiny_units(target: &Target) {
    let accelerator = target.open();
    let solve = |unit: f32, beside: f32| {
        let mut sheaf = line(2);
        (sheaf.edges[0].maps[1], sheaf.edges[1].maps[0]) = (0, 0);
        sheaf.sets.push(Maps { values: Some(vec![unit]), ..Maps::one(SIMSHEAF_MAP_DIAGONAL, 1, 1) });
        sheaf.extend(Sheaf::uniform(1, vec![beside], vec![Edge::plain(0, 3)]));
        let (found, report) = accelerator.graph(&sheaf).unwrap().solve(&[0, 2], |_| {}).unwrap();
        (found[1] * unit, report.outcome)
    };
    let (found, outcome) = solve(1e-20, 0.0);
    assert!(outcome == SIMSHEAF_SOLVE_CONVERGED && (found - 0.5).abs() < 1e-6, "{outcome}: {found}");
    assert_eq!([solve(1e-30, 0.0).1, solve(1e-30, 1.0).1], [SIMSHEAF_SOLVE_STALLED; 2]);
}

/// The squares underflow f32. A backend that has wider products can solve it all the same.
fn tiny_states(target: &Target) {
    let graph = target.open().graph(&line(2).with_states(vec![0.0, 0.0, 1e-25])).unwrap();
    let (found, report) = graph.solve(&[0, 2], |_| {}).unwrap();
    let is_right = (found[1] / 5e-26 - 1.0).abs() < 1e-5;
    assert_eq!(report.outcome, if is_right { SIMSHEAF_SOLVE_CONVERGED } else { SIMSHEAF_SOLVE_STALLED }, "{found:?}");
}

/// The bias rounds one residual to sixteenths, so the gradient jumps over 0 and is never near it.
fn stalls(target: &Target) {
    let edges = vec![Edge { maps: [0, -1], ..Edge::plain(0, 1) }, Edge::plain(0, 2)];
    let sets = vec![Maps { biases: Some(vec![1e6]), ..Maps::one(SIMSHEAF_MAP_IDENTITY, 1, 1) }];
    let graph = target.open().graph(&Sheaf { sets, ..Sheaf::uniform(1, vec![0.0, 1e6, 0.0625], edges) }).unwrap();
    let (_, report) = graph.solve(&[1, 2], |_| {}).unwrap();
    assert!(report.outcome == SIMSHEAF_SOLVE_STALLED && report.residual >= 0.5, "{}", report.residual);
}

/// The example in docs/repair.md. The first residual is nearly all the heavy edge's, and the second has none of that.
fn weights_of_many_sizes(target: &Target) {
    let mut sheaf = line(3).with_states(vec![0.0, 0.0, 0.25, 1.0]);
    sheaf.edges[1].weight = 1e12;
    let graph = target.open().graph(&sheaf).unwrap();
    let (found, report) = graph.solve(&[0, 3], |_| {}).unwrap();
    assert!(report.outcome == SIMSHEAF_SOLVE_CONVERGED && report.energy - 0.5 < 1e-11 * report.initial_energy);
    graph.set_all_states(&found).unwrap();
    let (found, report) = graph.solve(&[0, 3], |_| {}).unwrap();
    // One ulp across the heavy edge has an energy of 0.004.
    assert!(is_solved(&report) && (report.energy - 0.5).abs() < 1e-2, "{found:?}");
}
