//! `simsheaf_similarity` over the C ABI, and the manual's tolerances.

use std::fmt::Debug;
use std::ptr::null;

use simsheaf::ffi::*;

use crate::support::abi::{Accelerator, Outcome, call, defaults, host};
use crate::support::fenced::{Fenced, Layout};
use crate::support::metric::Metric::{self, *};
use crate::support::typed::Type;

/// Enough vectors on each side, and values in each, for every backend to take them as a matrix.
pub const MANY: usize = 51;

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub metric: Metric,
    pub exponent: f64,
    pub precision: u32,
    /// Of the queries and of the rows.
    pub types: [Type; 2],
}

impl Call {
    pub fn of(metric: Metric) -> Self {
        Self { metric, exponent: metric.exponent(), precision: SIMSHEAF_PRECISION_AUTO, types: [Type::F32; 2] }
    }

    pub fn typed(self, both: Type) -> Self {
        Self { types: [both; 2], ..self }
    }

    pub fn half(self) -> Self {
        Self { precision: SIMSHEAF_PRECISION_HALF, ..self }
    }

    pub fn launch(
        self,
        accelerator: &Accelerator,
        [queries, rows, scores]: [&simsheaf_array; 3],
        launch: *const simsheaf_launch,
    ) -> Outcome {
        let Self { exponent, precision, .. } = self;
        let options = simsheaf_similarity_options { exponent, precision, ..defaults(simsheaf_similarity_options_init) };
        call!(simsheaf_similarity(accelerator.raw(), queries, rows, self.metric as u32, &options, scores, launch))
    }

    pub fn run(self, accelerator: &Accelerator, arrays: [&simsheaf_array; 3]) -> Outcome {
        self.launch(accelerator, arrays, null())
    }

    /// The scores, with the queries, rows and scores laid out as given.
    pub fn laid_out(self, accelerator: &Accelerator, dim: usize, sides: [&[f32]; 2], layouts: [Layout; 3]) -> Vec<f32> {
        let [queries, rows] = [0, 1].map(|side| self.types[side].array(sides[side], dim, layouts[side]));
        let scores = Fenced::output(sides[0].len() / dim, sides[1].len() / dim, layouts[2]);
        self.run(accelerator, [&queries.raw, &rows.raw, &scores.raw]).unwrap();
        scores.read()
    }

    pub fn scores(self, accelerator: &Accelerator, dim: usize, sides: [&[f32]; 2]) -> Vec<f32> {
        if self.types != [Type::F32; 2] {
            return self.laid_out(accelerator, dim, sides, Default::default());
        }
        // Large arrays are too slow to fence.
        let scores = Fenced::output(sides[0].len() / dim, sides[1].len() / dim, Layout::default());
        self.run(accelerator, [&host(sides[0], dim), &host(sides[1], dim), &scores.raw]).unwrap();
        scores.read()
    }

    /// Computes the scores, asserts that they are right, and gives them.
    #[track_caller]
    pub fn check(self, accelerator: &Accelerator, dim: usize, sides: [&[f32]; 2], context: impl Debug) -> Vec<f32> {
        let scores = self.scores(accelerator, dim, sides);
        self.assert_right(dim, sides, &scores, context);
        scores
    }

    /// Checks a few vectors as they are, and then repeated until there are many. Gives both sets of their scores.
    #[track_caller]
    pub fn check_few_and_many(self, accelerator: &Accelerator, dim: usize, sides: [&[f32]; 2]) -> [Vec<f32>; 2] {
        let (expected, counts) = (self.expected(dim, sides), sides.map(|side| side.len() / dim));
        [1, MANY].map(|least| {
            let [queries, rows] = [0, 1].map(|side| sides[side].repeat(least.div_ceil(counts[side])));
            let (scores, width) = (self.scores(accelerator, dim, [&queries, &rows]), rows.len() / dim);
            for (pair, &score) in scores.iter().enumerate() {
                let (query, row) = (pair / width % counts[0], pair % counts[1]);
                expected[query * counts[1] + row].assert_has(score, (self, dim, least, query, row));
            }
            scores.chunks(width).take(counts[0]).flat_map(|scores| &scores[..counts[1]]).copied().collect()
        })
    }

    #[track_caller]
    pub fn assert_right(self, dim: usize, sides: [&[f32]; 2], scores: &[f32], context: impl Debug) {
        let (expected, shape) = (self.expected(dim, sides), sides.map(|side| side.len() / dim));
        assert_eq!(scores.len(), expected.len());
        for (pair, (&score, range)) in scores.iter().zip(expected).enumerate() {
            range.assert_has(score, (self, &context, shape, dim, (pair / shape[1], pair % shape[1])));
        }
    }

    fn expected(self, dim: usize, [queries, rows]: [&[f32]; 2]) -> Vec<Range> {
        queries.chunks(dim).flat_map(|query| rows.chunks(dim).map(move |row| self.range(query, row))).collect()
    }

    pub fn range(self, query: &[f32], row: &[f32]) -> Range {
        let exact = self.metric.plain_with(self.exponent, query, row);
        let half = self.precision == SIMSHEAF_PRECISION_HALF;
        let (product, distance) = if half { (4e-3, 2e-2) } else { (1e-5, 1e-4) };
        let integers = self.types == [Type::I8; 2] || self.types == [Type::U8; 2];
        let error = match self.metric {
            _ if exact.is_nan() || exact.is_infinite() => return Range(exact, exact),
            Dot if integers && !half => return Range((exact as f32).into(), (exact as f32).into()),
            Dot => product * (Dot.plain(query, query) * Dot.plain(row, row)).sqrt(),
            Cosine | Pearson => return Range((exact - product).max(-1.0), (exact + product).min(1.0)),
            _ if query == row => return Range(0.0, 0.0),
            Angular | Hellinger | JensenShannon => distance * exact + 1e-5,
            _ => distance * exact,
        } + f64::from(f32::MIN_POSITIVE);
        Range(if self.metric == Dot { exact - error } else { (exact - error).max(0.0) }, exact + error)
    }
}

/// The least and the most that a score may be, or NaN.
#[derive(Clone, Copy, Debug)]
pub struct Range(f64, f64);

impl Range {
    #[track_caller]
    pub fn assert_has(self, score: f32, context: impl Debug) {
        let right = match score {
            f32::INFINITY => self.1 > f32::MAX.into(),
            f32::NEG_INFINITY => self.0 < f32::MIN.into(),
            _ if score.is_nan() => self.0.is_nan(),
            _ => (self.0..=self.1).contains(&score.into()),
        };
        assert!(right, "the score is {score:e}; expected {:e} to {:e}: {context:?}", self.0, self.1);
    }
}
