//! The launches of `cuda/graph_top.cu`, which depend on `count` and `k` alone.

use super::{blocks_of, vectors};
use crate::backend::Ptr;
use crate::backend::cuda::launch::Launcher;
use crate::backend::cuda::modules::{Module, module};
use crate::backend::graph_ops::{Splat, Top};
use crate::core::error::Result;

pub const TOP: Module = module!("graph_top.sm75");

const THREADS: usize = 256;
/// The values that a thread loads at once.
const IN_FLIGHT: usize = 8;
/// The blocks for each SM: enough to keep memory busy, and few, as each adds a whole histogram to the shared one.
const BLOCKS_EACH: usize = 4;
const KEY_BITS: u32 = 63;
const DIGIT_BITS: u32 = 11;
/// The keys past `k` that are sorted rather than told apart.
const SPARE_KEYS: usize = 2048;
const SELECTION_BYTES: usize = 16 << 10;
const SORT_THREADS: usize = 1024;
const SORT_KEYS: usize = 4096;

const _: () = assert!(1 << (KEY_BITS % DIGIT_BITS) <= SPARE_KEYS, "the last round leaves few enough keys");

#[derive(Clone, Copy)]
#[repr(C)]
struct TopPass {
    op: Top,
    keys: Ptr,
    merged: Ptr,
    room: usize,
    bits: u32,
}

/// # Safety
/// As for [`crate::backend::Queue::run`].
pub unsafe fn run(launcher: &Launcher, op: Top) -> Result<()> {
    let count = op.count as usize;
    let room = count.min(op.k as usize + SPARE_KEYS);
    let keys = op.scratch.add(SELECTION_BYTES);
    assert!(SELECTION_BYTES + 2 * room * size_of::<u64>() <= Top::scratch_bytes(op.count, op.k));
    let mut pass = TopPass { op, keys, merged: keys.add(room * size_of::<u64>()), room, bits: 0 };
    // SAFETY: the caller's promise. These kernels take a `TopPass`, whose arrays were just seen to fit the scratch.
    let launch = |kernel, grid, pass: TopPass| unsafe { launcher.launch(TOP, kernel, grid, &pass) };

    let clear = Splat { to: op.scratch, count: (SELECTION_BYTES / size_of::<u32>()) as u32, word: 0 };
    // SAFETY: the kernel takes a `Splat`, and this one lies in the scratch.
    unsafe { vectors::striding(launcher, c"splat", clear.count, clear).launch(launcher) }?;

    let over_values =
        blocks_of(THREADS, count.div_ceil(THREADS * IN_FLIGHT).clamp(1, BLOCKS_EACH * launcher.multiprocessors));
    // The first round also counts the candidates.
    let rounds = if op.k == 0 || room == count { 1 } else { KEY_BITS / DIGIT_BITS };
    for round in 1..=rounds {
        launch(c"top_count", over_values, TopPass { bits: KEY_BITS - round * DIGIT_BITS, ..pass })?;
    }
    if op.k == 0 {
        return Ok(());
    }
    launch(c"top_keep", over_values, pass)?;
    launch(c"top_sort", blocks_of(SORT_THREADS, room.div_ceil(SORT_KEYS).max(1)), pass)?;
    for bits in SORT_KEYS.ilog2()..room.next_power_of_two().ilog2() {
        launch(c"top_merge", launcher.striding(room), TopPass { bits, ..pass })?;
        std::mem::swap(&mut pass.keys, &mut pass.merged);
    }
    launch(c"top_write", launcher.striding(op.k as usize), pass)
}
