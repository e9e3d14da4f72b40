//! Sums over runs of entries. A thread takes whole runs, in order, and prefetches what later entries name.

use std::ops::Range;

use super::group::{Edges, LOOK_AHEAD, PAGE_LEAD, both, prefetch_vector, read, write};
use super::lanes::Lanes;
use super::room;
use super::summaries::rank;
use super::transpose::add_term;
use crate::backend::Ptr;
use crate::backend::cpu::kernels::Kernels;
use crate::backend::cpu::kernels::prefetch;
use crate::backend::cpu::layout::item;
use crate::backend::graph_ops::{Fold, Gather, Incidence, MapKind, Mode, Pull, REMOVED, Run, Runs, Shape, Tally};
use crate::core::error::Result;

/// Some of an operation's runs. Each method needs them to be as their description says, and no other thread's.
struct Share<'a> {
    runs: &'a Runs,
    /// The last entry that may be read ahead.
    last: usize,
}

impl<'a> Share<'a> {
    unsafe fn new(runs: &'a Runs, numbers: &Range<usize>) -> Self {
        // SAFETY: the runs exist.
        let ends = numbers.clone().map(|number| unsafe { read::<Run>(runs.runs, number) });
        let end = ends.filter(|run| run.count > 0).map(|run| (run.first + run.count) as usize).max();
        Self { runs, last: end.unwrap_or(1) - 1 }
    }

    /// The run, and its entries' numbers.
    #[inline(always)]
    unsafe fn run(&self, number: usize) -> (Run, Range<usize>) {
        // SAFETY: the run exists.
        let run = unsafe { read::<Run>(self.runs.runs, number) };
        (run, run.first as usize..(run.first + run.count) as usize)
    }

    #[inline(always)]
    unsafe fn ahead<T: Copy>(&self, entry: usize) -> T {
        // SAFETY: entries have no gaps, so all up to the last exist.
        unsafe { read(self.runs.entries, (entry + LOOK_AHEAD).min(self.last)) }
    }

    /// Writes the result of run `number`, whose place is `to`.
    #[inline(always)]
    unsafe fn finish<T: Copy>(&self, number: usize, to: u32, result: &[T], merge: impl Fn(T, T) -> T) {
        let direct = number < self.runs.direct as usize;
        let place = item::<T>(if direct { self.runs.out } else { self.runs.spill }, to as usize);
        // SAFETY: the result has room of its own.
        let out = unsafe { std::slice::from_raw_parts_mut(place, result.len()) };
        if direct && self.runs.merge != 0 {
            out.iter_mut().zip(result).for_each(|(old, &new)| *old = merge(*old, new));
        } else {
            out.copy_from_slice(result);
        }
    }
}

/// # Safety
/// `op` is as its description says, and no other thread has these runs.
#[inline(always)]
pub unsafe fn gather(op: &Gather, numbers: Range<usize>) -> Result<()> {
    let mut buffer = Vec::new();
    // SAFETY: the caller's promise.
    unsafe {
        let share = Share::new(&op.runs, &numbers);
        let start = |entry| read::<u32>(op.runs.entries, entry) as usize;
        for number in numbers {
            let (run, entries) = share.run(number);
            if op.least != 0 {
                let least = entries.map(|entry| read::<u32>(op.values, start(entry))).fold(u32::MAX, u32::min);
                share.finish(number, run.to, &[least], u32::min);
                continue;
            }
            let sums = room(&mut buffer, run.tag as usize)?;
            sums.fill(0.0);
            for entry in entries {
                prefetch_vector(item::<f32>(op.values, share.ahead::<u32>(entry) as usize), run.tag);
                let labelled = op.labels != Ptr::NULL;
                let factor = if labelled { read(op.factors, read::<u32>(op.labels, entry) as usize) } else { 1f32 };
                if factor != 0.0 {
                    let vector = std::slice::from_raw_parts(item::<f32>(op.values, start(entry)), sums.len());
                    sums.iter_mut().zip(vector).for_each(|(sum, value)| *sum += factor * value);
                }
            }
            share.finish(number, run.to, sums, |old, new| old + new);
        }
    }
    Ok(())
}

