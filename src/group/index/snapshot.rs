//! One version of an index, across all its shards, and the reading of its rows.

use std::sync::Arc;

use super::shards::{on_each, shard_of};
use crate::core::alloc;
use crate::core::error::Result;
use crate::runtime::Array;
use crate::similarity::{IdList, Index, Version};

/// Rows pass through the host in pieces of this size, or that of one row.
pub const PIECE_BYTES: usize = 16 << 20;

pub struct Snapshot<'a> {
    pub indexes: &'a [Arc<Index>],
    pub versions: Vec<Arc<Version>>,
}

/// Where an id's row is.
pub struct Spot {
    pub id: i64,
    shard: u32,
    row: u32,
}

impl<'a> Snapshot<'a> {
    /// Of indexes that are not part way through a commit.
    pub fn of(indexes: &'a [Arc<Index>]) -> Self {
        Self { indexes, versions: indexes.iter().map(|index| index.snapshot()).collect() }
    }

    pub fn len(&self) -> usize {
        self.versions.iter().map(|version| version.len()).sum()
    }

    pub fn next_id(&self) -> u64 {
        self.versions.iter().map(|version| version.next_id).max().unwrap_or(0)
    }

    pub fn find(&self, ids: &IdList) -> Result<Vec<Spot>> {
        let mut spots = alloc::with_capacity(ids.values.len())?;
        for &id in &ids.values {
            let shard = shard_of(id, self.versions.len());
            spots.push(Spot { id, shard: shard as u32, row: ids.row(id, &self.versions[shard])? });
        }
        Ok(spots)
    }

    /// Up to `most` rows, by ascending id from `from_id`.
    pub fn page(&self, from_id: i64, most: usize) -> Result<Vec<Spot>> {
        let mut spots = Vec::new();
        for (version, shard) in self.versions.iter().zip(0..) {
            let rows = version.page(from_id, most)?;
            alloc::reserve(&mut spots, rows.len())?;
            spots.extend(rows.into_iter().map(|row| Spot { id: version.id(row), shard, row }));
            if spots.len() > most {
                spots.select_nth_unstable_by_key(most, |spot| spot.id);
                spots.truncate(most);
            }
        }
        spots.sort_unstable_by_key(|spot| spot.id);
        Ok(spots)
    }

    /// Copies these rows to `output`, which has as many, of F32 or the stored type.
    pub fn read_rows(&self, spots: &[Spot], output: &Array) -> Result<()> {
        let accelerator = self.indexes[0].accelerator();
        if let [version] = &self.versions[..] {
            let rows = alloc::collect(spots.iter().map(|spot| spot.row))?;
            return accelerator.run(|work| version.read_rows(work, &rows, output));
        }
        let width = output.dtype().row_bytes(output.cols());
        // A piece may have to pass through the first member's scratch.
        let room = accelerator.run(|work| Ok(work.headroom() / 4))?.min(accelerator.settings().max_buffer_bytes);
        let piece_rows = (PIECE_BYTES.min(room) / width).max(1);
        spots.chunks(piece_rows).enumerate().try_for_each(|(place, spots)| {
            let mut piece = alloc::filled(0u8, spots.len() * width)?;
            let mut shares: Vec<_> = self.versions.iter().map(|_| (Vec::new(), Vec::new())).collect();
            for (spot, to) in spots.iter().zip(piece.chunks_exact_mut(width)) {
                let (rows, places) = &mut shares[spot.shard as usize];
                alloc::push(rows, spot.row).and_then(|()| alloc::push(places, to))?;
            }
            on_each(
                &self.indexes[0],
                shares.into_iter().enumerate().filter(|(_, share)| !share.0.is_empty()),
                |shard, (rows, places)| {
                    let mut values = alloc::filled(0u8, rows.len() * width)?;
                    // SAFETY: the work is done with the array before the values are read.
                    let array =
                        unsafe { Array::of(output.name(), output.dtype(), output.cols(), &raw mut values[..]) }?;
                    self.indexes[shard]
                        .accelerator()
                        .run(|work| self.versions[shard].read_rows(work, &rows, &array))?;
                    places.into_iter().zip(values.chunks_exact(width)).for_each(|(to, row)| to.copy_from_slice(row));
                    Ok(())
                },
            )?;
            // SAFETY: the piece outlives the work.
            accelerator.run(|work| unsafe { work.put(&piece, &output.as_bytes(), place * piece_rows * width) })
        })
    }
}
