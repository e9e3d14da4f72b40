//! Diffusion and the solver.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use simsheaf::ffi::*;

use crate::support::abi::{call, defaults, host, invalid};
use crate::support::data;
use crate::support::energy_reference::{Expected, ROUNDING};
use crate::support::fenced::{Fenced, Layout};
use crate::support::gradient_reference::assert_all;
use crate::support::graph::Graph;
use crate::support::sheaf::{DENSE, DIAGONAL, Edge, Family, KINDS, Maps, Sheaf};
use crate::support::target::Target;

cases!("graph/repair":
    one_step, safe_steps_by_hand, safe_steps_never_raise_the_energy, karate, every_kind, units_do_not_matter,
    with_no_node_fixed, nothing_to_do, says_when_it_did_not_converge, callback_cancels, callback_may_change_the_graph,
    any_layout, refusals,
);

/// Nodes of one value in a line, all 0 but the last.
pub fn line(edges: usize) -> Sheaf {
    let states = (0..=edges).map(|node| if node == edges { 1.0 } else { 0.0 }).collect();
    Sheaf::uniform(1, states, (0..edges as i64).map(|node| Edge::plain(node, node + 1)).collect())
}

/// Whether it went as far as the default tolerance or f32 allows, and says which.
pub fn is_solved(report: &simsheaf_solver_report) -> bool {
    report.outcome == if report.residual <= 1e-6 { SIMSHEAF_SOLVE_CONVERGED } else { SIMSHEAF_SOLVE_ROUNDING_LIMIT }
}

/// One of each kind of map, on each path that terms take.
fn families() -> Vec<Family> {
    let biased = |kinds, dim| Family { nodes: 8, biased: [true; 2], weighted: false, ..Family::new(kinds, dim, 70) };
    let mut families = KINDS.map(|kind| biased([kind, None], 3).private()).to_vec();
    families.extend([
        biased([DIAGONAL; 2], 8),
        biased([DENSE; 2], 8).private(),
        Family { maps: 1, ..biased([DENSE, None], 32) },
    ]);
    families
}

fn one_step(target: &Target) {
    let sheaf = Sheaf::mixture(&mut target.random(), 6, 2, 20);
    let (graph, starts) = (target.open().graph(&sheaf).unwrap(), sheaf.starts());
    let (found, size) = graph.diffuse(&[1, 0, 1], |options| options.step_size = 0.25).unwrap();
    let expected = sheaf.gradient().into_iter().zip(&sheaf.states).enumerate().map(|(at, (slope, &state))| {
        let value = f64::from(state) - slope.value / 8.0;
        let moved = Expected { value, error: slope.error / 8.0 + 2.0 * ROUNDING * value.abs() };
        if at < starts[2] { Expected { value: state.into(), error: 0.0 } } else { moved }
    });
    assert_all(&found, &Vec::from_iter(expected), "the result", ());
    assert!(size == 0.25 && graph.states() == sheaf.states);
    assert!(graph.diffuse(&[], |options| options.steps = 0).unwrap().0 == sheaf.states);
}

