//! Random graphs against the reference, and what must not change their bits.

use std::ptr::null;
use std::thread;

use proptest::prelude::{Strategy, any};
use simsheaf::ffi::*;

use crate::support::fenced::{Fenced, Layout};
use crate::support::random::Random;
use crate::support::sheaf::{DENSE, DIAGONAL, Edge, Family, KINDS, Sheaf, pairs};
use crate::support::target::Target;

cases!("graph":
    every_pair_with_shared_maps, every_pair_with_private_maps, every_tiny_dense_shape, every_dimension,
    large_private_maps, random_mixtures, many_common_shapes, edges_in_order, same_bits_every_time, callers_states,
    any_layout, states_that_are_nan, from_many_threads,
);

const DIMS: [usize; 11] = [1, 2, 3, 4, 5, 7, 16, 33, 64, 130, 300];

/// Checks each family as a graph of its own. Many edges of one shape take the specialised kernels.
fn check_each(target: &Target, families: impl FnOnce(&mut Random) -> Vec<Family>) {
    let (accelerator, mut random) = (target.open(), target.random());
    for family in families(&mut random) {
        accelerator.check_energies(&Sheaf::random(&mut random, &[family]), family);
    }
}

fn many(random: &mut Random, kinds: [Option<u32>; 2], dim: usize) -> Family {
    // A software adapter takes long over large dense maps, and a few such edges fill many chunks.
    let fewer = if kinds.contains(&DENSE) { (dim * dim / 1_024).max(1) } else { 1 };
    let edges = (2_000 + random.below(700)).div_ceil(fewer);
    Family::random(random, kinds, dim, edges)
}

fn every_pair_with_shared_maps(target: &Target) {
    check_each(target, |random| {
        let shapes = pairs().flat_map(|kinds| DIMS.map(|dim| (kinds, dim)));
        let (families, part) = (shapes.map(|(kinds, dim)| many(random, kinds, dim)), target.by_speed(4, 1));
        families.map(|family| Family { nodes: 12, edges: family.edges.div_ceil(part), ..family }).collect()
    });
}

fn every_pair_with_private_maps(target: &Target) {
    check_each(target, |random| {
        let shapes = pairs().flat_map(|kinds| DIMS.map(|dim| (kinds, dim)));
        let shapes = shapes.filter(|(kinds, dim)| *dim <= 16 || kinds.iter().all(|&kind| kind <= DIAGONAL));
        shapes.map(|(kinds, dim)| many(random, kinds, dim).private()).collect()
    });
}

fn every_tiny_dense_shape(target: &Target) {
    check_each(target, |random| {
        let shapes = (0..64).map(|shape| (1 + shape % 4, [1 + shape / 4 % 4, 1 + shape / 16]));
        let families = shapes.map(|(dim, node_dims)| Family { node_dims, ..many(random, [DENSE; 2], dim) });
        families.flat_map(|family| [family, family.private()]).collect()
    });
}

fn every_dimension(target: &Target) {
    check_each(target, |random| {
        let shapes = (1..=130).flat_map(|dim| [[None; 2], [DIAGONAL; 2], [DENSE; 2]].map(|kinds| (kinds, dim)));
        let shapes = shapes.chain([769, 4097].map(|dim| ([DIAGONAL, None], dim)));
        shapes.map(|(kinds, dim)| Family { nodes: 6, ..Family::random(random, kinds, dim, 1_100) }).collect()
    });
}

fn large_private_maps(target: &Target) {
    check_each(target, |random| {
        let others = KINDS.into_iter().flat_map(|kind| [([DENSE, kind], 33), ([kind, DENSE], 64)]);
        let mut families: Vec<_> = others.map(|(kinds, dim)| many(random, kinds, dim).private()).collect();
        let indexed = KINDS[3..].iter().flat_map(|&kind| [([kind, None], 33), ([DIAGONAL, kind], 130)]);
        let indexed = indexed.filter(|(kinds, _)| !kinds.contains(&DENSE));
        families.extend(indexed.map(|(kinds, dim)| many(random, kinds, dim).private()));
        families
            .extend([(130, 1_100), (300, 300)].map(|(dim, edges)| Family::new([DENSE, None], dim, edges).private()));
        families
    });
}

fn mixture(random: &mut Random, rare: usize, common: usize) -> Sheaf {
    Sheaf::mixture(random, rare, common, 1_000)
}

fn random_mixtures(target: &Target) {
    let accelerator = target.open();
    target.random().property(40, (1..150usize, 0..4usize, any::<u64>().no_shrink()), |(rare, common, seed)| {
        accelerator.check_energies(&mixture(&mut Random(seed), rare, common), (rare, common, seed));
    });
}

