//! Graphs whose energies are known beforehand: faults that simple designs have, and public data.

use simsheaf::ffi::*;

use crate::support::abi::{defaults, host, invalid};
use crate::support::data;
use crate::support::graph::Energies;
use crate::support::sheaf::{Edge, Maps, Sheaf};
use crate::support::target::Target;

cases!("graph":
    one_map_written_three_ways, bias_on_either_side, mixed_dimensions, self_loops_and_parallel_edges, no_edges,
    equal_states_far_from_the_origin, large_total_of_20000000, large_hub, karate,
    no_weight_is_no_energy, no_map_in_an_unsigned_array, transposed_states_are_refused,
);

fn one_map_written_three_ways(target: &Target) {
    let map = |kind, values: &[f32]| Maps { values: Some(values.to_vec()), ..Maps::one(kind, 2, 3) };
    let sets = vec![
        map(SIMSHEAF_MAP_DENSE, &[2.0, 0.0, -1.0, 0.0, 3.0, 0.0]),
        Maps { columns: Some(vec![0, 2, 1]), offsets: Some(vec![0, 2, 3]), ..map(SIMSHEAF_MAP_CSR, &[2.0, -1.0, 3.0]) },
        Maps {
            row_indices: Some(vec![1, 0, 0, 1]),
            columns: Some(vec![1, 2, 0, 1]),
            ..map(SIMSHEAF_MAP_COO, &[1.0, -1.0, 2.0, 2.0])
        },
    ];
    let edges = (0..3).map(|map| Edge { maps: [map, -1], ..Edge::plain(0, 1) }).collect();
    let sheaf = Sheaf { states: vec![1.0, 2.0, 3.0, 2.0, 2.0], dims: vec![3, 2], edges, sets };
    assert_eq!(target.open().check_energies(&sheaf, ()), Energies { total: 75.0, edges: vec![25.0; 3] });
}

fn no_weight_is_no_energy(target: &Target) {
    let edges = vec![Edge { weight: 0.0, ..Edge::plain(0, 1) }, Edge::plain(0, 2)];
    let graph = target.open().graph(&Sheaf::uniform(1, vec![0.0, 3e19, 2.0], edges)).unwrap();
    assert_eq!(graph.energies(), Energies { total: 4.0, edges: vec![0.0, 4.0] });
}

fn no_map_in_an_unsigned_array(target: &Target) {
    let (states, ends, narrow, wide) = ([1.0f32, 4.0], [0u32, 1], [SIMSHEAF_NO_MAP as u32], [SIMSHEAF_NO_MAP as u64]);
    let graph = target.open().create_graph(&simsheaf_graph_desc {
        states: &host(&states, 1),
        edges: &host(&ends, 2),
        source_maps: &host(&narrow, 1),
        target_maps: &host(&wide, 1),
        ..defaults(simsheaf_graph_desc_init)
    });
    assert_eq!(graph.unwrap().total(), 9.0);
}

fn transposed_states_are_refused(target: &Target) {
    let graph = target.open().graph(&Sheaf::uniform(2, vec![0.0; 6], vec![Edge::plain(0, 1)])).unwrap();
    invalid(graph.evaluate(&host(&[0.0f32; 6], 3), std::ptr::null(), std::ptr::null()), &["states", "2 x 3"]);
}

fn bias_on_either_side(target: &Target) {
    let edges = [[0, -1], [-1, 0], [0, 0]].map(|maps| Edge { maps, weight: 2.0, ..Edge::plain(0, 1) });
    let mut sheaf = Sheaf::uniform(2, vec![7.0, -1.0, 7.0, -1.0], edges.to_vec());
    sheaf.sets.push(Maps { biases: Some(vec![3.0, 4.0]), ..Maps::one(SIMSHEAF_MAP_IDENTITY, 2, 2) });
    assert_eq!(target.open().check_energies(&sheaf, ()), Energies { total: 100.0, edges: vec![50.0, 50.0, 0.0] });
}

