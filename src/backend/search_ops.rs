//! The operations that a search is made of. The CUDA kernels take these structs as they are: see `cuda/search.cuh`.

use bytemuck::{Pod, Zeroable};

use super::Ptr;
use crate::core::bound::QueryFrame;
use crate::core::key::Key;
use crate::core::metric::{Metric, Prepared};
use crate::core::stored::{Allowed, Stored};

/// The screen takes rows a tile at a time. Codes and terms are allocated for whole tiles.
pub const TILE_ROWS: usize = 128;
/// A list of best keys has room for `2 k` and this many more, so that it is trimmed only now and then.
pub const BEST_SPARE: usize = 2048;

#[derive(Clone, Copy, Debug)]
pub enum SearchOp {
    Quantise(Quantise),
    Prepare(Prepare),
    Screen(Screen),
    Sift(Sift),
    Rescore(Rescore),
    Scan(Scan),
    Select(Select),
}

/// What a backend asks of the buffers that a search allocates for it.
#[derive(Clone, Copy, Debug)]
pub struct SearchShape {
    /// A row's codes are padded with zeros to a multiple of this many.
    pub code_align: usize,
    /// And a query's to a multiple of this many, which `code_align` divides.
    pub query_code_align: usize,
    /// Query codes and terms are allocated for a multiple of this many queries.
    pub query_align: usize,
    /// The largest magnitude of a query's code.
    pub query_levels: u32,
    /// The scratch that one batch of queries should stay within.
    pub scratch_bytes: usize,
    /// A batch of more queries than this gains nothing.
    pub most_queries: usize,
    /// Up to this many queries, the screen is bound by memory and each stage by its latency, so stages should be few.
    pub few_queries: usize,
    /// With more, the fewest rows that the first stage takes. They all become candidates.
    pub first_rows: fn(dim: usize, k: usize, rows: usize) -> usize,
    /// Up to this many queries, a scan is so slow for each that the screen repays keeping half the rows.
    pub too_few_to_scan: usize,
    /// Whether the host ranks the exact keys, so that [`Roster::ids`] is a host address.
    pub ranks_on_host: bool,
    /// Given if a query's candidates are rescored by one processor of many, all of which share a scan.
    pub shared_scan: Option<SharedScan>,
}

impl SearchShape {
    pub fn query_code_dim(self, format: Format) -> usize {
        (format.dim as usize).next_multiple_of(self.query_code_align)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SharedScan {
    pub processors: usize,
    /// How many queries a scan of a tuned format serves in the time that it would take to rescore its rows for one.
    pub queries_in_a_pass: usize,
}

/// A run of an index's rows. Without the int8 screen, `centre`, `codes` and `terms` are null.
///
/// Whatever lies past `count` rows, in the last tile too, is arbitrary, may be changing, and must have no effect.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Segment {
    /// `count × dim` values of the format's stored type and in its metric's domain, packed.
    pub rows: Ptr,
    /// `dim` finite f32: `μ` of [`crate::core::bound`].
    pub centre: Ptr,
    /// `TILE_ROWS × code_dim` bytes a tile, in the backend's own order.
    pub codes: Ptr,
    /// `TILE_ROWS` `RowTerms` a tile, in the backend's own order.
    pub terms: Ptr,
    /// The number in the index of the segment's row 0. Exact keys hold index numbers; candidates hold segment ones.
    pub first_row: u32,
    pub count: u32,
}

/// What the index and its searches agree on.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Format {
    pub metric: Metric,
    pub dim: u32,
    /// `dim`, padded to `code_align`.
    pub code_dim: u32,
    pub stored: Stored,
    /// Minkowski's exponent.
    pub power: f64,
}

impl Format {
    /// The size of a stored row.
    pub fn row_bytes(self) -> usize {
        self.stored.row_bytes(self.dim as usize)
    }

    /// Whether rows are scored by code tuned for them, rather than by the code that takes any metric and type.
    pub fn is_tuned(self) -> bool {
        self.metric.is_plain_product() && matches!(self.stored, Stored::F32 | Stored::F16)
    }

    /// What a valid query's values are. Queries are not rounded to the stored type, but bits meet only bits.
    pub fn query_values(self) -> Allowed {
        if self.stored == Stored::Bits { self.stored.holds() } else { self.metric.domain() }
    }
}

/// Which ids an index's rows have, and which of them a search must not return. Rows go by their numbers in the index.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Roster {
    /// An i64 for each row, or null if a row's id is its number. No two rows that are shown have the same.
    pub ids: Ptr,
    /// A bit for each row, in u32 words from the low bit up and [`Self::SPARE_ROWS`] past the last, or null if none is
    /// set. A row whose bit is set has been removed or is not allowed. It never enters a best list or counts towards
    /// a threshold; a screen should leave it out, but need not.
    pub hidden: Ptr,
    /// The same bits at a host address.
    pub hidden_on_host: Ptr,
    /// Whether the ids fail to ascend with the rows. Exact keys of equal merit then rank by id, not by value.
    pub shuffled: bool,
}

impl Roster {
    /// So that whole words can be read for a tile that starts at any row.
    pub const SPARE_ROWS: usize = TILE_ROWS + 32;
}

