//! The fixed tree that sums some lists, cut into runs as [`crate::backend::graph_ops::Runs`] describes.

use bytemuck::NoUninit;

use super::upload::{Arrays, WORD};
use super::values::unpair;
use crate::backend::graph_ops::{Gather, GraphOp, MAX_RUN, Run, Runs, Width};
use crate::backend::{Op, Ptr};
use crate::core::alloc;
use crate::core::error::Result;
use crate::runtime::{Accelerator, Work};

const RUNS: usize = 0;
pub const ENTRIES: usize = 1;
pub const LABELS: usize = 2;

/// What a tree sums.
pub struct Outline<'a> {
    /// Sorted pairs of an owner and an item. Each owner's items are its list, and each item becomes an entry.
    pub keys: &'a [u64],
    /// An owner's result: where it starts, and its dimension.
    pub result: &'a dyn Fn(u32) -> (u32, u32),
    /// The owners under this have a result even if they have no list.
    pub covered: u32,
    pub width: Width,
    /// Whether the first level is for a [`crate::backend::graph_ops::Pull`].
    pub pulled: bool,
    /// Whether the first level has room for labels.
    pub labelled: bool,
}

#[derive(Clone)]
pub struct Level {
    pub arrays: Arrays<3>,
    count: u32,
    direct: u32,
    /// The values that it spills.
    spilled: usize,
    /// The mean number of entries in a run.
    pub length: u32,
}

#[derive(Clone)]
pub struct Tree {
    /// None if there are no lists.
    pub levels: Vec<Level>,
    /// The values at the start of the output that it writes, every one.
    covered: usize,
    dim: u32,
    width: Width,
}

/// Where a tree's results go.
#[derive(Clone, Copy)]
pub struct Sink {
    pub out: Ptr,
    /// Whether they are combined with what is there.
    pub merge: bool,
}

impl Sink {
    /// Readies `bytes` at `out` for the results of one tree from each group, and gives the first tree's sink. The others
    /// merge. What the first does not cover is filled with `value`.
    ///
    /// # Safety
    /// `out` has that many bytes until the work ends.
    pub unsafe fn clear(work: &mut Work, out: Ptr, bytes: usize, value: u8, first: Option<&Tree>) -> Result<Self> {
        let covered = first.map_or(0, |tree| tree.covered * WORD);
        if covered < bytes {
            // SAFETY: the caller's promise.
            unsafe { work.run(Op::Fill { to: out.add(covered), bytes: bytes - covered, value }) }?;
        }
        Ok(Self { out, merge: covered == 0 })
    }
}

impl Tree {
    /// `entry` is given an item.
    pub fn new<T: NoUninit>(
        accelerator: &Accelerator,
        outline: &Outline,
        entry: impl Fn(u32) -> T + Sync,
    ) -> Result<Self> {
        let &Outline { keys, result, covered, width, .. } = outline;
        // A list is held as a run of any length, whose tag is its dimension.
        let (mut lists, mut first, mut next) = (Vec::new(), 0, 0);
        let mut add = |owner, count| {
            let (to, tag) = result(owner);
            first += count;
            alloc::push(&mut lists, Run { first: first - count, count, to, tag })
        };
        for list in keys.chunk_by(|a, b| unpair(*a).0 == unpair(*b).0) {
            let owner = unpair(list[0]).0;
            (next..owner.min(covered)).try_for_each(|owner| add(owner, 0))?;
            add(owner, list.len() as u32)?;
            next = owner + 1;
        }
        (next..covered).try_for_each(|owner| add(owner, 0))?;

        let values: usize = lists.iter().map(|list| list.tag as usize).sum();
        let (dim, covered) = (values.div_ceil(lists.len().max(1)) as u32, if covered > 0 { values } else { 0 });
        let (mut levels, mut spills) = (Vec::new(), Vec::new());
        while !lists.is_empty() {
            let lowest = levels.is_empty();
            let (runs, direct, upper) = cut(&lists, lowest && outline.pulled)?;
            let entries = if lowest { keys.len() } else { spills.len() };
            let entry_words = if lowest { size_of::<T>() / WORD } else { 1 };
            let labels = if lowest && outline.labelled { entries } else { 0 };
            let arrays = Arrays::new(accelerator, [size_of_val(&runs[..]) / WORD, entries * entry_words, labels])?;
            arrays.fill(accelerator, RUNS, |run| runs[run])?;
            if lowest {
                arrays.fill(accelerator, ENTRIES, |at| entry(unpair(keys[at]).1))?;
            } else {
                arrays.fill(accelerator, ENTRIES, |at| -> u32 { spills[at] })?;
            }
            let spilled = upper.iter().map(|list| list.count as usize * list.tag as usize).sum();
            let (count, length) = (runs.len() as u32, entries.div_ceil(runs.len()) as u32);
            levels.push(Level { arrays, count, direct: direct as u32, spilled, length });
            (spills, lists) = (alloc::collect(runs[direct..].iter().map(|run| run.to))?, upper);
        }
        Ok(Self { levels, covered, dim, width })
    }

