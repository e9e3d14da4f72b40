//! The search for one query, as a task.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::outputs::{Found, Outputs, on_host};
use crate::backend::resident_ops::SearchTask;
use crate::core::alloc;
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure};
use crate::core::metric::{Metric, Prepared, square_norm};
use crate::core::stored::Stored;
use crate::core::vector::Vector;
use crate::runtime::{Accelerator, Array, Launch};
use crate::similarity::{Filter, Index, Search, View};

/// A search that has been checked, with the index as it was then.
pub struct Checked<'a> {
    pub view: View,
    pub query: Cow<'a, [f32]>,
    slots: usize,
    excluded: Option<i64>,
    exact_scan: bool,
}

impl<'a> Checked<'a> {
    pub fn new(
        accelerator: &Accelerator,
        index: &Index,
        search: &'a Search,
        filter: Option<&Filter>,
    ) -> Result<(Self, Outputs)> {
        let (own, rows) = (std::ptr::eq(index.accelerator(), accelerator), search.queries.rows());
        ensure!(own, InvalidArgument, "index is another accelerator's; expected one of the resident object's");
        ensure!(rows == 1, InvalidArgument, "query.rows is {rows}; expected 1");
        index.check_vectors(&search.queries)?;
        let (slots, scores, ids) = (search.slots()?, on_host(&search.scores)?, on_host(&search.ids)?);
        let excluded = on_host(&search.excluded)?.map(|ids| ids.host_values().map(|ids| ids[0])).transpose()?;
        let (query, view) = (widen(&search.queries)?, View::new(accelerator, index.snapshot(), filter, 1)?);
        let outputs = Outputs::Search { metric: index.metric(), slots, scores, ids };
        Ok((Self { view, query, slots, excluded, exact_scan: search.exact_scan }, outputs))
    }

    /// The task for a kernel with that many blocks, if it costs less than `budget`. The host prepares the query, which
    /// it does several times sooner than a block would.
    pub fn for_kernel(&self, blocks: usize, budget: usize) -> Option<SearchTask> {
        let mut index = self.view.small(self.slots, budget)?.shared_by(blocks);
        let allowed = index.format.query_values();
        if !self.query.iter().fold(true, |all, &value| all & allowed.has(value)) {
            index.count = 0;
        }
        let prepared = match index.format.metric {
            Metric::Cosine => Prepared::unit(0.0, square_norm(&self.query)),
            metric => metric.prepare(Vector::of(&self.query)),
        };
        Some(SearchTask { index, prepared, excluded: self.excluded.unwrap_or(-1), epoch: self.view.epoch() })
    }

    /// An ordinary search. It touches none of the caller's memory, as the caller may have stopped waiting.
    pub fn for_worker(
        self,
        accelerator: Arc<Accelerator>,
    ) -> Result<impl FnOnce(&AtomicBool) -> Result<Found> + use<>> {
        let Self { view, query, slots, excluded, exact_scan } = self;
        let query = match query {
            Cow::Borrowed(values) => alloc::collect(values.iter().copied())?,
            Cow::Owned(values) => values,
        };
        Ok(move |_: &AtomicBool| {
            let mut found =
                Found { scores: alloc::filled(0.0, slots)?, numbers: alloc::filled(0, slots)?, count: slots };
            if slots == 0 {
                return Ok(found);
            }
            // SAFETY: all four outlive the search, which returns when it is done.
            let search = unsafe {
                let one = |id| Array::of("exclude_ids", Dtype::I64, 1, std::slice::from_ref(id));
                Search {
                    queries: Array::of("query", Dtype::F32, query.len(), &query[..])?,
                    scores: Some(Array::of("scores", Dtype::F32, slots, &raw mut found.scores[..])?),
                    ids: Some(Array::of("ids", Dtype::I64, slots, &raw mut found.numbers[..])?),
                    excluded: excluded.as_ref().map(one).transpose()?,
                    exact_scan,
                    least: f32::NEG_INFINITY,
                }
            };
            search.run(&accelerator, view, &Launch::default()).map(|()| found)
        })
    }
}

/// The query's values, as a search takes them.
fn widen(query: &Array) -> Result<Cow<'_, [f32]>> {
    query.expect_on_host()?;
    match query.dtype() {
        Dtype::F32 => query.host_values(),
        Dtype::F64 => alloc::collect(query.host_values::<f64>()?.iter().map(|&value| value as f32)).map(Cow::Owned),
        dtype => {
            let (bytes, mut values) = (dtype.row_bytes(query.cols()), alloc::filled(0.0, query.cols())?);
            // Words, so that the values are aligned.
            let mut words = alloc::filled(0u32, bytes.div_ceil(size_of::<u32>()))?;
            query.read_row(0, &mut bytemuck::cast_slice_mut::<u32, u8>(&mut words)[..bytes]);
            Stored::nearest(dtype).widen(bytemuck::cast_slice(&words), &mut values);
            Ok(Cow::Owned(values))
        }
    }
}
