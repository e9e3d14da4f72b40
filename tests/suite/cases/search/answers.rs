//! Searches whose answers are known beforehand: faults that simple designs have, and public data.

use simsheaf::ffi::*;

use crate::support::abi::host;
use crate::support::data;
use crate::support::search_reference::Metric::{self, Cosine, Dot, L2, SqL2};
use crate::support::search_reference::{Found, METRICS};
use crate::support::target::{Target, skip};

cases!("search":
    near_values_do_not_cancel, far_from_the_origin, large_batch_far_from_the_origin, equal_rows_are_at_zero,
    cosine_stays_within_one, cosine_with_zero_vectors, cosine_at_any_magnitude, zero_has_one_sign, scores_that_overflow,
    ties_by_id, identical_rows, large_identical_rows, rows_from_worst_to_best, empty_slots, empty_index, k_of_50000,
    rounding_errors_that_line_up, scores_that_round_together, values_past_half_precision, dimensions_past_int8_sums,
    large_last_of_262145_by_128, large_last_of_17000000_by_1, large_last_of_17000000_by_128, siftsmall,
);

/// Asserts the best rows for one query, with each kind of screen.
#[track_caller]
pub fn expect(target: &Target, metric: Metric, query: &[f32], rows: &[f32], best: &[(i64, f32)]) {
    let accelerator = target.open();
    let (ids, scores) = best.iter().copied().unzip();
    let expected = Found { k: best.len(), ids, scores };
    for screen in [SIMSHEAF_SCREEN_AUTO, SIMSHEAF_SCREEN_NONE, metric.screen()] {
        let found = accelerator.screened_index(metric, query.len(), screen, rows).search(query, best.len());
        found.assert_is(&expected, (metric, "screen", screen));
    }
}

fn near_values_do_not_cancel(target: &Target) {
    expect(target, SqL2, &[8194.0], &[8195.0], &[(0, 1.0)]);
}

const FAR_ROWS: [f32; 6] = [20003.0, 20004.0, 20001.0, 20000.0, 20000.0, 20000.0];

fn far_from_the_origin(target: &Target) {
    expect(target, SqL2, &[20000.0; 2], &FAR_ROWS, &[(2, 0.0), (1, 1.0), (0, 25.0)]);
}

fn large_batch_far_from_the_origin(target: &Target) {
    let expected = Found { k: 3, ids: [2, 1, 0].repeat(70_000), scores: [0.0, 1.0, 25.0].repeat(70_000) };
    for screen in [SIMSHEAF_SCREEN_AUTO, SIMSHEAF_SCREEN_INT8] {
        let index = target.open().screened_index(SqL2, 2, screen, &FAR_ROWS);
        index.search(&[20000.0].repeat(2 * 70_000), 3).assert_is(&expected, ("screen", screen));
    }
}

fn equal_rows_are_at_zero(target: &Target) {
    let rows = [0.1, 0.7, 100.3].repeat(30);
    assert_eq!(target.open().check_search(L2, 3, &rows, &rows, 30).scores, [0.0; 900]);
}

fn cosine_stays_within_one(target: &Target) {
    expect(target, Cosine, &[1.0, 1.0], &[1.0, 1.0, -1.0, -1.0], &[(0, 1.0), (1, -1.0)]);
}

fn cosine_with_zero_vectors(target: &Target) {
    let rows = [2.0, 1.0, 0.0, 0.0, 1.0, 3.0];
    let best = [(0, 1.0), (2, std::f32::consts::FRAC_1_SQRT_2), (1, 0.0)];
    expect(target, Cosine, &[2.0, 1.0], &rows, &best[..2]);
    expect(target, Cosine, &[2.0, 1.0], &rows, &best);
    expect(target, Cosine, &[0.0, 0.0], &rows, &[(0, 0.0), (1, 0.0), (2, 0.0)]);
}

fn cosine_at_any_magnitude(target: &Target) {
    let found = target.open().check_search(Cosine, 2, &[4e-25, 3e-25], &[3e-25, 4e-25], 1);
    assert!((0.96f32.next_down()..=0.96f32.next_up()).contains(&found.scores[0]), "{found:?}");
    let scales = [f32::from_bits(1), 2f32.powi(-80), 1.0, 2f32.powi(125)];
    let rows = scales.map(|scale| [4.0 * scale, 3.0 * scale]).concat();
    for scale in scales {
        expect(target, Cosine, &[3.0 * scale, 4.0 * scale], &rows, &[0, 1, 2, 3].map(|id| (id, 0.96)));
    }
}

