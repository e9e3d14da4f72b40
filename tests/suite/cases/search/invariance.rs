//! One answer, however the rows arrive, wherever the arrays are and whoever else is calling.

use std::ptr::null;
use std::sync::Barrier;
use std::thread;

use simsheaf::ffi::*;

use crate::support::abi::host;
use crate::support::fenced::{Fenced, Layout};
use crate::support::index::Index;
use crate::support::random::Distribution::{Duplicated, Gaussian, Integers, Offset};
use crate::support::search_reference::{Found, METRICS, Metric};
use crate::support::target::Target;

cases!("search":
    split_adds, one_row_adds, thread_counts, without_the_screen, several_segments, any_batch_size, any_k, any_layout,
    scores_or_ids_alone, queries_that_are_not_finite, from_many_threads, during_adds,
);

struct Problem {
    metric: Metric,
    dim: usize,
    rows: Vec<f32>,
    queries: Vec<f32>,
    expected: Found,
}

/// One for each metric, each on another kind of data.
fn problems(target: &Target, count: usize, dim: usize, queries: usize, k: usize) -> [Problem; 4] {
    let mut random = target.random();
    let mut distributions = vec![Gaussian, Offset, Duplicated, Integers];
    random.shuffle(&mut distributions);
    METRICS.map(|metric| {
        let mut rows = random.rows(distributions.pop().unwrap(), count + queries, dim);
        let queries = rows.split_off(count * dim);
        Problem { expected: metric.search(dim, &rows, &queries, k), metric, dim, rows, queries }
    })
}

impl Problem {
    #[track_caller]
    fn check(&self, index: &Index, context: impl std::fmt::Debug) {
        index.search(&self.queries, self.expected.k).assert_is(&self.expected, (self.metric, context));
    }

    /// The answer when only the first `count` rows are there.
    fn expected_of(&self, count: usize) -> Found {
        self.metric.search(self.dim, &self.rows[..count * self.dim], &self.queries, self.expected.k)
    }
}

fn split_adds(target: &Target) {
    let accelerator = target.open();
    for problem in problems(target, 20_000, 40, 5, 10) {
        let index = accelerator.index(problem.metric, 40, &[]);
        for range in [0, 0, 1, 127, 128, 129, 1_000, 1_001, 9_000, 19_999, 20_000].windows(2) {
            index.add(&host(&problem.rows[range[0] * 40..range[1] * 40], 40)).unwrap();
            assert_eq!(index.info().count, range[1] as u64);
            index.search(&problem.queries, 10).assert_is(&problem.expected_of(range[1]), (problem.metric, range));
        }
    }
}

fn one_row_adds(target: &Target) {
    let accelerator = target.open();
    for problem in problems(target, 1_100, 19, 5, 10) {
        let index = accelerator.index(problem.metric, 19, &[]);
        problem.rows.chunks(19).for_each(|row| index.add(&host(row, 19)).unwrap());
        problem.check(&index, ());
    }
}

fn thread_counts(target: &Target) {
    for problem in problems(target, 20_000, 32, 20, 10) {
        for threads in [1, 2, 3, 17] {
            let accelerator = target.open_with(|options| options.cpu_threads = threads);
            problem.check(&accelerator.index(problem.metric, 32, &problem.rows), ("threads", threads));
        }
    }
}

fn without_the_screen(target: &Target) {
    let accelerator = target.open();
    for problem in problems(target, 15_000, 50, 19, 25) {
        let Problem { metric, rows, queries, expected, .. } = &problem;
        let (plain, screened) =
            (accelerator.screened_index(*metric, 50, SIMSHEAF_SCREEN_NONE, rows), accelerator.index(*metric, 50, rows));
        problem.check(&plain, "no screen");
        screened.search_with(queries, 25, SIMSHEAF_SEARCH_EXACT_SCAN).assert_is(expected, (metric, "exact scan"));
        assert!(plain.info().memory_bytes < screened.info().memory_bytes);
    }
}

fn several_segments(target: &Target) {
    let accelerator = target.open_with(|options| options.max_buffer_bytes = 1 << 20);
    for (count, dim, queries, k) in [(25_000, 48, 40, 10), (3_000, 700, 3, 1), (40_000, 12, 2, 30_000)] {
        for problem in problems(target, count, dim, queries, k) {
            let index = accelerator.index(problem.metric, dim, &problem.rows[..count / 3 * dim]);
            index.add(&host(&problem.rows[count / 3 * dim..], dim)).unwrap();
            problem.check(&index, (count, dim));
            let scanned = index.search_with(&problem.queries, k, SIMSHEAF_SEARCH_EXACT_SCAN);
            scanned.assert_is(&problem.expected, (problem.metric, count, dim, "exact scan"));
        }
    }
}

fn any_batch_size(target: &Target) {
    let accelerator = target.open();
    for Problem { metric, rows, queries, expected, .. } in problems(target, 6_000, 24, 257, 4) {
        let index = accelerator.index(metric, 24, &rows);
        for batch in (1..=17).chain([31, 32, 33, 63, 64, 65, 127, 128, 129, 256, 257]) {
            let (ids, scores) = (expected.ids[..4 * batch].to_vec(), expected.scores[..4 * batch].to_vec());
            index.search(&queries[..24 * batch], 4).assert_is(&Found { k: 4, ids, scores }, (metric, "batch", batch));
        }
    }
}

