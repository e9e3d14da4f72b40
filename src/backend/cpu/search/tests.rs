//! Checks each kernel set's bound for every pair of row and query. A whole search shows a bound that is too low only
//! when that happens to cost a winner.

use std::io::Write;
use std::sync::Arc;

use rayon::ThreadPoolBuilder;

use super::rough::{Panels, Rough};
use crate::backend::Ptr;
use crate::backend::cpu::Cpu;
use crate::backend::cpu::kernels::{Kernels, NAMES};
use crate::backend::cpu::layout::GROUP;
use crate::backend::search_ops::{
    Batch, Format, Prepare, Quantise, QueryState, Screen, SearchOp, Segment, Sift, TILE_ROWS,
};
use crate::core::bound::{self, QueryTerms, RowTerms};
use crate::core::key::{self, Key};
use crate::core::metric::{DEFAULT_POWER, Metric, square_norm};
use crate::core::stored::Stored;
use crate::core::vector::Vector;
use crate::sync::Deadline;

/// Whole tiles, then a strip and a vector that are partly filled.
const ROWS: usize = 2 * TILE_ROWS + 19;
/// Blocks of every size.
const QUERIES: usize = 15;

/// Makes an element from its vector's number and a value in (−1, 1).
type Shape = fn(usize, f32) -> f32;

const SHAPES: [(&str, Shape); 9] = [
    ("uniform", |_, u| u),
    ("offset", |_, u| 1e4 + u),
    ("heavy-tailed", |_, u| (u * 1.57).tan()),
    ("extreme codes", |_, u| u.signum()),
    ("constant", |vector, _| (vector % 3) as f32 - 1.0),
    ("subnormal", |_, u| u * 1e-41),
    ("small", |_, u| u * 1e-20),
    ("largest", |_, u| u * f32::MAX),
    ("every magnitude", |vector, u| u * 2f32.powi((vector * 37 % 250) as i32 - 125)),
];

fn every_set() -> impl Iterator<Item = Kernels> {
    // Written directly, as the harness hides what a passing test prints.
    let skip = |reason: &_| writeln!(std::io::stderr(), "skipped a kernel set: {reason}").unwrap();
    NAMES.into_iter().filter_map(move |name| Kernels::named(name).inspect_err(skip).ok())
}

fn draw(seed: &mut u64, shape: Shape, vectors: usize, dim: usize) -> Vec<f32> {
    let element = |index| {
        *seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        shape(index / dim, (*seed >> 41) as f32 / (1 << 22) as f32 - 1.0)
    };
    (0..vectors * dim).map(element).collect()
}

/// Calls `check` with each kernel set and metric of the f32 screen, a shape's name, and `count` vectors of that shape.
fn for_each_rough_case(count: usize, check: impl Fn(Kernels, Metric, &str, &[&[f32]])) {
    let one_way: (&str, Shape) = ("roundings that add up", |vector, _| 0.7 + 0.0123 * vector as f32);
    let metrics = [Metric::Cosine, Metric::Dot, Metric::L2, Metric::SqL2];
    for (kernels, metric) in every_set().flat_map(|kernels| metrics.map(|metric| (kernels, metric))) {
        for dim in [32, 37, 63, 260, 4099] {
            for (name, shape) in SHAPES.into_iter().chain([one_way]) {
                check(kernels, metric, name, &Vec::from_iter(draw(&mut 1, shape, count, dim).chunks(dim)));
            }
        }
    }
}

fn rough_at(kernels: Kernels, metric: Metric, query: &[f32], score: f32) -> Option<Rough<'_>> {
    Rough::new(kernels, metric, (query, square_norm(query)), key::of_score(metric, score, 0))
}

/// `room` is a share of a distance, or else of 1 or of the product of two uniform vectors' norms.
fn bettered(metric: Metric, dim: usize, score: f32, room: f32) -> f32 {
    match metric {
        Metric::Dot => score + room * dim as f32 / 3.0,
        Metric::Cosine => score + room,
        _ => score * (1.0 - room),
    }
}

#[test]
fn the_f32_screen_keeps_a_row_at_its_own_score_and_drops_it_at_a_better_one() {
    for_each_rough_case(23, |kernels, metric, name, rows| {
        for (query, row) in (0..rows.len()).flat_map(|query| (0..rows.len()).map(move |row| (query, row))) {
            let keeps = |score: f32| {
                let mut near = Vec::from_iter(row.saturating_sub(query % 6)..=row);
                let rough = rough_at(kernels, metric, rows[query], score);
                let kept = rough.map_or(near.len(), |rough| rough.keep(&mut near, |row| rows[row]));
                near[..kept].contains(&row)
            };
            let (score, dim) = (metric.score_alone(DEFAULT_POWER, rows[query], rows[row]), rows[0].len());
            let case = (kernels.name(), metric, dim, name, query, row);
            assert!(keeps(score), "{case:?}");
            if name == "uniform" && query != row {
                assert!(!keeps(bettered(metric, dim, score, 2e-4)), "{case:?}");
            }
        }
    });
}

