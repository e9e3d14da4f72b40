//! Puts edges into groups, each one kernel's work, and orders each group for locality.

use std::cmp::Reverse;
use std::collections::HashMap;

use rayon::prelude::*;

use super::edges::Edges;
use crate::backend::graph_ops::{MapKind, Shape};
use crate::core::alloc;
use crate::core::error::{Result, error};
use crate::runtime::Accelerator;

/// The most classes that get a launch of their own. The other edges share one.
const MAX_UNIFORM_GROUPS: usize = 15;
/// A class is worth a launch if it has this many edges, or a quarter of the graph's.
const MIN_UNIFORM_EDGES: usize = 4096;
/// Sorting by source saves a read of its state but scatters the write of the energy, which costs a cache line. So it
/// pays only for states of more values than this.
const NARROW_DIM: u32 = 16;

/// What the edges of a uniform group have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Class {
    pub rows: u32,
    pub shapes: [Shape; 2],
    /// Whether the side's map has other uses, and so belongs in the table.
    pub shared: [bool; 2],
}

pub struct Group {
    /// `None` for the mixed group.
    pub class: Option<Class>,
    /// The caller's indices of its edges, in the order of evaluation. Not empty.
    pub members: Vec<u32>,
}

pub fn plan(accelerator: &Accelerator, edges: &Edges) -> Result<Vec<Group>> {
    let Census { classes, class_of } = Census::take(edges)?;
    let worthy = MIN_UNIFORM_EDGES.min(edges.count.div_ceil(4));
    let mut chosen = alloc::collect(0..classes.len())?;
    chosen.retain(|&id| is_regular(&classes[id].0) && classes[id].1 >= worthy);
    chosen.sort_unstable_by_key(|&id| (Reverse(classes[id].1), id));
    chosen.truncate(MAX_UNIFORM_GROUPS);

    let mut groups = Vec::new();
    let mut group_of = alloc::filled(chosen.len(), classes.len())?;
    let mut mixed = edges.count;
    for id in chosen {
        let (class, count) = classes[id];
        group_of[id] = groups.len();
        groups.push(Group { class: Some(class), members: alloc::with_capacity(count)? });
        mixed -= count;
    }
    if mixed > 0 {
        groups.push(Group { class: None, members: alloc::with_capacity(mixed)? });
    }
    for (edge, id) in class_of.into_iter().enumerate() {
        groups[group_of[id as usize]].members.push(edge as u32);
    }
    for group in &mut groups {
        sort_if_wide(accelerator, edges, &mut group.members)?;
    }
    Ok(groups)
}

/// Whether the uniform kernels take its kinds of map.
fn is_regular(class: &Class) -> bool {
    class.shapes.iter().all(|shape| matches!(shape.kind, MapKind::Identity | MapKind::Diagonal | MapKind::Dense))
}

struct Census {
    /// Each class and its number of edges, in order of first appearance.
    classes: Vec<(Class, usize)>,
    class_of: Vec<u32>,
}

impl Census {
    fn take(edges: &Edges) -> Result<Self> {
        let uses = count_uses(edges)?;
        let mut census = Self { classes: Vec::new(), class_of: alloc::with_capacity(edges.count)? };
        let mut ids = HashMap::new();
        let mut id = 0;
        for edge in 0..edges.count {
            let ((rows, source), (_, target)) = (edges.shape(edge, 0), edges.shape(edge, 1));
            let is_shared = |side| edges.stored_map(edge, side).is_some_and(|map| uses[map.number()] > 1);
            let class = Class { rows, shapes: [source, target], shared: [is_shared(0), is_shared(1)] };
            if census.classes.get(id).is_none_or(|(previous, _)| *previous != class) {
                ids.try_reserve(1).map_err(|_| error!(OutOfMemory, "the host could not list the kinds of edge"))?;
                id = *ids.entry(class).or_insert(census.classes.len());
            }
            if id == census.classes.len() {
                alloc::reserve(&mut census.classes, 1)?;
                census.classes.push((class, 0));
            }
            census.classes[id].1 += 1;
            census.class_of.push(id as u32);
        }
        Ok(census)
    }
}

/// How many sides use each stored map, up to 255, as far as the last map that any uses.
fn count_uses(edges: &Edges) -> Result<Vec<u8>> {
    let numbers = || (0..2 * edges.count).filter_map(|at| edges.stored_map(at / 2, at % 2)).map(|map| map.number());
    let mut uses = alloc::filled(0u8, numbers().max().map_or(0, |last| last + 1))?;
    numbers().for_each(|number| uses[number] = uses[number].saturating_add(1));
    Ok(uses)
}

fn sort_if_wide(accelerator: &Accelerator, edges: &Edges, members: &mut [u32]) -> Result<()> {
    let source = |edge: u32| edges.node(edge as usize, 0);
    let values: u64 = members.iter().map(|&edge| u64::from(edges.nodes.dim(source(edge)))).sum();
    if values <= u64::from(NARROW_DIM) * members.len() as u64 {
        return Ok(());
    }
    let mut keys = alloc::collect(members.iter().map(|&edge| (source(edge) as u64) << 32 | u64::from(edge)))?;
    accelerator.threads().install(|| keys.par_sort_unstable());
    for (member, key) in members.iter_mut().zip(keys) {
        *member = key as u32;
    }
    Ok(())
}
