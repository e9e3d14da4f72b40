//! How a search is cut into batches of queries and stages of tiles. It depends on shapes alone, never on values, and
//! decides only the time and the scratch: any plan gives the same results.

use std::ops::Range;

use crate::backend::search_ops::{BEST_SPARE, Format, QueryState, SearchShape, TILE_ROWS};
use crate::core::bound::{QueryTerms, ROW_LEVELS};
use crate::core::key::Key;
use crate::runtime::Placement;

/// Room for a query's whole cluster, if the rows come in clusters too tight for the screen to order.
const LEAST_CANDIDATES: usize = 8192;
/// Keys that a batch gets even if it needs fewer, so that an exact scan for a few queries can spread over the device.
const SHARED_CANDIDATES: usize = 1 << 20;
/// One processor rescores this many terms in the time that a shared scan takes to start and finish.
const SCAN_TERMS: usize = 1 << 18;

/// How the rows worth scoring exactly are found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// They all are.
    Scan,
    /// By the bound on products of int8 codes.
    Codes,
    /// By counting bits.
    Bits,
    /// By scores in f32.
    Sift,
}

/// The sizes of one search.
#[derive(Clone, Copy)]
pub struct Problem {
    pub format: Format,
    pub queries: usize,
    /// Result slots for each query.
    pub slots: usize,
    pub rows: usize,
    pub largest_segment: usize,
    pub placement: Placement,
    /// The size of a query before it is converted to f32, or 0 if it need not be.
    pub arriving_bytes: usize,
    /// Taken unless a scan is as good.
    pub method: Method,
}

pub struct Plan {
    pub method: Method,
    /// The slots that there are rows for.
    pub k: usize,
    pub batch: usize,
    pub candidate_room: usize,
    pub best_room: usize,
    /// These two are as in a `Batch`.
    pub most_candidates: usize,
    pub most_rescored: usize,
    first_tiles: usize,
    growth: usize,
}

impl Plan {
    pub fn new(problem: &Problem, shape: SearchShape, budget: usize, max_block: usize, max_batch: usize) -> Self {
        let Problem { format, queries, slots, rows, largest_segment, .. } = *problem;
        let k = slots.min(rows);
        let best_room = 2 * k + BEST_SPARE;
        let few = queries <= shape.few_queries;
        // A stage that multiplies the rows seen by `growth` finds about `growth × k` rows over the old threshold.
        let growth = if few { (2048 / k.max(1)).clamp(4, 128) } else { (128 / k.max(1)).clamp(4, 8) };
        let first_rows =
            (8 * k).max(if few { 8192 } else { (shape.first_rows)(format.dim as usize, k, largest_segment) });

        let query_code_bytes =
            queries.min(shape.query_align).next_multiple_of(shape.query_align) * shape.query_code_dim(format);
        let has_codes = problem.method == Method::Codes;
        let (rows_per_winner, most_rescored) = against_a_scan(problem, shape);
        let repays = rows > (rows_per_winner * k).max(TILE_ROWS) && (!has_codes || query_code_bytes <= max_block);
        let method = if repays { problem.method } else { Method::Scan };
        let expected = (growth * (k + 8)) as f64 * if has_codes { survivors_per_winner(format, shape) } else { 1.0 };
        let wanted = match method {
            // A shared scan keeps a list for each slice of the rows, which takes a key for each row at most.
            Method::Scan if shape.shared_scan.is_some() => {
                (32 * k).max(LEAST_CANDIDATES).min(largest_segment) + TILE_ROWS
            }
            Method::Scan => 0,
            _ => (4 * expected as usize).max(first_rows).max(LEAST_CANDIDATES).min(largest_segment),
        };
        let shared = (SHARED_CANDIDATES / queries).min(8 * largest_segment);
        let candidate_room = (wanted.max(shared))
            .min(budget.min(max_block) / 2 / size_of::<Key>())
            .max(best_room)
            .next_multiple_of(TILE_ROWS);

        let arrays = [
            candidate_room * size_of::<Key>(),
            best_room * size_of::<Key>(),
            format.dim as usize * size_of::<f32>(),
            problem.arriving_bytes,
            slots.saturating_mul(size_of::<i64>()),
            slots.saturating_mul(size_of::<f32>()),
            shape.query_code_dim(format) + size_of::<QueryState>() + size_of::<QueryTerms>(),
        ];
        let total = arrays.iter().fold(0, |total: usize, &bytes| total.saturating_add(bytes));
        let max_batch = max_batch.min(shape.most_queries);
        let fitting = (budget / total).min(max_block / arrays.into_iter().fold(1, usize::max)).clamp(1, max_batch);
        let batch = if fitting >= queries {
            queries
        } else if fitting > shape.query_align {
            let most = fitting - fitting % shape.query_align;
            queries.div_ceil(queries.div_ceil(most)).next_multiple_of(shape.query_align)
        } else {
            fitting
        };
        let first_tiles = first_rows.min(candidate_room).div_ceil(TILE_ROWS);
        let most_candidates =
            candidate_room.min(wanted.max(most_rescored.saturating_mul(4)).next_multiple_of(TILE_ROWS));
        Self { method, k, batch, candidate_room, best_room, most_candidates, most_rescored, first_tiles, growth }
    }