#[test]
fn panels_keep_a_row_at_its_own_score_and_drop_it_at_a_better_one() {
    // More than one panel of any set, and a part of another. Rows have every third place, to span the mask.
    const COUNT: usize = 37;
    const UNSCREENED: usize = 5;
    for_each_rough_case(COUNT, |kernels, metric, name, rows| {
        let dim = rows[0].len();
        let panels = Panels::new(kernels, metric, dim, rows.iter().copied()).unwrap();
        for shift in 0..COUNT {
            let row_of = |query: usize| (query / 3 * 2 + shift) % COUNT;
            let offered = Vec::from_iter((0..COUNT).map(|query| 1u128 << (3 * row_of(query))));
            let kept = |room: f32| {
                let rough = |query: usize| {
                    let score = metric.score_alone(DEFAULT_POWER, rows[query], rows[row_of(query)]);
                    let score = bettered(metric, dim, score, room);
                    rough_at(kernels, metric, rows[query], score).filter(|_| query != UNSCREENED)
                };
                let mut wanted = offered.clone();
                panels.keep(&Vec::from_iter((0..COUNT).map(rough)), &mut wanted, |place| rows[place / 3]);
                wanted
            };
            let case = (kernels.name(), metric, dim, name, shift);
            assert_eq!(kept(0.0), offered, "{case:?}");
            if name == "uniform" {
                for (query, left) in kept(6e-4).into_iter().enumerate().filter(|&(query, _)| query != row_of(query)) {
                    assert_eq!(left, if query == UNSCREENED { offered[query] } else { 0 }, "{case:?}, query {query}");
                }
            }
        }
    });
}

#[test]
fn no_row_is_under_the_floor_of_its_own_score() {
    let threads = Arc::new(ThreadPoolBuilder::new().num_threads(2).build().unwrap());
    for kernels in every_set() {
        let cpu = Cpu { kernels, threads: threads.clone(), deadline: None };
        for metric in
            [Metric::Cosine, Metric::Dot, Metric::L2, Metric::SqL2, Metric::Pearson, Metric::Angular, Metric::Hellinger]
        {
            for dim in [1, 3, 16, 37, 260] {
                for shape in SHAPES {
                    check(&cpu, metric, dim, shape, false);
                    check(&cpu, metric, dim, shape, true);
                }
            }
        }
    }
}

fn check(cpu: &Cpu, metric: Metric, dim: usize, (name, shape): (&str, Shape), centred: bool) {
    let mut seed = 0x9e37_79b9_7f4a_7c15_u64;
    let in_domain = |value: f32| if metric.takes_distributions() { value.abs() } else { value };
    let mut draw = |vectors| Vec::from_iter(draw(&mut seed, shape, vectors, dim).into_iter().map(in_domain));
    let (mut rows, mut queries) = (draw(ROWS), draw(QUERIES));
    queries[..dim].copy_from_slice(&rows[..dim]);
    let prepared = metric.prepare(Vector::of(&rows[..dim]));
    let middle = |&value: &f32| if centred { metric.normalised(&prepared, value.into()) as f32 } else { 0.0 };
    let mut centre: Vec<f32> = rows[..dim].iter().map(middle).collect();

    let (states, candidates) = screen_all(cpu, metric, &mut rows, &mut queries, &mut centre);
    for (query, (state, candidates)) in states.iter().zip(candidates.chunks(ROWS)).enumerate() {
        let case = format!("{}, {metric:?}, dim {dim}, {name}, centred {centred}, query {query}", cpu.kernels.name());
        let mut offered: Vec<u32> = candidates.iter().map(|&candidate| key::row(candidate)).collect();
        offered.sort_unstable();
        assert!(state.candidates as usize == ROWS && offered.into_iter().eq(0..ROWS as u32), "{case}");
        for &candidate in candidates {
            let (row, upper) = (key::row(candidate), key::merit(candidate));
            let score =
                metric.score_alone(DEFAULT_POWER, &queries[query * dim..][..dim], &rows[row as usize * dim..][..dim]);
            let floor = bound::floor(metric, &state.frame, key::of_score(metric, score, row));
            assert!(upper >= floor, "{case}, row {row}: the bound is {upper}, under {floor}");
        }
    }
}

fn zeroed<T: bytemuck::Pod>(len: usize) -> Vec<T> {
    vec![T::zeroed(); len]
}
fn place<T>(items: &mut [T]) -> Ptr {
    Ptr(items.as_mut_ptr().expose_provenance() as u64)
}

