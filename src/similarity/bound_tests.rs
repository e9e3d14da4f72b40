//! The screen's bound, checked for every pair of query and row on the CPU and CUDA. A whole search shows a bound that is
//! too low only when that happens to cost a winner.

use std::sync::Arc;

use bytemuck::Zeroable;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRng, TestRunner};

use super::plan::{Method, Plan, Problem, tile_step};
use super::quick::QuickScores;
use super::search::batch_scratch;
use super::{Index, IndexOptions};
use crate::backend::search_ops::{self, Batch, Prepare, QueryState, SearchOp, TILE_ROWS};
use crate::backend::{Backend, pair_ops};
use crate::core::dtype::Dtype;
use crate::core::key::{self, Key};
use crate::core::metric::{DEFAULT_POWER, Metric};
use crate::core::{bound, error::Result};
use crate::runtime::{Accelerator, Array, Launch, Options, Place, Placement, Screen};

#[derive(Clone, Copy, Debug)]
enum Data {
    Gaussian,
    Clustered,
    Offset,
    HeavyTailed,
    Duplicated,
    EveryMagnitude,
    /// Many ties, and zero and constant vectors.
    Coarse,
}

const DATA: [Data; 7] = {
    use Data::*;
    [Gaussian, Clustered, Offset, HeavyTailed, Duplicated, EveryMagnitude, Coarse]
};

#[derive(Debug)]
struct Case {
    data: Data,
    metric: Metric,
    dim: usize,
    rows: usize,
    queries: usize,
    dense: bool,
    /// The rows, then the queries.
    values: Values,
}

struct Values(Vec<f32>);

impl std::fmt::Debug for Values {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} values", self.0.len())
    }
}

fn draw(data: Data, metric: Metric, vectors: usize, dim: usize, rng: &mut TestRng) -> Vec<f32> {
    let mut uniform = || (f64::from(rng.next_u32()) + 0.5) / 2f64.powi(32);
    let mut gaussian = || (-2.0 * uniform().ln()).sqrt() * (std::f64::consts::TAU * uniform()).cos();
    let centres: Vec<f64> = (0..5 * dim).map(|_| gaussian()).collect();
    let value = |index: usize| match data {
        Data::Gaussian => gaussian(),
        Data::Clustered => centres[index % centres.len()] + 1e-3 * gaussian(),
        Data::Offset => 1e4 + gaussian(),
        Data::HeavyTailed => gaussian() / gaussian(),
        Data::Duplicated => centres[index % centres.len()],
        Data::EveryMagnitude => gaussian() * 2f64.powi((index / dim * 37 % 270) as i32 - 147),
        Data::Coarse => (0.7 * gaussian()).round(),
    };
    (0..vectors * dim)
        .map(value)
        .map(|value| if metric.takes_distributions() { value.abs() } else { value } as f32)
        .collect()
}

fn cases() -> impl Strategy<Value = Case> {
    use Metric::*;
    let data = prop::sample::select(&DATA);
    let metric = prop::sample::select(&[Cosine, Dot, Pearson, L2, SqL2, Angular, Hellinger]);
    let dim = prop_oneof![1..8usize, 8..400usize];
    (data, metric, dim, 129..600usize, 1..70usize, any::<bool>()).prop_perturb(
        |(data, metric, dim, rows, queries, dense), mut rng| Case {
            data,
            metric,
            dim,
            rows,
            queries,
            dense,
            values: Values(draw(data, metric, rows + queries, dim, &mut rng)),
        },
    )
}

fn host_array(values: &[f32], dim: usize) -> Result<Array> {
    // SAFETY: the array is only read, and is dropped before the values.
    unsafe {
        Array::new("values", Place::Host(values.as_ptr() as usize), 0, Dtype::F32, (values.len() / dim, dim), None)
    }
}

