//! Every output of an evaluation, on every path that the kernels have.

use std::ptr::null;

use simsheaf::ffi::*;

use crate::support::abi::{defaults, host, invalid};
use crate::support::fenced::{Fenced, Layout};
use crate::support::gradient_reference::assert_all;
use crate::support::graph_actions::{ANY, EDGES, NODES};
use crate::support::random::Random;
use crate::support::sheaf::{DENSE, DIAGONAL, Edge, Family, KINDS, Maps, Sheaf, pairs};
use crate::support::target::Target;

cases!("graph/outputs":
    by_hand, every_pair, every_tiny_dense_shape, rows_of_every_length, dense_of_many_sizes, mixtures, long_lists,
    nothing_to_sum, finite_differences, nan_stays_where_it_is_read, any_layout, same_bits_at_any_thread_count,
    small_blocks, pool_is_steady, report, refusals, large_hub, large_buckets,
);

pub fn check_each(target: &Target, families: impl FnOnce(&mut Random) -> Vec<Family>) {
    let (accelerator, mut random) = (target.open(), target.random());
    for family in families(&mut random) {
        let sheaf = Sheaf::random(&mut random, &[family]).scoped(&mut random, 3);
        accelerator.graph(&sheaf).unwrap().check(&sheaf, family);
    }
}

/// A node of dimension 2 and one of 5, with edges that compare in 1 and in 4 dimensions.
fn by_hand(target: &Target) {
    let projection = |cols, columns: &[i64]| Maps {
        columns: Some(columns.to_vec()),
        ..Maps::one(SIMSHEAF_MAP_PROJECTION, columns.len(), cols)
    };
    let sheaf = Sheaf {
        states: vec![1.0, 2.0, 10.0, 20.0, 30.0, 40.0, 50.0],
        dims: vec![2, 5],
        edges: vec![
            Edge { maps: [0, 1], weight: 0.5, scope: 2, ..Edge::plain(0, 1) },
            Edge { maps: [3, 2], scope: 2, ..Edge::plain(1, 0) },
            Edge { maps: [0, 4], scope: 0, ..Edge::plain(0, 0) },
        ],
        sets: [(2, &[1][..]), (5, &[4]), (2, &[0, 1, 1, 0]), (5, &[0, 1, 2, 3]), (2, &[0])]
            .map(|(n, c)| projection(n, c))
            .into(),
    };
    let found = target.open().graph(&sheaf).unwrap().check(&sheaf, ());
    assert_eq!((found.norms, found.energies.edges), (vec![2304.0, 2710.0, 1.0], vec![1152.0, 2710.0, 1.0]));
    assert_eq!((found.residuals, found.offsets), (vec![-48.0, 9.0, 18.0, 28.0, 39.0, 1.0], vec![0, 1, 5, 6]));
    assert_eq!(found.nodes, [3863.0, 3862.0]);
    assert_eq!(found.scopes, (vec![1.0, 0.0, 3862.0, 0.0], vec![1, 0, 2, 0], vec![2, -1, 1, -1]));
    assert_eq!(found.gradient, [-98.0, -138.0, 18.0, 36.0, 56.0, 78.0, 48.0]);
}

fn every_pair(target: &Target) {
    check_each(target, |random| {
        let shapes = pairs().flat_map(|kinds| [3, 7, 8].map(|dim| (kinds, dim)));
        let families = shapes.map(|(kinds, dim)| {
            let edges = 33 + random.below(300);
            let family = Family { nodes: random.pick(&[3, 40, 700]), ..Family::random(random, kinds, dim, edges) };
            if random.coin() { family.private() } else { family }
        });
        families.collect()
    });
}

fn every_tiny_dense_shape(target: &Target) {
    check_each(target, |random| {
        let shapes = (0..64).map(|shape| (1 + shape % 4, [1 + shape / 4 % 4, 1 + shape / 16]));
        let families = shapes.map(|(dim, node_dims)| {
            let family = Family { node_dims, ..Family::random(random, [DENSE; 2], dim, 70) };
            if random.below(4) == 0 { family } else { family.private() }
        });
        families.collect()
    });
}