fn zero_has_one_sign(target: &Target) {
    expect(target, Dot, &[1e-30], &[-1e-30, -0.0, 0.0, 1e-30], &[0, 1, 2, 3].map(|id| (id, 0.0)));
}

/// A row whose score is the worst infinity is still a row, and comes before the empty slots.
fn scores_that_overflow(target: &Target) {
    let (far, infinity) = (1e30, f32::INFINITY);
    expect(target, SqL2, &[far], &[-far, 0.0, far], &[(2, 0.0), (0, infinity), (1, infinity), (-1, infinity)]);
    expect(target, Dot, &[far], &[-far, 0.0, far], &[(2, infinity), (1, 0.0), (0, -infinity), (-1, -infinity)]);
    expect(target, L2, &[far], &[-far], &[(0, 2.0 * far)]);
}

fn ties_by_id(target: &Target) {
    expect(target, Dot, &[1.0], &[7.0, 9.0, 9.0, 9.0], &[(1, 9.0), (2, 9.0)]);
}

fn first_ten_of_identical(target: &Target, count: usize) {
    let (accelerator, row) = (target.open(), target.random().gaussians(16));
    let queries = [&row[..], &[0.5; 16]].concat();
    for metric in METRICS {
        let found = accelerator.check_search(metric, 16, &row.repeat(count), &queries, 10);
        assert_eq!(found.ids, Vec::from_iter(0..10).repeat(2));
    }
}

fn identical_rows(target: &Target) {
    first_ten_of_identical(target, 20_000);
}

fn large_identical_rows(target: &Target) {
    first_ten_of_identical(target, 200_000);
}

fn rows_from_worst_to_best(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    let (count, dim) = (40_000, 24);
    let (rows, query) = (random.gaussians(count * dim), random.gaussians(dim));
    for metric in METRICS {
        let order = metric.search(dim, &rows, &query, count).ids;
        let sorted: Vec<_> = order.iter().rev().flat_map(|&id| &rows[id as usize * dim..][..dim]).copied().collect();
        for queries in [1, 40] {
            accelerator.check_search(metric, dim, &sorted, &query.repeat(queries), 10);
        }
    }
}

fn empty_slots(target: &Target) {
    let infinity = f32::INFINITY;
    expect(target, L2, &[0.0], &[1.0, 2.0], &[(0, 1.0), (1, 2.0), (-1, infinity), (-1, infinity)]);
    expect(target, Dot, &[1.0], &[1.0, 2.0], &[(1, 2.0), (0, 1.0), (-1, -infinity)]);
    let (rows, queries) = (target.random().gaussians(3000 * 16), [0.25; 32]);
    target.open().check_search(Cosine, 16, &rows, &queries, 10_000);
}

fn empty_index(target: &Target) {
    for (metric, worst) in [(Cosine, -1.0), (Dot, -1.0), (L2, 1.0), (SqL2, 1.0)] {
        expect(target, metric, &[1.0; 16], &[], &[(-1, worst * f32::INFINITY); 4]);
    }
}

fn k_of_50000(target: &Target) {
    let rows: Vec<_> = (0..60_000).map(|id| id as f32).collect();
    expect(target, L2, &[0.0], &rows, &Vec::from_iter((0..50_000).map(|id| (id, id as f32))));
}

/// Random rounding errors mostly cancel, and would pass a bound that is far too small. Here the whole of the winners'
/// worth is in what int8 rounds away, from the rows or from the query, and decoys set a threshold just under it.
fn rounding_errors_that_line_up(target: &Target) {
    let vector =
        |first: f32, value: f32, count: usize| [vec![first], vec![value; count], vec![0.0; 64 - count]].concat();
    let mut plots = vec![[vector(0.0, 100.0, 64), vector(127.0, 0.49, 64), vector(127.0, 1.0, 31)]];
    plots.extend([63.0, 127.0].map(|peak| [vector(peak, 0.49, 64), vector(0.0, 1.0, 64), vector(31.0 / peak, 0.0, 0)]));
    let (accelerator, mut random) = (target.open(), target.random());
    for [query, winner, decoy] in plots {
        // Few rows are not zero, which keeps the mean out of it.
        let mut rows = vec![0.0; 24_000 * 65];
        for row in [&decoy; 60].into_iter().chain([&winner; 3]) {
            rows[random.below(24_000) * 65..][..65].copy_from_slice(row);
        }
        for (metric, queries) in METRICS.into_iter().flat_map(|metric| [(metric, 1), (metric, 40)]) {
            accelerator.check_search(metric, 65, &rows, &query.repeat(queries), 3);
        }
    }
}