    /// Ranges that cover `0..tiles`, each end a fixed multiple of the one before. The first fits in the candidates' room,
    /// and is no larger than it takes to find a threshold if it is `opening`.
    pub fn stages(&self, tiles: usize, opening: bool) -> impl Iterator<Item = Range<usize>> + use<> {
        let first = if opening { self.first_tiles } else { self.most_candidates / TILE_ROWS }.min(tiles);
        let span = tiles as f64 / first as f64;
        let later = span.log(self.growth as f64).ceil() as usize;
        let end = move |stage: usize| {
            if stage == later { tiles } else { (first as f64 * span.powf(stage as f64 / later as f64)) as usize }
        };
        (0..=later).map(move |stage| stage.checked_sub(1).map_or(0, end)..end(stage))
    }
}

/// The rows that there must be for each one kept, for a screen to be quicker than a scan. And how many rows one query
/// can rescore in the time of a scan.
fn against_a_scan(problem: &Problem, shape: SearchShape) -> (usize, usize) {
    let Problem { format, queries, rows, .. } = *problem;
    let Some(scan) = shape.shared_scan else {
        return (if queries <= shape.too_few_to_scan { 2 } else { 4 }, u32::MAX as usize);
    };
    let sharing = if format.is_tuned() { scan.queries_in_a_pass } else { 1 };
    // Two processors can fill the bus.
    let processors = if problem.placement == Placement::Host { 2 } else { scan.processors };
    let rescored = rows.saturating_mul(queries.div_ceil(sharing)) / queries.max(processors);
    // A few queries spend much of a scan in merging its slices, a processor to each.
    (sharing.min(12 + queries).max(4), rescored.max(SCAN_TERMS / format.dim as usize))
}

/// A step that visits all `tiles` once. It is near the golden section, so every prefix of the visit is spread evenly
/// and gives a fair threshold however the rows are ordered.
pub fn tile_step(tiles: usize) -> usize {
    fn gcd(a: usize, b: usize) -> usize {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    ((tiles as f64 * 0.618_034) as usize..).find(|&step| gcd(step, tiles) == 1).expect("tiles + 1 is coprime to tiles")
}

/// About how many Gaussian rows pass the bound for each one that truly passes a threshold 3.5 deviations out.
fn survivors_per_winner(format: Format, shape: SearchShape) -> f64 {
    // Rounding a vector to ±`levels` leaves an error of about 1 / `levels` of its norm; scores vary by 1 / √dim.
    let slack = (1.0 / ROW_LEVELS + 1.0 / f64::from(shape.query_levels)) * f64::from(format.dim).sqrt();
    let slack = slack.min(3.5);
    (3.5 * slack - 0.5 * slack * slack).exp()
}