fn rows_of_every_length(target: &Target) {
    check_each(target, |random| {
        let dims = [1, 2, 4, 5, 12, 16, 31, 33, 64, 100, 128, 130, 132, 300];
        let shapes =
            dims.into_iter().flat_map(|dim| [[None; 2], [DIAGONAL; 2], [None, DIAGONAL]].map(|kinds| (kinds, dim)));
        let families = shapes.map(|(kinds, dim)| Family { nodes: 9, ..Family::random(random, kinds, dim, 90) });
        families.enumerate().map(|(number, family)| if number % 2 == 0 { family } else { family.private() }).collect()
    });
}

/// Too few edges share a map for a matrix product.
fn dense_of_many_sizes(target: &Target) {
    check_each(target, |random| {
        let shapes =
            [(16, [16, 16]), (12, [12, 12]), (6, [6, 6]), (8, [20, 4]), (32, [32, 32]), (33, [40, 7]), (2, [70, 5])];
        let shapes = shapes.into_iter().chain([(64, [64, 64]), (132, [36, 8])]);
        let families = shapes.flat_map(|(dim, node_dims)| {
            [DENSE, DIAGONAL].map(|other| Family {
                node_dims,
                nodes: 7,
                ..Family::random(random, [DENSE, other], dim, 37)
            })
        });
        families.flat_map(|family| [family, family.private()]).collect()
    });
}

fn mixtures(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for (rare, common) in [(1, 0), (30, 0), (0, 3), (8, 2), (8, 4)] {
        let sheaf = Sheaf::mixture(&mut random, rare, common, 60).scoped(&mut random, 20);
        accelerator.graph(&sheaf).unwrap().check(&sheaf, (rare, common));
    }
}

/// Lists of one run, of two levels and of three, at their boundaries.
fn long_lists(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for family in
        [Family::new([None; 2], 4, 4_400), Family::new([DIAGONAL; 2], 8, 4_400), Family::new([DENSE; 2], 3, 4_400)]
    {
        let mut sheaf = Sheaf::random(&mut random, &[Family { nodes: 600, ..family }]);
        for (number, edge) in (0..).zip(&mut sheaf.edges) {
            let hub = [64, 129, 258, 4_355].iter().filter(|&&end| number >= end).count() as i64;
            (edge.nodes, edge.scope) = ([hub, 5 + number % 590], hub);
        }
        let graph = accelerator.graph(&sheaf).unwrap();
        graph.check(&sheaf, family);
        graph.check_actions(&sheaf, family);
    }
}

fn nothing_to_sum(target: &Target) {
    let accelerator = target.open();
    for sheaf in [Sheaf::default(), Sheaf::uniform(4, vec![1.0; 12], Vec::new())] {
        let graph = accelerator.graph(&sheaf).unwrap();
        assert_eq!(graph.check(&sheaf, ()).gradient, vec![0.0; sheaf.states.len()]);
        graph.check_actions(&sheaf, ());
    }
}

/// The energy is quadratic, so a central difference of the library's own totals is exact but for their rounding.
fn finite_differences(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for kind in KINDS {
        let family = Family { nodes: 3, biased: [true; 2], node_dims: [4; 2], ..Family::new([kind; 2], 3, 8) };
        let sheaf = Sheaf::random(&mut random, &[family.private()]);
        let graph = accelerator.graph(&sheaf).unwrap();
        for (at, slope) in graph.gradient().0.into_iter().enumerate() {
            let [above, below] = [1.0, -1.0].map(|step| {
                let mut states = sheaf.states.clone();
                states[at] += step;
                graph.energies_of(&host(&states, 1), Layout::default()).total
            });
            let difference = (above - below) / 2.0;
            assert!(
                (f64::from(slope) - difference).abs() <= 1e-5 * (above + below),
                "{kind:?}, {at}: {slope}, {difference}"
            );
        }
    }
}

