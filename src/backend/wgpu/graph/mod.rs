//! Chooses and starts the kernels for graphs.

use super::kernel::Kernel;
use super::queue::Gpu;
use crate::backend::graph_ops::GraphOp;
use crate::core::error::{Result, error};

/// Those that warming up compiles.
pub fn kernels() -> Vec<Kernel> {
    Vec::new()
}

pub fn run(_gpu: &mut Gpu, _op: &GraphOp) -> Result<()> {
    Err(error!(Unsupported, "the wgpu backend has no kernels for graphs"))
}