/// One edge from a free node: the bound is twice its weight times the sum of n a² down a column.
fn safe_steps_by_hand(target: &Target) {
    let accelerator = target.open();
    let dense = |dim| Maps { values: Some(vec![2.0; dim * dim]), ..Maps::one(SIMSHEAF_MAP_DENSE, dim, dim) };
    let projection = Maps { columns: Some(vec![1, 1]), ..Maps::one(SIMSHEAF_MAP_PROJECTION, 2, 2) };
    let sparse = Maps {
        kind: SIMSHEAF_MAP_CSR,
        offsets: Some(vec![0, 0, 2]),
        values: Some(vec![1.0, -1.0]),
        ..projection.clone()
    };
    let diagonal = Maps { values: Some(vec![-4.0; 8]), ..Maps::one(SIMSHEAF_MAP_DIAGONAL, 8, 8) };
    for (maps, edges, bound) in [
        (diagonal, 1, 16.0),
        (projection, 1, 2.0),
        (sparse, 1, 4.0),
        (dense(2), 1, 16.0),
        (dense(8), 2, 512.0),
        (dense(32), 64, 262_144.0),
    ] {
        let edges = vec![Edge { maps: [0, -1], weight: 0.5, ..Edge::plain(0, 1) }; edges];
        let sheaf = Sheaf { sets: vec![maps.clone()], ..Sheaf::uniform(maps.rows, vec![0.0; 2 * maps.rows], edges) };
        let size = accelerator.graph(&sheaf).unwrap().diffuse(&[1], |_| {}).unwrap().1;
        assert_eq!(size, 1.0 / bound, "kind {}, {} rows", maps.kind, maps.rows);
    }
    let (found, size) = accelerator.graph(&line(2)).unwrap().diffuse(&[0, 2], |options| options.steps = 70).unwrap();
    assert!(size == 0.25 && (found[1] - 0.5).abs() < 1e-6 && [found[0], found[2]] == [0.0, 1.0], "{found:?}");
}

fn safe_steps_never_raise_the_energy(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for family in families() {
        let sheaf = Sheaf::random(&mut random, &[Family { weighted: true, ..family }]);
        let graph = accelerator.graph(&sheaf).unwrap();
        let energies =
            [0, 1, 2, 6].map(|steps| sheaf.with_states(graph.diffuse(&[], |to| to.steps = steps).unwrap().0).energy());
        assert!(energies.is_sorted_by(|before, after| before > after), "{family:?}: {energies:?}");
    }
}

fn karate(target: &Target) {
    let sides: Vec<_> = data::numbers::<f32>("karate/club.txt").chunks(2).map(|line| line[1]).collect();
    let edges = data::numbers::<i64>("karate/edges.txt").chunks(2).map(|line| Edge::plain(line[0], line[1])).collect();
    let sheaf = Sheaf { edges, ..line(33) };
    let (found, report) = target.open().graph(&sheaf).unwrap().solve(&[0, 33], |_| {}).unwrap();
    assert_eq!((report.outcome, report.initial_energy), (SIMSHEAF_SOLVE_CONVERGED, 17.0));
    assert!(report.residual <= 1e-6 && (5..34).contains(&report.iterations), "{} iterations", report.iterations);
    assert!((report.energy - 3.940075).abs() < 2e-6, "{}", report.energy);
    assert_eq!(Vec::from_iter((0..34).filter(|&node| found[node].round() != sides[node])), [8]);
}

/// Asserts that a solve converges, by the reference's gradient at the free nodes, which are those after the fixed.
#[track_caller]
fn check_solve(graph: &Graph, sheaf: &Sheaf, fixed: usize, context: impl std::fmt::Debug) -> Sheaf {
    let (found, report) = graph.solve(&Vec::from_iter(0..fixed as i64), |_| {}).unwrap();
    let (solved, free) = (sheaf.with_states(found), sheaf.starts()[fixed]);
    let slope = |sheaf: &Sheaf| sheaf.gradient()[free..].iter().map(|slope| slope.value.powi(2)).sum::<f64>().sqrt();
    assert!(is_solved(&report) && report.residual < 1e-5, "{context:?}: {}", report.residual);
    assert!(slope(&solved) < 1e-5 * slope(sheaf) && solved.states[..free] == sheaf.states[..free], "{context:?}");
    for (reported, sheaf) in [(report.initial_energy, sheaf), (report.energy, &solved)] {
        assert!((reported - sheaf.energy()).abs() <= 1e-5 * reported + 1e-10 * report.initial_energy, "{context:?}");
    }
    solved
}

fn every_kind(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for family in families() {
        let sheaf = Sheaf::random(&mut random, &[family]);
        check_solve(&accelerator.graph(&sheaf).unwrap(), &sheaf, if family.dim > 8 { 7 } else { 2 }, family);
    }
}

