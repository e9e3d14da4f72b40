//! The index: a list of segments that searches share and that an add replaces whole.

use std::sync::Arc;

use parking_lot::Mutex;

use super::search::Search;
use super::segment::{Segment, Storage};
use crate::backend::search_ops::Format;
use crate::backend::{MAX_DIM, MAX_ROWS};
use crate::core::bound;
use crate::core::dtype::Dtype;
use crate::core::error::{Kind, Result, ensure};
use crate::core::metric::Metric;
use crate::core::stored::Stored;
use crate::runtime::{Accelerator, Array, Launch, Screen};
use crate::sync::Deadline;

pub struct Index {
    storage: Storage,
    segment_rows: usize,
    /// The current version. The lock is held only to clone or swap it, so searches and adds never wait for each other.
    segments: Mutex<Arc<[Segment]>>,
    /// Held throughout an add.
    writer: Mutex<()>,
    accelerator: Arc<Accelerator>,
}

pub struct Summary {
    pub dim: usize,
    pub count: usize,
    pub memory_bytes: usize,
    pub metric: Metric,
    pub screen: Screen,
    pub storage: Dtype,
}

impl Index {
    /// With no `dtype` or `screen` it takes the accelerator's default, and failing that the screen that suits `dim`.
    pub fn new(
        accelerator: Arc<Accelerator>,
        dim: usize,
        metric: Metric,
        dtype: Option<Dtype>,
        screen: Option<Screen>,
    ) -> Result<Arc<Self>> {
        ensure!(dim > 0, InvalidArgument, "dim is 0; expected at least 1");
        ensure!(dim <= MAX_DIM, Limit, "dim is {dim}; the limit is {MAX_DIM}");
        let dtype = dtype.unwrap_or(accelerator.settings().storage);
        let stored = Stored::of(dtype).map_err(|error| error.at("options.storage"))?;
        let max_block = accelerator.settings().max_buffer_bytes;
        let code_dim = dim.next_multiple_of(accelerator.device().search_shape().code_align);
        let format = Format { metric, dim: dim as u32, code_dim: code_dim as u32, stored };
        let mut storage = Storage { format, screened: true, max_block };
        storage.screened = match screen.or(accelerator.settings().screen) {
            Some(screen) => screen == Screen::Int8,
            None => dim <= bound::MAX_DIM && storage.max_rows() > 0,
        };
        let screenable = !storage.screened || dim <= bound::MAX_DIM;
        ensure!(screenable, Unsupported, "dim is {dim}; the int8 screen takes at most {}", bound::MAX_DIM);
        let segment_rows = storage.max_rows();
        ensure!(segment_rows > 0, Limit, "dim is {dim}; such rows do not fit in max_buffer_bytes, {max_block}");
        Ok(Arc::new(Self { storage, segment_rows, segments: Mutex::default(), writer: Mutex::default(), accelerator }))
    }

    pub(super) fn snapshot(&self) -> Arc<[Segment]> {
        self.segments.lock().clone()
    }

    #[cfg(test)]
    pub(super) fn format(&self) -> Format {
        self.storage.format
    }

    pub fn summary(&self) -> Summary {
        let segments = self.snapshot();
        Summary {
            dim: self.storage.format.dim as usize,
            count: segments.last().map_or(0, Segment::end_row),
            memory_bytes: segments.iter().map(Segment::memory_bytes).sum(),
            metric: self.storage.format.metric,
            screen: if self.storage.screened { Screen::Int8 } else { Screen::None },
            storage: self.storage.format.stored.dtype(),
        }
    }

    fn check_vectors(&self, vectors: &Array) -> Result<()> {
        let (cols, dim) = (vectors.cols(), self.storage.format.dim as usize);
        ensure!(cols == dim, InvalidArgument, "{}.cols is {cols}; expected the index's dim, {dim}", vectors.name());
        vectors.expect_dtype(&[Dtype::F32])
    }

    pub fn add(&self, rows: &Array, launch: &Launch) -> Result<()> {
        self.check_vectors(rows)?;
        launch.change(&self.accelerator, || self.append(rows))
    }

    fn append(&self, rows: &Array) -> Result<()> {
        let writing = match self.accelerator.deadline().and_then(Deadline::instant) {
            Some(end) => self.writer.try_lock_until(end),
            None => Some(self.writer.lock()),
        };
        ensure!(
            writing.is_some(),
            Timeout,
            "the accelerator's operation timeout passed while another add had the index"
        );
        let before = self.snapshot();
        let (count, adding) = (before.last().map_or(0, Segment::end_row), rows.rows());
        ensure!(
            adding <= MAX_ROWS - count,
            Limit,
            "rows has {adding} rows and the index {count}; the limit is {MAX_ROWS}"
        );
        let limit = self.accelerator.settings().memory_limit;
        let bytes = (count + adding) * self.storage.format.row_bytes();
        ensure!(
            bytes <= limit,
            OutOfMemory,
            "the rows would take {bytes} bytes; the accelerator's memory limit is {limit}"
        );

        // Growing the last segment holds two copies of it for a while. Where there is no room for that, it is left as it is.
        let after = match self.appended(&before, rows, true) {
            Err(error) if error.kind == Kind::OutOfMemory && !before.is_empty() => self.appended(&before, rows, false),
            result => result,
        }?;
        *self.segments.lock() = after.into();
        Ok(())
    }

    /// The segments with `rows` after them. The caller holds the writer's lock.
    fn appended(&self, before: &[Segment], rows: &Array, grow_last: bool) -> Result<Vec<Segment>> {
        let mut segments = before.to_vec();
        self.accelerator.run(|work| {
            let mut done = 0;
            while done < rows.rows() {
                let open = segments.pop_if(|last| grow_last && last.count() < self.segment_rows);
                let open = open.unwrap_or_else(|| Segment::starting_at(segments.last().map_or(0, Segment::end_row)));
                let part = rows.slice(done, (rows.rows() - done).min(self.segment_rows - open.count()));
                // SAFETY: `before` keeps the open segment's blocks, and the writer's lock is held.
                segments.push(unsafe { open.append(work, self.storage, self.segment_rows, &part, done) }?);
                done += part.rows();
            }
            Ok(())
        })?;
        Ok(segments)
    }

    pub fn search(&self, search: &Search, launch: &Launch) -> Result<()> {
        self.check_vectors(&search.queries)?;
        search.run(&self.accelerator, self.storage, self.snapshot(), launch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Backend;
    use crate::runtime::{Options, Place};

    #[test]
    fn the_timeout_covers_the_wait_for_another_add() {
        let options = Options { timeout_nanos: Some(1_000_000), ..Options::for_backend(Backend::Cpu) };
        let index = Index::new(Accelerator::open(&options).unwrap(), 1, Metric::Dot, None, None).unwrap();
        let row = [1.0f32];
        // SAFETY: the array is only read, and is dropped before the row.
        let rows =
            unsafe { Array::new("rows", Place::Host(row.as_ptr() as usize), 0, Dtype::F32, (1, 1), None) }.unwrap();
        let _other_add = index.writer.lock();
        assert_eq!(index.add(&rows, &Launch::default()).unwrap_err().kind, Kind::Timeout);
        assert_eq!(index.summary().count, 0);
    }
}
