//! Launches the kernels of `cuda/memory.cu` that check and convert values.

use super::launch::Launcher;
use super::modules::{Module, module};
use crate::backend::value_ops::ValueOp;
use crate::core::error::Result;

pub const MEMORY: Module = module!("memory.sm75");

/// # Safety
/// As for [`crate::backend::Queue::run`].
pub unsafe fn run(launcher: &Launcher, op: &ValueOp) -> Result<()> {
    // SAFETY: the caller's promise; each kernel's argument mirrors the words passed.
    unsafe {
        match *op {
            ValueOp::NarrowToF16 { from, to, count } => {
                launcher.launch(MEMORY, c"narrow_to_f16", launcher.striding(count), &[from.0, to.0, count as u64])
            }
            ValueOp::FindNonFinite { values, count, first, stored } => {
                let params = [values.0, count as u64, first.0, stored as u64];
                launcher.launch(MEMORY, c"find_non_finite", launcher.striding(count), &params)
            }
        }
    }
}