fn scores_that_round_together(target: &Target) {
    let values: Vec<_> = target.random().gaussians(20_001 * 128).iter().map(|value| value + 10_000.0).collect();
    let (query, rows) = values.split_at(128);
    assert_eq!(target.open().check_search(Cosine, 128, rows, query, 10).ids, Vec::from_iter(0..10));
}

fn values_past_half_precision(target: &Target) {
    let (accelerator, mut values) = (target.open(), target.random().gaussians(8_008 * 32));
    values.iter_mut().step_by(101).for_each(|value| *value = 70_000f32.copysign(*value));
    let (queries, rows) = values.split_at(8 * 32);
    for metric in METRICS {
        accelerator.check_search(metric, 32, rows, queries, 10);
    }
}

/// Values of one magnitude all quantise to the largest int8, so sums of their products are the largest there are.
fn dimensions_past_int8_sums(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for dim in [65_536, 140_000] {
        let mut rows = [1.0, -1.0, 0.5, -0.5].map(|value| vec![value; dim]).concat();
        rows.extend(random.uniforms(4 * dim));
        for metric in METRICS {
            accelerator.check_search(metric, dim, &rows, &rows[..2 * dim], 3);
        }
    }
}

/// Zeros but for a last row of ones, which a query of ones must find.
fn find_last(target: &Target, count: usize, dim: usize) {
    let mut rows = vec![0f32; count * dim];
    rows[(count - 1) * dim..].fill(1.0);
    let index = target.open().index(L2, dim, &[]);
    index.add(&host(&rows, dim)).unwrap();
    let expected = Found { k: 2, ids: vec![count as i64 - 1, 0], scores: vec![0.0, (dim as f32).sqrt()] };
    for flags in [0, SIMSHEAF_SEARCH_EXACT_SCAN] {
        index.search_with(&vec![1.0; dim], 2, flags).assert_is(&expected, ("flags", flags));
        assert_eq!(index.search_with(&vec![1.0; dim], 1, flags).ids, expected.ids[..1]);
    }
}

fn large_last_of_262145_by_128(target: &Target) {
    find_last(target, 262_145, 128);
}

fn large_last_of_17000000_by_1(target: &Target) {
    find_last(target, 17_000_000, 1);
}

fn large_last_of_17000000_by_128(target: &Target) {
    if target.backend.number == SIMSHEAF_BACKEND_CPU {
        skip("it runs on GPUs only");
    }
    if target.open().device().memory_bytes < 14 << 30 {
        skip("it needs 14 GiB of device memory");
    }
    find_last(target, 17_000_000, 128);
}

/// The published neighbours are not in id order where they tie, so ranks are compared by distance.
fn siftsmall(target: &Target) {
    let rows = data::vectors::<f32>("siftsmall/siftsmall_base.fvecs", 128);
    let queries = data::vectors::<f32>("siftsmall/siftsmall_query.fvecs", 128);
    let truth = data::vectors::<i32>("siftsmall/siftsmall_groundtruth.ivecs", 100);
    assert_eq!((rows.len(), queries.len(), truth.len()), (10_000 * 128, 100 * 128, 100 * 100));
    let found = target.open().check_search(L2, 128, &rows, &queries, 100);
    for (number, (query, truth)) in queries.chunks(128).zip(truth.chunks(100)).enumerate() {
        let distance = |id: i32| L2.canonical(query, &rows[id as usize * 128..][..128]);
        let mut expected: Vec<_> = truth.iter().map(|&id| (distance(id), i64::from(id))).collect();
        assert!(expected.is_sorted_by_key(|slot| slot.0), "query {number}");
        expected.sort_by(|a, b| a.partial_cmp(b).unwrap());
        let got: Vec<_> =
            (100 * number..100 * (number + 1)).map(|slot| (found.scores[slot], found.ids[slot])).collect();
        assert_eq!(got, expected, "query {number}");
    }
}
