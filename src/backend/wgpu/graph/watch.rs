//! Starts the kernels whose loops grow with one edge or node. See `shaders/graph/watch.wgsl`.

use super::SUBMISSION_WORDS;
use crate::backend::Ptr;
use crate::backend::wgpu::bytes;
use crate::backend::wgpu::context::Context;
use crate::backend::wgpu::kernel::Kernel;
use crate::backend::wgpu::queue::Gpu;
use crate::core::error::{Result, ensure};

pub fn watched(context: &Context, kernel: Kernel) -> Kernel {
    kernel.with("WATCHED", context.ends_loops)
}

/// As [`Gpu::dispatch`], for workgroups that each read about `cost` words. It fails if the adapter ended a loop early.
pub fn dispatch(
    gpu: &mut Gpu,
    kernel: Kernel,
    places: &[Ptr],
    parameters: &[u32],
    groups: usize,
    cost: usize,
) -> Result<()> {
    let (kernel, part) = (watched(&gpu.context, kernel), SUBMISSION_WORDS / cost.max(1));
    if !gpu.context.ends_loops {
        return gpu.dispatch_in_parts(&kernel, places, parameters, groups, part);
    }
    let (flag, mut cut_short) = (gpu.spare(size_of::<u32>())?, [0u32]);
    bytes::fill(gpu, flag, size_of::<u32>(), 0)?;
    gpu.dispatch_in_parts(&kernel, &[places, &[flag]].concat(), parameters, groups, part)?;
    gpu.read(flag, &mut cut_short)?;
    ensure!(
        cut_short == [0],
        Limit,
        "a map or a node is too large for Mesa's software adapter, which ends a thread's loops after 65,535 \
         iterations; use a GPU or the cpu backend"
    );
    Ok(())
}
