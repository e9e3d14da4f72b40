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
    /// As it was asked for. The format has the one that is computed.
    metric: Metric,
    storage: Storage,
    segment_rows: usize,
    /// The current version. The lock is held only to clone or swap it, so searches and adds never wait for each other.
    segments: Mutex<Arc<[Segment]>>,
    /// Held throughout an add.
    writer: Mutex<()>,
    accelerator: Arc<Accelerator>,
}

/// With no `storage` or `screen` an index takes the accelerator's default, and failing that the screen that suits it.
#[derive(Clone, Copy)]
pub struct IndexOptions {
    pub storage: Option<Dtype>,
    pub screen: Option<Screen>,
    pub power: f64,
}

pub struct Summary {
    pub dim: usize,
    pub count: usize,
    pub memory_bytes: usize,
    pub metric: Metric,
    pub power: f64,
    pub screen: Screen,
    pub storage: Dtype,
}

impl Index {
    pub fn new(accelerator: Arc<Accelerator>, dim: usize, metric: Metric, options: IndexOptions) -> Result<Arc<Self>> {
        ensure!(dim > 0, InvalidArgument, "dim is 0; expected at least 1");
        ensure!(dim <= MAX_DIM, Limit, "dim is {dim}; the limit is {MAX_DIM}");
        let dtype = options.storage.unwrap_or(accelerator.settings().storage);
        let stored = Stored::of(dtype).map_err(|error| error.at("options.storage"))?;
        metric.check_stored("options.storage", stored)?;
        let (max_block, power) = (accelerator.settings().max_buffer_bytes, options.power);
        let code_dim = dim.next_multiple_of(accelerator.device().search_shape().code_align) as u32;
        let format = Format { metric: metric.with_power(power)?, dim: dim as u32, code_dim, stored, power };

        let (suited, name) =
            if format.metric.is_product() { (Screen::Int8, "INT8") } else { (Screen::Direct, "DIRECT") };
        let suits = |screen: &Screen| [Screen::None, suited].contains(screen);
        ensure!(
            options.screen.as_ref().is_none_or(suits),
            Unsupported,
            "options.screen does not suit {}; expected AUTO, NONE or {name}",
            metric.name()
        );
        let mut storage = Storage { format, screen: suited, max_block };
        let too_long = |screen| screen == Screen::Int8 && dim > bound::MAX_DIM;
        let automatic = if too_long(suited) || storage.max_rows() == 0 { Screen::None } else { suited };
        storage.screen = options.screen.or(accelerator.settings().screen.filter(suits)).unwrap_or(automatic);
        ensure!(
            !too_long(storage.screen),
            Unsupported,
            "dim is {dim}; the int8 screen takes at most {}",
            bound::MAX_DIM
        );
        let segment_rows = storage.max_rows();
        ensure!(segment_rows > 0, Limit, "dim is {dim}; such rows do not fit in max_buffer_bytes, {max_block}");
        let (segments, writer) = Default::default();
        Ok(Arc::new(Self { metric, storage, segment_rows, segments, writer, accelerator }))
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
            metric: self.metric,
            power: self.storage.format.power,
            screen: self.storage.screen,
            storage: self.storage.format.stored.dtype(),
        }
    }

    fn check_vectors(&self, vectors: &Array) -> Result<()> {
        let (cols, dim) = (vectors.cols(), self.storage.format.dim as usize);
        ensure!(cols == dim, InvalidArgument, "{}.cols is {cols}; expected the index's dim, {dim}", vectors.name());
        vectors.expect_dtype(Dtype::VECTORS)?;
        self.metric.check_stored(format_args!("{}.dtype", vectors.name()), Stored::nearest(vectors.dtype()))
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
    use crate::core::metric::DEFAULT_POWER;
    use crate::runtime::{Options, Place};

    #[test]
    fn the_timeout_covers_the_wait_for_another_add() {
        let options = Options { timeout_nanos: Some(1_000_000), ..Options::for_backend(Backend::Cpu) };
        let usual = IndexOptions { storage: None, screen: None, power: DEFAULT_POWER };
        let index = Index::new(Accelerator::open(&options).unwrap(), 1, Metric::Dot, usual).unwrap();
        let row = [1.0f32];
        // SAFETY: the array is only read, and is dropped before the row.
        let rows =
            unsafe { Array::new("rows", Place::Host(row.as_ptr() as usize), 0, Dtype::F32, (1, 1), None) }.unwrap();
        let _other_add = index.writer.lock();
        assert_eq!(index.add(&rows, &Launch::default()).unwrap_err().kind, Kind::Timeout);
        assert_eq!(index.summary().count, 0);
    }
}
