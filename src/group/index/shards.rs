//! An index on each of several accelerators, which change together.

use std::sync::Arc;

use parking_lot::Mutex;

use super::snapshot::Snapshot;
use crate::core::alloc;
use crate::core::error::{Error, Result};
use crate::core::metric::Metric;
use crate::runtime::{Accelerator, Array, Launch, check_disjoint};
use crate::similarity::{IdList, Index, IndexOptions, Summary, Version};

pub struct Shards {
    /// By member. The first checks the caller's arguments, and its accelerator reaches the caller's arrays.
    pub(super) indexes: Vec<Arc<Index>>,
    pub(super) commits: Mutex<Commits>,
}

#[derive(Default)]
pub struct Commits {
    /// Those that changed a row.
    pub count: u64,
    /// While the shards commit in turn: the versions from before, which readers take instead.
    pub before: Option<Vec<Arc<Version>>>,
}

/// Which of `count` shards has this id. It is mixed as by SplitMix64, so that any pattern of ids is spread evenly.
pub fn shard_of(id: i64, count: usize) -> usize {
    let mixed = (id as u64).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((u128::from(mixed) * count as u128) >> 64) as usize
}

/// For `map_err`: names the member, unless the fault is the caller's and so the same on any.
fn on_member(member: usize) -> impl Fn(Error) -> Error {
    move |error| if error.kind.is_of_input() { error } else { error.at(format_args!("member {member}")) }
}

/// Runs `job` for each member that is listed, with its item, all at once. The `first` shard lends the threads.
pub fn on_each<T: Send, R: Send>(
    first: &Index,
    items: impl IntoIterator<Item = (usize, T)>,
    job: impl Fn(usize, T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    first
        .accelerator()
        .shard_threads()
        .side_by_side(items, |(member, item)| job(member, item).map_err(on_member(member)))
}

impl Shards {
    pub fn new(members: &[Arc<Accelerator>], dim: usize, metric: Metric, options: IndexOptions) -> Result<Self> {
        // The members' defaults may differ, and this one changes results.
        let options = IndexOptions { storage: options.storage.or(Some(members[0].settings().storage)), ..options };
        let make = |(member, on): (usize, &Arc<Accelerator>)| {
            Index::new(on.clone(), dim, metric, options).map_err(on_member(member))
        };
        Ok(Self { indexes: members.iter().enumerate().map(make).collect::<Result<_>>()?, commits: Mutex::default() })
    }

    pub(super) fn first(&self) -> &Index {
        &self.indexes[0]
    }

    /// The number of the current version, and each shard's part of it.
    pub(super) fn numbered_snapshot(&self) -> (u64, Snapshot<'_>) {
        let commits = self.commits.lock();
        let held = |versions| Snapshot { indexes: &self.indexes, versions };
        (commits.count, commits.before.clone().map_or_else(|| Snapshot::of(&self.indexes), held))
    }

    pub(super) fn snapshot(&self) -> Snapshot<'_> {
        self.numbered_snapshot().1
    }

    pub fn summary(&self) -> Summary {
        let (version, snapshot) = self.numbered_snapshot();
        let mut parts = self.indexes.iter().zip(&snapshot.versions).map(|(index, version)| index.summary_of(version));
        let first = Summary { version, next_id: snapshot.next_id(), ..parts.next().expect("a group has a member") };
        parts.fold(first, |sum, part| Summary {
            count: sum.count + part.count,
            removed: sum.removed + part.removed,
            capacity: sum.capacity + part.capacity,
            memory_bytes: sum.memory_bytes + part.memory_bytes,
            host_bytes: sum.host_bytes + part.host_bytes,
            ..sum
        })
    }

    pub fn get_rows(&self, ids: &Array, rows: &Array, launch: &Launch) -> Result<()> {
        let accelerator = self.first().accelerator();
        self.first().check_output(rows, ids)?;
        check_disjoint(&[Some(ids)], &[Some(rows)])?;
        launch.change(accelerator, || {
            let (ids, snapshot) = (IdList::read(accelerator, ids)?, self.snapshot());
            snapshot.read_rows(&snapshot.find(&ids)?, rows)
        })
    }

    pub fn export(&self, from_id: i64, rows: Option<&Array>, ids: &Array, launch: &Launch) -> Result<usize> {
        let (accelerator, mut count) = (self.first().accelerator(), 0);
        self.first().check_page(from_id, rows, ids)?;
        launch.change(accelerator, || {
            let snapshot = self.snapshot();
            let page = snapshot.page(from_id, ids.len())?;
            let values = alloc::collect(page.iter().map(|spot| spot.id))?;
            count = page.len();
            // SAFETY: the values outlive the work.
            accelerator.run(|work| unsafe { work.put(&values, ids, 0) })?;
            rows.map_or(Ok(()), |rows| snapshot.read_rows(&page, &rows.slice(0, count)))
        })?;
        Ok(count)
    }
}
