//! Chooses and starts the kernels for search.

use super::kernel::Kernel;
use super::queue::Gpu;
use crate::backend::search_ops::{SearchOp, SearchShape};
use crate::core::error::{Result, error};

pub const SHAPE: SearchShape =
    SearchShape { code_align: 16, query_align: 1, query_levels: 127, scratch_bytes: 128 << 20 };

/// Those that warming up compiles.
pub fn kernels() -> Vec<Kernel> {
    Vec::new()
}

pub fn run(_gpu: &mut Gpu, _op: &SearchOp) -> Result<()> {
    Err(error!(Unsupported, "the wgpu backend has no kernels for search"))
}
