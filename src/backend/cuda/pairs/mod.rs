//! The kernels and grids of all pairs.
//!
//! The vectors are packed, then scored. A score that its kernel cannot vouch for is left as a doubt: tiles crowded with
//! them are redone by direct sums, and the rest are mended one by one. Those kernels find their work on the device.
//! Every function here that launches is unsafe as `Queue::run` is.

mod plan;

use self::plan::{HELD, Job, Layout, Plan, TILE, Term};
use super::launch::{Grid, Launcher};
use super::modules::{KernelSet, Module, module};
use super::queue::QueueSetup;
use crate::backend::Ptr;
use crate::backend::pair_ops::Pairs;
use crate::core::error::Result;

const PACK: Module = module!("pairs_pack.sm75");
const FEW: Module = module!("pairs_few.sm75");
const DIRECT: Module = module!("pairs_direct.sm75");
const MEND: Module = module!("pairs_mend.sm75");

/// The module, and the stages of its ring.
fn products(kernels: KernelSet) -> (Module, usize) {
    match kernels {
        KernelSet::Sm75 => (module!("pairs_products.sm75"), 2),
        KernelSet::Sm80 => (module!("pairs_products.sm80"), 3),
        KernelSet::Sm90a => (module!("pairs_products.sm90a"), 3),
    }
}

pub fn modules(setup: QueueSetup) -> Vec<Module> {
    [PACK, FEW, DIRECT, MEND].into_iter().chain(setup.tensor_cores.then(|| products(setup.kernels).0)).collect()
}

pub fn scratch(setup: QueueSetup, op: &Pairs) -> usize {
    Plan::new(op, setup.tensor_cores).scratch_bytes
}

/// # Safety
/// As for [`crate::backend::Queue::run`].
pub unsafe fn run(launcher: &Launcher, op: &Pairs) -> Result<()> {
    let Plan { job, redo, may_doubt, .. } = Plan::new(op, launcher.tensor_cores);
    // SAFETY: the caller's promise, and the plan keeps within the scratch that it asked for.
    unsafe {
        if job.centre != Ptr::NULL {
            let blocks = (job.words as usize).div_ceil(32 * HELD).min(launcher.multiprocessors);
            launcher.launch(PACK, c"find_centre", Grid { blocks, threads: 9 * 32, shared: 0 }, &job)?;
        }
        for job in [job].iter().chain(&redo) {
            launcher.launch(PACK, c"pack", team_each(job, job.queries.room + job.rows.room), job)?;
            score(launcher, job)?;
        }
        if may_doubt {
            launcher.launch(MEND, c"mend", launcher.striding(256 * tiles(&job, TILE)), &job)?;
        }
    }
    Ok(())
}

fn team_each(job: &Job, vectors: u32) -> Grid {
    Grid { blocks: (vectors as usize * job.lanes as usize).div_ceil(128), threads: 128, shared: 0 }
}

fn tiles(job: &Job, side: usize) -> usize {
    (job.queries.count as usize).div_ceil(side) * (job.rows.count as usize).div_ceil(side)
}

unsafe fn score(launcher: &Launcher, job: &Job) -> Result<()> {
    let (module, stages) = if job.layout == Layout::Floats { (DIRECT, 2) } else { products(launcher.kernels) };
    let (name, side, threads) = match job.layout {
        Layout::Split => (c"multiply_split", TILE, 128),
        Layout::Halves => (c"multiply_whole", TILE, 128),
        Layout::Floats if job.term <= Term::Peak => (c"add_light", TILE, 256),
        Layout::Floats => (c"add_heavy", TILE / 2, 256),
        Layout::Plain => {
            let (pass, passes) = (team_each(job, job.rows.count), job.queries.count.div_ceil(job.lanes) as usize);
            // SAFETY: the caller's promise.
            return unsafe { launcher.launch(FEW, c"score_few", Grid { blocks: passes * pass.blocks, ..pass }, job) };
        }
    };
    // A stage holds 128 bytes of each vector of a tile. A redo mostly has nothing to do, so its blocks are few.
    let (shared, most) = (stages * 2 * side * 128, if job.redo { 8 * launcher.multiprocessors } else { usize::MAX });
    // SAFETY: the caller's promise.
    unsafe { launcher.launch(module, name, Grid { blocks: tiles(job, side).min(most), threads, shared }, job) }
}
