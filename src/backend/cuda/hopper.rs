//! The screen on sm_90a: the shapes that it takes, and how `cuda/screen_hopper.cu` divides its shared memory.

use super::launch::{Grid, Launcher};
use super::modules::{KernelSet, Module, module};
use super::search::{CHUNK_CODES, FEW_QUERIES};
use crate::backend::search_ops::{Screen, TILE_ROWS};
use crate::core::error::Result;

pub const SCREEN: Module = module!("screen_hopper.sm90a");

const THREADS: usize = 640;
const CHUNK_BYTES: usize = TILE_ROWS * CHUNK_CODES;
/// The chunks that fit in shared memory beside the kernel's own variables.
const ROOM: usize = 25;
/// Enough to cover the wait for DRAM.
const LEAST_STAGES: usize = 6;
const MAX_STAGES: usize = 16;

/// As in the kernel.
#[repr(C)]
struct HopperScreen {
    screen: Screen,
    walkers: u32,
    row_stride: u32,
    row_tiles: u32,
    chunks: u32,
    stages: u32,
    kept: u32,
    slot_bytes: u32,
}

pub fn is_on(kernels: KernelSet, tensor_cores: bool) -> bool {
    kernels == KernelSet::Sm90a && tensor_cores
}

/// A few queries are limited by DRAM, and a dense stage by writing its keys: the portable kernels do as well at both.
pub fn takes(launcher: &Launcher, op: &Screen) -> bool {
    is_on(launcher.kernels, launcher.tensor_cores) && !op.dense && op.batch.count as usize > FEW_QUERIES
}

/// # Safety
/// As `Queue::run`.
pub unsafe fn screen(launcher: &Launcher, op: &Screen) -> Result<()> {
    let query_tiles = (op.batch.count as usize).div_ceil(TILE_ROWS);
    let (slot, chunks) = (query_tiles.min(2), (op.batch.format.code_dim as usize).div_ceil(CHUNK_CODES));
    // If the queries do not fit whole, each stage needs a slot for them too.
    let (stages, kept) = match ROOM.checked_sub(chunks * slot) {
        Some(left) if left >= LEAST_STAGES => (left.min(MAX_STAGES), chunks),
        _ => (LEAST_STAGES, (ROOM - LEAST_STAGES) / slot - LEAST_STAGES),
    };
    // A block never changes its queries, so every pair of query tiles gets the same number of blocks.
    let pairs = query_tiles.div_ceil(2);
    let walkers = (launcher.multiprocessors / pairs).clamp(1, (op.end - op.start) as usize);
    let row_tiles = (op.segment.count as usize).div_ceil(TILE_ROWS);
    let params = HopperScreen {
        screen: *op,
        walkers: walkers as u32,
        row_stride: (walkers * op.step as usize % row_tiles) as u32,
        row_tiles: row_tiles as u32,
        chunks: chunks as u32,
        stages: stages as u32,
        kept: kept as u32,
        slot_bytes: (slot * CHUNK_BYTES) as u32,
    };
    let grid = Grid { blocks: pairs * walkers, threads: THREADS, shared: ROOM * CHUNK_BYTES };
    // SAFETY: the caller's promise.
    unsafe { launcher.launch(SCREEN, c"screen_hopper", grid, &params) }
}
