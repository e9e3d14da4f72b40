//! The kernels of `cuda/graph_gather.cu` and `cuda/graph_pull.cu`, in which a team takes a run.

use super::edges::square_bits;
use super::{Call, Teamed, team_bits, team_each};
use crate::backend::cuda::launch::Launcher;
use crate::backend::cuda::modules::{Module, module};
use crate::backend::graph_ops::{Fold, Gather, Layout, Mode, Pull, Scopes, Width};

pub const GATHER: Module = module!("graph_gather.sm75");
pub const PULL: Module = module!("graph_pull.sm75");

const RUN_THREADS: usize = 128;
const FOLD_BITS: u32 = 3;

pub fn gather(op: Gather) -> Call<Teamed<Gather>> {
    let (kernel, team_bits) = match op.width {
        _ if op.least == 1 => (c"gather_least", 0),
        Width::Words => (c"gather_1", team_bits(op.dim)),
        Width::Padded => (c"gather_padded", 0),
        Width::Quads => (c"gather_4", team_bits(op.dim / 4)),
    };
    let grid = team_each(RUN_THREADS, op.runs.count as usize, team_bits);
    Call { module: GATHER, kernel, grid, params: Teamed { op, team_bits } }
}

#[repr(C)]
pub struct PullPass {
    op: Pull,
    team_bits: u32,
    /// How many teams it takes to cover the rows.
    bands: u32,
}

pub fn pull(op: Pull) -> Call<PullPass> {
    let is_plain = !op.group.has_maps() && op.mode != Mode::Bound;
    let [by_ones, by_quads] =
        if is_plain { [c"pull_plain_1", c"pull_plain_4"] } else { [c"pull_scaled_1", c"pull_scaled_4"] };
    let (kernel, lane_rows) = if op.group.layout == Layout::Quads { (by_quads, 4) } else { (by_ones, 1) };
    let team_bits = square_bits(&op.group);
    let bands = op.group.rows.div_ceil(lane_rows << team_bits);
    let grid = team_each(RUN_THREADS, op.runs.count as usize * bands as usize, team_bits);
    Call { module: PULL, kernel, grid, params: PullPass { op, team_bits, bands } }
}

pub fn fold(op: Fold) -> Call<Fold> {
    Call {
        module: GATHER,
        kernel: c"fold",
        grid: team_each(RUN_THREADS, op.runs.count as usize, FOLD_BITS),
        params: op,
    }
}

pub fn scopes(launcher: &Launcher, op: Scopes) -> Call<Scopes> {
    Call { module: GATHER, kernel: c"scopes", grid: launcher.striding(op.count as usize), params: op }
}
