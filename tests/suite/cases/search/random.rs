//! Whole searches of random shapes on each kind of data, against the reference.

use proptest::prelude::{Strategy, any, prop_oneof};
use proptest::sample::select;
use simsheaf::ffi::*;

use crate::support::abi::host;
use crate::support::fenced::{Fenced, Layout};
use crate::support::random::Distribution::{self, *};
use crate::support::random::Random;
use crate::support::search_reference::{METRICS, Metric};
use crate::support::target::Target;

cases!("search":
    random_gaussian, random_clustered, random_offset, random_heavy_tailed, random_duplicated, random_integers,
    random_scaled, random_subnormal, random_mixed_rows, random_mixed_values, large_random, queries_unlike_the_rows,
    later_rows_unlike_the_first, every_dimension,
);

const DISTRIBUTIONS: [Distribution; 10] =
    [Gaussian, Clustered, Offset, HeavyTailed, Duplicated, Integers, Scaled, Subnormal, MixedRows, MixedValues];

#[derive(Debug)]
struct Shape {
    rows: usize,
    dim: usize,
    queries: usize,
    k: usize,
    seed: u64,
}

/// Shapes of at most `max_values` stored values.
fn shapes(max_values: usize) -> impl Strategy<Value = Shape> {
    let rows = prop_oneof![1 => 1..300usize, 2 => 300..8_000usize, 3 => 8_000..=50_000usize];
    let dim = prop_oneof![1..=16usize, 17..=64usize, 65..=200usize, select(&[32, 128, 256, 384, 769][..])];
    let queries = prop_oneof![1..=4usize, 5..=40usize, 41..=300usize];
    let k = prop_oneof![3 => 1..=16usize, 2 => 17..=128usize, 1 => 129..=1500usize];
    (rows, dim, queries, k, any::<u64>().no_shrink()).prop_map(move |(rows, dim, queries, k, seed)| Shape {
        rows: rows.min(max_values / dim),
        dim,
        queries,
        k,
        seed,
    })
}

fn check(target: &Target, distribution: Distribution, metric: Metric, shape: &Shape) {
    let (&Shape { dim, k, .. }, mut random) = (shape, Random(shape.seed));
    // The reference scores each distinct query once, so a big batch repeats a few. The last row is one of them.
    let distinct = (20_000_000 / (shape.rows * (dim + 64))).clamp(5, 300).min(shape.queries);
    let values = random.rows(distribution, shape.rows + distinct, dim);
    let (rows, pool) = (&values[..shape.rows * dim], &values[(shape.rows - 1) * dim..]);
    let queries = (0..shape.queries).flat_map(|_| &pool[random.below(distinct + 1) * dim..][..dim]);
    let queries: Vec<_> = queries.copied().collect();
    let screen = random.pick(&[SIMSHEAF_SCREEN_AUTO, SIMSHEAF_SCREEN_INT8]);
    let found = target.open().screened_index(metric, dim, screen, rows).search(&queries, k);
    found.assert_is(&metric.search(dim, rows, &queries, k), (distribution, metric, shape));
}

fn property(target: &Target, distribution: Distribution) {
    let mut random = target.random();
    for metric in METRICS {
        Random(random.bits()).property(4, shapes(1_200_000), |shape| check(target, distribution, metric, &shape));
    }
}

macro_rules! properties {
    ($($case:ident: $distribution:ident),+ $(,)?) => {
        $(fn $case(target: &Target) { property(target, $distribution) })+
    };
}

properties!(
    random_gaussian: Gaussian, random_clustered: Clustered, random_offset: Offset, random_heavy_tailed: HeavyTailed,
    random_duplicated: Duplicated, random_integers: Integers, random_scaled: Scaled, random_subnormal: Subnormal,
    random_mixed_rows: MixedRows, random_mixed_values: MixedValues,
);

fn large_random(target: &Target) {
    let strategy = (select(&DISTRIBUTIONS[..]), select(&METRICS[..]), shapes(8_000_000));
    let count = target.by_speed(8, 40) as u32;
    target
        .random()
        .property(count, strategy, |(distribution, metric, shape)| check(target, distribution, metric, &shape));
}

fn queries_unlike_the_rows(target: &Target) {
    let (accelerator, mut random, dim) = (target.open(), target.random(), 20);
    for distribution in DISTRIBUTIONS {
        let rows = random.rows(distribution, 10_000, dim);
        let mut queries = DISTRIBUTIONS.map(|other| random.rows(other, 1, dim)).concat();
        queries.extend([0.0, f32::MAX, f32::from_bits(1)].map(|value| vec![value; dim]).concat());
        for metric in METRICS {
            let found = accelerator.index(metric, dim, &rows).search(&queries, 7);
            found.assert_is(&metric.search(dim, &rows, &queries, 7), (distribution, metric));
        }
    }
}

/// Whatever an index learns from its first rows, such as their mean, must be harmless for any that follow.
fn later_rows_unlike_the_first(target: &Target) {
    let (accelerator, mut random, dim) = (target.open(), target.random(), 33);
    for first in DISTRIBUTIONS {
        let order = [first, random.pick(&DISTRIBUTIONS), random.pick(&DISTRIBUTIONS)];
        let parts = order.map(|distribution| random.rows(distribution, 4_000, dim));
        let queries = parts.each_ref().map(|part| &part[..2 * dim]).concat();
        for metric in METRICS {
            let index = accelerator.index(metric, dim, &[]);
            parts.iter().for_each(|part| index.add(&host(part, dim)).unwrap());
            index.search(&queries, 10).assert_is(&metric.search(dim, &parts.concat(), &queries, 10), (order, metric));
        }
    }
}

fn every_dimension(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    let values = random.gaussians(2_000_000);
    for dim in (1..=target.by_speed(66, 130)).chain([769, 4097]) {
        let count = (values.len() / dim - 3).min(2_600) - random.below(100);
        let (queries, rows) = values[..(count + 3) * dim].split_at(3 * dim);
        let layout = Layout { device: None, offset: 1 + random.below(7), gap: 1 + random.below(9) };
        let (fenced_rows, fenced_queries) = (Fenced::input(rows, dim, layout), Fenced::input(queries, dim, layout));
        for metric in METRICS {
            let index = accelerator.screened_index(metric, dim, SIMSHEAF_SCREEN_INT8, &[]);
            index.add(&fenced_rows.raw).unwrap();
            let expected = metric.search(dim, rows, queries, 5);
            for flags in [0, SIMSHEAF_SEARCH_EXACT_SCAN] {
                let found = index.try_search(&fenced_queries.raw, 5, flags, [layout; 2]).unwrap();
                found.assert_is(&expected, (metric, "dim", dim, "flags", flags));
            }
        }
    }
}