/// # Safety
/// As for [`gather`], and `L` needs nothing that `kernels` lacks.
pub unsafe fn pull<L: Lanes>(kernels: Kernels, op: &Pull, numbers: Range<usize>) -> Result<()> {
    let (rows, mut buffer) = (op.group.rows, Vec::new());
    let buffers = room(&mut buffer, 2 * rows as usize)?.split_at_mut(rows as usize);
    // SAFETY: the caller's promise.
    unsafe {
        if both(&op.group, MapKind::Identity) {
            kernels.vectorised(
                #[inline(always)]
                || pull_runs::<L>(op, numbers, [Shape::identity(rows); 2], buffers),
            );
        } else {
            kernels.vectorised(
                #[inline(always)]
                || pull_runs::<L>(op, numbers, op.group.sides.map(|side| side.shape), buffers),
            );
        }
    }
    Ok(())
}

#[inline(always)]
unsafe fn pull_runs<L: Lanes>(
    op: &Pull,
    numbers: Range<usize>,
    shapes: [Shape; 2],
    (sums, residual): (&mut [f32], &mut [f32]),
) {
    let edges = Edges { group: &op.group, states: op.states };
    let state = |start: u32| item::<f32>(op.states, start as usize).cast_const();
    // SAFETY: the promise made to `pull`.
    unsafe {
        let share = Share::new(&op.runs, &numbers);
        let operands = |Incidence { other, end, .. }, own: u32| {
            let ([source, target], slot) = (if end % 2 == 0 { [own, other] } else { [other, own] }, end as usize / 2);
            [edges.operand(slot, 0, shapes[0], 1, state(source)), edges.operand(slot, 1, shapes[1], 1, state(target))]
        };
        for number in numbers {
            let (run, entries) = share.run(number);
            sums.fill(0.0);
            for entry in entries {
                let (incidence, later) = (read::<Incidence>(op.runs.entries, entry), share.ahead::<Incidence>(entry));
                let (mut sides, side) = (operands(incidence, run.tag), incidence.end as usize % 2);
                if op.mode == Mode::Laplacian {
                    sides = [sides[0].linear(), sides[1].linear()];
                }
                if op.mode != Mode::Bound {
                    prefetch(state(share.ahead::<Incidence>(entry + PAGE_LEAD).other));
                    prefetch_vector(state(later.other), op.group.rows);
                    for operand in operands(later, 0).into_iter().filter(|side| side.shape.kind == MapKind::Diagonal) {
                        prefetch_vector(operand.map, op.group.rows + operand.shape.biases);
                    }
                    let square = edges.square::<L>(sides, residual);
                    if side == 0 {
                        write(op.squares, incidence.end as usize / 2, square);
                    }
                }
                let own = if side == 0 { sides[0] } else { sides[1] };
                add_term::<L>(own, (op.mode, incidence.weight, side), residual, sums);
            }
            share.finish(number, run.to, sums, |old, new| old + new);
        }
    }
}

/// # Safety
/// As for [`gather`].
pub unsafe fn fold(op: &Fold, numbers: Range<usize>) {
    // SAFETY: the caller's promise, and a tally that counts any edge names one.
    unsafe {
        let energy = |edge: u32| read::<f32>(op.energies, edge as usize);
        let merge = |a: Tally, b: Tally| {
            let keeps =
                b.count == 0 || (a.count > 0 && rank(energy(a.worst), a.worst) > rank(energy(b.worst), b.worst));
            let sum = (f64::from_bits(a.sum) + f64::from_bits(b.sum)).to_bits();
            Tally { sum, count: a.count + b.count, worst: if keeps { a.worst } else { b.worst } }
        };
        let tally = |entry| match read::<u32>(op.runs.entries, entry) {
            at if op.tallies != Ptr::NULL => read(op.tallies, at as usize),
            worst => {
                let energy = energy(worst);
                Tally { sum: f64::from(energy).to_bits(), count: (energy.to_bits() != REMOVED).into(), worst }
            }
        };
        let share = Share::new(&op.runs, &numbers);
        for number in numbers {
            let (run, entries) = share.run(number);
            let result = entries.map(tally).fold(Tally { sum: 0, count: 0, worst: 0 }, merge);
            share.finish(number, run.to, &[result], merge);
        }
    }
}