/// Node `v` reads in units of `scales[v]`, so the least energy is a straight line once that is undone.
fn units_do_not_matter(target: &Target) {
    let scales = [1.0, 1e-6, 1e5, 3.0, 1e-3, 1e7, 1.0];
    let mut sheaf = line(6);
    sheaf.edges.iter_mut().for_each(|edge| edge.maps = edge.nodes);
    sheaf.sets.push(Maps { count: 7, values: Some(scales.into()), ..Maps::one(SIMSHEAF_MAP_DIAGONAL, 1, 1) });
    let (found, report) = target.open().graph(&sheaf).unwrap().solve(&[0, 6], |_| {}).unwrap();
    assert!(is_solved(&report) && report.iterations <= 8, "{} iterations", report.iterations);
    (0..7).for_each(|node| assert!((found[node] * scales[node] - node as f32 / 6.0).abs() < 1e-5, "{found:?}"));
}

/// The Laplacian is singular, and a solve from the answer has only rounding to work on.
fn with_no_node_fixed(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for kind in [None, Some(SIMSHEAF_MAP_IDENTITY)] {
        let family = Family { nodes: 30, biased: [true; 2], weighted: false, ..Family::new([kind, None], 2, 150) };
        let sheaf = Sheaf::random(&mut random, &[family]);
        let graph = accelerator.graph(&sheaf).unwrap();
        let solved = check_solve(&graph, &sheaf, 0, kind);
        graph.set_all_states(&solved.states).unwrap();
        let (again, report) = graph.solve(&[], |options| options.tolerance = 0.0).unwrap();
        let expected = if report.residual == 0.0 { SIMSHEAF_SOLVE_CONVERGED } else { SIMSHEAF_SOLVE_ROUNDING_LIMIT };
        assert!(report.outcome == expected && report.iterations < 200, "{kind:?}: {}", report.iterations);
        assert!(again.iter().zip(&solved.states).all(|(a, b)| (a - b).abs() < 1e-4), "{kind:?}");
    }
}

fn nothing_to_do(target: &Target) {
    let accelerator = target.open();
    for (sheaf, fixed) in [(Sheaf::default(), &[][..]), (line(0), &[]), (line(1), &[0, 1])] {
        let graph = accelerator.graph(&sheaf).unwrap();
        let (found, report) = graph.solve(fixed, |_| {}).unwrap();
        assert_eq!((report.outcome, report.iterations, report.residual), (SIMSHEAF_SOLVE_CONVERGED, 0, 0.0));
        assert!(found == sheaf.states && graph.diffuse(fixed, |_| {}).unwrap().0 == sheaf.states);
    }
}

fn says_when_it_did_not_converge(target: &Target) {
    let graph = target.open().graph(&line(40)).unwrap();
    for limit in [0, 11] {
        let (found, report) = graph.solve(&[0, 40], |options| options.max_iterations = limit).unwrap();
        assert_eq!((report.outcome, report.iterations), (SIMSHEAF_SOLVE_ITERATION_LIMIT, limit));
        // Each iteration reaches one node further, and the best that can then be done is a straight line.
        let reach = limit as f64 + 1.0;
        assert!((report.energy * reach - 1.0).abs() < 1e-4 && (report.residual * reach - 1.0).abs() < 1e-4);
        assert_eq!(found.iter().filter(|&&state| state != 0.0).count(), limit as usize + 1);
    }
}

type Progress<'a> = &'a mut dyn FnMut(u64, f64) -> i32;

fn solve_with(graph: &Graph, fixed: &[i64], mut progress: Progress) -> (Vec<f32>, simsheaf_solver_report) {
    unsafe extern "C" fn relay(iterations: u64, residual: f64, user_data: *mut c_void) -> i32 {
        // SAFETY: it points to `progress`, which outlives the solve.
        unsafe { (*user_data.cast::<Progress>())(iterations, residual) }
    }
    graph
        .solve(fixed, |options| (options.progress, options.user_data) = (Some(relay as _), (&raw mut progress).cast()))
        .unwrap()
}

