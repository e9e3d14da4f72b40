//! What a graph has on the device at one time. A call that is queued keeps its version, whatever changes follow.

use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::flow::Flow;
use super::images::Images;
use super::numbers::Numbers;
use super::plan::Class;
use super::topology::Counts;
use super::tree::Tree;
use super::upload::Arrays;
use super::windows::Windows;
use crate::backend::Ptr;
use crate::backend::graph_ops::{EdgeGroup, Layout, TINY_BUNDLE};
use crate::runtime::Block;

/// The alignment at which four values move as one.
pub const QUAD_BYTES: usize = 16;

/// The arrays of a group's records. Each side has its own places.
pub const ENDS: usize = 0;
pub const INDICES: usize = 1;
pub const DESCRIPTORS: usize = 2;
pub const STAND_INS: usize = 3;
pub const PLACES: usize = 4;

/// The arrays that an incremental graph keeps for a group: a square for each slot, and the sums of chunks and pieces.
pub const SQUARES: usize = 0;
pub const PARTIALS: usize = 1;
pub const PIECES: usize = 2;

#[derive(Clone)]
pub struct Version {
    pub counts: Counts,
    pub states: Arc<Block>,
    pub table: Arc<Block>,
    pub groups: Vec<Group>,
    pub incremental: bool,
    /// A u64 for each edge and one more: where its residual starts. Made on first need.
    pub residual_offsets: OnceCell<Arrays<1>>,
}

#[derive(Clone)]
pub struct Group {
    /// `None` if it is mixed.
    pub class: Option<Class>,
    /// The caller's index of each slot's edge.
    pub members: Arc<Numbers>,
    /// With no places in it: see [`Self::bind`].
    pub plain: EdgeGroup,
    pub records: Arrays<6>,
    /// If its records have stand-ins.
    pub windows: Option<Windows>,
    /// Empty if all are 1.
    pub weights: Arrays<1>,
    /// Each side's maps, if they are private. Otherwise empty.
    pub private: [Arrays<1>; 2],
    pub images: Option<Arc<Images>>,
    /// If the graph is incremental.
    pub kept: Option<Arrays<3>>,
    pub aids: Aids,
}

/// What only some calls need of a group. Each is made on its first need, and lasts as long as the group.
#[derive(Clone, Default)]
pub struct Aids {
    pub flow: OnceCell<Flow>,
    /// Where each slot's residual starts.
    pub residual_starts: OnceCell<Arrays<1>>,
    /// Each slot's source.
    pub sources: OnceCell<Arrays<1>>,
    /// By [`super::lists::Lists`].
    pub trees: [OnceCell<Tree>; 4],
}

/// The contents of an aid that the call has had made.
pub fn ready<T>(aid: &OnceCell<T>) -> &T {
    aid.get().expect("a call prepares its aids before it starts work")
}

impl Version {
    /// The edges that are evaluated: a removed one keeps its slot until its group is rebuilt.
    pub fn slots(&self) -> usize {
        self.groups.iter().map(Group::count).sum()
    }

    /// The alignment that its passes need of states.
    pub fn state_align(&self) -> usize {
        if self.groups.iter().any(|group| group.plain.layout == Layout::Quads) { QUAD_BYTES } else { size_of::<f32>() }
    }

    pub fn memory_bytes(&self) -> usize {
        let offsets = self.residual_offsets.get().map_or(0, |offsets| offsets.block.bytes());
        self.states.bytes() + self.table.bytes() + offsets + self.groups.iter().map(Group::memory_bytes).sum::<usize>()
    }
}

impl Group {
    pub fn count(&self) -> usize {
        self.members.len()
    }

    /// The group as the kernels take it.
    pub fn bind(&self, table: &Block) -> EdgeGroup {
        let mut group = EdgeGroup {
            ends: self.records.ptr(ENDS),
            weights: self.weights.ptr(0),
            indices: self.records.ptr(INDICES),
            descriptors: self.records.ptr(DESCRIPTORS),
            ..self.plain
        };
        for (number, side) in group.sides.iter_mut().enumerate() {
            side.places = self.records.ptr(PLACES + number);
            let in_table = self.class.is_none() || side.places != Ptr::NULL;
            side.maps = if in_table { table.ptr() } else { self.private[number].ptr(0) };
        }
        group
    }

    /// The same for a pass that writes every edge's energy or square, which its `windows` must then restore.
    pub fn bind_with_stand_ins(&self, table: &Block) -> EdgeGroup {
        let indices = self.records.ptr(if self.windows.is_some() { STAND_INS } else { INDICES });
        EdgeGroup { indices, ..self.bind(table) }
    }

    /// Where a slot's private map starts among its side's, and the distance between its words.
    pub fn private_span(&self, slot: u32, side: usize) -> (usize, usize) {
        let (slot, step) = (slot as usize, if self.plain.layout == Layout::Tiny { TINY_BUNDLE } else { 1 });
        ((slot - slot % step) * self.plain.sides[side].words + slot % step, step)
    }

    fn memory_bytes(&self) -> usize {
        let Aids { flow, residual_starts, sources, trees } = &self.aids;
        let singles = self.private.iter().chain([&self.weights]).chain(residual_starts.get()).chain(sources.get());
        let singles = singles.chain(self.windows.iter().map(|windows| &windows.places));
        let blocks = singles.map(|array| &array.block).chain([&self.records.block]);
        let blocks = blocks.chain(self.kept.iter().map(|kept| &kept.block));
        let blocks = blocks.chain(self.images.iter().map(|images| &images.arrays.block));
        let trees: usize = trees.iter().filter_map(OnceCell::get).map(Tree::memory_bytes).sum();
        blocks.map(|block| block.bytes()).sum::<usize>() + trees + flow.get().map_or(0, Flow::memory_bytes)
    }
}