/// An edge of no weight passes no NaN on, and neither does a column that a map leaves out.
fn nan_stays_where_it_is_read(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for (kind, dim) in KINDS.into_iter().flat_map(|kind| [3, 8].map(|dim| (kind, dim))) {
        let mut sheaf = Sheaf::random(&mut random, &[Family::new([kind, None], dim, 90)]).scoped(&mut random, 9);
        sheaf.edges[0].weight = 0.0;
        sheaf.states[sheaf.edges[0].nodes[1] as usize * dim] = f32::NAN;
        let graph = accelerator.graph(&sheaf).unwrap();
        sheaf.assert_everything(&graph.everything(), (kind, dim));
        sheaf.assert_energies(&graph.gradient().1, (kind, dim));
    }
}

fn any_layout(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    let families = [[None; 2], [DENSE; 2], [KINDS[5], None]].map(|kinds| Family::new(kinds, 8, 40));
    let sheaf = Sheaf::random(&mut random, &families).scoped(&mut random, 4);
    let other = sheaf.with_states(random.gaussians(sheaf.states.len()));
    let (graph, afresh) = (accelerator.graph(&sheaf).unwrap(), accelerator.graph(&other).unwrap());
    let expected = (afresh.check(&other, ()), afresh.laplacian(null(), Layout::default()));
    for (number, layout) in Layout::all(&accelerator).into_iter().enumerate() {
        let states = Fenced::input(&other.states, 8, layout);
        let found = (graph.everything_by(&states.raw, layout, null(), || ()), graph.laplacian(&states.raw, layout));
        assert!(found == expected, "layout {number}");
    }
}

fn same_bits_at_any_thread_count(target: &Target) {
    let mut random = target.random();
    let families = [[DIAGONAL; 2], [DENSE, None]].map(|kinds| Family { nodes: 900, ..Family::new(kinds, 12, 9_000) });
    let sheaf = Sheaf::random(&mut random, &families).scoped(&mut random, 100);
    let [one, five] = [1, 5].map(|threads| {
        let graph = target.open_with(|options| options.cpu_threads = threads).graph(&sheaf).unwrap();
        (graph.everything(), graph.now().attend(0.1).unwrap()(), graph.now().hotspots(EDGES, 99, ANY).unwrap()())
    });
    assert!(one == five);
}

/// The records, the maps and the terms would each be over the limit if they were not cut.
fn small_blocks(target: &Target) {
    let (accelerator, mut random) = (target.open_with(|options| options.max_buffer_bytes = 1 << 20), target.random());
    let wide_terms = Family { node_dims: [70; 2], ..Family::new([KINDS[3]; 2], 2, 2_000) };
    for family in [Family::new([None; 2], 1, 40_000), Family::new([DENSE; 2], 16, 1_100).private(), wide_terms] {
        let sheaf = Sheaf::random(&mut random, &[family]);
        let graph = accelerator.graph(&sheaf).unwrap();
        graph.check(&sheaf, family);
        graph.check_actions(&sheaf, family);
    }
}

fn pool_is_steady(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    let sheaf = Sheaf::mixture(&mut random, 5, 3, 60).scoped(&mut random, 4);
    let graph = accelerator.graph(&sheaf).unwrap();
    let bare = graph.info().memory_bytes;
    assert!(graph.total() > 0.0 && graph.info().memory_bytes == bare, "the energy alone needs no lists");
    let tokens = [0, 1];
    let calls: [&dyn Fn(); 4] = [
        &|| drop(graph.everything()),
        &|| drop(graph.now().hotspots(NODES, 3, ANY).unwrap()),
        &|| drop(graph.now().attend(1.0).unwrap()),
        &|| drop(graph.now().route(&host(&tokens, 1), [1.0; 3]).unwrap()),
    ];
    for (kind, call) in calls.into_iter().enumerate() {
        let held = [(); 3].map(|()| {
            call();
            let stats = accelerator.stats();
            (stats.memory_in_use, stats.memory_pooled)
        });
        assert_eq!(held, [held[0]; 3], "kind {kind}");
    }
    assert!((bare + 1..=accelerator.stats().memory_in_use).contains(&graph.info().memory_bytes));
}