/// More shapes with many edges than can each have a kernel's launch.
fn many_common_shapes(target: &Target) {
    let mut random = target.random();
    let kinds = [[None; 2], [DIAGONAL, None], [DENSE, DIAGONAL]];
    let families = (1..=8).flat_map(|dim| kinds.map(|kinds| (kinds, dim)));
    let families: Vec<_> = families.map(|(kinds, dim)| Family::random(&mut random, kinds, dim, 5_000 + dim)).collect();
    target.open().check_energies(&Sheaf::random(&mut random, &families), ());
}

/// Edges that need no sorting need no table of the caller's indices either.
fn edges_in_order(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for (dim, count) in [(1, 1), (3, 255), (4, 256), (8, 257), (2, 70_001), (32, 5_000)] {
        let path = (0..count as i64).map(|node| Edge::plain(node, node + 1)).collect();
        accelerator.check_energies(&Sheaf::uniform(dim, random.gaussians((count + 1) * dim), path), (dim, count));
    }
}

fn same_bits_every_time(target: &Target) {
    let mut random = target.random();
    let big = Family { nodes: 5_000, ..Family::new([DIAGONAL; 2], 16, 60_000) };
    for sheaf in [mixture(&mut random, 60, 5), Sheaf::random(&mut random, &[big])] {
        let expected = target.open().check_energies(&sheaf, ());
        for threads in [1, 2, 3, 17] {
            let graph = target.open_with(|options| options.cpu_threads = threads).graph(&sheaf).unwrap();
            (0..3).for_each(|round| assert!(graph.energies() == expected, "{threads} threads, round {round}"));
        }
    }
}

fn callers_states(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for sheaf in [mixture(&mut random, 20, 2), Sheaf::random(&mut random, &[Family::new([DIAGONAL; 2], 16, 3_000)])] {
        let other = Sheaf { states: random.gaussians(sheaf.states.len()), ..sheaf.clone() };
        let (graph, expected) = (accelerator.graph(&sheaf).unwrap(), accelerator.check_energies(&other, ()));
        for (number, layout) in Layout::all(&accelerator).into_iter().enumerate() {
            let states = Fenced::input(&other.states, other.common_dim().unwrap_or(1), layout);
            assert!(graph.energies_of(&states.raw, Layout::default()) == expected, "layout {number}");
            assert!(states.read() == other.states, "the states were changed");
        }
        sheaf.assert_energies(&graph.energies(), "the stored states");
    }
}

fn any_layout(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    let sheaf = mixture(&mut random, 60, 1);
    let expected = accelerator.check_energies(&sheaf, ());
    let dtypes = [SIMSHEAF_DTYPE_I32, SIMSHEAF_DTYPE_I64, SIMSHEAF_DTYPE_U32, SIMSHEAF_DTYPE_U64];
    for (number, layout) in Layout::all(&accelerator).into_iter().enumerate() {
        let graph = accelerator.graph_from(&sheaf, layout, dtypes[number % 4]).unwrap();
        assert!(graph.energies_of(null(), layout) == expected, "layout {number}");
        let edges = Fenced::<f32>::output(1, sheaf.edges.len(), layout);
        graph.evaluate(null(), null(), &edges.raw).unwrap();
        assert!(edges.read() == expected.edges, "layout {number}, with no total");
    }
}

/// Only the edges that read a NaN get one: not their neighbours in memory, nor those whose maps pass it by.
fn states_that_are_nan(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for (kind, dim) in KINDS.into_iter().flat_map(|kind| [3, 7, 16].map(|dim| (kind, dim))) {
        for edges in [300, 2_500] {
            let mut sheaf = Sheaf::random(&mut random, &[Family::new([kind, None], dim, edges)]);
            let graph = accelerator.graph(&sheaf).unwrap();
            sheaf.states[sheaf.edges[0].nodes[1] as usize * dim] = f32::NAN;
            let found = graph.energies_of(&Fenced::input(&sheaf.states, dim, Layout::default()).raw, Layout::default());
            sheaf.assert_energies(&found, (kind, dim, edges));
        }
    }
}

fn from_many_threads(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    let sheaf = mixture(&mut random, 20, 3);
    let (graph, rounds) = (&accelerator.graph(&sheaf).unwrap(), target.by_speed(6, 30));
    thread::scope(|scope| {
        for _ in 0..6 {
            let own = Sheaf { states: random.gaussians(sheaf.states.len()), ..sheaf.clone() };
            let expected = accelerator.check_energies(&own, ());
            scope.spawn(move || {
                let states = Fenced::input(&own.states, own.common_dim().unwrap_or(1), Layout::default());
                (0..rounds).for_each(|round| {
                    assert!(graph.energies_of(&states.raw, Layout::default()) == expected, "{round}")
                });
            });
        }
    });
}
