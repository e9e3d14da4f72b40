//! The bounds of `shaders/search/refine.wgsl`, checked for every row. A whole search shows one that is too narrow only
//! when that happens to cost a winner.

use bytemuck::{Pod, Zeroable};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::super::queue::Gpu;
use super::super::tests::{open_queue, with_adapter};
use super::lists::{List, Lists};
use crate::backend::Ptr;
use crate::backend::search_ops::{Batch, Format, QueryState, Segment};
use crate::core::bound::{self, QueryFrame, QueryTerms};
use crate::core::key;
use crate::core::metric::Metric;
use crate::core::stored::Stored;
use crate::core::vector::Vector;

const ROWS: usize = 200;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    row: u32,
    high: f32,
    low: f32,
}

/// Makes an element from its vector's number, a value that its column shares and one of its own, each from 0 to 1.
type Shape = fn(usize, f32, f32) -> f32;

/// With whether every row must get bounds.
const SHAPES: [(&str, Shape, bool); 7] = [
    ("spread", |_, _, own| own - 0.5, true),
    ("offset", |_, _, own| 1e4 + own, false),
    ("an ulp apart", |_, shared, own| shared * (1.0 + 2e-7 * own), true),
    ("near and far", |vector, shared, own| shared + own * 0.9f32.powi(vector as i32), true),
    ("opposite", |vector, shared, own| if vector == ROWS { shared } else { 1e-3 * own - shared }, true),
    ("tiny values", |_, shared, own| own * 2f32.powi((shared * -140.0) as i32), false),
    ("every size", |vector, _, own| own * 2f32.powi((vector as i32 * 37 + 47) % 270 - 147), false),
];

/// Sweeps with no bar, so that every row is listed. The query follows the rows.
fn entries(gpu: &mut Gpu, format: Format, values: &[f32]) -> Vec<Entry> {
    let query = &values[ROWS * format.dim as usize..];
    let state = QueryState { prepared: format.metric.prepare(Vector::of(query)), ..Zeroable::zeroed() };
    let peak = query.iter().fold(0.0, |peak, value| value.abs().max(peak));
    let list = List::new(format, 0, peak, &state, QueryTerms::zeroed());
    if !list.is_refinable() {
        return Vec::new();
    }
    let blocks = [size_of_val(values), 64, 16 * ROWS, 4].map(|bytes| gpu.context.allocate(bytes).unwrap());
    let ([rows, states, candidates, overflowed], none) = (blocks, Ptr::NULL);
    let (queries, candidate_room) = (rows.add(ROWS * format.row_bytes()), 2 * ROWS);
    let (codes, terms, best, best_room) = (none, none, none, 0);
    let batch = Batch {
        queries,
        states,
        codes,
        terms,
        candidates,
        best,
        overflowed,
        candidate_room,
        best_room,
        most_candidates: candidate_room as u32,
        most_rescored: u32::MAX,
        count: 1,
        k: 1,
        format,
        roster: Default::default(),
    };
    let segment = Segment { rows, centre: none, codes, terms, first_row: 0, count: ROWS as u32 };
    gpu.write(values, rows).unwrap();
    Lists::open(gpu, &batch, &[list]).unwrap().sweep(gpu, &segment, 1, true).unwrap();
    let mut entries = vec![Entry::zeroed(); ROWS];
    gpu.read(candidates, &mut entries).unwrap();
    blocks.into_iter().for_each(|block| gpu.context.free(block));
    entries.sort_unstable_by_key(|entry| entry.row);
    assert!(entries.iter().map(|entry| entry.row).eq(0..ROWS as u32));
    entries.retain(|entry| entry.high < f32::MAX);
    entries
}

fn check(gpu: &mut Gpu, metric: Metric, dim: usize, (name, shape, all): (&str, Shape, bool), rng: &mut TestRng) {
    let mut uniform = || (rng.next_u32() >> 8) as f32 / (1 << 24) as f32;
    let shared: Vec<_> = (0..dim).map(|_| uniform()).collect();
    let values = (0..(ROWS + 1) * dim).map(|at| shape(at / dim, shared[at % dim], uniform()));
    let values: Vec<_> = values.map(|value| if metric.takes_distributions() { value.abs() } else { value }).collect();
    let format = Format { metric, dim: dim as u32, code_dim: 0, stored: Stored::F32, power: 2.0 };
    let entries = entries(gpu, format, &values);
    assert!(!all || entries.len() == ROWS, "{metric:?}, {name}, dim {dim}: {} rows have bounds", entries.len());

    let vector = |number: usize| Vector::of(&values[number * dim..][..dim]);
    let (query, of_query) = (vector(ROWS), metric.prepare(vector(ROWS)));
    let score = |row| metric.score(2.0, (query, &of_query), (row, &metric.prepare(row)));
    let keys: Vec<_> =
        entries.iter().map(|entry| key::of_score(metric, score(vector(entry.row as usize)), 0)).collect();
    for (entry, &key) in entries.iter().zip(&keys) {
        let bar = bound::floor(metric, &QueryFrame::of_tolerance(0.0, 0.0), key);
        assert!(entry.high >= bar, "{metric:?}, {name}, dim {dim}: {entry:?} is under its own bar, {bar}");
        for (other, &other_key) in entries.iter().zip(&keys) {
            assert!(
                other.high >= entry.low || other_key < key,
                "{metric:?}, {name}, dim {dim}: {entry:?} drops {other:?}"
            );
        }
        assert!(
            name != "spread" || entry.high - entry.low < 2e-3 * (1.0 + entry.low.abs()),
            "{metric:?}: {entry:?} is loose"
        );
    }
}

#[test]
fn no_row_is_dropped_by_one_that_is_no_better() {
    use Metric::*;
    with_adapter("the bounds in f32", |info| {
        let (mut gpu, mut rng) = (open_queue(info), TestRng::deterministic_rng(RngAlgorithm::default()));
        for metric in [Cosine, Dot, Pearson, L2, SqL2, Angular, Hellinger] {
            for (dim, shape) in [7, 63, 301].into_iter().flat_map(|dim| SHAPES.map(|shape| (dim, shape))) {
                check(&mut gpu, metric, dim, shape, &mut rng);
            }
        }
    });
}
