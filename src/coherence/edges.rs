//! The edges, checked against the nodes and the maps.

use std::borrow::Cow;

use super::description::Description;
use super::maps::{Map, Maps};
use super::nodes::Nodes;
use super::values::{Integers, floats};
use crate::backend::MAX_EDGES;
use crate::backend::graph_ops::Shape;
use crate::core::error::{Result, ensure};
use crate::runtime::Accelerator;

const NO_MAP: i128 = -1;
/// An edge's sides are numbered in this order.
const SIDE_NAMES: [&str; 2] = ["source", "target"];

pub struct Edges<'a> {
    pub count: usize,
    pub nodes: Nodes,
    pub maps: Maps<'a>,
    /// Empty if all are 1.
    pub weights: Cow<'a, [f32]>,
    ends: Integers<'a>,
    /// Empty if no edge has a map on that side.
    map_numbers: [Integers<'a>; 2],
}

impl<'a> Edges<'a> {
    pub fn check(accelerator: &Accelerator, description: &'a Description) -> Result<Self> {
        let Description { edges, weights, source_maps, target_maps, .. } = description;
        let (count, cols) = edges.as_ref().map_or((0, 2), |edges| (edges.rows(), edges.cols()));
        ensure!(cols == 2 || count == 0, InvalidArgument, "edges.cols is {cols}; expected 2, a source and a target");
        ensure!(count <= MAX_EDGES, Limit, "edges has {count} rows; the limit is {MAX_EDGES}");
        for array in [weights, source_maps, target_maps].into_iter().flatten() {
            array.expect_len(count, "one for each edge")?;
        }
        let integers = |array: &'a Option<_>| Integers::read(accelerator, array.as_ref());
        let checked = Self {
            count,
            nodes: Nodes::check(accelerator, description)?,
            maps: Maps::check(accelerator, &description.map_sets)?,
            weights: floats(accelerator, weights.as_ref())?,
            ends: integers(edges)?,
            map_numbers: [integers(source_maps)?, integers(target_maps)?],
        };
        for edge in 0..count {
            checked.check_edge(edge).map_err(|error| error.at(format_args!("edge {edge}")))?;
        }
        Ok(checked)
    }

    fn check_edge(&self, edge: usize) -> Result<()> {
        let (source, target) = (self.check_side(edge, 0)?, self.check_side(edge, 1)?);
        ensure!(
            source == target,
            InvalidArgument,
            "its source side has dimension {source} and its target side {target}; expected maps into a common space"
        );
        let weight = self.weights.get(edge).copied().unwrap_or(1.0);
        ensure!(
            weight.is_finite() && weight >= 0.0,
            InvalidArgument,
            "its weight is {weight}; expected a finite number, not negative"
        );
        Ok(())
    }

    /// Returns the dimension that the side leads into.
    fn check_side(&self, edge: usize, side: usize) -> Result<u32> {
        let (name, nodes, maps) = (SIDE_NAMES[side], self.nodes.count(), self.maps.count);
        let (node, number) = (self.ends.get(2 * edge + side), self.map_number(edge, side));
        ensure!(
            (0..nodes as i128).contains(&node),
            InvalidArgument,
            "its {name} is node {node}; expected one of the {nodes} nodes, numbered from 0"
        );
        ensure!(
            (NO_MAP..maps as i128).contains(&number),
            InvalidArgument,
            "{name}_maps gives it map {number}; expected SIMSHEAF_NO_MAP or one of the {maps} maps, numbered from 0"
        );
        let (dim, (rows, Shape { cols, .. })) = (self.nodes.dim(node as usize), self.shape(edge, side));
        ensure!(
            cols == dim,
            InvalidArgument,
            "its {name} map {number} has {cols} cols; expected {dim}, the dimension of node {node}"
        );
        Ok(rows)
    }

    fn map_number(&self, edge: usize, side: usize) -> i128 {
        let numbers = &self.map_numbers[side];
        if numbers.len() == 0 || numbers.is_all_ones(edge) { NO_MAP } else { numbers.get(edge) }
    }

    pub fn node(&self, edge: usize, side: usize) -> usize {
        self.ends.at(2 * edge + side)
    }

    /// Where the source's and the target's states start.
    pub fn starts(&self, edge: usize) -> [u32; 2] {
        [0, 1].map(|side| self.nodes.start(self.node(edge, side)))
    }

    fn map(&self, edge: usize, side: usize) -> Option<Map<'_>> {
        usize::try_from(self.map_number(edge, side)).ok().map(|number| self.maps.get(number))
    }

    /// The side's map, unless it is an identity with no bias, of which nothing is stored.
    pub fn stored_map(&self, edge: usize, side: usize) -> Option<Map<'_>> {
        self.map(edge, side).filter(|map| map.set.shape.words(map.set.rows) > 0)
    }

    /// The rows and shape of the side's map.
    pub fn shape(&self, edge: usize, side: usize) -> (u32, Shape) {
        if let Some(Map { set, .. }) = self.map(edge, side) {
            return (set.rows, set.shape);
        }
        let dim = self.nodes.dim(self.node(edge, side));
        (dim, Shape::identity(dim))
    }
}
