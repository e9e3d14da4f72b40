//! The order in which a group's edges are evaluated, which decides how many of their states come from cache.
//!
//! Wide edges are sorted by source. Where the states outgrow the cache they are first dealt into *bands* of targets, so
//! that one band's states stay there while the sources stream past.

use super::plan::{Holding, Planned};
use super::topology::Topology;
use super::upload::WORD;
use super::values::{pair, sort, unpair};
use crate::backend::graph_ops::NARROW_DIM;
use crate::core::alloc;
use crate::core::error::Result;
use crate::runtime::Accelerator;

/// A band takes this part of the cache, as a GPU may keep a line in each of its halves.
const CACHE_PARTS: usize = 2;
/// A band reads each of its sources once, which saves little unless it has an edge for every few nodes.
const MAX_NODES_FOR_AN_EDGE: usize = 4;

pub fn arrange(accelerator: &Accelerator, topology: &Topology, Planned { class, members }: &mut Planned) -> Result<()> {
    let (nodes, counts) = (&topology.nodes, topology.counts);
    let source = |edge| topology.node(edge, 0);
    let values: u64 = members.iter().map(|&edge| u64::from(nodes.dim(source(edge)))).sum();
    if values <= u64::from(NARROW_DIM) * members.len() as u64 || members.is_sorted_by_key(|&edge| source(edge)) {
        return Ok(());
    }
    // Maps would crowd a band out of the cache.
    let has_no_maps = class.is_some_and(|class| class.holdings == [Holding::Nothing; 2]);
    let cache_bytes = if has_no_maps { accelerator.info().cache_bytes } else { 0 };
    let bands = bands(cache_bytes, counts.state_values, counts.nodes, members.len());
    let band_values = counts.state_values.div_ceil(bands) as u32;
    let band = |edge| if bands == 1 { 0 } else { (nodes.start(topology.node(edge, 1)) / band_values) as usize };
    sort_in_bands(members, bands, band, source, |keys| sort(accelerator, keys))
}

fn sort_in_bands(
    members: &mut [u32],
    bands: usize,
    band: impl Fn(u32) -> usize,
    source: impl Fn(u32) -> u32,
    sort: impl Fn(&mut [u64]),
) -> Result<()> {
    let mut cursors = alloc::filled(0, bands + 1)?;
    members.iter().for_each(|&edge| cursors[band(edge) + 1] += 1);
    (0..bands).for_each(|band| cursors[band + 1] += cursors[band]);
    let mut keys = alloc::filled(0, members.len())?;
    for &edge in members.iter() {
        let cursor = &mut cursors[band(edge)];
        keys[*cursor] = pair(source(edge), edge);
        *cursor += 1;
    }
    let mut start = 0;
    for end in cursors {
        sort(&mut keys[start..end]);
        start = end;
    }
    members.iter_mut().zip(keys).for_each(|(member, key)| *member = unpair(key).1);
    Ok(())
}

/// `cache_bytes` is 0 if there is no cache to fit.
fn bands(cache_bytes: usize, state_values: usize, nodes: usize, edges: usize) -> usize {
    let bands = if cache_bytes == 0 { 1 } else { (state_values * WORD * CACHE_PARTS).div_ceil(cache_bytes) };
    if bands.saturating_mul(nodes) <= MAX_NODES_FOR_AN_EDGE * edges { bands } else { 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_go_by_band_then_source_then_index() {
        // Bands 1 and 4 are empty.
        let (band, source) = (|edge: u32| [3, 0, 2][edge as usize % 3], |edge: u32| edge * 7 % 10);
        let mut members = Vec::from_iter(5..200);
        let mut expected = members.clone();
        expected.sort_by_key(|&edge| (band(edge), source(edge)));
        sort_in_bands(&mut members, 5, band, source, <[u64]>::sort).unwrap();
        assert_eq!(members, expected);
    }

    #[test]
    fn bands_are_for_dense_graphs_that_outgrow_the_cache() {
        let of = |cache_bytes, nodes, edges| bands(cache_bytes, 64 * nodes, nodes, edges);
        assert_eq!(of(50 << 20, 1_000_000, 10_000_000), 10);
        assert_eq!(of(50 << 20, 1_000_000, 2_000_000), 1);
        assert_eq!(of(50 << 20, 100_000, 10_000_000), 1);
        assert_eq!(of(0, 1_000_000, 10_000_000), 1);
    }
}
