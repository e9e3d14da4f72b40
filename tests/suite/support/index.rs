//! An index through the C ABI.

use std::ptr::null;

use simsheaf::ffi::*;

use super::abi::{Accelerator, Handle, Outcome, call, defaults, host};
use super::fenced::{Fenced, Layout};
use super::search_reference::{Found, Metric};
use super::typed::Type;

pub type Index = Handle<simsheaf_index>;

impl Accelerator {
    pub fn try_index(&self, dim: u64, metric: u32, options: *const simsheaf_index_options) -> Outcome<Index> {
        Handle::new(simsheaf_index_destroy, |out| call!(simsheaf_index_create(self.raw(), dim, metric, options, out)))
    }

    pub fn screened_index(&self, metric: Metric, dim: usize, screen: u32, rows: &[f32]) -> Index {
        self.index_with(metric, dim, SIMSHEAF_STORAGE_AUTO, screen, rows)
    }

    pub fn typed_index(&self, metric: Metric, dim: usize, storage: Type, rows: &[f32]) -> Index {
        self.index_with(metric, dim, storage as u32, SIMSHEAF_SCREEN_AUTO, rows)
    }

    pub fn index_with(&self, metric: Metric, dim: usize, storage: u32, screen: u32, rows: &[f32]) -> Index {
        let exponent = metric.exponent();
        let options = simsheaf_index_options { storage, screen, exponent, ..defaults(simsheaf_index_options_init) };
        let index = self.try_index(dim as u64, metric as u32, &options).unwrap();
        if !rows.is_empty() {
            index.add(&host(rows, dim)).unwrap();
        }
        index
    }

    pub fn index(&self, metric: Metric, dim: usize, rows: &[f32]) -> Index {
        self.screened_index(metric, dim, SIMSHEAF_SCREEN_AUTO, rows)
    }

    /// Asserts that a search of a new index agrees with the reference.
    #[track_caller]
    pub fn check_search(&self, metric: Metric, dim: usize, rows: &[f32], queries: &[f32], k: usize) -> Found {
        let found = self.index(metric, dim, rows).search(queries, k);
        found.assert_is(&metric.search(dim, rows, queries, k), (metric, "dim", dim, "rows", rows.len() / dim));
        found
    }
}

impl Index {
    pub fn info(&self) -> simsheaf_index_info {
        let mut info = defaults(simsheaf_index_info_init);
        call!(simsheaf_index_get_info(self.raw(), &mut info)).unwrap();
        info
    }

    pub fn add(&self, rows: *const simsheaf_array) -> Outcome {
        call!(simsheaf_index_add(self.raw(), rows, null(), null()))
    }

    pub fn search_into(
        &self,
        queries: *const simsheaf_array,
        flags: u64,
        scores: *const simsheaf_array,
        ids: *const simsheaf_array,
    ) -> Outcome {
        let options = simsheaf_search_options { flags, ..defaults(simsheaf_search_options_init) };
        call!(simsheaf_index_search(self.raw(), queries, &options, scores, ids, null()))
    }

    /// Searches into fenced outputs: `layouts` are those of the scores and of the ids.
    pub fn try_search(&self, queries: &simsheaf_array, k: usize, flags: u64, layouts: [Layout; 2]) -> Outcome<Found> {
        let count = queries.rows as usize;
        let (scores, ids) = (Fenced::output(count, k, layouts[0]), Fenced::output(count, k, layouts[1]));
        let outcome = self.search_into(queries, flags, &scores.raw, &ids.raw);
        let found = Found { k, ids: ids.read(), scores: scores.read() };
        outcome.map(|()| found)
    }

    pub fn search_with(&self, queries: &[f32], k: usize, flags: u64) -> Found {
        self.try_search(&host(queries, self.info().dim as usize), k, flags, Default::default()).unwrap()
    }

    /// Holds a screened search and an exact scan to the reference over `rows`, the values that the index has stored.
    #[track_caller]
    pub fn check(&self, metric: Metric, rows: &[f32], queries: &[f32], k: usize) {
        let simsheaf_index_info { dim, count, storage, .. } = self.info();
        let expected = metric.search(dim as usize, rows, queries, k);
        for flags in [0, SIMSHEAF_SEARCH_EXACT_SCAN] {
            let context = (metric, "storage", storage, "dim", dim, "rows", count, "flags", flags);
            self.search_with(queries, k, flags).assert_is(&expected, context);
        }
    }

    pub fn search(&self, queries: &[f32], k: usize) -> Found {
        self.search_with(queries, k, 0)
    }
}
