//! Lays the planned groups out on the device, as [`crate::backend::graph_ops`] describes them.

use super::edges::Edges;
use super::plan::{Class, Group};
use super::upload::Uploader;
use crate::backend::Ptr;
use crate::backend::graph_ops::{
    Descriptor, EdgeGroup, Layout, MAX_CHUNK, PLACE_WORDS, Shape, Side, TINY_BUNDLE, TINY_DIM,
};
use crate::core::alloc;
use crate::core::error::{Result, error};

/// A chunk should read about this many words: enough to repay its set-up, and few enough to balance the load.
const CHUNK_WORDS: usize = 1 << 16;
/// However costly its edges, a chunk needs this many rows, and this many edges, to occupy a GPU's block of threads.
const MIN_CHUNK_ROWS: usize = 1024;
const MIN_CHUNK: usize = 8;

pub fn lay_out(uploader: &mut Uploader, edges: &Edges, groups: &[Group]) -> Result<Vec<EdgeGroup>> {
    let table = Table::upload(uploader, edges, groups)?;
    groups
        .iter()
        .map(|group| Builder { uploader, edges, table: &table, members: &group.members }.group(group))
        .collect()
}

/// The maps that are shared, and those of the mixed group, each stored once.
struct Table {
    maps: Ptr,
    /// Each map's place, and then the last one's end. A map that is not in the table takes no room.
    places: Vec<u32>,
}

impl Table {
    fn upload(uploader: &mut Uploader, edges: &Edges, groups: &[Group]) -> Result<Self> {
        let numbers = || {
            let sides = groups.iter().flat_map(|group| [(group, 0), (group, 1)]);
            sides.filter(|&(group, side)| group.class.is_none_or(|class| class.shared[side])).flat_map(
                |(group, side)| {
                    group.members.iter().filter_map(move |&edge| Some(edges.stored_map(edge as usize, side)?.number()))
                },
            )
        };
        let count = numbers().max().map_or(0, |last| last + 1);
        let mut is_held = alloc::filled(false, count)?;
        numbers().for_each(|number| is_held[number] = true);

        let mut places = alloc::filled(0u32, count + 1)?;
        for number in 0..count {
            let words = if is_held[number] { edges.maps.get(number).words() } else { 0 };
            let end = u32::try_from(places[number] as usize + words.div_ceil(PLACE_WORDS));
            places[number + 1] =
                end.map_err(|_| error!(Limit, "map {number}: it takes the table of maps past its limit of 64 GiB"))?;
        }
        let maps = uploader.runs(
            count,
            |number| places[number] as usize * PLACE_WORDS,
            |number, to| {
                if is_held[number] {
                    edges.maps.get(number).encode(to);
                }
            },
        )?;
        Ok(Self { maps, places })
    }

    fn place(&self, edges: &Edges, edge: usize, side: usize) -> u32 {
        edges.stored_map(edge, side).map_or(0, |map| self.places[map.number()])
    }
}

/// Lays out one group.
struct Builder<'a, 'u> {
    uploader: &'a mut Uploader<'u>,
    edges: &'a Edges<'a>,
    table: &'a Table,
    members: &'a [u32],
}

impl Builder<'_, '_> {
    fn group(mut self, group: &Group) -> Result<EdgeGroup> {
        let Self { edges, members, table, .. } = self;
        let (layout, sides, descriptors, (rows, cost)) = if let Some(class) = &group.class {
            let layout = self.layout(class);
            let sides = [self.side(class, layout, 0)?, self.side(class, layout, 1)?];
            (layout, sides, Ptr::NULL, (class.rows, self.cost(members[0] as usize)))
        } else {
            let side = Side { maps: table.maps, places: Ptr::NULL, words: 0, shape: Shape::identity(0) };
            (Layout::Mixed, [side; 2], self.descriptors()?, self.typical_edge())
        };
        let weighted = if edges.weights.is_empty() { &[] } else { members };
        let in_order = members.is_sorted_by(|&edge, &next| edge + 1 == next);
        let scattered = if in_order { &[] } else { members };
        Ok(EdgeGroup {
            ends: self.uploader.items(members, |edge| edges.starts(edge))?,
            weights: self.uploader.items(weighted, |edge| edges.weights[edge].abs())?,
            indices: self.uploader.items(scattered, |edge| edge as u32)?,
            descriptors,
            sides,
            layout,
            count: members.len() as u32,
            first: members[0],
            rows,
            chunk: chunk(rows, cost),
            cost: cost.try_into().unwrap_or(u32::MAX),
        })
    }

