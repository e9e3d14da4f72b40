//! Operations that pass once over plain memory. Its bandwidth, and faults on new pages, limit them.

use super::Cpu;
use super::layout::address;
use crate::backend::{Copy2d, Ptr};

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
