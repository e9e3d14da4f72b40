//! Scores that hang on the order of their f64 sums, so that a scan which sums in another order must notice.

use simsheaf::ffi::*;

use crate::support::metric::Metric::{self, Cosine, Dot, L2, SqL2};
use crate::support::target::Target;

cases!("search":
    sums_beside_a_rounding_boundary, sparse_rows_tie_at_zero, terms_that_cancel, distances_that_the_expanded_form_loses,
);

const ROWS: usize = 333;
const QUERIES: usize = 35;

fn check(target: &Target, metric: Metric, dim: usize, rows: &[f32], queries: &[f32]) {
    let index = target.open().index(metric, dim, rows);
    for (count, k) in [(QUERIES, ROWS), (QUERIES, 3), (6, 40)] {
        let queries = &queries[..count * dim];
        let found = index.search_with(queries, k, SIMSHEAF_SEARCH_EXACT_SCAN);
        found.assert_is(&metric.search(dim, rows, queries, k), (metric, "dim", dim, "queries", count, "k", k));
    }
}

/// Every other row has the `planted` values at random places, and each of the rest is Gaussian times `small`.
fn planted_rows(target: &Target, dim: usize, planted: &[f32], small: f32) -> Vec<f32> {
    let mut random = target.random();
    let mut rows: Vec<_> = random.gaussians(ROWS * dim).into_iter().map(|value| small * value).collect();
    for row in rows.chunks_mut(dim).step_by(2) {
        row[..planted.len()].copy_from_slice(planted);
        random.shuffle(row);
    }
    rows
}

/// Each query repeats one power of two.
fn level_queries(dim: usize) -> Vec<f32> {
    (0..QUERIES * dim).map(|at| 2f32.powi((at / dim) as i32 - 9)).collect()
}

/// The planted values sum to halfway between two f32, and each of the others is about half a unit of f64.
fn sums_beside_a_rounding_boundary(target: &Target) {
    for dim in [7, 100] {
        let rows = planted_rows(target, dim, &[1.0, 2f32.powi(-24)], 2f32.powi(-53));
        check(target, Dot, dim, &rows, &level_queries(dim));
        let positive: Vec<_> = rows.iter().map(|&value| if value < 1e-9 { 0.2 * value.abs() } else { value }).collect();
        check(target, Dot, dim, &positive, &level_queries(dim));
        let rows = planted_rows(target, dim, &[1.0, 2f32.powi(-12)], 2f32.powi(-29));
        check(target, SqL2, dim, &rows, &vec![0.0; QUERIES * dim]);
        let rows = planted_rows(target, dim, &[0, -12, -12, -24].map(|power| 2f32.powi(power)), 2f32.powi(-29));
        check(target, L2, dim, &rows, &vec![0.0; QUERIES * dim]);
    }
}

fn sparse_rows_tie_at_zero(target: &Target) {
    for (metric, dim, least) in [(Dot, 90, 0.0), (Cosine, 61, 0.0), (Cosine, 44, f32::MIN)] {
        let values = target.random().gaussians((ROWS + QUERIES) * dim);
        let values: Vec<_> =
            values.iter().map(|&value| if value.abs() > 2.0 { value.max(least) } else { 0.0 }).collect();
        let (rows, queries) = values.split_at(ROWS * dim);
        check(target, metric, dim, rows, queries);
    }
}

fn terms_that_cancel(target: &Target) {
    for (metric, dim) in [(Dot, 64), (Cosine, 37)] {
        check(target, metric, dim, &planted_rows(target, dim, &[1e12, -1e12], 1.0), &level_queries(dim));
    }
}

fn distances_that_the_expanded_form_loses(target: &Target) {
    for (metric, dim) in [(L2, 48), (SqL2, 21)] {
        let mut values = target.random().gaussians((ROWS + QUERIES) * dim);
        values.iter_mut().step_by(dim).for_each(|first| *first = 3e6);
        let (rows, queries) = values.split_at(ROWS * dim);
        check(target, metric, dim, rows, queries);
        check(target, metric, dim, rows, rows);
    }
}
