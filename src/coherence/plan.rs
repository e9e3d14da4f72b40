//! Puts edges into groups, each one kernel's work.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::images::image_keys;
use super::order::arrange;
use super::topology::Topology;
use super::upload::WORD;
use crate::backend::graph_ops::{MapKind, Shape, TINY_DIM};
use crate::core::alloc;
use crate::core::error::{Result, error};
use crate::runtime::Accelerator;

/// The most classes that get a launch of their own. The other edges share one.
const MAX_UNIFORM_GROUPS: usize = 15;
/// A class is worth a launch if it has this many edges, or a quarter of those planned.
const MIN_UNIFORM_EDGES: usize = 4096;
/// A dense map is worth a matrix product with this many uses, this many rows and columns, and this many entries.
const PRODUCT_USES: u8 = 64;
const PRODUCT_DIM: u32 = 16;
const PRODUCT_ENTRIES: usize = 1024;
/// No block of a group's records or lists takes more than this for an edge.
const EDGE_WORDS: usize = 16;
/// Left free in a block, for alignment and a tiny group's last bundle.
const SLACK_WORDS: usize = 4096;
/// The most scratch that a group's terms take, so that a pool of the default size keeps it between calls.
const TERM_WORDS: usize = (384 << 20) / WORD;

/// How a side's map is kept.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holding {
    /// It has no words.
    Nothing,
    /// With the edge, which is its only use.
    Private,
    Table,
    /// In the table, and applied by a matrix product.
    Product,
}

/// What the edges of a uniform group have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Class {
    pub rows: u32,
    pub shapes: [Shape; 2],
    pub holdings: [Holding; 2],
}

impl Class {
    /// Whether its edges are evaluated between images.
    pub fn has_images(&self) -> bool {
        self.holdings.contains(&Holding::Product)
    }

    pub fn is_tiny(&self) -> bool {
        self.widest() <= TINY_DIM
    }

    fn widest(&self) -> usize {
        self.rows.max(self.shapes[0].cols).max(self.shapes[1].cols) as usize
    }

    /// Whether a node can compute its own terms, which then need not be stored.
    pub fn pulls(&self) -> bool {
        let by_rows = !self.is_tiny() && self.shapes.iter().all(|shape| shape.kind != MapKind::Dense);
        by_rows || self.holdings.iter().all(|holding| matches!(holding, Holding::Nothing | Holding::Product))
    }

    /// Whether the uniform kernels take its kinds of map.
    fn is_regular(&self) -> bool {
        self.shapes.iter().all(|shape| matches!(shape.kind, MapKind::Identity | MapKind::Diagonal | MapKind::Dense))
    }
}

pub struct Planned {
    /// `None` for a mixed group.
    pub class: Option<Class>,
    /// The caller's indices of its edges, in the order of evaluation. Not empty.
    pub members: Vec<u32>,
}

/// Plans the edges from `first` on that have not been removed. Only a plan of the `whole` graph has private maps.
pub fn plan(accelerator: &Accelerator, topology: &Topology, first: usize, whole: bool) -> Result<Vec<Planned>> {
    let edges = (first as u32..topology.counts.edges as u32).filter(|&edge| !topology.is_removed(edge));
    let Census { classes, class_of } = Census::take(topology, edges.clone(), whole)?;
    let worthy = MIN_UNIFORM_EDGES.min(class_of.len().div_ceil(4));
    let mut chosen = alloc::collect(0..classes.len())?;
    chosen.retain(|&id| classes[id].0.has_images() || (classes[id].0.is_regular() && classes[id].1 >= worthy));
    chosen.sort_unstable_by_key(|&id| (Reverse(classes[id].1), id));
    chosen.truncate(MAX_UNIFORM_GROUPS);

    let mut groups = Vec::new();
    let mut group_of = alloc::filled(chosen.len(), classes.len())?;
    let mut mixed = class_of.len();
    for id in chosen {
        let (class, count) = classes[id];
        group_of[id] = groups.len();
        groups.push(Planned { class: Some(class), members: alloc::with_capacity(count)? });
        mixed -= count;
    }
    if mixed > 0 {
        groups.push(Planned { class: None, members: alloc::with_capacity(mixed)? });
    }
    for (edge, id) in edges.zip(class_of) {
        groups[group_of[id as usize]].members.push(edge);
    }
    let mut parts = Vec::new();
    for mut group in groups {
        arrange(accelerator, topology, &mut group)?;
        cut_to_fit(accelerator, topology, group, &mut parts)?;
    }
    Ok(parts)
}

struct Census {
    /// Each class and its number of edges, in order of first appearance.
    classes: Vec<(Class, usize)>,
    class_of: Vec<u32>,
}