fn any_k(target: &Target) {
    let accelerator = target.open();
    for Problem { metric, rows, queries, .. } in problems(target, 12_000, 16, 2, 1) {
        let index = accelerator.index(metric, 16, &rows);
        for k in [1, 2, 31, 32, 33, 255, 256, 257, 1023, 1024, 1025, 2047, 2048, 2049, 4097, 11_999, 12_000, 12_001] {
            index.search(&queries, k).assert_is(&metric.search(16, &rows, &queries, k), metric);
        }
    }
}

fn any_layout(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    let layouts = Layout::all(&accelerator);
    for (dim, problem) in [13, 64].map(|dim| (dim, problems(target, 5_000, dim, 6, 7))) {
        for (number, &layout) in layouts.iter().enumerate() {
            let Problem { metric, rows, queries, expected, .. } = &problem[number % 4];
            let (fenced_rows, fenced_queries) = (Fenced::input(rows, dim, layout), Fenced::input(queries, dim, layout));
            let index = accelerator.index(*metric, dim, &[]);
            index.add(&fenced_rows.raw).unwrap();
            assert!(fenced_rows.read() == *rows, "the rows were changed");
            drop(fenced_rows);
            for outputs in [[layout; 2], [random.pick(&layouts), random.pick(&layouts)]] {
                let found = index.try_search(&fenced_queries.raw, 7, 0, outputs).unwrap();
                found.assert_is(expected, (metric, "dim", dim, "layout", number));
            }
            assert!(fenced_queries.read() == *queries, "the queries were changed");
        }
    }
}

fn scores_or_ids_alone(target: &Target) {
    let accelerator = target.open();
    for Problem { metric, rows, queries, expected, .. } in problems(target, 5_000, 16, 3, 5) {
        let index = accelerator.index(metric, 16, &rows);
        for device in [None, Some(&accelerator)] {
            let layout = Layout { device, ..Layout::default() };
            let (scores, ids) = (Fenced::output(3, 5, layout), Fenced::output(3, 5, layout));
            index.search_into(&host(&queries, 16), 0, &scores.raw, null()).unwrap();
            index.search_into(&host(&queries, 16), 0, null(), &ids.raw).unwrap();
            Found { k: 5, ids: ids.read(), scores: scores.read() }.assert_is(&expected, metric);
        }
    }
}

fn queries_that_are_not_finite(target: &Target) {
    let accelerator = target.open();
    for Problem { metric, rows, mut queries, .. } in problems(target, 9_000, 35, 40, 3) {
        for (query, column, value) in [(0, 0, f32::NAN), (7, 34, f32::INFINITY), (39, 32, f32::NEG_INFINITY)] {
            queries[query * 35 + column] = value;
        }
        let (index, expected) = (accelerator.index(metric, 35, &rows), metric.search(35, &rows, &queries, 3));
        for flags in [0, SIMSHEAF_SEARCH_EXACT_SCAN] {
            index.search_with(&queries, 3, flags).assert_is(&expected, (metric, "flags", flags));
            assert_eq!(index.search_with(&queries[..35], 3, flags).ids, [-1; 3]);
        }
    }
}

fn from_many_threads(target: &Target) {
    let (accelerator, start) = (&target.open(), &Barrier::new(8));
    let problems = problems(target, 8_000, 32, 9, 10);
    let indexes = problems.each_ref().map(|problem| accelerator.index(problem.metric, 32, &problem.rows));
    thread::scope(|scope| {
        for (problem, index) in problems.iter().zip(&indexes).cycle().take(8) {
            scope.spawn(move || {
                start.wait();
                (0..10).for_each(|round| problem.check(index, ("round", round)));
            });
        }
    });
}

/// Each batch has new best rows, so an answer says which adds it saw: whole ones, and all that had returned.
fn during_adds(target: &Target) {
    let (batches, batch, dim) = (24, 700, 16);
    let mut rows = target.random().uniforms(batches * batch * dim);
    rows.chunks_mut(dim).enumerate().for_each(|(row, values)| values[0] += (row / batch) as f32);
    let query = [&[1.0][..], &[0.05; 15]].concat();
    let answer = |added: usize| Metric::Dot.search(dim, &rows[..added * batch * dim], &query, 20);
    let answers: Vec<_> = (0..=batches).map(answer).collect();
    let index = target.open_with(|options| options.max_buffer_bytes = 1 << 20).index(Metric::Dot, dim, &[]);
    let start = Barrier::new(3);
    thread::scope(|scope| {
        let search = || {
            start.wait();
            for _ in 0..60 {
                let before = index.info().count as usize;
                let found = index.search(&query, 20);
                let after = index.info().count as usize;
                assert_eq!([before % batch, after % batch], [0, 0]);
                assert!(
                    answers[before / batch..=after / batch].contains(&found),
                    "{before} to {after} rows: {found:?}"
                );
            }
        };
        scope.spawn(search);
        scope.spawn(search);
        start.wait();
        rows.chunks(batch * dim).for_each(|rows| index.add(&host(rows, dim)).unwrap());
    });
    index.search(&query, 20).assert_is(&answers[batches], "at the end");
}