fn report(target: &Target) {
    let sheaf = Sheaf::random(&mut target.random(), &[Family::new([None; 2], 8, 500)]);
    let (graph, total) = (target.open().graph(&sheaf).unwrap(), Fenced::<f64>::output(1, 1, Layout::default()));
    let mut report = defaults(simsheaf_graph_report_init);
    graph.evaluate_into(null(), |outputs| (outputs.total, outputs.report) = (&total.raw, &mut report)).unwrap();
    assert_eq!((report.backend, report.device, report.evaluated_edge_count), (target.backend.number, 0, 500));
    assert!(report.time_ns > 0);
}

fn refusals(target: &Target) {
    let sheaf = Sheaf::uniform(2, vec![1.0; 6], vec![Edge { scope: 4, ..Edge::plain(0, 1) }; 2]);
    let (graph, layout) = (target.open().graph(&sheaf).unwrap(), Layout::default());
    let (floats, wide, integers) =
        (Fenced::<f32>::output(7, 1, layout), Fenced::<f64>::output(5, 1, layout), Fenced::<i64>::output(4, 1, layout));
    let six = simsheaf_array { rows: 6, ..floats.raw };
    let refuses =
        |words: &[&str], ask: &dyn Fn(&mut simsheaf_graph_outputs)| invalid(graph.evaluate_into(null(), ask), words);
    refuses(&["squared_norms", "7", "2"], &|to| to.squared_norms = &floats.raw);
    refuses(&["residuals", "7", "4"], &|to| to.residuals = &floats.raw);
    refuses(&["residual_offsets", "4", "3"], &|to| to.residual_offsets = &integers.raw);
    refuses(&["node_energies", "7", "3"], &|to| to.node_energies = &floats.raw);
    refuses(&["gradient", "7", "6"], &|to| to.gradient = &floats.raw);
    refuses(&["scope_energies", "dtype"], &|to| to.scope_energies = &floats.raw);
    refuses(&["scope_counts", "4", "5 or more"], &|to| to.scope_counts = &integers.raw);
    refuses(&["scope_worst_edges", "4", "5"], &|to| {
        (to.scope_energies, to.scope_worst_edges) = (&wide.raw, &integers.raw)
    });
    invalid(graph.evaluate_into(&six, |to| to.gradient = &six), &["gradient", "overlaps", "states"]);
    let mut unready = simsheaf_graph_report { struct_size: 0, ..defaults(simsheaf_graph_report_init) };
    invalid(
        graph.evaluate_into(null(), |to| (to.gradient, to.report) = (&six, &mut unready)),
        &["report", "struct_size"],
    );
    assert!(floats.is_unwritten() && wide.is_unwritten() && integers.is_unwritten());
}

fn large_hub(target: &Target) {
    let spoke = |leaf| if leaf % 3 == 0 { Edge::plain(leaf, 0) } else { Edge::plain(0, leaf) };
    let sheaf = Sheaf::uniform(4, target.random().uniforms(4 * 1_000_001), (1..=1_000_000).map(spoke).collect());
    let graph = target.open().graph(&sheaf).unwrap();
    let (gradient, energies) = graph.gradient();
    assert_all(&gradient, &sheaf.gradient(), "the gradient", ());
    sheaf.assert_node_energies(&graph.node_energies(), &energies.edges, ());
    graph.check_attention(&sheaf, 1.0, ());
    assert_eq!(graph.check_hotspots(NODES, 3, ANY, ()).indices[0], 0);
}

/// Enough terms to be laid out in several buckets.
fn large_buckets(target: &Target) {
    check_each(target, |_| vec![Family { nodes: 30_000, ..Family::new([DENSE; 2], 3, 200_000).private() }]);
}
