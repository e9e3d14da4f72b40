//! Large groups of wide edges, which are sorted by source and reach the caller's order through windows.

use crate::support::gradient_reference::assert_all;
use crate::support::sheaf::{DIAGONAL, Family, Sheaf};
use crate::support::target::Target;

cases!("graph/sorted": large_interleaved_groups, large_bands_of_targets);

/// Two such groups share every window, with each other and with a small one. Then some indices belong to none.
fn large_interleaved_groups(target: &Target) {
    let mut random = target.random();
    let families = [([None; 2], 20, 270_001), ([DIAGONAL, None], 17, 263_000), ([None; 2], 2, 9_000)];
    let families = families.map(|(kinds, dim, edges)| Family { nodes: 5_000, ..Family::new(kinds, dim, edges) });
    let mut sheaf = Sheaf::random(&mut random, &families);
    let graph = target.open().graph(&sheaf).unwrap();
    let found = graph.check(&sheaf, ());
    graph.set_incremental(true).unwrap();
    assert!(graph.energies().edges == found.energies.edges, "the energies from kept squares");

    let removed = Vec::from_iter((0..sheaf.edges.len() as i64).step_by(1_000));
    removed.iter().for_each(|&edge| sheaf.edges[edge as usize].removed = true);
    graph.remove_edges(&removed).and_then(|()| graph.compact()).unwrap();
    sheaf.assert_energies(&graph.energies(), "after compacting");
}

/// The states take 61 MB, so a CUDA card with a cache of 31 to 122 MB deals these edges into bands.
fn large_bands_of_targets(target: &Target) {
    let accelerator = target.open_fast();
    let family = Family { nodes: 240_000, ..Family::new([None; 2], 64, 270_000) };
    let sheaf = Sheaf::random(&mut target.random(), &[family]);
    let graph = accelerator.graph(&sheaf).unwrap();
    let (gradient, energies) = graph.gradient();
    sheaf.assert_energies(&energies, "with the gradient");
    assert!(graph.energies().edges == energies.edges, "the energies alone");
    assert_all(&gradient, &sheaf.gradient(), "the gradient", ());
    graph.set_incremental(true).unwrap();
    assert!(graph.energies().edges == energies.edges, "the energies from kept squares");
}
