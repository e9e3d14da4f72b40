//! Sums over lists: a node's edges, or a scope's.
//!
//! A list is cut into short runs, so that no thread is left with a hub. The one run of a short list writes its result.
//! Those of a long list write to a spill, which a later operation takes as its values, and so on up a fixed tree.

use bytemuck::NoUninit;

use super::{EdgeGroup, Mode};
use crate::backend::Ptr;

/// The most entries in a run.
pub const MAX_RUN: usize = 64;
/// The most rows for which a [`Pull`] is asked for squares.
pub const PULL_SQUARE_ROWS: usize = 128;

#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub struct Run {
    /// Its first entry.
    pub first: u32,
    /// From 0 to [`MAX_RUN`].
    pub count: u32,
    /// Where its result goes: in words, or for a [`Fold`] in tallies. No two results overlap.
    pub to: u32,
    /// For a [`Gather`], the dimension of its vectors. For a [`Pull`], where its node's state starts.
    pub tag: u32,
}

/// `runs`, `entries` and a gather's `labels` lie in one block, each at a multiple of 16 bytes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Runs {
    /// `count` [`Run`]s.
    pub runs: Ptr,
    pub entries: Ptr,
    /// Where the first `direct` runs write.
    pub out: Ptr,
    /// Where the others write, always in place of what is there. It starts a block, or is null if there are none.
    pub spill: Ptr,
    pub count: u32,
    pub direct: u32,
    /// 1 if a result is combined with what `out` holds, and 0 if it replaces it.
    pub merge: u32,
}

/// What a [`Gather`] may assume, in order to move 16 bytes at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Width {
    /// Nothing.
    Words,
    /// No dimension is over 4. `values` is aligned to 16 bytes, each entry is a multiple of 4, and 4 words can be read
    /// there. Results have no padding.
    Padded,
    /// Every dimension, entry and `to` is a multiple of 4, and `values` and `out` are aligned to 16 bytes.
    Quads,
}

/// Each run sums, in f32 and from +0, the vectors that its entries name.
///
/// An entry is a u32: where its vector starts among `values`, in words.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Gather {
    pub runs: Runs,
    pub values: Ptr,
    /// Null, or a u32 for each entry: which of the f32 `factors` its vector is multiplied by. A factor of 0 adds
    /// nothing, whatever the vector holds.
    pub labels: Ptr,
    pub factors: Ptr,
    /// A typical dimension, to size the work by.
    pub dim: u32,
    /// A typical number of entries in a run, likewise.
    pub length: u32,
    pub width: Width,
    /// If 1, it takes not the sum but the least, of the words as u32, from `u32::MAX`. Then every dimension is 1, the
    /// width is [`Width::Words`] and there are no labels.
    pub least: u32,
}

/// One end of one edge, as an entry of a [`Pull`].
#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub struct Incidence {
    /// Where the state at the edge's other end starts.
    pub other: u32,
    /// A copy of the edge's weight, removed or not.
    pub weight: f32,
    /// Twice the edge's slot, plus 1 if the run's node is its target.
    pub end: u32,
}

/// Each run sums, in f32 and from +0, the terms (see [`Mode`]) of its [`Incidence`]s, which it computes as it goes.
///
/// The group's maps are identities and diagonals, so rows are independent. It is never mixed, and is tiny only if
/// neither side has any words. Its `ends`, `weights` and `indices` are not read. In a quads group every `to` is a
/// multiple of 4, and `out` is aligned to 16 bytes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pull {
    pub group: EdgeGroup,
    pub runs: Runs,
    /// As [`super::EdgePass::states`]. Null with [`Mode::Bound`].
    pub states: Ptr,
    /// Null, or an f32 for each slot, where the source's incidence writes the square that [`super::EdgePass`] would
    /// compute, bit for bit, at weight 0 too. Only with [`Mode::Gradient`], for a quads group of at most
    /// [`PULL_SQUARE_ROWS`] rows. A backend may instead read `ends` after all, and write every slot's.
    pub squares: Ptr,
    /// A typical number of entries in a run, to size the work by.
    pub length: u32,
    pub mode: Mode,
}

/// What is known of some edges. Zero bytes are no edges.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tally {
    /// Wide: the sum of their energies.
    pub sum: u64,
    pub count: u32,
    /// The caller's index of the one that [`super::Top`] would put first. It has no meaning if `count` is 0.
    pub worst: u32,
}

/// Each run makes a [`Tally`]. Its entries are u32.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Fold {
    pub runs: Runs,
    /// An f32 for each edge, by the caller's index.
    pub energies: Ptr,
    /// The tallies that the entries number. If null, the entries are edges, of which the removed are passed over.
    pub tallies: Ptr,
}

const _: () = assert!(size_of::<Runs>() == 48 && size_of::<Gather>() == 88 && size_of::<Pull>() == 208);
