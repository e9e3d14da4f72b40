//! All pairs.

use super::Cpu;
use crate::backend::pair_ops::Pairs;
use crate::core::error::{Result, error};

pub fn scratch(_cpu: &Cpu, _op: &Pairs) -> usize {
    0
}

/// # Safety
/// `op` is as its description says.
pub unsafe fn run(_cpu: &Cpu, _op: &Pairs) -> Result<()> {
    Err(error!(Unsupported, "the cpu backend has no kernel for all pairs"))
}