fn callback_cancels(target: &Target) {
    let (graph, mut heard) = (target.open().graph(&line(60)).unwrap(), Vec::new());
    let (_, report) = solve_with(&graph, &[0, 60], &mut |iterations, residual| {
        heard.push((iterations, residual));
        i32::from(heard.len() == 2)
    });
    assert_eq!((report.outcome, heard.len(), report.iterations), (SIMSHEAF_SOLVE_CANCELLED, 2, heard[1].0));
    assert!(heard[0].0 < heard[1].0 && (heard[1].1 - report.residual).abs() < 1e-4 && report.energy < 0.1, "{heard:?}");
}

/// With one stream, a lock or a queue held across the callback would never let it return.
fn callback_may_change_the_graph(target: &Target) {
    let graph = target.open_with(|options| options.stream_count = 1).graph(&line(20)).unwrap();
    let (found, report) = solve_with(&graph, &[0, 20], &mut |iterations, _| {
        let changed = graph.set_weights(&[3], &[iterations as f32]).and_then(|()| graph.set_states(&[20], &[5.0]));
        changed.and_then(|()| graph.append(&line(1))).is_err().into()
    });
    assert!(is_solved(&report) && graph.total() == 25.0);
    (0..=20).for_each(|node| assert!((found[node] - node as f32 / 20.0).abs() < 1e-5, "{found:?}"));
}

fn any_layout(target: &Target) {
    let accelerator = target.open();
    let graph = accelerator.graph(&line(2)).unwrap();
    for layout in Layout::all(&accelerator) {
        let (states, fixed) = (Fenced::input(&[2f32, 0.0, 6.0], 1, layout), Fenced::input(&[2u32, 0], 1, layout));
        let [solved, diffused] = [(); 2].map(|()| Fenced::<f32>::output(3, 1, layout));
        let options = simsheaf_solver_options { fixed_nodes: &fixed.raw, ..defaults(simsheaf_solver_options_init) };
        let mut report = defaults(simsheaf_solver_report_init);
        call!(simsheaf_graph_solve(graph.raw(), &states.raw, &options, &solved.raw, &mut report, null())).unwrap();
        call!(simsheaf_graph_diffuse(graph.raw(), &states.raw, null(), &diffused.raw, null_mut(), null())).unwrap();
        assert!((solved.read()[1] - 4.0).abs() < 1e-5 && diffused.read() == [1.5, 2.0, 4.5]);
    }
}

fn refusals(target: &Target) {
    let graph = target.open().graph(&line(2)).unwrap();
    invalid(graph.solve(&[0, 3], |_| {}), &["fixed_nodes[1]", "3"]);
    invalid(graph.diffuse(&[-1], |_| {}), &["fixed_nodes[0]", "-1"]);
    [-1e-9, 2.0, f64::NAN]
        .into_iter()
        .for_each(|bad| invalid(graph.solve(&[], |to| to.tolerance = bad), &["tolerance"]));
    [-2.0, f32::NAN].into_iter().for_each(|bad| invalid(graph.diffuse(&[], |to| to.step_size = bad), &["step_size"]));
    let (result, mut report) = (graph.vector(Layout::default()), defaults(simsheaf_solver_report_init));
    let solve =
        |states, result, report| call!(simsheaf_graph_solve(graph.raw(), states, null(), result, report, null()));
    invalid(solve(null(), &result.raw, null_mut()), &["report", "NULL"]);
    invalid(solve(null(), null(), &raw mut report), &["result", "NULL"]);
    invalid(solve(&result.raw, &result.raw, &raw mut report), &["result", "overlaps"]);
    invalid(solve(&host(&[0.0, f32::NAN, 1.0], 1), &result.raw, &raw mut report), &["energy", "NaN"]);
    invalid(
        call!(simsheaf_graph_apply_laplacian(graph.raw(), &host(&[0f32; 2], 1), &result.raw, null())),
        &["states", "2"],
    );
    assert!(result.is_unwritten());
}