impl Census {
    fn take(topology: &Topology, edges: impl Iterator<Item = u32> + Clone, whole: bool) -> Result<Self> {
        let ranks = edges.clone().flat_map(|edge| [0, 1].map(|side| topology.side_rank(edge, side))).flatten();
        let uses = Uses::count(ranks.map(|rank| rank as u32), whole.then_some(topology.counts.stored_maps))?;
        let mut census =
            Self { classes: Vec::new(), class_of: alloc::with_capacity(edges.size_hint().1.unwrap_or(0))? };
        let mut ids = HashMap::new();
        let mut id = 0;
        for edge in edges {
            let class = classify(topology, &uses, edge);
            if census.classes.get(id).is_none_or(|(previous, _)| *previous != class) {
                ids.try_reserve(1).map_err(|_| error!(OutOfMemory, "the host could not list the kinds of edge"))?;
                id = *ids.entry(class).or_insert(census.classes.len());
            }
            if id == census.classes.len() {
                alloc::push(&mut census.classes, (class, 0))?;
            }
            census.classes[id].1 += 1;
            census.class_of.push(id as u32);
        }
        Ok(census)
    }
}

fn classify(topology: &Topology, uses: &Uses, edge: u32) -> Class {
    let ((rows, source), (_, target)) = (topology.shape(edge, 0), topology.shape(edge, 1));
    let shapes = [source, target];
    let mut holdings = [0, 1].map(|side| {
        let shape = shapes[side];
        let Some(rank) = topology.side_rank(edge, side) else { return Holding::Nothing };
        let large = rows.min(shape.cols) >= PRODUCT_DIM && rows as usize * shape.cols as usize >= PRODUCT_ENTRIES;
        match uses {
            Uses::Whole(counts) if counts[rank] == 1 => Holding::Private,
            _ if shape.kind == MapKind::Dense && large && uses.is_common(rank as u32) => Holding::Product,
            _ => Holding::Table,
        }
    });
    if holdings.iter().any(|holding| matches!(holding, Holding::Private | Holding::Table)) {
        holdings = holdings.map(|holding| if holding == Holding::Product { Holding::Table } else { holding });
    }
    Class { rows, shapes, holdings }
}

/// How many of the planned sides use each stored map, which it knows by its rank.
enum Uses {
    /// A count for every map, up to 255.
    Whole(Vec<u8>),
    /// The map of each side, sorted, so that the cost does not depend on the size of the graph.
    Part(Vec<u32>),
}

impl Uses {
    fn count(ranks: impl Iterator<Item = u32>, maps: Option<usize>) -> Result<Self> {
        let Some(maps) = maps else {
            let mut ranks = alloc::gather(ranks)?;
            ranks.sort_unstable();
            return Ok(Self::Part(ranks));
        };
        let mut counts = alloc::filled(0u8, maps)?;
        ranks.for_each(|rank| counts[rank as usize] = counts[rank as usize].saturating_add(1));
        Ok(Self::Whole(counts))
    }

    fn is_common(&self, rank: u32) -> bool {
        match self {
            Self::Whole(counts) => counts[rank as usize] >= PRODUCT_USES,
            Self::Part(all) => all.get(all.partition_point(|&n| n < rank) + PRODUCT_USES as usize - 1) == Some(&rank),
        }
    }
}

/// Cuts a group into equal parts until each block that one may ever need is within the limit, and counts in u32.
fn cut_to_fit(accelerator: &Accelerator, topology: &Topology, group: Planned, parts: &mut Vec<Planned>) -> Result<()> {
    let Planned { class, members } = &group;
    let limit = (accelerator.settings().max_buffer_bytes / WORD).min(u32::MAX as usize) - SLACK_WORDS;
    let dim = |node| (topology.nodes.dim(node) as usize).max(TINY_DIM);
    let terms: usize = members.iter().map(|&edge| dim(topology.node(edge, 0)) + dim(topology.node(edge, 1))).sum();
    // A long list spills less than one vector for every 32 that it sums.
    let mut words = (members.len() * EDGE_WORDS).max(terms / 32);
    if let Some(class) = class {
        let private = (0..2).filter(|&side| class.holdings[side] == Holding::Private);
        words = private.map(|side| members.len() * class.shapes[side].words(class.rows)).fold(words, usize::max);
        let widest = class.widest();
        if class.has_images() && 2 * members.len() * widest > limit {
            let images = image_keys(accelerator, topology, members)?.len();
            words = words.max(images.max(members.len() / 16) * widest);
        }
    }
    let stored_terms = if class.is_some_and(|class| class.pulls()) { 0 } else { terms };
    let count = words.div_ceil(limit).max(stored_terms.div_ceil(limit.min(TERM_WORDS))).min(members.len());
    if count == 1 {
        return alloc::push(parts, group);
    }
    members.chunks(members.len().div_ceil(count)).try_for_each(|part| {
        let part = Planned { class: *class, members: alloc::collect(part.iter().copied())? };
        cut_to_fit(accelerator, topology, part, parts)
    })
}
