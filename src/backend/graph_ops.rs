//! The pass over a group of edges. The CUDA kernels take these structs as they are: see `cuda/edges.cuh`.
//!
//! A stored map is a run of 4-byte words: its biases, if it has any, and then what its [`MapKind`] says.

use bytemuck::NoUninit;

use super::Ptr;

/// A map in the table starts at a multiple of this many words. Its *place* is its start divided by this.
pub const PLACE_WORDS: usize = 4;
/// The most rows and columns in a [`Layout::Tiny`] group.
pub const TINY_DIM: usize = 4;
/// The number of edges whose private maps a [`Layout::Tiny`] group interleaves.
pub const TINY_BUNDLE: usize = 32;
/// The most edges in a chunk.
pub const MAX_CHUNK: usize = 256;

#[derive(Clone, Copy, Debug)]
pub enum GraphOp {
    EdgePass(EdgePass),
    /// Writes the sum of `count` (possibly 0) f64 `values` to the f64 at `total`, by a tree fixed by `count` alone.
    Sum {
        values: Ptr,
        count: usize,
        total: Ptr,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, NoUninit)]
#[repr(u32)]
pub enum MapKind {
    /// Nothing.
    Identity,
    /// `rows` f32.
    Diagonal,
    /// `rows × cols` f32, a column after a column, so that neighbouring lanes take neighbouring rows.
    Dense,
    /// `rows` u32 columns.
    Projection,
    /// `rows + 1` u32 that count the entries before each row, then a u32 column and an f32 value for each entry.
    Sparse,
}

/// What it takes to read a stored map, beside its number of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, NoUninit)]
#[repr(C)]
pub struct Shape {
    pub kind: MapKind,
    /// 0, or the number of rows.
    pub biases: u32,
    pub cols: u32,
}

impl Shape {
    pub const fn identity(dim: u32) -> Self {
        Self { kind: MapKind::Identity, cols: dim, biases: 0 }
    }

    /// The length of a stored map, less a sparse one's entries.
    pub fn words(self, rows: u32) -> usize {
        let rows = rows as usize;
        self.biases as usize
            + match self.kind {
                MapKind::Identity => 0,
                MapKind::Diagonal | MapKind::Projection => rows,
                MapKind::Dense => rows * self.cols as usize,
                MapKind::Sparse => rows + 1,
            }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Layout {
    /// The edges are alike, with identity, diagonal or dense maps. Edge `e`'s private map starts at word `e × words`.
    Rows,
    /// As `Rows`, and every dimension and every state's start is a multiple of 4.
    Quads,
    /// As `Rows`, with no dimension over [`TINY_DIM`], but private maps come in whole bundles of [`TINY_BUNDLE`]
    /// edges: word 0 of each, then word 1 of each, and so on.
    Tiny,
    /// Each edge has a [`Descriptor`], and all maps are in the table.
    Mixed,
}

/// The sources' or the targets' maps in a group. In a mixed group only `maps` has a meaning.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Side {
    /// The table, or this side's private maps in the order of the edges. Not read if `words` is 0.
    pub maps: Ptr,
    /// A u32 for each edge: its map's place in the table. Null if the maps are private.
    pub places: Ptr,
    /// `shape.words(rows)`.
    pub words: usize,
    pub shape: Shape,
}

/// One edge of a mixed group.
#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub struct Descriptor {
    pub rows: u32,
    pub source: Shape,
    pub target: Shape,
    /// Of the source's map, then the target's.
    pub places: [u32; 2],
}

/// Edges that one kernel can take, in the order in which it takes them. Each array starts a block.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct EdgeGroup {
    /// Two u32 for each edge: where its source's and its target's values start among the states.
    pub ends: Ptr,
    /// An f32 for each edge. Null if all are 1.
    pub weights: Ptr,
    /// A u32 for each edge: the caller's index of it. Null if those count up from `first`.
    pub indices: Ptr,
    /// A [`Descriptor`] for each edge of a mixed group. Otherwise null.
    pub descriptors: Ptr,
    pub sides: [Side; 2],
    pub layout: Layout,
    pub count: u32,
    pub first: u32,
    /// The dimension of the residuals. In a mixed group it is a typical one, to size the work by.
    pub rows: u32,
    /// The edges that share a partial sum: at most [`MAX_CHUNK`], and just that in a tiny group.
    pub chunk: u32,
    /// About how many words an edge reads.
    pub cost: u32,
}

impl EdgeGroup {
    pub fn chunks(&self) -> usize {
        self.count.div_ceil(self.chunk) as usize
    }
}

/// Computes each edge's f32 energy. The order of every sum depends on the group alone.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct EdgePass {
    pub group: EdgeGroup,
    /// f32, aligned to 16 bytes for [`Layout::Quads`] and otherwise to 4.
    pub states: Ptr,
    /// An f32 for each edge of the graph, by the caller's index, or null.
    pub energies: Ptr,
    /// An f64 for each chunk, the sum of its f32 energies, or null.
    pub partials: Ptr,
}

const _: () = assert!(size_of::<Side>() == 40 && size_of::<Descriptor>() == 36 && size_of::<EdgePass>() == 160);
