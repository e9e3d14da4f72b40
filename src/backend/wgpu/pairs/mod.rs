//! Chooses and starts the kernels for all pairs.

use super::kernel::Kernel;
use super::queue::Gpu;
use crate::backend::pair_ops::Pairs;
use crate::core::error::{Result, error};

/// Those that warming up compiles.
pub fn kernels() -> Vec<Kernel> {
    Vec::new()
}

pub fn scratch(_op: &Pairs) -> usize {
    0
}

pub fn run(_gpu: &mut Gpu, _op: &Pairs) -> Result<()> {
    Err(error!(Unsupported, "the wgpu backend has no kernels for all pairs"))
}
