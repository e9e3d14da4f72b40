//! What a search runs on: a version and a mask of the rows that it must not return.
//!
//! A mask saves no reading, so a filter that leaves few rows gets a copy of just those: a small version of its own.
//! Both are in the accelerator's cache from one search to the next, and follow the index's changes.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::filter::Filter;
use super::mask::{Mask, Masks};
use super::version::Version;
use crate::backend::search_ops::Roster;
use crate::core::alloc;
use crate::core::error::{Kind, Result};
use crate::core::stored::Stored;
use crate::runtime::{Accelerator, Cached};

/// A copy has at most one row in this many, and takes at most as small a share of the memory that is left.
const LEAST_NARROWING: usize = 4;
/// Copying a row takes about as long as screening this many. A copy is made once searches have spent that much without
/// it, so that little is wasted on a filter that is used once, or whose rows keep changing.
const COPY_COST: usize = 64;
/// The same for scoring one row exactly, where it lies, on the CPU.
const SCORE_COST: usize = 32;
/// A GPU's driver takes as long to allocate a copy as several passes take. So many more are spent first: for a new
/// filter, and for one whose last copy went stale.
const PASSES_ON_A_GPU: [usize; 2] = [1, 8];
/// The queries that a pass over the rows serves at about the cost of one.
const QUERIES_IN_A_PASS: usize = 16;
/// About what a copied row's id takes on the host.
const ID_BYTES: usize = 20;

#[derive(Clone)]
pub struct View {
    pub(super) version: Arc<Version>,
    mask: Option<Arc<Mask>>,
    /// Whether so few rows are shown that scoring each of them is quicker than screening all.
    pub(super) is_sparse: bool,
}

impl View {
    /// Of the rows that `filter` allows, for a search of so many `queries`. It may start work and wait for it, but
    /// with no filter it never does.
    pub fn new(
        accelerator: &Accelerator,
        version: Arc<Version>,
        filter: Option<&Filter>,
        queries: usize,
    ) -> Result<Self> {
        let Some(filter) = filter else { return Ok(Self { mask: version.mask.clone(), version, is_sparse: false }) };
        let slot = version.views.of(filter);
        let mut slot = slot.lock();
        let mut filtered = slot.take().and_then(Cached::take).unwrap_or_default();
        let mask = filtered.masks.next(accelerator, version.subject(Some(filter)))?;
        filtered.masks.keep(&mask);
        let (cost, is_sparse) = search_cost(accelerator, &version, &mask, queries);
        let view = match filtered.narrowed(accelerator, &version, &mask, cost)? {
            Some(version) => Self { version, mask: None, is_sparse: false },
            None => Self { version, mask: Some(mask), is_sparse },
        };
        let bytes = filtered.bytes();
        *slot = Some(accelerator.cache(filtered, bytes));
        Ok(view)
    }

    /// The same, less the rows with these ids.
    pub fn without(&self, accelerator: &Accelerator, ids: &[i64]) -> Result<Self> {
        let rows = ids.iter().filter_map(|&id| self.version.ids.find(id));
        let mask = Mask::hiding(accelerator, self.mask.as_deref(), self.version.stored_rows(), rows)?;
        Ok(Self { mask: Some(Arc::new(mask)), ..self.clone() })
    }

    /// How many rows a search can find.
    pub fn len(&self) -> usize {
        self.version.stored_rows() - self.mask.as_ref().map_or(0, |mask| mask.hidden())
    }

    pub fn epoch(&self) -> u64 {
        self.version.epoch.max(self.mask.as_ref().map_or(0, |mask| mask.epoch))
    }

    /// Its places are valid while this lives.
    pub fn roster(&self) -> Roster {
        let mask = self.mask.as_ref().filter(|mask| mask.hidden() > 0);
        let (hidden, hidden_on_host) = mask.map(|mask| mask.places()).unwrap_or_default();
        Roster { ids: self.version.ids.place(), hidden, hidden_on_host, shuffled: self.version.ids.is_shuffled() }
    }
}

/// What a search under `mask` costs, in rows screened, and whether that is by scoring just those that are shown. Only
/// the CPU's scan passes over the others, and not if they are bits.
fn search_cost(accelerator: &Accelerator, version: &Version, mask: &Mask, queries: usize) -> (usize, bool) {
    let rows = version.stored_rows();
    let screening = rows.saturating_mul(queries.div_ceil(QUERIES_IN_A_PASS));
    let scoring = ((rows - mask.hidden()) * SCORE_COST).saturating_mul(queries);
    let skips = accelerator.info().host_memory && version.storage.format.stored != Stored::Bits;
    if skips && scoring < screening { (scoring, true) } else { (screening, false) }
}

type Slot = Arc<Mutex<Option<Cached<Filtered>>>>;

/// What has been made for each filter, for the versions that number their rows alike.
#[derive(Default)]
pub struct Views(Mutex<HashMap<u64, Slot>>);

impl Views {
    fn of(self: &Arc<Self>, filter: &Filter) -> Slot {
        let first_use = || {
            filter.note_user(self);
            Arc::default()
        };
        self.0.lock().entry(filter.serial()).or_insert_with(first_use).clone()
    }

    pub fn forget(&self, serial: u64) {
        let _dropped_unlocked = self.0.lock().remove(&serial);
    }
}

#[derive(Default)]
struct Filtered {
    masks: Masks,
    /// The copy, and how many rows the index had stored when it was last known to be right.
    copy: Option<(Arc<Version>, usize)>,
    /// What searches have cost for want of one.
    spent: usize,
    went_stale: bool,
}

impl Filtered {
    fn bytes(&self) -> usize {
        let of_copy = |copy: &Version| copy.segments.memory_bytes() + copy.stored_rows() * ID_BYTES;
        self.masks.bytes() + self.copy.as_ref().map_or(0, |copy| of_copy(&copy.0))
    }

    /// A copy of the rows that `mask` shows, if there is one or a search of that `cost` should make one.
    fn narrowed(
        &mut self,
        accelerator: &Accelerator,
        version: &Version,
        mask: &Mask,
        cost: usize,
    ) -> Result<Option<Arc<Version>>> {
        let (rows, shown) = (version.stored_rows(), version.stored_rows() - mask.hidden());
        if let Some((copy, known_at)) = &mut self.copy {
            if rows < *known_at {
                return Ok(None);
            }
            // A hidden row stays so. With no new row shown, then, the same count means the same rows.
            if shown == copy.stored_rows() && mask.shown(*known_at, rows).next().is_none() {
                *known_at = rows;
                return Ok(Some(copy.clone()));
            }
            (self.copy, self.spent, self.went_stale) = (None, 0, true);
        }
        self.spent = self.spent.saturating_add(cost);
        let room = accelerator.headroom();
        let fits = shown <= rows / LEAST_NARROWING && version.storage.bytes(shown) <= room / LEAST_NARROWING;
        let passes = if accelerator.info().host_memory { 0 } else { PASSES_ON_A_GPU[usize::from(self.went_stale)] };
        if !fits || (shown > 0 && self.spent < shown * COPY_COST + passes * rows) {
            return Ok(None);
        }
        match alloc::gather(mask.shown(0, rows)).and_then(|chosen| version.copy_of(accelerator, &chosen)) {
            Ok(copy) => Ok(Some(self.copy.insert((Arc::new(copy), rows)).0.clone())),
            Err(error) if error.kind == Kind::OutOfMemory => {
                self.spent = 0;
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
