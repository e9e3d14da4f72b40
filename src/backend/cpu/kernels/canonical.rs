//! The canonical score of any metric and type, compiled once for each kernel set.

use super::Kernels;
use crate::core::metric::{Metric, Prepared};
use crate::core::vector::Vector;

impl Kernels {
    /// [`Metric::prepare`].
    #[inline(never)]
    pub fn prepare(self, metric: Metric, vector: Vector) -> Prepared {
        let mut prepared = Prepared::AS_IT_IS;
        self.vectorised(
            #[inline(always)]
            || prepared = metric.prepare(vector),
        );
        prepared
    }

    /// [`Metric::score`].
    #[inline(never)]
    pub fn score(self, metric: Metric, power: f64, query: (Vector, &Prepared), row: (Vector, &Prepared)) -> f32 {
        let mut score = 0.0;
        self.vectorised(
            #[inline(always)]
            || score = metric.score(power, query, row),
        );
        score
    }
}
