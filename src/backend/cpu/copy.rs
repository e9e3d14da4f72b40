//! Operations that pass once over plain memory. Its bandwidth, and faults on new pages, limit them.

use std::sync::atomic::{AtomicU64, Ordering};

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Cpu;
use super::layout::{address, slice, slice_mut};
use crate::backend::{Copy2d, Ptr};
use crate::core::stored::Value;

/// # Safety
/// `to` has room for `bytes`.
pub unsafe fn fill(cpu: &Cpu, to: Ptr, bytes: usize, value: u8) {
    // SAFETY: the parts are disjoint, and within the caller's range.
    cpu.split(bytes, 1, |part| unsafe { address::<u8>(to.add(part.start)).write_bytes(value, part.len()) });
}

/// # Safety
/// Both places have `bytes`. They may overlap.
pub unsafe fn flat(cpu: &Cpu, from: Ptr, to: Ptr, bytes: usize) {
    // SAFETY: the ranges are the caller's, and are shared among threads only if they do not overlap.
    unsafe {
        if from.0.abs_diff(to.0) < bytes as u64 {
            copy(from, to, bytes);
        } else {
            cpu.split(bytes, 1, |part| copy(from.add(part.start), to.add(part.start), part.len()));
        }
    }
}

/// # Safety
/// Both sides have the runs that `op` describes.
pub unsafe fn strided(cpu: &Cpu, op: &Copy2d) {
    if op.rows == 1 || (op.from_stride == op.width && op.to_stride == op.width) {
        // SAFETY: the runs lie end to end on both sides.
        return unsafe { flat(cpu, op.from, op.to, op.rows * op.width) };
    }
    cpu.split(op.rows, op.width.max(64), |rows| {
        for row in rows {
            // SAFETY: this is one of the runs, and no other task has it.
            unsafe { copy(op.from.add(row * op.from_stride), op.to.add(row * op.to_stride), op.width) };
        }
    });
}

unsafe fn copy(from: Ptr, to: Ptr, bytes: usize) {
    // SAFETY: the caller has `bytes` at both places.
    unsafe { address::<u8>(to).copy_from(address(from), bytes) }
}

/// # Safety
/// As for [`crate::backend::Op::FindNonFinite`].
pub unsafe fn find_non_finite<V: Value>(cpu: &Cpu, values: Ptr, count: usize, first: Ptr) {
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
/// As for [`crate::backend::Op::NarrowToF16`].
pub unsafe fn narrow_to_f16(cpu: &Cpu, from: Ptr, to: Ptr, count: usize) {
    // SAFETY: the caller has `count` aligned values there.
    let from = unsafe { slice::<f32>(from, 0, count) };
    cpu.split(count, size_of::<f32>() + size_of::<f16>(), |part| {
        // SAFETY: the parts are disjoint, and within the caller's range.
        let to = unsafe { slice_mut::<f16>(to.add(part.start * size_of::<f16>()), 0, part.len()) };
        to.convert_from_f32_slice(&from[part]);
    });
}
