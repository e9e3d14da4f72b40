//! The operations of a search.

mod best;
mod exact;
pub mod gathered;
mod quantise;
mod ranking;
mod rescore;
mod rest;
mod rough;
mod rows;
mod scan;
mod scattered;
mod screen;
mod select;
mod sift;
#[cfg(test)]
mod tests;
mod thinning;

use super::{Cpu, layout};
use crate::backend::search_ops::{SearchOp, SearchShape};
use crate::core::error::Result;
use crate::core::stored::Stored;

const SCRATCH_BYTES: usize = 128 << 20;
/// Enough to share each pass over the rows. With more, one operation's lists leave the cache before the next reads them.
const QUERIES_PER_THREAD: usize = 512;
/// Scoring a shorter row costs less than keeping the extra candidates of a single stage.
const LEAST_ONE_STAGE_DIM: usize = 384;
const ONE_STAGE_ROWS_PER_WINNER: usize = 12;

pub fn shape(cpu: &Cpu) -> SearchShape {
    SearchShape {
        code_align: layout::GROUP,
        query_code_align: layout::GROUP,
        query_align: 1,
        query_levels: cpu.kernels.query_levels(),
        scratch_bytes: SCRATCH_BYTES,
        most_queries: QUERIES_PER_THREAD * cpu.threads.current_num_threads(),
        // A stage costs next to nothing here, and each one spares candidates.
        few_queries: 0,
        first_rows,
        too_few_to_scan: 4,
        ranks_on_host: true,
        shared_scan: None,
    }
}

fn first_rows(dim: usize, k: usize, rows: usize) -> usize {
    // Choosing among them then costs a fixed share of screening them.
    let least = (2 * dim).clamp(256, 8192);
    // A short second stage would score another k rows, to find few winners.
    if dim >= LEAST_ONE_STAGE_DIM && rows <= ONE_STAGE_ROWS_PER_WINNER * k { rows.max(least) } else { least }
}

/// # Safety
/// `op` is as its description says.
pub unsafe fn run(cpu: &Cpu, op: &SearchOp) -> Result<()> {
    // SAFETY: each of these asks only what the caller promises.
    unsafe {
        match op {
            SearchOp::Quantise(op) => quantise::rows(cpu, op),
            SearchOp::Prepare(op) => quantise::queries(cpu, op),
            SearchOp::Screen(op) if op.batch.format.stored == Stored::Bits => scan::screen(cpu, op)?,
            SearchOp::Screen(op) => screen::run(cpu, op)?,
            SearchOp::Sift(op) => sift::run(cpu, op),
            SearchOp::Rescore(op) => rescore::run(cpu, op),
            SearchOp::Scan(op) => scan::run(cpu, op)?,
            SearchOp::Select(op) => select::run(cpu, op),
        }
    }
    Ok(())
}