/// A batch of queries, and their scratch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Batch {
    /// `count × dim` f32, packed. Aligned to 16 bytes if `dim` is a multiple of 4, and otherwise to 4.
    pub queries: Ptr,
    /// A [`QueryState`] each.
    pub states: Ptr,
    /// `query_code_dim` bytes for each query (padded to `query_align`), in the backend's own order. Null without the
    /// int8 screen. But if the rows are bits, it is the queries packed as the rows are, from before [`Prepare`].
    pub codes: Ptr,
    /// A `QueryTerms` for each query (padded to `query_align`). Null with no screen.
    pub terms: Ptr,
    /// `candidate_room` keys each, packed from a row's upper bound and its number in the segment.
    /// [`Scan`] may use the whole array as it likes; it has room for at least `best_room` keys a query.
    pub candidates: Ptr,
    /// `best_room` exact keys each, in no order.
    pub best: Ptr,
    /// `1 + 2 × count` u32 for the backend's own record of the queries that overflowed.
    pub overflowed: Ptr,
    pub candidate_room: usize,
    /// `2 k + BEST_SPARE`, which CUDA relies on. The CPU takes any number over `k`.
    pub best_room: usize,
    /// A query overflows with more candidates than this, which is `candidate_room` unless there is a [`SharedScan`].
    pub most_candidates: u32,
    /// It may also overflow if more than this many are left to settle, as a scan is then quicker.
    pub most_rescored: u32,
    pub count: u32,
    /// How many rows to keep: at most the index's count, so 0 only if it is empty.
    pub k: u32,
    pub format: Format,
    pub roster: Roster,
}

/// Where one query's search stands. A cache line long, so that queries' counters do not contend.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct QueryState {
    /// A key that `k` distinct rows are known to reach, or the first one that [`Prepare`] gave.
    pub threshold: Key,
    pub prepared: Prepared,
    pub frame: QueryFrame,
    /// Candidates offered so far. More than there is room for means that some were lost, or scored at once.
    pub candidates: u32,
    /// Keys in the best list.
    pub best: u32,
    /// One of the constants below, or on CUDA 1: the screen has given up on the query, and [`Scan`] answers it.
    pub mode: u32,
    /// The backend's own, within one [`Rescore`].
    pub chosen: u32,
}

impl QueryState {
    pub const SCREENING: u32 = 0;
    /// It has a value outside [`Format::query_values`], and gets only empty slots.
    pub const INVALID: u32 = 2;
}

/// Computes the codes and terms of the segment's rows from `start` to its count, leaving those before as they are.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Quantise {
    pub segment: Segment,
    pub format: Format,
    pub start: u32,
}

/// Readies the queries for a segment.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Prepare {
    pub batch: Batch,
    /// Unless null: computes codes, frames and terms against this centre, with the floor of each query's threshold
    /// (+∞ unless it is screening), and empties the candidates.
    pub centre: Ptr,
    /// With no centre, a batch that has terms takes this as every query's frame. Of the terms only the floors then
    /// matter, which are set as above.
    pub frame: QueryFrame,
    /// First starts every state afresh, as screening or invalid.
    pub fresh: bool,
    /// The merit that a row must have to be kept, or −∞. A fresh state's threshold is `key::reached_by` this.
    pub least: f32,
}

/// Offers, as a candidate, each row of some tiles whose upper bound reaches the query's floor.
///
/// A backend may instead score such a row at once and offer it to the best list. One that does so with every row that
/// it has no room for loses no candidates, and its queries never overflow.
///
/// If the rows are bits, a bound is minus the score, from counts of bits and within the tolerance of the query's frame.
/// A row whose exact key is under the query's threshold should be left out, as ties are many.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Screen {
    pub batch: Batch,
    pub segment: Segment,
    /// The tiles are `i × step` modulo the segment's tile count, for `i` in `start..end`.
    pub start: u32,
    pub end: u32,
    pub step: u32,
    /// The candidates are empty and have room for all of these tiles' rows, so a backend may write every row to a
    /// fixed slot with no test, and `EMPTY` for rows past the count.
    pub dense: bool,
}

impl Screen {
    /// The tile at this place among the operation's.
    pub fn tile(&self, index: usize) -> usize {
        (self.start as usize + index) * self.step as usize % (self.segment.count as usize).div_ceil(TILE_ROWS)
    }
}

/// As [`Screen`], for a distance that is no product: a row's bound is minus its value in `scores`, or +∞ if that is NaN
/// or infinite. Only queries that are screening are offered rows. For rows that lose a tie with the threshold, a
/// backend may use the higher floor of [`crate::core::bound::floor_past`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sift {
    pub screen: Screen,
    /// What `Pairs` gave for the batch and the segment, with a query's scores padded to whole tiles.
    pub scores: Ptr,
}

/// Scores the most promising candidates (about `k`) exactly, raises the threshold and floor, and drops the candidates
/// under the floor. Leaves at most `k` keys in the best list.
///
/// A query with too many candidates becomes overflowed instead: its best list is emptied, its threshold holds and its
/// floor becomes +∞.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rescore {
    pub batch: Batch,
    pub segment: Segment,
    /// Then scores all the candidates that remain, as the segment has no more tiles.
    pub settle: bool,
}

/// Scores every row of the segment exactly for the overflowed queries, and merges those that reach the threshold
/// (equal to it included) into the best list, leaving at most `k` keys there.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Scan {
    pub batch: Batch,
    pub segment: Segment,
    /// Does so for every valid query, as none was screened.
    pub all: bool,
}

/// Sorts each best list and writes it out, with empty slots after it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Select {
    pub batch: Batch,
    /// `count × slots` f32, packed and aligned, or null.
    pub scores: Ptr,
    /// `count × slots` i64, packed and aligned, or null.
    pub ids: Ptr,
    pub slots: usize,
    /// An i64 for each query, or null. The row with that id is left out.
    pub excluded: Ptr,
}
