//! Data that the screen does little for, so that more rows survive than a query has room to keep.

use simsheaf::ffi::*;

use crate::support::search_reference::METRICS;
use crate::support::target::Target;

cases!("search":
    one_column_dominates, two_far_clusters, dense_in_the_plane, every_row_ties, each_row_beats_the_last,
    many_queries_in_every_dimension, long_rows_that_only_f32_tells_apart, more_survivors_than_repay_rescoring,
);

const ROWS: usize = 20_011;
/// Enough that each gets the least room, and a number that no kernel takes evenly.
const QUERIES: usize = 135;
const DISTINCT: usize = 5;

/// `shape` makes an element from its vector's number, its column and a Gaussian value. The queries follow the rows.
fn check(target: &Target, dim: usize, shape: impl Fn(usize, usize, f32) -> f32) {
    let values = target.random().gaussians((ROWS + DISTINCT) * dim);
    let values: Vec<_> = values.into_iter().enumerate().map(|(at, value)| shape(at / dim, at % dim, value)).collect();
    let (rows, distinct) = values.split_at(ROWS * dim);
    let (accelerator, queries) =
        (target.open_with(|options| options.cpu_threads = 3), distinct.repeat(QUERIES / DISTINCT));
    for metric in METRICS {
        let index = accelerator.screened_index(metric, dim, SIMSHEAF_SCREEN_INT8, rows);
        for k in [1, 150] {
            index.search(&queries, k).assert_is(&metric.search(dim, rows, &queries, k), (metric, k));
            index.search(&queries[..dim], k).assert_is(&metric.search(dim, rows, &queries[..dim], k), (metric, k));
        }
    }
}

fn one_column_dominates(target: &Target) {
    check(target, 40, |_, column, value| if column == 0 { 100.0 * value } else { value });
}

fn two_far_clusters(target: &Target) {
    check(target, 19, |vector, _, value| value + if vector < ROWS / 2 { 50.0 } else { -50.0 });
    check(target, 19, |vector, _, value| value + if vector % 2 == 0 { 50.0 } else { -50.0 });
}

/// The CPU screens these again in f32, which in turn cannot order the second set, and overflows on the third.
fn long_rows_that_only_f32_tells_apart(target: &Target) {
    target.open_fast();
    for (offset, scale) in [(50.0, 1.0), (30_000.0, 1.0), (50.0, 1e17)] {
        check(target, 45, |vector, _, value| scale * (value + if vector % 3 == 0 { offset } else { -offset }));
    }
}

/// They fit a query's room, but on CUDA one block would be slower with them than a scan. Half the queries have few.
fn more_survivors_than_repay_rescoring(target: &Target) {
    let (accelerator, mut random, dim) = (target.open_fast(), target.random(), 256);
    let mut vectors = |count: usize| {
        let far = |at: usize| if (at / dim).is_multiple_of(2) { 80.0 } else { 0.0 };
        random.gaussians(count * dim).into_iter().enumerate().map(|(at, value)| value + far(at)).collect::<Vec<_>>()
    };
    let (rows, queries) = (vectors(3301), vectors(12));
    for metric in METRICS {
        let index = accelerator.screened_index(metric, dim, SIMSHEAF_SCREEN_INT8, &rows);
        for queries in [&queries[..dim], &queries] {
            index.search(queries, 70).assert_is(&metric.search(dim, &rows, queries, 70), metric);
        }
    }
}

fn dense_in_the_plane(target: &Target) {
    check(target, 2, |_, _, value| value.fract());
}

fn every_row_ties(target: &Target) {
    check(target, 5, |vector, _, value| if vector < ROWS { 1.0 } else { value });
}

fn each_row_beats_the_last(target: &Target) {
    check(target, 3, |vector, column, _| if column == 0 { vector as f32 } else { 1e4 });
}

/// The CPU scores blocks of rows for many queries, and single rows for few.
fn many_queries_in_every_dimension(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for dim in (1..=70).chain([127, 769]) {
        let (rows, queries) = (random.gaussians((130 + dim % 16) * dim), random.gaussians(11 * dim));
        for metric in METRICS {
            let found = accelerator.index(metric, dim, &rows).search_with(&queries, 150, SIMSHEAF_SEARCH_EXACT_SCAN);
            found.assert_is(&metric.search(dim, &rows, &queries, 150), (metric, "dim", dim));
        }
    }
}
