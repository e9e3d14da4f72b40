//! Totals, hotspots, attention and lanes. A wide value is an f64.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::group::{listed, read, write};
use super::try_split;
use crate::backend::Ptr;
use crate::backend::cpu::Cpu;
use crate::backend::cpu::layout::{item, slice};
use crate::backend::cpu::parallel::piece;
use crate::backend::graph_ops::{Attend, LANES, PIECE, REMOVED, Route, Scopes, Sum, SumPieces, Tally, Top};
use crate::core::alloc;
use crate::core::error::Result;

/// The fewest keys that are gathered between two selections.
const SPARE_KEYS: usize = 256;

/// Greater for an energy that comes earlier among hotspots.
pub fn rank(energy: f32, index: u32) -> u64 {
    u64::from(if energy.is_nan() { u32::MAX } else { energy.to_bits() }) << 32 | u64::from(!index)
}

fn tree_sum(values: &[f64]) -> f64 {
    const LEAF: usize = 32;
    if values.len() <= LEAF {
        return values.iter().fold(0.0, |sum, value| sum + value);
    }
    let (low, high) = values.split_at(values.len() / 2);
    tree_sum(low) + tree_sum(high)
}

/// # Safety
/// `op` is as its description says. So it is for the rest of this file, and no other thread has the range given.
pub unsafe fn sum(op: &Sum) {
    // SAFETY: the caller's promise.
    unsafe {
        let sum = tree_sum(if op.count == 0 { &[] } else { slice(op.values, 0, op.count) });
        write(op.wide, 0, sum);
        write(op.real, 0, sum);
    }
}

pub unsafe fn sum_pieces(op: &SumPieces, positions: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe {
        let values = slice::<f64>(op.values, 0, op.len as usize);
        for number in positions.map(|position| listed(op.pieces, 0, position)) {
            write(op.sums, number, tree_sum(&values[piece(number, PIECE, values.len())]));
        }
    }
}

pub unsafe fn scopes(op: &Scopes, scopes: Range<usize>) {
    for scope in scopes {
        // SAFETY: the caller's promise.
        unsafe {
            let Tally { sum, count, worst } = read(op.tallies, scope);
            write(op.sums, scope, f64::from_bits(sum));
            write(op.counts, scope, u64::from(count));
            write(op.worst, scope, if count == 0 { -1 } else { i64::from(worst) });
        }
    }
}

/// Keeps the `k` greatest of the keys that it is offered.
#[derive(Default)]
struct Best {
    keys: Vec<u64>,
    /// No key under this can be among them.
    floor: u64,
}

impl Best {
    fn offer(&mut self, key: u64, k: usize) -> Result<()> {
        if key >= self.floor {
            alloc::push(&mut self.keys, key)?;
            if self.keys.len() > 2 * k + SPARE_KEYS {
                self.floor = *self.keys.select_nth_unstable_by_key(k, |&key| Reverse(key)).1;
                self.keys.truncate(k);
            }
        }
        Ok(())
    }
}

pub unsafe fn top(cpu: &Cpu, op: &Top) -> Result<()> {
    // SAFETY: the caller's promise.
    let values: &[f32] = if op.count == 0 { &[] } else { unsafe { slice(op.values, 0, op.count as usize) } };
    let (k, all) = (op.k as usize, Mutex::new((Best::default(), 0u64)));
    try_split(cpu, values.len(), 2 * size_of::<f32>(), |indices| {
        let (mut best, mut found) = (Best::default(), 0);
        for (&value, index) in values[indices.clone()].iter().zip(indices) {
            if value.is_nan() || (value > op.threshold && value.to_bits() != REMOVED) {
                found += 1;
                best.offer(rank(value, index as u32), k)?;
            }
        }
        let mut all = all.lock();
        all.1 += found;
        best.keys.into_iter().try_for_each(|key| all.0.offer(key, k))
    })?;
    let (Best { mut keys, .. }, found) = all.into_inner();
    keys.sort_unstable_by_key(|&key| Reverse(key));
    // SAFETY: the caller's promise.
    unsafe {
        let total: f64 = if op.total == Ptr::NULL { 0.0 } else { read(op.total, 0) };
        for place in 0..k {
            let index = keys.get(place).map(|&key| !(key as u32));
            let energy = index.map(|index| values[index as usize]);
            write(op.indices, place, index.map_or(-1, i64::from));
            write(op.energies, place, energy.unwrap_or(0.0));
            write(op.shares, place, energy.filter(|_| total != 0.0).map_or(0.0, |e| (f64::from(e) / total) as f32));
        }
        write(op.found, 0, found);
    }
    Ok(())
}

pub unsafe fn attend(op: &Attend, edges: Range<usize>) {
    for edge in edges {
        // SAFETY: the caller's promise.
        unsafe {
            let index = listed(op.indices, op.first, edge);
            let of_source = read::<f32>(op.of_source, read::<u32>(op.sources, edge) as usize);
            let weight = if op.energies == Ptr::NULL {
                let raised = read::<f32>(op.weights, index);
                if raised == 0.0 { 0.0 } else { raised / of_source }
            } else {
                raise(read(op.energies, index), of_source, op.beta)
            };
            write(op.weights, index, weight);
        }
    }
}

fn raise(energy: f32, least: f32, beta: f32) -> f32 {
    match () {
        () if energy.to_bits() == REMOVED => 0.0,
        () if energy.is_nan() => energy,
        () if energy == least || beta == 0.0 => 1.0,
        () => (beta * (least - energy)).exp(),
    }
}

pub unsafe fn route(op: &Route, tokens: Range<usize>) {
    let mut counts = [0; LANES];
    // SAFETY: the caller's promise. All threads update the counts and the fault atomically.
    unsafe {
        for token in tokens {
            let node =
                if op.token_words == 1 { read::<u32>(op.tokens, token).into() } else { read::<u64>(op.tokens, token) };
            let lane = if node < op.nodes.into() {
                let energy = read::<f32>(op.energies, node as usize);
                LANES - 1 - op.thresholds.iter().filter(|&&threshold| energy < threshold).count()
            } else {
                AtomicU32::from_ptr(item(op.fault, 0)).fetch_min(token as u32, Relaxed);
                LANES - 1
            };
            write(op.lanes, token, lane as u32);
            counts[lane] += 1;
        }
        if op.counts != Ptr::NULL {
            for (lane, count) in counts.into_iter().enumerate() {
                AtomicU64::from_ptr(item(op.counts, lane)).fetch_add(count, Relaxed);
            }
        }
    }
}