    pub fn memory_bytes(&self) -> usize {
        self.levels.iter().map(|level| level.arrays.block.bytes()).sum()
    }

    /// Runs the operation that `op` makes for each level. Above the first it is given the spill of the one below.
    /// A value of a result has `unit` bytes.
    ///
    /// # Safety
    /// Each operation is valid, given that the sink has room for the results. The tree outlives the work.
    pub unsafe fn run(
        &self,
        work: &mut Work,
        sink: Sink,
        unit: usize,
        op: impl Fn(Runs, &Level, Option<Ptr>) -> GraphOp,
    ) -> Result<()> {
        work.scope(|work| {
            let mut below = None;
            for level in &self.levels {
                let (spill, &Level { count, direct, .. }) = (work.scratch(level.spilled * unit)?, level);
                let (runs, entries) = (level.arrays.ptr(RUNS), level.arrays.ptr(ENTRIES));
                let runs = Runs { runs, entries, out: sink.out, spill, count, direct, merge: sink.merge.into() };
                // SAFETY: the caller's promise, and the spill has room.
                unsafe { work.run(op(runs, level, below.replace(spill))) }?;
            }
            Ok(())
        })
    }

    /// One level's sum of the vectors in `values`, or of those that the level `below` spilled.
    pub fn gather(&self, runs: Runs, level: &Level, below: Option<Ptr>, values: Ptr) -> Gather {
        let width = if below.is_some() && self.width == Width::Padded { Width::Words } else { self.width };
        let (values, labels) = (below.unwrap_or(values), level.arrays.ptr(LABELS));
        Gather { runs, values, labels, factors: Ptr::NULL, dim: self.dim, length: level.length, width, least: 0 }
    }
}

/// Gives the runs, how many of them are direct, and the lists of the next level, whose entries are the other runs.
fn cut(lists: &[Run], pulled: bool) -> Result<(Vec<Run>, usize, Vec<Run>)> {
    const LONGEST: u32 = MAX_RUN as u32;
    let tagged = |list: &Run| Run { tag: if pulled { list.to } else { list.tag }, ..*list };
    let mut runs = alloc::gather(lists.iter().filter(|list| list.count <= LONGEST).map(tagged))?;
    let (direct, mut upper, mut to) = (runs.len(), Vec::new(), 0);
    for list in lists.iter().filter(|list| list.count > LONGEST) {
        let first = (runs.len() - direct) as u32;
        alloc::push(&mut upper, Run { first, count: list.count.div_ceil(LONGEST), ..*list })?;
        for done in (0..list.count).step_by(MAX_RUN) {
            let count = LONGEST.min(list.count - done);
            alloc::push(&mut runs, Run { first: list.first + done, count, to, ..tagged(list) })?;
            to += list.tag;
        }
    }
    Ok((runs, direct, upper))
}
