//! One small search with a known answer, for cases about when and where work runs.

use simsheaf::ffi::*;

use super::abi::{Accelerator, host};
use super::fenced::{Fenced, Layout};
use super::index::Index;
use super::search_reference::{Found, Metric::L2};
use super::stream::Queued;
use super::target::Target;

pub const DIM: usize = 32;
pub const ROWS: usize = 3_000;
pub const QUERIES: usize = 9;
pub const K: usize = 5;

pub struct Sample {
    pub rows: Vec<f32>,
    pub queries: Vec<f32>,
    pub expected: Found,
    pub index: Index,
}

/// The two outputs of a search.
pub struct Results(Fenced<f32>, Fenced<i64>);

impl Sample {
    pub fn new(target: &Target, accelerator: &Accelerator) -> Self {
        let mut random = target.random();
        let (rows, queries) = (random.uniforms(ROWS * DIM), random.uniforms(QUERIES * DIM));
        Self { expected: L2.search(DIM, &rows, &queries, K), index: accelerator.index(L2, DIM, &rows), rows, queries }
    }

    /// Queues the search, from and to the host.
    #[track_caller]
    pub fn search(&self, queued: Queued) -> Results {
        let results = Results::new(QUERIES, K, Layout::default());
        queued.search(&self.index, &host(&self.queries, DIM), results.arrays()).unwrap();
        results
    }

    #[track_caller]
    pub fn check(&self, results: &Results) {
        results.found().assert_is(&self.expected, ());
    }
}

impl Results {
    pub fn new(queries: usize, k: usize, layout: Layout) -> Self {
        Self(Fenced::output(queries, k, layout), Fenced::output(queries, k, layout))
    }

    pub fn arrays(&self) -> [simsheaf_array; 2] {
        [self.0.raw, self.1.raw]
    }

    pub fn found(&self) -> Found {
        Found { k: self.0.raw.cols as usize, scores: self.0.read(), ids: self.1.read() }
    }

    pub fn is_unwritten(&self) -> bool {
        self.0.is_unwritten() && self.1.is_unwritten()
    }
}
