//! Shapes at which a backend changes how it shares out the work.

use simsheaf::ffi::*;

use crate::support::search_reference::Metric::{self, Cosine, Dot, L2};
use crate::support::target::Target;

cases!("search": tiles_of_queries, large_tiles_of_long_queries, few_queries_with_much_to_rescore, groups_of_scanned_queries,
    many_queries_rescore_the_same_rows);

/// Coprime to every tile's size, so that a query answered in another's place shows.
const DISTINCT: usize = 13;

/// Searches for each count of queries, which repeat so that the reference is quick.
fn check(target: &Target, metric: Metric, (rows, dim, k): (usize, usize, usize), counts: &[usize], flags: u64) {
    let mut random = target.random();
    let (rows, distinct) = (random.gaussians(rows * dim), random.gaussians(DISTINCT * dim));
    let index = target.open().screened_index(metric, dim, SIMSHEAF_SCREEN_INT8, &rows);
    let mut expected = metric.search(dim, &rows, &distinct, k);
    let (ids, scores) = (expected.ids.clone(), expected.scores.clone());
    for &count in counts {
        let queries: Vec<_> = distinct.iter().copied().cycle().take(count * dim).collect();
        expected.ids = ids.iter().copied().cycle().take(count * k).collect();
        expected.scores = scores.iter().copied().cycle().take(count * k).collect();
        index.search_with(&queries, k, flags).assert_is(&expected, (metric, "dim", dim, "queries", count));
    }
}

fn tiles_of_queries(target: &Target) {
    check(target, L2, (3001, 65, 7), &[33, 129, 257], 0);
}

/// On Hopper, the codes of one tile of queries stay in shared memory up to 1,216 values, and of two up to 576.
fn large_tiles_of_long_queries(target: &Target) {
    target.open_fast();
    check(target, Dot, (100_003, 3, 20), &[128, 1100], 0);
    for (metric, dim, counts) in
        [(L2, 576, [256, 2177]), (Cosine, 577, [385, 2177]), (Dot, 1216, [33, 128]), (L2, 1217, [128, 2177])]
    {
        check(target, metric, (5003, dim, 20), &counts, 0);
    }
}

fn few_queries_with_much_to_rescore(target: &Target) {
    check(target, Cosine, (16_001, 100, 1000), &[1, 3], 0);
    check(target, L2, (700, 1601, 2), &[2], 0);
    // The CPU's threads share a lone query's candidates, both the likeliest and the rest.
    check(target, L2, (2003, 1601, 400), &[1], 0);
    // It screens for the first two counts, and scans for the third.
    check(target, Dot, (2003, 33, 1001), &[1, 4, 5], 0);
}

/// The CPU then takes a group of them through the rows together: in one stage at the larger k, and else in two.
fn many_queries_rescore_the_same_rows(target: &Target) {
    target.open_fast();
    for (metric, k) in [(L2, 400), (Cosine, 400), (Dot, 400), (L2, 500)] {
        check(target, metric, (5603, 401, k), &[300], 0);
    }
}

fn groups_of_scanned_queries(target: &Target) {
    check(target, Cosine, (2501, 33, 600), &[1, 2, 5, 16, 17, 33, 70], SIMSHEAF_SEARCH_EXACT_SCAN);
    check(target, L2, (70, 1601, 5), &[9], SIMSHEAF_SEARCH_EXACT_SCAN);
}
