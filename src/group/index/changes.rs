//! Changes to a sharded index. Every shard does all that can fail, and only then does any commit.

use parking_lot::MutexGuard;

use super::shards::{Shards, on_each, shard_of};
use crate::core::alloc;
use crate::core::error::Result;
use crate::runtime::{Array, HostCopy, Launch};
use crate::similarity::{Applied, Changes, IdList, Request, Rows, Writer, automatic_ids};

/// A shard's share of the ids strays from the mean as a count of coin tosses does. It gets room for this many standard
/// deviations more, which one in 30,000 passes.
const SPARE_DEVIATIONS: usize = 4;

impl Shards {
    /// Every change takes them all, in this order.
    fn writers(&self) -> Result<Vec<MutexGuard<'_, Writer>>> {
        self.indexes.iter().map(|index| index.writer()).collect()
    }

    pub fn apply(&self, request: Request, launch: &Launch) -> Result<Applied> {
        let (first, mut applied) = (self.first(), Applied::default());
        first.check_request(&request)?;
        launch.change(first.accelerator(), || self.change(&first.read_request(request)?).map(|done| applied = done))?;
        Ok(applied)
    }

    pub(super) fn change(&self, changes: &Changes) -> Result<Applied> {
        let on_host = |rows: &Rows| HostCopy::of(self.first().accelerator(), &rows.array);
        let updated = changes.update.as_ref().map(|update| on_host(&update.0)).transpose()?;
        let added = changes.add.as_ref().map(|add| on_host(&add.0)).transpose()?;
        let mut writers = self.writers()?;
        let first_id = self.snapshot().next_id();
        // SAFETY: the shares are dropped before the copies.
        let arrays = [&updated, &added].map(|copy| copy.as_ref().map(|copy| unsafe { copy.array() }));
        let shares = self.deal(changes, arrays, first_id)?;

        let busy = writers.iter_mut().map(|writer| &mut **writer).zip(&shares).enumerate();
        let prepared =
            on_each(self.first(), busy.filter(|(_, (_, share))| !is_empty(share)), |shard, (writer, share)| {
                Ok((shard, self.indexes[shard].prepare(writer, share)?))
            })?;
        let (touched, before): (Vec<_>, _) = (prepared.iter().map(|part| part.0).collect(), self.snapshot().versions);
        let numbers: Vec<_> = before.iter().map(|version| version.number).collect();
        self.commits.lock().before = Some(before);
        prepared.into_iter().for_each(|(shard, prepared)| self.indexes[shard].commit(&mut writers[shard], prepared));
        let changed = touched.iter().any(|&shard| self.indexes[shard].snapshot().number != numbers[shard]);
        let (version, before) = {
            let mut commits = self.commits.lock();
            commits.count += u64::from(changed);
            (commits.count, commits.before.take())
        };
        // With the lock released, as freeing can wait for a device, and before compacting, which needs the memory.
        drop(before);
        touched.into_iter().for_each(|shard| self.indexes[shard].tidy(&mut writers[shard]));
        Ok(Applied { first_id, version })
    }

    /// Gives the current version another number. No change is under way.
    pub(super) fn renumber(&self, number: u64) {
        self.commits.lock().count = number;
    }

    /// Each shard's share. Equal ids meet in one, so its own checks find every repeat.
    fn deal(&self, changes: &Changes, [updated, added]: [Option<&Array>; 2], first_id: u64) -> Result<Vec<Changes>> {
        let share = |(remove, _)| Changes { remove, ignore_missing: changes.ignore_missing, ..Changes::default() };
        let mut shares: Vec<_> = self.deal_ids(&changes.remove)?.into_iter().map(share).collect();
        shares[0].least_next_id = changes.least_next_id;
        let rows = |array: &Array, chosen| Rows { array: array.clone(), chosen: Some(chosen) };
        if let (Some(array), Some((_, ids))) = (updated, &changes.update) {
            for (share, (ids, chosen)) in shares.iter_mut().zip(self.deal_ids(ids)?) {
                share.update = (!chosen.is_empty()).then(|| (rows(array, chosen), ids));
            }
        }
        if let (Some(array), Some((_, ids))) = (added, &changes.add) {
            let dealt = match ids {
                Some(ids) => self.deal_ids(ids),
                None => self
                    .deal_ids(&IdList { name: "ids", values: alloc::gather(automatic_ids(first_id, array.rows())?)? }),
            };
            for (share, (ids, chosen)) in shares.iter_mut().zip(dealt?) {
                share.add = (!chosen.is_empty()).then(|| (rows(array, chosen), Some(ids)));
            }
        }
        Ok(shares)
    }

    /// Each shard's ids, and their places in the list.
    fn deal_ids(&self, ids: &IdList) -> Result<Vec<(IdList, Vec<usize>)>> {
        let empty = |_| (IdList { name: ids.name, values: Vec::new() }, Vec::new());
        let mut shares: Vec<_> = self.indexes.iter().map(empty).collect();
        for (place, &id) in ids.values.iter().enumerate() {
            let (ids, places) = &mut shares[shard_of(id, self.indexes.len())];
            alloc::push(&mut ids.values, id).and_then(|()| alloc::push(places, place))?;
        }
        Ok(shares)
    }

    pub fn reserve(&self, count: usize, launch: &Launch) -> Result<()> {
        let mean = count.div_ceil(self.indexes.len());
        let share = count.min(mean.saturating_add(SPARE_DEVIATIONS * mean.isqrt()));
        self.maintain(launch, |shard, writer| self.indexes[shard].reserve_as(writer, share))
    }

    pub fn compact(&self, launch: &Launch) -> Result<()> {
        self.maintain(launch, |shard, writer| self.indexes[shard].compact_as(writer))
    }

    /// For work that changes no row, so that each shard may commit its own.
    fn maintain(&self, launch: &Launch, job: impl Fn(usize, &mut Writer) -> Result<()> + Sync) -> Result<()> {
        launch.change(self.first().accelerator(), || {
            on_each(self.first(), self.writers()?.iter_mut().map(|writer| &mut **writer).enumerate(), job).map(drop)
        })
    }
}

fn is_empty(share: &Changes) -> bool {
    share.remove.values.is_empty() && share.update.is_none() && share.add.is_none() && share.least_next_id == 0
}
