//! What each metric means: worked examples, values at 0 / 0, domains, exponents, and SciPy's answers.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, PI};

use simsheaf::ffi::*;

use super::answers::expect;
use crate::support::abi::{Accelerator, defaults, host, invalid, refused};
use crate::support::data;
use crate::support::fenced::Layout;
use crate::support::metric::ALL_METRICS;
use crate::support::metric::Metric::{self, *};
use crate::support::target::Target;
use crate::support::typed::Type;

cases!("metrics":
    worked_examples, zero_vectors, pearson_with_constants, small_angles, rows_an_ulp_apart, negative_values,
    exponents, exponents_do_not_overflow, bad_exponents, screens, scipy,
);

fn worked_examples(target: &Target) {
    let (query, row) = ([1.0, 0.0, 3.0, 0.0], [4.0, 4.0, 3.0, 0.0]);
    for (metric, score) in
        [(L1, 7.0), (Chebyshev, 4.0), (Canberra, 1.6), (BrayCurtis, 7.0 / 15.0), (Hamming, 0.5), (Jaccard, 1.0 / 3.0)]
    {
        expect(target, metric, &query, &row, &[(0, score)]);
    }
    let rows = [3.0, 2.0, 1.0, 11.0, 13.0, 12.0, 0.0, 5.0, 10.0];
    expect(target, Pearson, &[1.0, 2.0, 3.0], &rows, &[(2, 1.0), (1, 0.5), (0, -1.0)]);
    let rows = [-3.0, 0.0, 0.0, 5.0, 7.0, 7.0];
    expect(target, Angular, &[2.0, 0.0], &rows, &[(2, FRAC_PI_4), (1, FRAC_PI_2), (0, PI)]);
    let (query, rows) = ([2.0, 6.0, 0.0], [0.0, 0.0, 5.0, 1.0, 3.0, 0.0]);
    expect(target, Hellinger, &query, &rows, &[(1, 0.0), (0, 1.0)]);
    expect(target, JensenShannon, &query, &rows, &[(1, 0.0), (0, 2f64.ln().sqrt() as f32)]);
    expect(target, BrayCurtis, &[1.0, 2.0], &[-1.0, -2.0], &[(0, f32::INFINITY), (-1, f32::INFINITY)]);
}

fn zero_vectors(target: &Target) {
    let half_bit = (2f64.ln() / 2.0).sqrt() as f32;
    for (metric, apart) in [
        (Angular, FRAC_PI_2),
        (Canberra, 1.0),
        (BrayCurtis, 1.0),
        (JensenShannon, half_bit),
        (Hellinger, FRAC_1_SQRT_2),
        (Hamming, 0.5),
        (Jaccard, 1.0),
        (Minkowski, 3.0),
    ] {
        expect(target, metric, &[0.0, -0.0], &[3.0, 0.0, 0.0, 0.0], &[(1, 0.0), (0, apart)]);
    }
}

fn pearson_with_constants(target: &Target) {
    let ramp: Vec<_> = (0..77).map(|step| step as f32).collect();
    let rows = [&[0.1; 77][..], &[0.0; 77], &[-3e38; 77], &ramp].concat();
    expect(target, Pearson, &ramp, &rows, &[(3, 1.0), (0, 0.0), (1, 0.0), (2, 0.0)]);
    expect(target, Pearson, &[0.7; 77], &rows, &[0, 1, 2, 3].map(|id| (id, 0.0)));
}

/// The arccosine of the cosine would lose these.
fn small_angles(target: &Target) {
    expect(target, Angular, &[1.0, 0.0], &[1.0, 1e-10, 1.0, 1e-30], &[(1, 1e-30), (0, 1e-10)]);
    let row = target.random().gaussians(100);
    expect(target, Angular, &row, &row, &[(0, 0.0)]);
}

fn rows_an_ulp_apart(target: &Target) {
    let (accelerator, query) = (target.open(), Hellinger.fitted(&target.random().gaussians(50)));
    let mut rows = query.repeat(300);
    (1..300).for_each(|row| rows[row * 50 + row % 50] = query[row % 50].next_up());
    for metric in [JensenShannon, Hellinger, Angular] {
        let scores = accelerator.check_search(metric, 50, &rows, &query, 60).scores;
        assert!(scores[0] == 0.0 && scores[1..].iter().all(|&score| score > 0.0 && score < 1e-7), "{scores:?}");
    }
}

fn negative_values(target: &Target) {
    let (accelerator, dim) = (target.open(), 9);
    let rows = Hellinger.fitted(&target.random().gaussians(400 * dim));
    for (metric, storage) in [(JensenShannon, Type::F32), (Hellinger, Type::F32), (Hellinger, Type::F16)] {
        let (rows, mut spoilt) = (storage.rounded(&rows), rows.clone());
        let index = accelerator.typed_index(metric, dim, storage, &rows);
        spoilt[123 * dim + 4] = -1e-30;
        invalid(index.add(&host(&spoilt, dim)), &["row 123 ", "column 4;", "negative"]);
        assert_eq!(index.info().count, 400);
        let queries = &spoilt[122 * dim..125 * dim];
        index.check(metric, &rows, queries, 3);
        assert_eq!(index.search(queries, 1).ids, [122, -1, 124]);
    }
}

fn minkowski(accelerator: &Accelerator, exponent: f64, rows: &[f32], query: &[f32], k: usize) -> (Vec<i64>, Vec<f32>) {
    let options = simsheaf_index_options { exponent, ..defaults(simsheaf_index_options_init) };
    let index = accelerator.try_index(query.len() as u64, Minkowski as u32, &options).unwrap();
    assert_eq!((index.info().metric, index.info().exponent), (Minkowski as u32, exponent));
    index.add(&host(rows, query.len())).unwrap();
    let found = index.search(query, k);
    (found.ids, found.scores)
}

