//! Searches of a sharded index: the shards side by side, and then the merge on the host.

use rayon::prelude::*;

use super::shards::{Shards, on_each};
use crate::core::alloc;
use crate::core::dtype::Dtype;
use crate::core::error::Result;
use crate::group::merge::Results;
use crate::runtime::{Accelerator, Array, HostCopy, Launch};
use crate::similarity::{Filter, RangeSearch, Ranked, Search, View};

/// What a batch of queries and all its lists take on the host, unless that is one query.
const BATCH_BYTES: usize = 128 << 20;
const SLOT_BYTES: usize = size_of::<f32>() + size_of::<i64>();
/// The slots that are worth a task of their own to merge.
const MERGE_GRAIN: usize = 1 << 15;

/// What one search may find in each shard.
struct Views<'a> {
    shards: &'a Shards,
    views: Vec<View>,
}

/// Space on the host for a search's results, at first empty slots.
struct Lists {
    results: Results,
    scores: Vec<f32>,
    ids: Vec<i64>,
}

impl Lists {
    /// `slots` is not 0.
    fn new(queries: usize, slots: usize, worst: f32) -> Result<Self> {
        let (mut scores, mut ids) = (alloc::filled(worst, queries * slots)?, alloc::filled(-1, queries * slots)?);
        // SAFETY: the memory lasts as long as the arrays, and does not move with its vectors.
        let results = unsafe {
            let scores = Array::of("scores", Dtype::F32, slots, &raw mut scores[..])?;
            Results { scores, ids: Array::of("ids", Dtype::I64, slots, &raw mut ids[..])? }
        };
        Ok(Self { results, scores, ids })
    }

    fn slice(&self, start: usize, count: usize) -> Results {
        Results { scores: self.results.scores.slice(start, count), ids: self.results.ids.slice(start, count) }
    }
}

impl Shards {
    pub fn search(&self, search: &Search, filter: Option<&Filter>, launch: &Launch) -> Result<()> {
        self.first().check_vectors(&search.queries)?;
        search.slots()?;
        launch.change(self.first().accelerator(), || self.views(filter, search.queries.rows())?.search(search))
    }

    pub fn search_range(
        &self,
        search: &RangeSearch,
        filter: Option<&Filter>,
        total: &mut usize,
        launch: &Launch,
    ) -> Result<()> {
        let first = self.first();
        first.check_vectors(&search.queries)?;
        launch.change(first.accelerator(), || search.run(first, &self.views(filter, search.queries.rows())?, total))
    }

    fn views(&self, filter: Option<&Filter>, queries: usize) -> Result<Views<'_>> {
        let parts = self.indexes.iter().zip(self.snapshot().versions);
        let views = parts.map(|(index, version)| View::new(index.accelerator(), version, filter, queries));
        Ok(Views { shards: self, views: views.collect::<Result<_>>()? })
    }
}

impl Ranked for Views<'_> {
    fn accelerators(&self) -> impl Iterator<Item = &Accelerator> {
        self.shards.indexes.iter().map(|index| index.accelerator())
    }

    fn rows(&self) -> usize {
        self.views.iter().map(View::len).sum()
    }

    fn without(&self, ids: &[i64]) -> Result<Self> {
        let views =
            self.views.iter().zip(self.accelerators()).map(|(view, accelerator)| view.without(accelerator, ids));
        Ok(Self { shards: self.shards, views: views.collect::<Result<_>>()? })
    }

    fn search(&self, search: &Search) -> Result<()> {
        let (accelerator, queries, slots) = (self.shards.first().accelerator(), &search.queries, search.slots()?);
        if queries.rows() == 0 || slots == 0 {
            return Ok(());
        }
        let excluded =
            search.excluded.as_ref().map(|ids| accelerator.run(|work| work.host_values::<i64>(ids))).transpose()?;
        let all_slots = self.views.iter().map(|view| view.len().min(slots)).sum::<usize>() + slots;
        let query_bytes =
            all_slots.saturating_mul(SLOT_BYTES).saturating_add(queries.dtype().row_bytes(queries.cols()));
        let batch = (BATCH_BYTES / query_bytes).max(1);
        (0..queries.rows()).step_by(batch).try_for_each(|start| {
            let count = batch.min(queries.rows() - start);
            let queries = HostCopy::of(accelerator, &queries.slice(start, count))?;
            // SAFETY: the array is only read, and is dropped before the ids.
            let own = |ids: &[i64]| unsafe { Array::of("options.exclude_ids", Dtype::I64, 1, &ids[start..][..count]) };
            let excluded = excluded.as_deref().map(own).transpose()?;
            // SAFETY: the search is dropped before the copy.
            let (queries, scores, ids) = (unsafe { queries.array() }.clone(), None, None);
            let best = self.best(&Search { queries, excluded, scores, ids, ..*search }, slots)?;
            // SAFETY: the lists outlive the work.
            accelerator.run(|work| unsafe {
                search.scores.iter().try_for_each(|scores| work.put(&best.scores, scores, start * slots))?;
                search.ids.iter().try_for_each(|ids| work.put(&best.ids, ids, start * slots))
            })
        })
    }
}

impl Views<'_> {
    /// Answers a search that has its inputs on the host, and no outputs.
    fn best(&self, search: &Search, slots: usize) -> Result<Lists> {
        let (first, count) = (self.shards.first(), search.queries.rows());
        let metric = first.metric();
        let found = on_each(first, self.views.iter().enumerate().filter(|(_, view)| view.len() > 0), |shard, view| {
            let lists = Lists::new(count, slots.min(view.len()), metric.worst())?;
            let (Results { scores, ids }, accelerator) =
                (lists.slice(0, count), self.shards.indexes[shard].accelerator());
            let (queries, excluded) = (search.queries.clone(), search.excluded.clone());
            let search = Search { queries, excluded, scores: Some(scores), ids: Some(ids), ..*search };
            search.run(accelerator, view.clone(), &Launch::default()).map(|()| lists)
        })?;
        let (best, step) = (Lists::new(count, slots, metric.worst())?, (MERGE_GRAIN / slots).max(1));
        let merge = |start: usize| {
            let part = |lists: &Lists| lists.slice(start, step.min(count - start));
            found.iter().try_for_each(|lists| part(&best).merge_checked(metric, &part(lists)))
        };
        if count <= step {
            merge(0)?;
        } else {
            first.accelerator().threads().install(|| (0..count).into_par_iter().step_by(step).try_for_each(merge))?;
        }
        Ok(best)
    }
}
