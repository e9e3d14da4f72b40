//! A graph's energy: threads take whole chunks, so no sum depends on how many threads there are.

mod chunk;
mod lanes;
mod operand;

use super::Cpu;
use super::layout::address;
use crate::backend::Ptr;
use crate::backend::graph_ops::{EdgePass, GraphOp};
use crate::core::error::{Result, error};

/// What an edge costs beside the words that it reads, in the same unit.
const EDGE_OVERHEAD: usize = 32;

/// # Safety
/// `op` is as its description says.
pub unsafe fn run(cpu: &Cpu, op: &GraphOp) -> Result<()> {
    // SAFETY: each of these asks only what the caller promises.
    unsafe {
        match *op {
            GraphOp::EdgePass(ref op) => pass(cpu, op),
            GraphOp::Sum(op) => sum(op.values, op.count, op.real),
            _ => return Err(error!(Unsupported, "the cpu backend lacks this operation on graphs")),
        }
    }
    Ok(())
}

/// # Safety
/// Every place that `op` names is as its description says, and every start, place and column in them is in range.
unsafe fn pass(cpu: &Cpu, op: &EdgePass) {
    let (group, kernels) = (&op.group, cpu.kernels);
    let evaluate = match kernels.name() {
        #[cfg(target_arch = "x86_64")]
        "avx2" | "avx512vnni" => chunk::evaluate::<lanes::Avx>,
        _ => chunk::evaluate::<lanes::Portable<{ lanes::MAX_WIDTH }>>,
    };
    // SAFETY: the caller's promise. Each chunk is taken once, and writes only its own edges' energies and its own sum.
    let take = |number| unsafe { evaluate(kernels, op, number) };
    let work = group.chunk as usize * (group.cost as usize + EDGE_OVERHEAD) * size_of::<f32>();
    cpu.split(group.chunks(), work, |chunks| chunks.for_each(take));
}

/// # Safety
/// `values` holds `count` f64, and `total` has room for one.
unsafe fn sum(values: Ptr, count: usize, total: Ptr) {
    // SAFETY: the caller's promise.
    unsafe {
        let values = if count == 0 { &[] } else { std::slice::from_raw_parts(address::<f64>(values), count) };
        address::<f64>(total).write(tree_sum(values));
    }
}

fn tree_sum(values: &[f64]) -> f64 {
    const LEAF: usize = 32;
    if values.len() <= LEAF {
        return values.iter().fold(0.0, |sum, value| sum + value);
    }
    let (low, high) = values.split_at(values.len() / 2);
    tree_sum(low) + tree_sum(high)
}
