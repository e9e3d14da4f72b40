//! How a matrix of scores is computed, from its shape alone, and why that is accurate enough.
//!
//! Errors are in units of u = 2⁻²⁴. A kernel sums at most a *slab* of values in f32, and adds the slabs in f64.

use crate::backend::pair_ops::{Pairs, Vectors, tolerance};
use crate::backend::{BLOCK_ALIGN, Ptr};
use crate::core::metric::Metric;
use crate::core::stored::Stored;

pub const TILE: usize = 128;
/// The values that a thread holds of a segment.
pub const HELD: usize = 16;

/// With up to this many vectors on one side, the other costs less to read in place than to pack.
const FEW: u32 = 48;
const FEW_BESIDE_TENSOR_CORES: u32 = 16;
/// Up to here writing the scores takes about as long as direct sums, and the expanded form would often cancel.
const SHORT_DIM: u32 = 32;
const U: f64 = f32::EPSILON as f64 / 2.0;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Layout {
    /// Only the queries are packed, as rows of f32.
    Plain,
    /// Tiles of f32.
    Floats,
    /// Tiles of f16, for one product.
    Halves,
    /// Tiles of high and low f16 parts, for three.
    Split,
}

/// What a pair of values adds to its sums. `cuda/pairs_terms.cuh` has the formulas.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
#[repr(u32)]
pub enum Term {
    Product,
    Square,
    Gap,
    Peak,
    Chords,
    Shares,
    Gaps,
    Power,
    Divergence,
    Unequal,
    Presence,
    UnequalBits,
    PresenceBits,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Side {
    values: Ptr,
    packed: Ptr,
    summaries: Ptr,
    scales: Ptr,
    pub count: u32,
    /// How many vectors are packed.
    pub room: u32,
    stored: Stored,
    row_bytes: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Job {
    pub queries: Side,
    pub rows: Side,
    scores: Ptr,
    query_step: usize,
    row_step: usize,
    /// What is taken from every vector before it is multiplied, if anything.
    pub centre: Ptr,
    doubts: Ptr,
    metric: Metric,
    pub term: Term,
    pub layout: Layout,
    dim: u32,
    /// The values of a vector, or its words of 32 bits, and the same with the zeros that it is packed with.
    pub words: u32,
    padded: u32,
    slab: u32,
    /// The threads that read a vector.
    pub lanes: u32,
    power: f32,
    /// A square distance under this share of the two square norms is doubted.
    least_share: f32,
    /// Whether only the tiles that are crowded with doubts are scored.
    pub redo: bool,
}

// `cuda/pairs.cuh` asserts the same size.
const _: () = assert!(size_of::<Job>() == 184);

pub struct Plan {
    pub job: Job,
    /// Follows `job` where that takes distances from products.
    pub redo: Option<Job>,
    pub may_doubt: bool,
    pub scratch_bytes: usize,
}

impl Plan {
    pub fn new(op: &Pairs, tensor_cores: bool) -> Self {
        let layout = layout(op, tensor_cores);
        let multiplied = matches!(layout, Layout::Halves | Layout::Split);
        let term = if multiplied { Term::Product } else { own_term(op) };
        let expanded = multiplied && op.metric.is_distance();
        let slab = slab(op, layout, term);
        let words = if op.rows.stored == Stored::Bits { op.dim.div_ceil(32) } else { op.dim };
        let lanes = lanes(words).min(if sums_integers(op) { slab / HELD as u32 } else { 32 });
        let padded = words.next_multiple_of(if layout == Layout::Plain { lanes * HELD as u32 } else { chunk(layout) });

        // Every metric is symmetric, so the few may be the rows.
        let (mut sides, mut steps) = ([op.queries, op.rows], [op.score_stride, 1]);
        if layout == Layout::Plain && op.rows.count < op.queries.count {
            sides.reverse();
            steps.reverse();
        }
        let tiles = sides.map(|side| (side.count as usize).div_ceil(TILE));
        let rooms =
            if layout == Layout::Plain { [sides[0].count as usize, 0] } else { tiles.map(|tiles| tiles * TILE) };
        // A redo packs f32 in the same place.
        let packed_bytes = padded as usize * if layout == Layout::Halves && !expanded { 2 } else { 4 };

        let mut scratch_bytes = 0;
        let mut take = |bytes: usize| {
            let place = op.scratch.add(scratch_bytes);
            scratch_bytes += bytes.next_multiple_of(BLOCK_ALIGN);
            place
        };
        let [queries, rows] = [0, 1].map(|side| {
            let (Vectors { values, count, stored }, room) = (sides[side], rooms[side]);
            let [packed, summaries, scales] = [packed_bytes, 16, 8].map(|bytes| take(room * bytes));
            let row_bytes = stored.row_bytes(op.dim as usize) as u32;
            Side { values, packed, summaries, scales, count, room: room as u32, stored, row_bytes }
        });
        // Less a centre, f16 and bf16 values would need splitting. Integers stay exact.
        let centred = expanded && (layout == Layout::Split || op.half || are_integers(op));
        let job = Job {
            queries,
            rows,
            scores: op.scores,
            query_step: steps[0],
            row_step: steps[1],
            centre: if centred { take(4 * padded as usize) } else { Ptr::NULL },
            doubts: take(4 * (1 + tiles[0] * tiles[1])),
            metric: op.metric,
            term,
            layout,
            dim: op.dim,
            words,
            padded,
            slab,
            lanes,
            power: op.power as f32,
            least_share: if expanded { least_share(op, layout, padded.min(slab)) } else { 0.0 },
            redo: false,
        };
        let redo = expanded.then(|| {
            let (layout, term) = (Layout::Floats, own_term(op));
            let (padded, slab) = (words.next_multiple_of(chunk(layout)), self::slab(op, layout, term));
            Job { layout, term, padded, slab, redo: true, ..job }
        });
        let may_doubt = expanded || matches!(op.metric, Metric::L2 | Metric::SqL2 | Metric::BrayCurtis);
        Self { job, redo, may_doubt, scratch_bytes }
    }
}

fn layout(op: &Pairs, tensor_cores: bool) -> Layout {
    let multiplied = tensor_cores && op.metric.is_product() && (op.dim > SHORT_DIM || !op.metric.is_distance());
    // Times a power of two, any type but f32 is an f16, if the metric takes the values as they are.
    let exact = op.queries.stored != Stored::F32
        && op.rows.stored != Stored::F32
        && matches!(op.metric, Metric::Cosine | Metric::Dot | Metric::L2 | Metric::SqL2);
    let few = if multiplied { FEW_BESIDE_TENSOR_CORES } else { FEW };
    match multiplied {
        _ if op.queries.count.min(op.rows.count) <= few => Layout::Plain,
        true if exact || op.half => Layout::Halves,
        true => Layout::Split,
        false => Layout::Floats,
    }
}

fn chunk(layout: Layout) -> u32 {
    if layout == Layout::Halves { 64 } else { 32 }
}

fn are_integers(op: &Pairs) -> bool {
    [op.queries, op.rows].iter().all(|side| matches!(side.stored, Stored::I8 | Stored::U8))
}

fn sums_integers(op: &Pairs) -> bool {
    op.metric == Metric::Dot && are_integers(op)
}

fn own_term(op: &Pairs) -> Term {
    let bits = op.rows.stored == Stored::Bits;
    match op.metric {
        Metric::Cosine | Metric::Dot | Metric::Pearson => Term::Product,
        Metric::L2 | Metric::SqL2 | Metric::Hellinger => Term::Square,
        Metric::L1 => Term::Gap,
        Metric::Chebyshev => Term::Peak,
        Metric::Minkowski => Term::Power,
        Metric::Angular => Term::Chords,
        Metric::Canberra => Term::Shares,
        Metric::BrayCurtis => Term::Gaps,
        Metric::JensenShannon => Term::Divergence,
        Metric::Hamming if bits => Term::UnequalBits,
        Metric::Hamming => Term::Unequal,
        Metric::Jaccard if bits => Term::PresenceBits,
        Metric::Jaccard => Term::Presence,
    }
}

/// A team reads whole lines where the vector has them, and takes a long one in about three segments, so that a second
/// pass finds it in the cache.
fn lanes(words: u32) -> u32 {
    let taking = |segments: u32| words.div_ceil(segments * HELD as u32).next_power_of_two();
    taking(1).min(8).max(taking(3)).min(32)
}

/// A sum of n terms in f32 is within n u of their magnitudes' sum. The tolerances are 167 u for a product and 1677 u for
/// a distance. In the plain layout a sum has 21 steps at most.
fn slab(op: &Pairs, layout: Layout, term: Term) -> u32 {
    match (layout, term) {
        (Layout::Floats, Term::Product) => 128,
        // Sums of integers are exact up to 2²⁴, on tensor cores too.
        _ if sums_integers(op) && op.rows.stored == Stored::U8 => 256,
        _ if sums_integers(op) => 1024,
        (Layout::Halves | Layout::Split, _) => 2048,
        // Bray–Curtis divides two such sums, and Minkowski's logarithms lose 900 u at the ends of the range.
        _ => 512,
    }
}

/// How far a product on tensor cores may be from exact, as a share of ‖q‖‖x‖, when `summed` values share an f32 sum.
///
/// - Tensor cores add exact products four or more at a time. They cut each addend at u of the largest or finer, and the
///   sum at 2 u, so they lose at most 1.5 u of a chunk's Σ|q||x| for each of its values. The products with a low part
///   come first, while the sum is 2⁻¹⁰ of that.
/// - Adding a chunk to the slab loses u.
/// - An f16 is within 2⁻¹¹ of its value, so a high and a low part are within 4 u. The product of the low parts, which
///   is left out, is under 4 u too.
/// - 12 u covers rounding the vectors to f32, subnormal f16 (2⁻³⁹ of the norm each), the totals and the finish.
///
/// That is at most 136 u split, and 140 u for types that need no splitting.
fn product_error(op: &Pairs, layout: Layout, summed: u32) -> f64 {
    let rounding = match layout {
        Layout::Split => 12.0 * U,
        _ if op.half => 1e-3,
        _ => 0.0,
    };
    rounding + (1.5 * f64::from(chunk(layout)) + f64::from(summed / chunk(layout)) + 12.0) * U
}

/// ‖q‖² + ‖x‖² − 2 q·x is within the product's error of ‖q‖² + ‖x‖², and a root halves the relative error. The margin
/// is for testing the computed distance and not the exact one.
fn least_share(op: &Pairs, layout: Layout, summed: u32) -> f32 {
    let root = if matches!(op.metric, Metric::L2 | Metric::Hellinger) { 2.0 } else { 1.0 };
    (1.1 * product_error(op, layout, summed) / (root * tolerance(op.metric, op.half).relative)) as f32
}
