//! The order of hundreds or thousands of results, whose scores a backend may sort by their spread.

use simsheaf::ffi::*;

use crate::support::changes::Narrowing;
use crate::support::index_model::Model;
use crate::support::search_reference::Metric::{self, Dot, L2};
use crate::support::target::Target;

cases!("search": long_lists_with_ties, long_lists_of_any_spread, long_lists_of_sorted_rows);

const ROWS: usize = 5_000;

/// The rows have one value each. Their ids follow their order, and then do not.
fn check(target: &Target, metric: Metric, rows: &[f32], ks: &[usize]) {
    let (mut ids, queries) = (Vec::from_iter(0..rows.len() as i64), [1.0, -3.0]);
    let narrowing = Narrowing { flags: SIMSHEAF_SEARCH_EXACT_SCAN, ..Narrowing::default() };
    for shuffled in [false, true] {
        if shuffled {
            target.random().shuffle(&mut ids);
        }
        let (index, mut model) = (target.open().index(metric, 1, &[]), Model::new(metric, 1));
        index.add_with_ids(rows, &ids).unwrap();
        model.put(rows, ids.iter().copied());
        for &k in ks {
            let found = index.try_narrowed(&queries, k, narrowing).unwrap();
            found.assert_is(&model.search(&queries, k, |_| true, &[]), (metric, "k", k, "shuffled", shuffled));
        }
    }
}

fn long_lists_with_ties(target: &Target) {
    for distinct in [ROWS / 3, 80] {
        let rows: Vec<_> = (0..ROWS).map(|row| (row * 7 % distinct) as f32 - 40.0).collect();
        check(target, Dot, &rows, &[257, 1_000, 4_096]);
    }
}

fn long_lists_of_any_spread(target: &Target) {
    let values = target.random().gaussians(ROWS);
    check(target, L2, &values, &[512, 513, 2_049]);
    for (scale, outliers) in [(1.0, [1e9, -1e9]), (1.0, [3e38, -3e38]), (1e-42, [0.0, -0.0])] {
        let rows: Vec<_> = values[..700].iter().map(|value| scale * value).chain(outliers).collect();
        check(target, Dot, &rows, &[600, 1_000]);
    }
}

/// The first rows are the best for one query and the worst for the other, so they are no sample of the rest.
fn long_lists_of_sorted_rows(target: &Target) {
    for run in [1, 7] {
        let rows: Vec<_> = (0..ROWS).map(|row| (row / run) as f32).collect();
        check(target, Dot, &rows, &[200, 1_000, 2_000]);
    }
}