    fn layout(&self, class: &Class) -> Layout {
        let dims = [class.rows, class.shapes[0].cols, class.shapes[1].cols];
        let starts = self.members.iter().flat_map(|&edge| self.edges.starts(edge as usize));
        if dims.iter().all(|&dim| dim as usize <= TINY_DIM) {
            Layout::Tiny
        } else if dims.into_iter().chain(starts).all(|value| value.is_multiple_of(4)) {
            Layout::Quads
        } else {
            Layout::Rows
        }
    }

    fn side(&mut self, class: &Class, layout: Layout, side: usize) -> Result<Side> {
        let Self { edges, members, table, .. } = *self;
        let shape = class.shapes[side];
        let words = shape.words(class.rows);
        if class.shared[side] {
            let places = self.uploader.items(members, |edge| table.place(edges, edge, side))?;
            return Ok(Side { maps: table.maps, places, words, shape });
        }
        let encode = |edge: u32, to: &mut [u32]| {
            if let Some(map) = edges.stored_map(edge as usize, side) {
                map.encode(to);
            }
        };
        let maps = if layout == Layout::Tiny {
            let interleave = |bundle: usize, to: &mut [u32]| {
                let mut map = [0; TINY_DIM * (TINY_DIM + 1)];
                for (lane, &edge) in members[bundle * TINY_BUNDLE..].iter().take(TINY_BUNDLE).enumerate() {
                    encode(edge, &mut map);
                    to.chunks_exact_mut(TINY_BUNDLE).zip(map).for_each(|(lanes, word)| lanes[lane] = word);
                }
            };
            self.uploader.runs(members.len().div_ceil(TINY_BUNDLE), |bundle| bundle * TINY_BUNDLE * words, interleave)
        } else {
            self.uploader.runs(members.len(), |index| index * words, |index, to| encode(members[index], to))
        };
        Ok(Side { maps: maps?, places: Ptr::NULL, words, shape })
    }

    fn descriptors(&mut self) -> Result<Ptr> {
        let Self { edges, members, table, .. } = *self;
        self.uploader.items(members, |edge| {
            let ((rows, source), (_, target)) = (edges.shape(edge, 0), edges.shape(edge, 1));
            Descriptor { rows, source, target, places: [0, 1].map(|side| table.place(edges, edge, side)) }
        })
    }

    /// About how many words the edge reads.
    fn cost(&self, edge: usize) -> usize {
        let rows = self.edges.shape(edge, 0).0 as usize;
        let of_side = |side| rows + self.edges.stored_map(edge, side).map_or(0, |map| map.words());
        of_side(0) + of_side(1)
    }

    /// The mean rows, weighted by cost so that a few large edges are not left to a thread each, and the mean cost.
    fn typical_edge(&self) -> (u32, usize) {
        let (mut rows, mut costs) = (0, 0);
        for &edge in self.members {
            let cost = self.cost(edge as usize) as u128;
            rows += cost * u128::from(self.edges.shape(edge as usize, 0).0);
            costs += cost;
        }
        ((rows / costs) as u32, (costs / self.members.len() as u128) as usize)
    }
}

/// The edges in a chunk: a power of two, which a GPU's teams of threads divide evenly.
fn chunk(rows: u32, cost: usize) -> u32 {
    let edges = (CHUNK_WORDS / cost).max(MIN_CHUNK_ROWS / rows as usize).clamp(MIN_CHUNK, MAX_CHUNK);
    1 << edges.ilog2()
}

const _: () = assert!(MIN_CHUNK_ROWS / TINY_DIM >= MAX_CHUNK, "a tiny group has whole chunks");