/// Screens with open floors, so that each query's `ROWS` candidates carry every row's bound.
fn screen_all(
    cpu: &Cpu,
    metric: Metric,
    rows: &mut [f32],
    queries: &mut [f32],
    centre: &mut [f32],
) -> (Vec<QueryState>, Vec<Key>) {
    let (code_dim, tiles) = (centre.len().next_multiple_of(GROUP), ROWS.div_ceil(TILE_ROWS));
    let format = Format {
        metric,
        dim: centre.len() as u32,
        code_dim: code_dim as u32,
        stored: Stored::F32,
        power: DEFAULT_POWER,
    };
    let (mut row_codes, mut row_terms) =
        (zeroed::<u8>(tiles * TILE_ROWS * code_dim), zeroed::<RowTerms>(tiles * TILE_ROWS));
    let (mut query_codes, mut query_terms) = (zeroed::<i8>(QUERIES * code_dim), zeroed::<QueryTerms>(QUERIES));
    let (mut states, mut candidates) = (zeroed(QUERIES), zeroed(QUERIES * ROWS));
    let mut best = zeroed::<Key>(QUERIES * 2);
    let segment = Segment {
        rows: place(rows),
        centre: place(centre),
        codes: place(&mut row_codes),
        terms: place(&mut row_terms),
        first_row: 0,
        count: ROWS as u32,
    };
    let batch = Batch {
        queries: place(queries),
        states: place(&mut states),
        codes: place(&mut query_codes),
        terms: place(&mut query_terms),
        candidates: place(&mut candidates),
        best: place(&mut best),
        overflowed: Ptr::NULL,
        candidate_room: ROWS,
        best_room: 2,
        most_candidates: ROWS as u32,
        most_rescored: u32::MAX,
        count: QUERIES as u32,
        k: 1,
        format,
        roster: Default::default(),
    };
    for op in [
        SearchOp::Quantise(Quantise { segment: Segment { count: 5, ..segment }, format, start: 0 }),
        SearchOp::Quantise(Quantise { segment, format, start: 5 }),
        SearchOp::Prepare(Prepare {
            batch,
            centre: segment.centre,
            frame: bytemuck::Zeroable::zeroed(),
            fresh: true,
            least: f32::NEG_INFINITY,
        }),
        SearchOp::Screen(Screen { batch, segment, start: 0, end: tiles as u32, step: 2, dense: true }),
    ] {
        // SAFETY: the vectors have the sizes that these operations describe.
        unsafe { cpu.execute(&op.into()) }.unwrap();
    }
    (states, candidates)
}

/// A sift empties a full room by rescoring it, which stops part way when time is up.
#[test]
fn a_late_sift_stays_within_its_room() {
    const TILES: usize = 3;
    const GUARD: Key = 0x5a5a;
    let threads = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    let cpu = Cpu { kernels: Kernels::choose().unwrap(), threads, deadline: Some(Deadline::after_nanos(0)) };
    let format = Format { metric: Metric::L1, dim: 1, code_dim: 0, stored: Stored::F32, power: DEFAULT_POWER };
    // Zeros serve as the rows, the query and the scores.
    let mut values = zeroed::<f32>(TILES * TILE_ROWS);
    let zeros = place(&mut values);
    let (mut states, mut terms) = (zeroed::<QueryState>(1), zeroed::<QueryTerms>(1));
    let (mut candidates, mut best) = (vec![GUARD; TILES * TILE_ROWS], zeroed::<Key>(2));
    states[0].frame = bound::QueryFrame::of_tolerance(0.0, 0.0);
    let (none, count) = (Ptr::NULL, (TILES * TILE_ROWS) as u32);
    let segment = Segment { rows: zeros, centre: none, codes: none, terms: none, first_row: 0, count };
    let batch = Batch {
        queries: zeros,
        states: place(&mut states),
        codes: none,
        terms: place(&mut terms),
        candidates: place(&mut candidates),
        best: place(&mut best),
        overflowed: none,
        candidate_room: TILE_ROWS,
        best_room: 2,
        most_candidates: TILE_ROWS as u32,
        most_rescored: u32::MAX,
        count: 1,
        k: 1,
        format,
        roster: Default::default(),
    };
    let screen = Screen { batch, segment, start: 0, end: TILES as u32, step: 1, dense: false };
    // SAFETY: the vectors have the sizes that the operation describes.
    unsafe { super::sift::run(&cpu, &Sift { screen, scores: zeros }) };
    let (room, beyond) = candidates.split_at(TILE_ROWS);
    assert!(!room.contains(&GUARD) && beyond.iter().all(|&key| key == GUARD));
}
