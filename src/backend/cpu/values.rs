//! Checks and converts values. Memory bandwidth limits these.

use std::sync::atomic::{AtomicU64, Ordering};

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Cpu;
use super::layout::{address, slice, slice_mut};
use crate::backend::Ptr;
use crate::backend::value_ops::ValueOp;
use crate::core::stored::{Value, with_stored};

/// # Safety
/// `op` is as its description says.
pub unsafe fn run(cpu: &Cpu, op: &ValueOp) {
    // SAFETY: each of these asks only what the caller promises.
    unsafe {
        match *op {
            ValueOp::FindNonFinite { values, count, first, stored } => {
                with_stored!(stored, V => find_non_finite::<V>(cpu, values, count, first));
            }
            ValueOp::NarrowToF16 { from, to, count } => narrow_to_f16(cpu, from, to, count),
        }
    }
}

/// # Safety
/// As for [`ValueOp::FindNonFinite`].
unsafe fn find_non_finite<V: Value>(cpu: &Cpu, values: Ptr, count: usize, first: Ptr) {
    const RUN: usize = 1024;
    // SAFETY: the caller has `count` values and an aligned u64, which only this operation writes.
    let (values, first) = unsafe { (slice::<V>(values, 0, count), AtomicU64::from_ptr(address(first))) };
    cpu.split(count, size_of::<V>(), |part| {
        // A run is tested with no early exit, which lets it vectorise.
        let spoilt = |run: &[V]| run.iter().fold(false, |any, value| any | !value.is_finite());
        if let Some(run) = values[part.clone()].chunks(RUN).position(spoilt) {
            let start = part.start + run * RUN;
            let finite = values[start..].iter().take_while(|value| value.is_finite()).count();
            first.fetch_min((start + finite) as u64, Ordering::Relaxed);
        }
    });
}

/// # Safety
/// As for [`ValueOp::NarrowToF16`].
unsafe fn narrow_to_f16(cpu: &Cpu, from: Ptr, to: Ptr, count: usize) {
    // SAFETY: the caller has `count` aligned values there.
    let from = unsafe { slice::<f32>(from, 0, count) };
    cpu.split(count, size_of::<f32>() + size_of::<f16>(), |part| {
        // SAFETY: the parts are disjoint, and within the caller's range.
        let to = unsafe { slice_mut::<f16>(to.add(part.start * size_of::<f16>()), 0, part.len()) };
        to.convert_from_f32_slice(&from[part]);
    });
}
