//! Brute-force search in f64: by the documented canonical sequence, and by a naive sum.

use std::collections::HashMap;

use simsheaf::ffi::*;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
pub enum Metric {
    Cosine = SIMSHEAF_METRIC_COSINE,
    Dot = SIMSHEAF_METRIC_DOT,
    L2 = SIMSHEAF_METRIC_L2,
    SqL2 = SIMSHEAF_METRIC_SQL2,
}

pub const METRICS: [Metric; 4] = [Metric::Cosine, Metric::Dot, Metric::L2, Metric::SqL2];

/// The results of a search, k for each query.
#[derive(Debug, PartialEq)]
pub struct Found {
    pub k: usize,
    pub ids: Vec<i64>,
    pub scores: Vec<f32>,
}

/// Element i goes to lane i % 32, and the lanes are folded by halves.
fn canonical_sum(left: &[f32], right: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut lanes = [0.0; 32];
    for (left, right) in left.chunks(32).zip(right.chunks(32)) {
        for ((lane, &a), &b) in lanes.iter_mut().zip(left).zip(right) {
            *lane += term(a.into(), b.into());
        }
    }
    for half in [16, 8, 4, 2, 1] {
        (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
    }
    lanes[0]
}

impl Metric {
    /// What a score is multiplied by so that smaller is better.
    fn sign(self) -> f32 {
        if matches!(self, Self::Cosine | Self::Dot) { -1.0 } else { 1.0 }
    }

    pub fn canonical(self, query: &[f32], row: &[f32]) -> f32 {
        let dot = |left, right| canonical_sum(left, right, |a, b| a * b);
        let square_distance = || canonical_sum(query, row, |a, b| (a - b) * (a - b));
        let score = match self {
            Self::Cosine => match dot(query, query) * dot(row, row) {
                0.0 => 0.0,
                squares => (dot(query, row) / squares.sqrt()).clamp(-1.0, 1.0),
            },
            Self::Dot => dot(query, row),
            Self::L2 => square_distance().sqrt(),
            Self::SqL2 => square_distance(),
        } as f32;
        if score == 0.0 { 0.0 } else { score }
    }

    /// The scores within 1 ulp and an absolute term of a sequential sum.
    ///
    /// Two orders of summing n terms differ by at most n 2^-52 times the sum of the terms' magnitudes. A distance's
    /// terms do not cancel, so the ulp covers that.
    fn naive(self, query: &[f32], row: &[f32]) -> std::ops::RangeInclusive<f32> {
        let sum =
            |term: fn(f64, f64) -> f64| query.iter().zip(row).map(|(&q, &x)| term(q.into(), x.into())).sum::<f64>();
        let (score, magnitude) = match self {
            Self::Cosine => match sum(|q, _| q * q).sqrt() * sum(|_, x| x * x).sqrt() {
                0.0 => (0.0, 0.0),
                norms => (sum(|q, x| q * x) / norms, sum(|q, x| (q * x).abs()) / norms),
            },
            Self::Dot => (sum(|q, x| q * x), sum(|q, x| (q * x).abs())),
            Self::L2 => (sum(|q, x| (q - x).powi(2)).sqrt(), 0.0),
            Self::SqL2 => (sum(|q, x| (q - x).powi(2)), 0.0),
        };
        let absolute = query.len() as f64 * f64::EPSILON * magnitude;
        ((score - absolute) as f32).next_down()..=((score + absolute) as f32).next_up()
    }

    fn best(self, query: &[f32], rows: &[f32], k: usize) -> Vec<(i64, f32)> {
        let mut scored = Vec::new();
        if query.iter().all(|value| value.is_finite()) {
            scored.extend((0..).zip(rows.chunks(query.len()).map(|row| self.canonical(query, row))));
        }
        let order =
            |a: &(i64, f32), b: &(i64, f32)| (self.sign() * a.1).total_cmp(&(self.sign() * b.1)).then(a.0.cmp(&b.0));
        if k < scored.len() {
            scored.select_nth_unstable_by(k, order);
            scored.truncate(k);
        }
        scored.sort_unstable_by(order);
        for &(id, score) in &scored {
            let range = self.naive(query, &rows[id as usize * query.len()..][..query.len()]);
            assert!(range.contains(&score), "{self:?}, row {id}: the canonical {score:e} is outside {range:?}");
        }
        scored.resize(k, (-1, self.sign() * f32::INFINITY));
        scored
    }

    /// What a search must return. Every score in it has been held against the naive sum as well.
    pub fn search(self, dim: usize, rows: &[f32], queries: &[f32], k: usize) -> Found {
        let mut known = HashMap::<&[u32], _>::new();
        let mut slots = Vec::new();
        for query in queries.chunks(dim) {
            slots.extend_from_slice(
                known.entry(bytemuck::cast_slice(query)).or_insert_with(|| self.best(query, rows, k)),
            );
        }
        let (ids, scores) = slots.into_iter().unzip();
        Found { k, ids, scores }
    }
}

impl Found {
    /// Asserts that ids and scores have the bits of `expected`.
    #[track_caller]
    pub fn assert_is(&self, expected: &Self, context: impl std::fmt::Debug) {
        assert_eq!((self.ids.len(), self.scores.len()), (expected.ids.len(), expected.scores.len()), "{context:?}");
        for slot in 0..self.ids.len() {
            let [got, wanted] = [self, expected].map(|found| (found.ids[slot], found.scores[slot]));
            let (query, rank) = (slot / self.k, slot % self.k);
            let same = got.0 == wanted.0 && got.1.to_bits() == wanted.1.to_bits();
            assert!(same, "{context:?}: query {query}, rank {rank} of {} is {got:?}; expected {wanted:?}", self.k);
        }
    }
}
