//! Groups of edges, and the passes over them. An edge's *slot* is its position in its group.
//!
//! A stored map is a run of 4-byte words: its biases, if it has any, and then what its [`MapKind`] says.

use bytemuck::NoUninit;

use super::Mode;
use crate::backend::Ptr;

/// A map in the table starts at a multiple of this many words. Its *place* is its start divided by this.
pub const PLACE_WORDS: usize = 4;
/// The most rows and columns in a [`Layout::Tiny`] group.
pub const TINY_DIM: usize = 4;
/// The number of edges whose private maps a [`Layout::Tiny`] group interleaves.
pub const TINY_BUNDLE: usize = 32;
/// Edges whose sources have more values than this come in long runs sorted by source. That saves a read of the source's
/// state but scatters the write of the energy, which costs a cache line.
pub const NARROW_DIM: u32 = 16;
/// The most edges in a chunk.
pub const MAX_CHUNK: usize = 256;
/// The weight of an edge that has been removed. Its ends and maps can still be read.
pub const REMOVED_WEIGHT: f32 = -1.0;
/// The words among which a [`Permute`] moves each.
pub const WINDOW: usize = 4096;
/// The most images in a [`Tile`].
pub const TILE_IMAGES: usize = 128;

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

/// Edges that one kernel can take, in the order in which it takes them. There are fewer than 2^30.
///
/// `ends`, `indices`, `descriptors` and the sides' `places` lie in one block, each at a multiple of 256 bytes.
/// `weights` and each side's `maps` start blocks; the two sides' may be the same one.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct EdgeGroup {
    /// Two u32 for each edge: where its source's and its target's values start among the states.
    pub ends: Ptr,
    /// An f32 for each edge: finite and not negative, or [`REMOVED_WEIGHT`]. Null if all are 1.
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

    /// Whether any of its edges may have words to read for a map.
    pub fn has_maps(&self) -> bool {
        self.layout == Layout::Mixed || self.sides.iter().any(|side| side.words > 0)
    }
}

/// Computes each edge's *square*, the f32 squared norm of its residual, and from that its f32 energy.
///
/// The energy is weight × square, but 0 for an infinite square of weight 0, and [`super::REMOVED`] for a removed edge
/// whatever its square. The order of every sum depends on the group alone.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct EdgePass {
    pub group: EdgeGroup,
    /// f32, aligned to 16 bytes for [`Layout::Quads`] and otherwise to 4.
    pub states: Ptr,
    /// An f32 for each edge of the graph, by the caller's index, or null.
    pub energies: Ptr,
    /// A wide value for each chunk, the sum of its f32 energies, or null.
    pub partials: Ptr,
}

/// What a [`Detail`] pass writes beside squares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Vectors {
    /// Nothing. `positions` and `vectors` are null.
    None,
    /// Each edge's residual, or zeros if it is removed. `positions` has a u32 for each slot, with no alignment.
    Residuals,
    /// Each side's term, of `cols` values, as [`Mode`] defines it. `positions` has two u32 for each slot: the source's
    /// and the target's. In a quads group they are multiples of 4. So they are in a tiny one, where a term has room
    /// for 4 values and anything may be written past its `cols`. `vectors` starts a block.
    Terms,
}

/// The pass that keeps what [`EdgePass`] does not. A square has the same bits in both.
///
/// With terms it should read each private map from memory once.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Detail {
    pub group: EdgeGroup,
    /// As [`EdgePass::states`]. Null with [`Mode::Bound`].
    pub states: Ptr,
    /// `count` distinct u32: the only slots to take. Null for all of them. Given only with [`Vectors::None`].
    pub slots: Ptr,
    /// An f32 for each slot of the group, or null. A removed edge's may be anything. Only with [`Mode::Gradient`].
    pub squares: Ptr,
    /// Where among `vectors` each vector starts, in words. No two overlap.
    pub positions: Ptr,
    /// f32.
    pub vectors: Ptr,
    /// The number of `slots`, or of the group's edges.
    pub count: u32,
    pub writes: Vectors,
    /// [`Mode::Gradient`] unless it writes terms.
    pub mode: Mode,
}

/// The second half of an [`EdgePass`], from squares that are known. Its results have the same bits.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Report {
    pub group: EdgeGroup,
    /// An f32 for each slot.
    pub squares: Ptr,
    /// `count` distinct u32: the only chunks to take. Null for all of them.
    pub chunks: Ptr,
    /// As [`EdgePass::energies`].
    pub energies: Ptr,
    /// The same for the squares, with [`super::REMOVED`] for a removed edge, or null.
    pub norms: Ptr,
    /// As [`EdgePass::partials`]: by the chunk's number, not by its position in `chunks`.
    pub partials: Ptr,
    /// The number of `chunks`, or of the group's.
    pub count: u32,
}

/// Reorders each [`WINDOW`] of `count` words, the last of which may be short, in place.
///
/// Energies that are written straight to scattered indices cost a read and a write of memory each. If a pass instead
/// fills each window from its start, the writes meet in the cache, and this then puts them right.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Permute {
    pub values: Ptr,
    /// A u16 for each word: where in its window it goes. Those of one window are distinct. It starts a block.
    pub places: Ptr,
    pub count: u32,
}

/// Up to [`TILE_IMAGES`] neighbouring images that have one map.
#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub struct Tile {
    pub first: u32,
    pub count: u32,
    pub place: u32,
    /// Dense, or an identity with no biases, which is a copy and has no place.
    pub shape: Shape,
}

/// Applies large shared maps to many vectors, as matrix products in f32 arithmetic (fused or not, but never TF32).
///
/// An *image* is a node's state under one map. Edges on such maps are evaluated as identity edges between images.
/// An image's bits depend on its map and vector alone, and not on its tile or on which other tiles are taken.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Product {
    /// `count` [`Tile`]s, which share no image.
    pub tiles: Ptr,
    pub table: Ptr,
    /// A u32 for each image: where its vector, of its map's `cols`, starts among `vectors`, in words.
    pub starts: Ptr,
    /// f32, aligned to 4 bytes.
    pub vectors: Ptr,
    /// `rows` f32 for each image. It starts a block, and has fewer than 2^32 values.
    pub images: Ptr,
    pub count: u32,
    pub rows: u32,
    /// The most `cols` of any tile.
    pub cols: u32,
    /// If 0, image = A vector + b, with no b for [`Mode::Laplacian`].
    /// If 1, vector = Aᵀ image, with A* in place of A for [`Mode::Bound`]; no two vectors overlap.
    pub transposed: u32,
    pub mode: Mode,
}

const _: () = assert!(size_of::<Side>() == 40 && size_of::<Descriptor>() == 36 && size_of::<EdgePass>() == 160);
const _: () = assert!(size_of::<Detail>() == 192 && size_of::<Report>() == 184 && size_of::<Tile>() == 24);