fn mixed_dimensions(target: &Target) {
    let projection = |cols, columns: &[i64]| Maps {
        columns: Some(columns.to_vec()),
        ..Maps::one(SIMSHEAF_MAP_PROJECTION, columns.len(), cols)
    };
    let sheaf = Sheaf {
        states: vec![1.0, 2.0, 10.0, 20.0, 30.0, 40.0, 50.0],
        dims: vec![2, 5],
        edges: vec![Edge { maps: [0, 1], ..Edge::plain(0, 1) }, Edge { maps: [3, 2], ..Edge::plain(1, 0) }],
        sets: vec![
            projection(2, &[1]),
            projection(5, &[4]),
            projection(2, &[0, 1, 1, 0]),
            projection(5, &[0, 1, 2, 3]),
        ],
    };
    let accelerator = target.open();
    assert_eq!(accelerator.check_energies(&sheaf, ()), Energies { total: 5014.0, edges: vec![2304.0, 2710.0] });
    let info = accelerator.graph(&sheaf).unwrap().info();
    assert_eq!((info.node_count, info.edge_count, info.map_count, info.state_count), (2, 2, 4, 7));
    assert!(info.memory_bytes >= 28);
}

fn self_loops_and_parallel_edges(target: &Target) {
    let (plain, doubled) = (Edge::plain(0, 1), Edge { maps: [0, -1], ..Edge::plain(1, 1) });
    let mut sheaf =
        Sheaf::uniform(1, vec![1.0, 4.0], vec![plain, Edge::plain(1, 1), doubled, plain, Edge::plain(1, 0)]);
    sheaf.sets.push(Maps { values: Some(vec![2.0]), ..Maps::one(SIMSHEAF_MAP_DIAGONAL, 1, 1) });
    assert_eq!(target.open().check_energies(&sheaf, ()).edges, [9.0, 0.0, 16.0, 9.0, 9.0]);
}

fn no_edges(target: &Target) {
    let sheaf = Sheaf::uniform(3, vec![1.0; 6], Vec::new());
    assert_eq!(target.open().check_energies(&sheaf, ()), Energies { total: 0.0, edges: Vec::new() });
}

fn equal_states_far_from_the_origin(target: &Target) {
    let states = [[20000.0; 64], [20000.0; 64], [20001.0; 64]].concat();
    let sheaf = Sheaf::uniform(64, states, [Edge::plain(0, 1), Edge::plain(1, 2)].repeat(1_000));
    assert_eq!(
        target.open().check_energies(&sheaf, ()),
        Energies { total: 64_000.0, edges: [0.0, 64.0].repeat(1_000) }
    );
}

fn large_total_of_20000000(target: &Target) {
    let (states, edges) = ([0f32, 1.0], [0u32, 1].repeat(20_000_000));
    let (states, edges) = (host(&states, 1), host(&edges, 2));
    let desc = simsheaf_graph_desc { states: &states, edges: &edges, ..defaults(simsheaf_graph_desc_init) };
    assert_eq!(target.open().create_graph(&desc).unwrap().total(), 20_000_000.0);
}

fn large_hub(target: &Target) {
    let spoke = |leaf| if leaf % 3 == 0 { Edge::plain(leaf, 0) } else { Edge::plain(0, leaf) };
    let sheaf = Sheaf::uniform(4, target.random().uniforms(4 * 1_000_001), (1..=1_000_000).map(spoke).collect());
    target.open().check_energies(&sheaf, ());
}

fn karate(target: &Target) {
    let sides = data::numbers::<f32>("karate/club.txt").chunks(2).map(|line| line[1]).collect();
    let edges = data::numbers::<i64>("karate/edges.txt").chunks(2).map(|line| Edge::plain(line[0], line[1])).collect();
    let found = target.open().check_energies(&Sheaf::uniform(1, sides, edges), ());
    assert_eq!((found.total, found.edges.len()), (11.0, 78));
}