fn exponents(target: &Target) {
    let (accelerator, values, dim) = (target.open(), target.random().gaussians(1_001 * 21), 21);
    let (query, rows) = values.split_at(dim);
    for (exponent, metric) in [(1.0, L1), (2.0, L2), (f64::INFINITY, Chebyshev)] {
        let expected = metric.search(dim, rows, query, 5);
        assert_eq!(minkowski(&accelerator, exponent, rows, query, 5), (expected.ids, expected.scores));
    }
    for exponent in [1.01, 1.5, 3.0, 37.0, 1024.0] {
        let scores = rows.chunks(dim).map(|row| Minkowski.plain_with(exponent, query, row) as f32);
        let mut ranked: Vec<_> = (0..).zip(scores).collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        assert_eq!(
            minkowski(&accelerator, exponent, rows, query, 5),
            ranked[..5].iter().copied().unzip(),
            "{exponent}"
        );
    }
}

/// Each difference to this power is far outside f64.
fn exponents_do_not_overflow(target: &Target) {
    let rows = [[1e30, 1.0], [0.0, -1e-30]].concat().repeat(200);
    let (ids, scores) = minkowski(&target.open(), 100.0, &rows, &[0.0; 2], 2);
    assert_eq!((ids, scores), (vec![1, 3], vec![1e-30; 2]));
    assert_eq!(minkowski(&target.open(), 100.0, &rows[..2], &[0.0; 2], 1).1, [1e30]);
}

fn bad_exponents(target: &Target) {
    let (accelerator, usual) = (target.open(), defaults(simsheaf_index_options_init));
    let create = |metric: Metric, exponent| {
        accelerator.try_index(4, metric as u32, &simsheaf_index_options { exponent, ..usual })
    };
    for exponent in [0.0, 0.5, -2.0, 1025.0, f64::NAN, f64::NEG_INFINITY] {
        invalid(create(Minkowski, exponent), &["options.exponent", &exponent.to_string()]);
    }
    invalid(create(L1, 3.0), &["options.exponent", "l1"]);
    assert_eq!(usual.exponent, 2.0);
}

fn screens(target: &Target) {
    let (none, int8, direct) = (SIMSHEAF_SCREEN_NONE, SIMSHEAF_SCREEN_INT8, SIMSHEAF_SCREEN_DIRECT);
    let accelerators = [SIMSHEAF_SCREEN_AUTO, int8, direct, none].map(|screen| target.open_with(|o| o.screen = screen));
    for metric in ALL_METRICS {
        let (suited, other) = if metric.screen() == int8 { (int8, direct) } else { (direct, int8) };
        let taken = accelerators.each_ref().map(|accelerator| accelerator.index(metric, 4, &[]).info().screen);
        assert_eq!(taken, [suited, suited, suited, none], "{metric:?}");
        assert_eq!(accelerators[3].screened_index(metric, 4, suited, &[]).info().screen, suited);
        let options = simsheaf_index_options {
            screen: other,
            exponent: metric.exponent(),
            ..defaults(simsheaf_index_options_init)
        };
        refused(accelerators[0].try_index(4, metric as u32, &options), SIMSHEAF_ERROR_UNSUPPORTED, &["options.screen"]);
    }
    assert_eq!(accelerators[0].index(L1, 64, &[1.0; 64 * 64]).info().memory_bytes, 64 * 64 * 4);
}

/// Each file has the distances between 20 rows of 100 values, to 8 digits, for the pairs i < j.
fn scipy(target: &Target) {
    let accelerator = target.open();
    for (name, metric, storage) in [
        ("cosine", Cosine, Type::F32),
        ("correlation", Pearson, Type::F32),
        ("euclidean", L2, Type::F32),
        ("cityblock", L1, Type::F32),
        ("chebyshev", Chebyshev, Type::F32),
        ("minkowski-3.2", Minkowski, Type::F32),
        ("jensenshannon", JensenShannon, Type::F32),
        ("hamming", Hamming, Type::F32),
        ("hamming", Hamming, Type::Bits),
        ("jaccard", Jaccard, Type::U8),
        ("jaccard", Jaccard, Type::Bits),
    ] {
        let input = if metric.takes_bits() { "boolean" } else { "double" };
        let values = data::numbers::<f64>(&format!("scipy/pdist-{input}-inp.txt"));
        let distances = data::numbers::<f64>(&format!("scipy/pdist-{name}-ml.txt"));
        assert_eq!((values.len(), distances.len()), (2_000, 190));
        let index = accelerator.typed_index(metric, 100, storage, &[]);
        index.add(&host(&values, 100)).unwrap();
        let found = index.try_search(&host(&values, 100), 20, 0, [Layout::default(); 2]).unwrap();
        for ((i, j), expected) in (0..20).flat_map(|i| (i + 1..20).map(move |j| (i, j))).zip(distances) {
            let rank = found.ids[20 * i..][..20].iter().position(|&id| id == j as i64).unwrap();
            let score = f64::from(found.scores[20 * i + rank]);
            let distance = if metric.is_distance() { score } else { 1.0 - score };
            // Two roundings to f32, of the inputs and of the score, and the file's own.
            assert!(
                (distance - expected).abs() <= 2e-7 * expected.max(1.0),
                "{name} ({i}, {j}): {distance}, {expected}"
            );
        }
    }
}