/// Screens with open floors, and gives each query's state and candidates.
fn screen_all(accelerator: &Arc<Accelerator>, case: &Case) -> Result<Vec<(QueryState, Vec<Key>)>> {
    let (rows, queries) = case.values.0.split_at(case.rows * case.dim);
    let options = IndexOptions {
        storage: Some(Dtype::F32),
        screen: Some(Screen::Int8),
        placement: Placement::Device,
        power: DEFAULT_POWER,
    };
    let index = Index::new(accelerator.clone(), case.dim, case.metric, options)?;
    let add = Some((host_array(rows, case.dim)?, None));
    index.apply(super::Request { add, ..Default::default() }, &Launch::default())?;
    let (segment, format, shape) =
        (index.snapshot().segments.used()[0].view(), index.storage.format, accelerator.device().search_shape());
    let problem = Problem {
        format,
        queries: case.queries,
        slots: 1,
        rows: case.rows,
        largest_segment: case.rows,
        placement: Placement::Device,
        arriving_bytes: 0,
        method: Method::Codes,
    };
    let plan = Plan::new(&problem, shape, usize::MAX, usize::MAX, usize::MAX);
    let tiles = case.rows.div_ceil(TILE_ROWS);
    let mut states = vec![QueryState::zeroed(); case.queries];
    let mut keys = vec![key::EMPTY; case.queries * plan.candidate_room];
    accelerator.run(|work| {
        let queries = work.input(&host_array(queries, case.dim)?, 16)?;
        let batch = Batch { queries, ..batch_scratch(work, &plan, format, shape)? };
        // Outside a dense stage the CPU scores a crowd of survivors at once, so their bounds could not be read back.
        let dense = case.dense || accelerator.info().backend == Backend::Cpu;
        let (end, step) = (tiles as u32, tile_step(tiles) as u32);
        // SAFETY: the plan has one batch, with room for every row.
        unsafe {
            work.run(SearchOp::Prepare(Prepare {
                least: f32::NEG_INFINITY,
                batch,
                centre: segment.centre,
                frame: Zeroable::zeroed(),
                fresh: true,
            }))?;
            work.run(SearchOp::Screen(search_ops::Screen { batch, segment, start: 0, end, step, dense }))?;
            work.read(batch.states, &mut states)?;
            work.read(batch.candidates, &mut keys)
        }
    })?;
    let lists = states.into_iter().zip(keys.chunks(plan.candidate_room));
    Ok(lists.map(|(state, keys)| (state, keys[..state.candidates as usize].to_vec())).collect())
}

fn check(accelerator: &Arc<Accelerator>, case: &Case) -> std::result::Result<(), TestCaseError> {
    let vectors: Vec<&[f32]> = case.values.0.chunks(case.dim).collect();
    for (query, (state, mut candidates)) in vectors[case.rows..].iter().zip(screen_all(accelerator, case)?) {
        candidates.retain(|&candidate| candidate != key::EMPTY);
        candidates.sort_unstable_by_key(|&candidate| key::row(candidate));
        prop_assert!(candidates.iter().map(|&candidate| key::row(candidate)).eq(0..case.rows as u32));
        for (row, candidate) in candidates.into_iter().enumerate() {
            let score = case.metric.score_alone(DEFAULT_POWER, query, vectors[row]);
            let floor = bound::floor(case.metric, &state.frame, key::of_score(case.metric, score, row as u32));
            let upper = key::merit(candidate);
            prop_assert!(upper >= floor, "{:?} row {row}: its bound {upper} is under its floor {floor}", case.data);
        }
    }
    Ok(())
}

#[test]
fn no_row_is_under_the_floor_of_its_own_score() {
    for backend in [Backend::Cpu, Backend::Cuda] {
        let opened = Accelerator::open(&Options::for_backend(backend));
        let Some(accelerator) = backend.or_skip("the bound", opened) else { continue };
        let config = Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        TestRunner::new(config).run(&cases(), |case| check(&accelerator, &case)).unwrap();
    }
}

/// Whichever row sets the threshold, a row that reaches it survives with the worst quick score that is allowed.
#[test]
fn no_quick_score_drops_a_row_that_reaches_the_threshold() {
    use Metric::*;
    let metric =
        prop::sample::select(&[L1, Chebyshev, Minkowski, Canberra, BrayCurtis, JensenShannon, Hamming, Jaccard]);
    let cases = (prop::sample::select(&DATA), metric, prop_oneof![1..8usize, 8..300usize])
        .prop_perturb(|(data, metric, dim), mut rng| (metric, dim, Values(draw(data, metric, 41, dim, &mut rng))));
    let config = Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&cases, |(metric, dim, values)| {
        let (frame, tolerance) = (QuickScores::frame(metric), pair_ops::tolerance(metric, false));
        let (query, rows) = values.0.split_at(dim);
        let key_of = |(row, values)| key::of_score(metric, metric.score_alone(3.2, query, values), row);
        let keys: Vec<Key> = (0..).zip(rows.chunks(dim)).map(key_of).collect();
        for (&threshold, &key) in keys.iter().flat_map(|threshold| keys.iter().map(move |key| (threshold, key))) {
            let worst = f64::from(key::score(metric, key)) * (1.0 + tolerance.relative) + tolerance.absolute;
            let floor = if key::row(key) > key::row(threshold) {
                bound::floor_past(metric, dim as u32, &frame, threshold)
            } else {
                bound::floor(metric, &frame, threshold)
            };
            prop_assert!(key < threshold || bound::of_quick_score(worst as f32) >= floor, "{worst} against {floor}");
        }
        Ok(())
    });
    outcome.unwrap();
    assert_eq!([f32::NAN, f32::INFINITY].map(bound::of_quick_score), [f32::INFINITY; 2]);
}
