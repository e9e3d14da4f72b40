//! What the device keeps for each query: a list of the rows that may yet win. `shaders/search/lists.wgsl` mirrors it.
//!
//! A *merit* is what [`bound::floor`] turns a score into before it applies a frame, so larger is better.

use bytemuck::{Pod, Zeroable};

use super::super::bytes;
use super::super::memory::Offset;
use super::super::queue::Gpu;
use super::kernels::can_count_bits;
use crate::backend::search_ops::{Batch, Format, QueryState};
use crate::core::bound::{self, QueryFrame, QueryTerms};
use crate::core::error::Result;
use crate::core::key::{self, Key};
use crate::core::metric::Metric;
use crate::core::stored::Stored;

/// A row's number and the two ends of its merit.
const ENTRY_BYTES: usize = 12;
/// Bounds the loops of the workgroup that trims a list.
const MAX_ROOM: usize = 1 << 19;
/// The magnitudes at which `shaders/search/refine.wgsl` vouches for its arithmetic.
const HUGE: f64 = (1u64 << 40) as f64;
/// Rows as small as such a query would all be within the margins of each other.
const LEAST_PEAK: f64 = 1.0 / (1u64 << 50) as f64;
const LEAST_NORMALISED: f64 = 1.0 / (1u64 << 60) as f64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct List {
    terms: QueryTerms,
    /// A row whose merit is under this is beaten by `k` others.
    bar: f32,
    /// A merit less `offset`, times `gain`, is in the screen's units. `gain` is 0 if f32 cannot hold them.
    offset: f32,
    gain: f32,
    /// These normalise the query, to within `slack`. That is negative if the query is out of f32's safe range.
    shift: f32,
    factor: f32,
    slack: f32,
    /// The query's largest magnitude.
    peak: f32,
    pub query: u32,
    pub mode: u32,
    pub count: u32,
    /// An entry whose screen's bound is under this is not worth refining yet.
    cut: f32,
    /// Where its entries start among all the survivors of the segment.
    pub start: u32,
}

const _: () = assert!(size_of::<List>() == size_of::<QueryState>());

impl List {
    pub const OPEN: u32 = 0;
    /// It had no room for some entries, or the device cannot screen for it at all.
    pub const LOST: u32 = 1;
    /// It has so many survivors that a scan on the host costs less than gathering them.
    pub const CROWDED: u32 = 2;
    const IDLE: u32 = 3;

    pub fn new(format: Format, query: usize, peak: f32, state: &QueryState, terms: QueryTerms) -> Self {
        let Format { metric, dim, .. } = format;
        let (QueryFrame { scale, offset }, prepared) = (state.frame, state.prepared);
        let held = |value: f64| value.abs() < HUGE * HUGE * 1e6;
        let normalises = metric.is_product() && !matches!(metric, Metric::Dot | Metric::L2 | Metric::SqL2);
        let size = if metric == Metric::Hellinger { f64::from(peak) } else { prepared.square };
        // A few roundings of a unit vector, and that of Pearson's mean in every element.
        let slack = f64::from(f32::EPSILON) * (16.0 + prepared.shift.abs() * f64::from(dim).sqrt() * prepared.factor);
        let in_range = peak == 0.0 || (LEAST_PEAK..HUGE).contains(&peak.into());
        let safe = in_range && (!normalises || (size >= LEAST_NORMALISED && slack < 0.25));
        // With no threshold and no way to find one, every row would be listed.
        let hopeless = metric.is_product() && !safe && state.threshold == key::EMPTY;
        Self {
            terms,
            bar: bound::floor(metric, &QueryFrame::of_tolerance(0.0, 0.0), state.threshold).max(f32::MIN),
            offset: if held(offset) { (offset as f32).next_up() } else { 0.0 },
            gain: if held(offset) && held(scale) && held(scale.recip()) { scale.recip() as f32 } else { 0.0 },
            shift: prepared.shift as f32,
            factor: prepared.factor as f32,
            slack: match (safe, normalises) {
                (false, _) => -1.0,
                (true, false) => 0.0,
                (true, true) => slack as f32,
            },
            peak,
            cut: f32::MIN,
            query: query as u32,
            mode: match state.mode {
                QueryState::SCREENING if hopeless || (format.stored == Stored::Bits && !can_count_bits(format)) => {
                    Self::LOST
                }
                QueryState::SCREENING => Self::OPEN,
                _ => Self::IDLE,
            },
            ..Self::zeroed()
        }
    }

    pub fn is_refinable(&self) -> bool {
        self.slack >= 0.0
    }
}

/// Some lists in a batch's scratch: they lie in its states, and share out its candidates. The first word of its record
/// of overflows counts the survivors.
#[derive(Clone, Copy)]
pub struct Lists {
    pub batch: Batch,
    pub count: usize,
    pub room: usize,
}

impl Lists {
    fn entries(batch: &Batch) -> usize {
        batch.count as usize * batch.candidate_room * size_of::<Key>() / ENTRY_BYTES
    }

    /// How many lists can each have `room`.
    pub fn most(batch: &Batch, room: usize) -> usize {
        if room > MAX_ROOM { 0 } else { (Self::entries(batch) / room).min(batch.count as usize) }
    }

    pub fn of(batch: &Batch, count: usize) -> Self {
        Self { batch: *batch, count, room: (Self::entries(batch) / count).min(MAX_ROOM) }
    }

    pub fn open(gpu: &mut Gpu, batch: &Batch, lists: &[List]) -> Result<Self> {
        let starts = [batch.states, batch.candidates, batch.overflowed].map(Offset::byte);
        assert_eq!(starts, [0; 3], "each array starts a block");
        gpu.write(lists, batch.states)?;
        bytes::fill(gpu, batch.overflowed, size_of::<u32>(), 0)?;
        Ok(Self::of(batch, lists.len()))
    }
}
