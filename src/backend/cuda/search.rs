//! The choice of kernel and grid for each operation of a search.
//!
//! Every function here is unsafe as `Queue::run` is, and passes its operation to the kernel as it stands.

use super::context::Context;
use super::hopper;
use super::launch::{Grid, Launcher};
use super::modules::{KernelSet, Module, module};
use super::queue::QueueSetup;
use crate::backend::search_ops::{
    Prepare, Quantise, Rescore, Scan, Screen, SearchOp, SearchShape, Select, SharedScan, Sift, TILE_ROWS,
};
use crate::core::error::Result;
use crate::core::stored::Stored;

pub const FEW_QUERIES: usize = 32;
/// As in `cuda/search.cuh`.
const RUN_CODES: usize = 16;
pub const CHUNK_CODES: usize = 4 * RUN_CODES;

pub fn shape(context: &Context) -> SearchShape {
    // Where f64 is slow, it limits a scan and rescoring alike.
    let queries_in_a_pass = if context.fast_doubles { GROUP_QUERIES as usize } else { 2 };
    SearchShape {
        code_align: RUN_CODES,
        query_code_align: CHUNK_CODES,
        query_align: 128,
        query_levels: 127,
        scratch_bytes: 208 << 20,
        most_queries: usize::MAX,
        few_queries: FEW_QUERIES,
        first_rows: |_, _, _| 1024,
        too_few_to_scan: 0,
        ranks_on_host: false,
        shared_scan: Some(SharedScan { processors: context.multiprocessors, queries_in_a_pass }),
    }
}

// `cuda/search.cuh` asserts the same sizes.
const _: () = assert!(size_of::<Quantise>() == 72 && size_of::<Prepare>() == 176 && size_of::<Screen>() == 200);
const _: () = assert!(size_of::<Rescore>() == 192 && size_of::<Scan>() == 192 && size_of::<Select>() == 176);

/// The most keys that `select` sorts in shared memory, and what `cuda/bin_sort.cuh` takes there for each.
const SHARED_SORT_KEYS: usize = 4096;
const SORT_BYTES: usize = 12;
/// From this many terms in a round of rescoring, sharing them among blocks repays the extra launches.
const SPREAD_TERMS: usize = 100_000;
/// As in `cuda/scan.cu`.
const GROUP_QUERIES: u32 = 32;

/// See `cuda/slices.cuh`.
#[repr(C)]
struct SlicedScan {
    scan: Scan,
    group: u32,
    most_alone: u32,
    blocks: u32,
}

const QUANTISE: Module = module!("quantise.sm75");
const SCREEN_PLAIN: Module = module!("screen_plain.sm75");
const SCREEN_SM75: Module = module!("screen.sm75");
const SCREEN_SM80: Module = module!("screen.sm80");
const DIRECT: Module = module!("direct.sm75");
const RESCORE: Module = module!("rescore.sm75");
const SCAN_ANY: Module = module!("scan_any.sm75");
const LISTS: Module = module!("lists.sm75");
const RESCORE_ANY: Module = module!("rescore_any.sm75");

pub fn modules(setup: QueueSetup) -> Vec<Module> {
    let mut modules = vec![
        QUANTISE,
        screen_module(setup.kernels, setup.tensor_cores),
        DIRECT,
        RESCORE,
        RESCORE_ANY,
        scan_module(setup.kernels, setup.tensor_cores),
        SCAN_ANY,
        LISTS,
    ];
    modules.extend(hopper::is_on(setup.kernels, setup.tensor_cores).then_some(hopper::SCREEN));
    modules
}

pub unsafe fn run(launcher: &Launcher, op: &SearchOp) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match op {
            SearchOp::Quantise(op) => quantise(launcher, op),
            SearchOp::Prepare(op) => prepare(launcher, op),
            SearchOp::Screen(op) if op.batch.format.stored == Stored::Bits => screen_bits(launcher, op),
            SearchOp::Screen(op) if hopper::takes(launcher, op) => hopper::screen(launcher, op),
            SearchOp::Screen(op) => screen(launcher, op),
            SearchOp::Sift(op) => sift(launcher, op),
            SearchOp::Rescore(op) => rescore(launcher, op),
            SearchOp::Scan(op) => scan(launcher, op),
            SearchOp::Select(op) => select(launcher, op),
        }
    }
}

fn warp_each(vectors: u32) -> Grid {
    Grid { blocks: (vectors as usize).div_ceil(4), threads: 128, shared: 0 }
}

unsafe fn quantise(launcher: &Launcher, op: &Quantise) -> Result<()> {
    let plain = op.format.metric.is_plain_product() && op.format.stored == Stored::F32;
    let name = if plain { c"quantise_plain" } else { c"quantise_general" };
    // SAFETY: the caller's promise.
    unsafe { launcher.launch(QUANTISE, name, warp_each(op.segment.count - op.start), op) }
}

unsafe fn prepare(launcher: &Launcher, op: &Prepare) -> Result<()> {
    let name = if op.batch.format.metric.is_plain_product() { c"prepare_plain" } else { c"prepare_general" };
    // SAFETY: the caller's promise.
    unsafe { launcher.launch(QUANTISE, name, warp_each(op.batch.count), op) }
}

fn screen_module(kernels: KernelSet, tensor_cores: bool) -> Module {
    match kernels {
        _ if !tensor_cores => SCREEN_PLAIN,
        KernelSet::Sm75 => SCREEN_SM75,
        KernelSet::Sm80 | KernelSet::Sm90a => SCREEN_SM80,
    }
}

