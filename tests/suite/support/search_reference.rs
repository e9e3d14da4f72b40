//! Brute-force search in f64: by the documented canonical sequence, and by a naive sum.

use std::collections::HashMap;

pub use super::metric::Metric;

/// The four metrics that have kernels of their own.
pub const METRICS: [Metric; 4] = [Metric::Cosine, Metric::Dot, Metric::L2, Metric::SqL2];

/// The results of a search, k for each query.
#[derive(Debug, PartialEq)]
pub struct Found {
    pub k: usize,
    pub ids: Vec<i64>,
    pub scores: Vec<f32>,
}

impl Metric {
    /// What a score is multiplied by so that smaller is better.
    fn sign(self) -> f32 {
        if self.is_distance() { 1.0 } else { -1.0 }
    }

    /// The scores within 1 ulp and an absolute term of the plain one.
    ///
    /// Two orders of summing n terms differ by at most n 2^-52 times the sum of the terms' magnitudes. A distance's
    /// terms do not cancel, so the ulp covers that, unless the vectors are normalised first.
    fn naive(self, query: &[f32], row: &[f32]) -> std::ops::RangeInclusive<f32> {
        let (score, rounding) = (self.plain(query, row), (query.len() + 2) as f64 * f64::EPSILON);
        let absolute = match self {
            Self::Dot => {
                rounding * query.iter().zip(row).map(|(&q, &x)| (f64::from(q) * f64::from(x)).abs()).sum::<f64>()
            }
            Self::Cosine | Self::Pearson | Self::Angular | Self::Hellinger | Self::JensenShannon => rounding,
            _ => 0.0,
        };
        ((score - absolute) as f32).next_down()..=((score + absolute) as f32).next_up()
    }

    fn best(self, query: &[f32], rows: &[f32], k: usize) -> Vec<(i64, f32)> {
        let mut scored = Vec::new();
        if self.takes(query) {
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
