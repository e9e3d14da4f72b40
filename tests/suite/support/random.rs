//! Seeded numbers, the kinds of data that strain a screen, and the runner of properties.

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// SplitMix64.
pub struct Random(pub u64);

#[derive(Clone, Copy, Debug)]
pub enum Distribution {
    Gaussian,
    /// A few centres, with a spread of 1e-1 to 1e-6 around each.
    Clustered,
    /// A common offset of up to 1e6 times the spread.
    Offset,
    /// Cauchy values, so one value often sets a row's scale.
    HeavyTailed,
    /// Copies of a few rows, some moved by an ulp.
    Duplicated,
    /// Mostly zeros, with small integers: many exact ties, and zero rows.
    Integers,
    /// One magnitude for all rows, from 1e-38 to 1e38.
    Scaled,
    Subnormal,
    /// Each row has a magnitude of its own.
    MixedRows,
    /// Each value has a magnitude of its own.
    MixedValues,
}

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    pub fn below(&mut self, end: usize) -> usize {
        ((u128::from(self.bits()) * end as u128) >> 64) as usize
    }

    pub fn coin(&mut self) -> bool {
        self.below(2) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).rev().for_each(|last| items.swap(last, self.below(last + 1)));
    }

    /// In (0, 1].
    pub fn unit(&mut self) -> f32 {
        (self.below(1 << 24) + 1) as f32 / (1 << 24) as f32
    }

    /// In (-1, 1].
    pub fn uniforms(&mut self, len: usize) -> Vec<f32> {
        (0..len).map(|_| 2.0 * self.unit() - 1.0).collect()
    }

    pub fn gaussian(&mut self) -> f32 {
        (-2.0 * self.unit().ln()).sqrt() * (std::f32::consts::TAU * self.unit()).cos()
    }

    pub fn gaussians(&mut self, len: usize) -> Vec<f32> {
        (0..len).map(|_| self.gaussian()).collect()
    }

    /// `count` finite rows of `dim` values.
    pub fn rows(&mut self, distribution: Distribution, count: usize, dim: usize) -> Vec<f32> {
        let centre_count = self.pick(&[1, 3, 20, 200]);
        let centres = self.gaussians(centre_count * dim);
        let spread = self.pick(&[1e-1, 1e-2, 1e-4, 1e-6]);
        let scale = self.pick(&[1e-38, 1e-30, 1e-23, 1e-19, 1e-10, 1e10, 1e18, 1e19, 1e30, 1e38]);
        let magnitudes: Vec<_> = (-44..=38).map(|exponent| 10f64.powi(exponent) as f32).collect();
        let mut rows = Vec::with_capacity(count * dim);
        for _ in 0..count {
            let centre = &centres[self.below(centre_count) * dim..][..dim];
            let (magnitude, moved) = (self.pick(&magnitudes), self.below(4 * dim));
            rows.extend((0..dim).map(|column| {
                let value = match distribution {
                    Distribution::Gaussian => self.gaussian(),
                    Distribution::Clustered => centre[column] + spread * self.gaussian(),
                    Distribution::Offset => centres[column] / spread + self.gaussian(),
                    Distribution::HeavyTailed => (std::f32::consts::PI * self.unit()).tan(),
                    Distribution::Duplicated if column == moved => centre[column].next_up(),
                    Distribution::Duplicated => centre[column],
                    Distribution::Integers => self.pick(&[0.0, 0.0, 0.0, 0.0, -0.0, 1.0, -1.0, 2.0]),
                    Distribution::Scaled => scale * self.gaussian(),
                    Distribution::Subnormal => 1e-38 * spread * self.gaussian(),
                    Distribution::MixedRows => magnitude * self.gaussian(),
                    Distribution::MixedValues => self.pick(&magnitudes) * self.gaussian(),
                };
                value.clamp(f32::MIN, f32::MAX)
            }));
        }
        rows
    }

    /// Runs `test` on `cases` values of `strategy`, and reports the smallest failing one that it finds.
    pub fn property<S: Strategy>(mut self, cases: u32, strategy: S, test: impl Fn(S::Value)) {
        let config = Config { cases, failure_persistence: None, max_shrink_iters: 16, ..Config::default() };
        let seed = [(); 4].map(|()| self.bits());
        let rng = TestRng::from_seed(RngAlgorithm::ChaCha, bytemuck::cast_slice(&seed));
        let result = TestRunner::new_with_rng(config, rng).run(&strategy, |value| {
            test(value);
            Ok(())
        });
        result.unwrap_or_else(|failure| panic!("{failure}"));
    }
}