unsafe fn screen(launcher: &Launcher, op: &Screen) -> Result<()> {
    let module = screen_module(launcher.kernels, launcher.tensor_cores);
    let stages = if module.name == SCREEN_SM80.name { 4 } else { 2 };
    let (name, tile_queries) = match op.batch.count {
        _ if op.dense => (c"screen_dense", 32),
        33.. if launcher.tensor_cores => (c"screen_wide", 128),
        _ => (c"screen_narrow", 32),
    };
    // A stage holds a chunk of codes and 16 bytes of terms for each vector of a tile.
    let (threads, shared) = (128, stages * (TILE_ROWS + tile_queries) * (CHUNK_CODES + 16));
    let items = (op.end - op.start) as usize * (op.batch.count as usize).div_ceil(tile_queries);
    let blocks = items.min(launcher.resident_blocks(module, name, threads, shared)?);
    // SAFETY: the caller's promise.
    unsafe { launcher.launch(module, name, Grid { blocks, threads, shared }, op) }
}

unsafe fn screen_bits(launcher: &Launcher, op: &Screen) -> Result<()> {
    let (name, items) = (c"screen_bits", (op.end - op.start) as usize * (op.batch.count as usize).div_ceil(32));
    let blocks = items.min(launcher.resident_blocks(DIRECT, name, TILE_ROWS, 0)?);
    // SAFETY: the caller's promise.
    unsafe { launcher.launch(DIRECT, name, Grid { blocks, threads: TILE_ROWS, shared: 0 }, op) }
}

unsafe fn sift(launcher: &Launcher, op: &Sift) -> Result<()> {
    let warps = (op.screen.end - op.screen.start) as usize * op.screen.batch.count as usize;
    // SAFETY: the caller's promise.
    unsafe { launcher.launch(DIRECT, c"sift", launcher.striding(32 * warps), op) }
}

/// Blocks are as large as lets them all run at once, for latency. Past that they are as small as suits the `terms` that
/// each scores in a round, since small ones waste less at each barrier.
fn block_each(launcher: &Launcher, queries: usize, terms: usize) -> Grid {
    let least = match terms {
        ..32_000 => 64,
        32_000..500_000 => 128,
        _ => 512,
    };
    let at_once = (1024 * launcher.multiprocessors / queries).clamp(least, 512);
    Grid { blocks: queries, threads: 1 << at_once.ilog2(), shared: 0 }
}

unsafe fn rescore(launcher: &Launcher, op: &Rescore) -> Result<()> {
    let (queries, format) = (op.batch.count as usize, op.batch.format);
    let scoring = if format.is_tuned() { RESCORE } else { RESCORE_ANY };
    // About the fewest rows that a query has to score in a round.
    let rows = op.batch.k as usize + 64;
    let terms = rows * format.dim as usize;
    let each = block_each(launcher, queries, terms);
    if queries > launcher.multiprocessors || terms < SPREAD_TERMS {
        // SAFETY: the caller's promise.
        return unsafe { launcher.launch(scoring, c"rescore", each, op) };
    }
    let team = (8 * launcher.multiprocessors).div_ceil(queries).min(rows);
    let spread = Grid { blocks: queries * team, threads: 256, shared: 0 };
    // SAFETY: the caller's promise.
    unsafe {
        launcher.launch(LISTS, c"choose", each, op)?;
        [false, true][..=usize::from(op.settle)].iter().try_for_each(|&settle| {
            let round = Rescore { settle, ..*op };
            launcher.launch(scoring, c"score_chosen", spread, &round)?;
            launcher.launch(LISTS, c"admit_chosen", each, &round)
        })
    }
}

fn scan_module(kernels: KernelSet, tensor_cores: bool) -> Module {
    match if tensor_cores { kernels } else { KernelSet::Sm75 } {
        KernelSet::Sm75 => module!("scan.sm75"),
        KernelSet::Sm80 => module!("scan.sm80"),
        KernelSet::Sm90a => module!("scan.sm90a"),
    }
}

unsafe fn scan(launcher: &Launcher, op: &Scan) -> Result<()> {
    let (module, group, threads, resident) = match op.batch.format.is_tuned() {
        true => (scan_module(launcher.kernels, launcher.tensor_cores), GROUP_QUERIES, 128, 3),
        false => (SCAN_ANY, 1, 256, 4),
    };
    // How many queries need it is known only on the device, so the grid fills the card.
    let grid = Grid { blocks: resident * launcher.multiprocessors, threads, shared: 0 };
    let most_alone = if launcher.context.fast_doubles { 1 } else { 4 };
    let sliced = SlicedScan { scan: *op, group, most_alone, blocks: grid.blocks as u32 };
    // Merging takes about as long for each key kept as scoring a row of this many values.
    let merging = block_each(launcher, op.batch.count as usize, 128 * op.batch.k as usize);
    // SAFETY: the caller's promise.
    unsafe {
        launcher.launch(module, c"scan_slices", grid, &sliced)?;
        launcher.launch(LISTS, c"merge_slices", merging, &sliced)
    }
}

unsafe fn select(launcher: &Launcher, op: &Select) -> Result<()> {
    let keys = (op.batch.k as usize).max(8).next_power_of_two();
    let shared = if keys <= SHARED_SORT_KEYS { keys * SORT_BYTES } else { 0 };
    let grid =
        Grid { blocks: op.batch.count as usize, threads: (op.slots / 8).clamp(32, 512).next_power_of_two(), shared };
    // SAFETY: the caller's promise.
    unsafe { launcher.launch(LISTS, c"select_best", grid, op) }
}
