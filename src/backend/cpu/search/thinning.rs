//! Applies the f32 screen to the rows that a task's int8 screen has spilled, for as long as that pays.

use super::exact::{Target, places};
use super::rough::{Panels, Rough};
use crate::backend::cpu::kernels::Kernels;
use crate::backend::cpu::layout::slice;
use crate::backend::search_ops::{Screen, TILE_ROWS};

/// The rows that all the queries take in turn, so that they stay in the nearest caches.
const BLOCK_ROWS: usize = u16::BITS as usize;
/// The tiles that go without it after one in which it kept most rows, as it does when they tie.
const REST_TILES: usize = 8;

pub struct Thinning<'a> {
    kernels: Kernels,
    op: &'a Screen,
    targets: &'a [Target<'a>],
    roughs: Vec<Option<Rough<'a>>>,
    /// Made when they are first wanted.
    panels: Option<Panels>,
    resting: usize,
}

impl<'a> Thinning<'a> {
    pub fn new(kernels: Kernels, op: &'a Screen, targets: &'a [Target<'a>]) -> Self {
        Self { kernels, op, targets, roughs: Vec::new(), panels: None, resting: 0 }
    }

    /// Clears the bits in each target's item of `wanted` whose rows of `tile` cannot reach its threshold. Says whether
    /// it would have done as well, and as quickly, if the whole tile had been wanted.
    ///
    /// # Safety
    /// Those rows exist, and the targets are of the operation's batch.
    pub unsafe fn apply(&mut self, tile: usize, wanted: &mut [u128]) -> bool {
        let Self { kernels, op, targets, .. } = *self;
        let (format, dim) = (op.batch.format, op.batch.format.dim as usize);
        if self.resting > 0 || !Rough::suits(format) {
            self.resting = self.resting.saturating_sub(1);
            return false;
        }
        let rough = |(target, &rows): (&'a Target, &u128)| {
            (rows != 0)
                .then(|| Rough::new(kernels, format.metric, (target.values, target.square()), target.threshold()))?
        };
        self.roughs.clear();
        self.roughs.extend(targets.iter().zip(&*wanted).map(rough));
        // SAFETY: only rows that are wanted are read.
        let row = |place: usize| unsafe { slice(op.segment.rows, tile * TILE_ROWS + place, dim) };
        let (rows, tested) = self.count(wanted);
        let crowded = tested > 0 && Panels::repay(kernels, format, targets.len(), rows, tested);
        if crowded && self.panels.is_none() {
            self.panels = Panels::new(kernels, format.metric, dim, targets.iter().map(|target| target.values));
        }
        let panels = self.panels.as_ref().filter(|_| crowded);
        match panels {
            Some(panels) => panels.keep(&self.roughs, wanted, row),
            None => self.keep_singly(wanted, row),
        }
        let useful = 2 * self.count(wanted).1 <= tested;
        self.resting = if useful { 0 } else { REST_TILES };
        let all_screened = wanted.iter().zip(&self.roughs).all(|(&rows, rough)| rows == 0 || rough.is_some());
        useful && all_screened && panels.is_some() && 8 * rows >= 7 * TILE_ROWS
    }

    /// The rows, and the pairs of row and query, that are wanted and can be screened.
    fn count(&self, wanted: &[u128]) -> (usize, usize) {
        let screened = wanted.iter().zip(&self.roughs).filter(|(_, rough)| rough.is_some());
        let (any, pairs) = screened.fold((0, 0), |(any, pairs), (rows, _)| (any | rows, pairs + rows.count_ones()));
        (u128::count_ones(any) as usize, pairs as usize)
    }

    fn keep_singly<'r>(&self, wanted: &mut [u128], row: impl Fn(usize) -> &'r [f32]) {
        for first in (0..TILE_ROWS).step_by(BLOCK_ROWS) {
            for (rough, wanted) in self.roughs.iter().zip(&mut *wanted) {
                let bits = (*wanted >> first) as u16;
                let Some(rough) = rough.filter(|_| bits != 0) else { continue };
                *wanted ^= u128::from(bits) << first;
                let (mut rows, count) = ([0; BLOCK_ROWS], bits.count_ones() as usize);
                rows.iter_mut().zip(places(bits)).for_each(|(row, place)| *row = (first + place) as u8);
                let left = rough.keep(&mut rows[..count], |place| row(place.into()));
                rows[..left].iter().for_each(|place| *wanted |= 1 << place);
            }
        }
    }
}
