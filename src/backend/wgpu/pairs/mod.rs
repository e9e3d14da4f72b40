//! Chooses and starts the kernels for all pairs. Each side is taken a band at a time, which bounds the scratch.

use super::kernel::{Kernel, shaders};
use super::memory::Offset;
use super::queue::Gpu;
use crate::backend::Ptr;
use crate::backend::pair_ops::{Pairs, Vectors};
use crate::core::error::Result;
use crate::core::metric::Metric;
use crate::core::stored::Stored;

static PREPARE: Kernel = Kernel::new("prepare", shaders!["stored", "pairs", "pairs_vectors", "pairs_prepare"]);
static TILES: Kernel = Kernel::new("tiles", shaders!["pairs", "pairs_tiles"]);
static DIRECT: Kernel = Kernel::new("direct", shaders!["stored", "pairs", "pairs_vectors", "pairs_direct"]);

const THREADS: usize = 256;
const CELL_BYTES: usize = 16;
const TILE_QUERIES: usize = 64;
const TILE_ROWS: usize = 128;
/// With fewer vectors on a side, most of a tile would be padding.
const LEAST_TILED: u32 = 6;
/// This keeps a thread's loops, in a tile and when it settles a tile's pairs, within what every driver allows.
const MOST_TILED_CELLS: usize = 8192;
/// The cells that each member of a team takes, so that a pass is worth its barriers and stays in the cache.
const MEMBER_CELLS: usize = 4;
const BAND_BYTES: usize = 32 << 20;
const BAND_VECTORS: usize = 1 << 18;
/// The cells that one submission takes pair by pair. A slow GPU needs some tenths of a second for them.
const SUBMITTED_CELLS: usize = 1 << 28;

/// Those that warming up compiles. The kernels of other metrics, and of half precision, wait for their first use.
pub fn kernels() -> Vec<Kernel> {
    let each = [Metric::Cosine, Metric::Dot, Metric::L2].map(|metric| Kernels::new(metric, false, false));
    each.into_iter().flat_map(|kernels| [kernels.prepare, kernels.tiles, kernels.direct]).collect()
}

struct Kernels {
    prepare: Kernel,
    tiles: Kernel,
    direct: Kernel,
}

impl Kernels {
    fn new(metric: Metric, bits: bool, half: bool) -> Self {
        let with = |kernel: &Kernel, metric: Metric| kernel.clone().with("METRIC", metric as u32).with("BITS", bits);
        let prepared_as = if is_framed(metric) || metric == Metric::Canberra { metric } else { Metric::L2 };
        Self {
            prepare: with(&PREPARE, prepared_as).with("HALF", half),
            tiles: with(&TILES, metric).with("HALF", half),
            direct: with(&DIRECT, metric),
        }
    }
}

/// `IS_FRAMED` in the shaders.
fn is_framed(metric: Metric) -> bool {
    !metric.is_distance() || metric.takes_distributions() || metric == Metric::Angular
}

/// No size in it falls as a count grows.
struct Plan {
    cells: usize,
    team: usize,
    tiled: bool,
    /// The cells of scratch for each vector: its frame, and for tiles its values.
    kept_cells: usize,
    /// The most queries, and rows, in a band.
    bands: [usize; 2],
}

impl Plan {
    fn new(op: &Pairs) -> Self {
        let cells = (op.dim as usize).div_ceil(if op.rows.stored == Stored::Bits { 8 * CELL_BYTES } else { 4 });
        let tiled = op.queries.count.min(op.rows.count) >= LEAST_TILED && cells <= MOST_TILED_CELLS;
        let kept_cells = if tiled { 1 + cells } else { is_framed(op.metric).into() };
        let band = (BAND_BYTES / CELL_BYTES).checked_div(kept_cells).map_or(usize::MAX, |most| most.min(BAND_VECTORS));
        let bands = [op.queries, op.rows].map(|side| (band - band % TILE_ROWS).min(side.count as usize));
        Self { cells, team: cells.div_ceil(MEMBER_CELLS).next_power_of_two().min(THREADS), tiled, kept_cells, bands }
    }
}

pub fn scratch(op: &Pairs) -> usize {
    let Plan { kept_cells, bands, .. } = Plan::new(op);
    (bands[0] + bands[1]) * kept_cells * CELL_BYTES
}

/// Some of one side's vectors, and the first cell of their part of the scratch.
#[derive(Clone, Copy)]
struct Band {
    vectors: Vectors,
    frames: u32,
}

struct Run<'a> {
    op: &'a Pairs,
    plan: Plan,
    kernels: Kernels,
}

pub fn run(gpu: &mut Gpu, op: &Pairs) -> Result<()> {
    let plan = Plan::new(op);
    let kernels = Kernels::new(op.metric, op.rows.stored == Stored::Bits, op.half && plan.tiled);
    let run = Run { op, plan, kernels };
    for (first_query, queries) in run.bands(0) {
        run.prepare(gpu, queries)?;
        for (first_row, rows) in run.bands(1) {
            run.prepare(gpu, rows)?;
            run.score(
                gpu,
                [queries, rows],
                op.scores.add((first_query * op.score_stride + first_row) * size_of::<f32>()),
            )?;
        }
    }
    Ok(())
}

impl Run<'_> {
    /// The bands of the queries (side 0) or the rows, each with the number of its first vector.
    fn bands(&self, side: usize) -> impl Iterator<Item = (usize, Band)> {
        let (whole, length) = ([self.op.queries, self.op.rows][side], self.plan.bands[side]);
        let frames =
            (self.op.scratch.byte() as usize / CELL_BYTES + side * self.plan.bands[0] * self.plan.kept_cells) as u32;
        (0..whole.count as usize).step_by(length).map(move |first| {
            let values = whole.values.add(first * whole.stored.row_bytes(self.op.dim as usize));
            let count = length.min(whole.count as usize - first) as u32;
            (first, Band { vectors: Vectors { values, count, ..whole }, frames })
        })
    }

    /// The fields of `Params` in `shaders/pairs.wgsl`.
    fn parameters(&self, sides: [Band; 2], scores: Ptr) -> Vec<u32> {
        let Self { op, plan, .. } = self;
        let [queries, rows] = sides.map(|Band { vectors, frames }| {
            [vectors.values.byte(), vectors.count, vectors.stored as u32, frames, frames + vectors.count]
        });
        let last = [scores.word(), op.score_stride as u32, plan.tiled.into(), (op.power as f32).to_bits(), 0];
        [&[op.dim, plan.cells as u32, plan.team as u32][..], &queries, &rows, &last].concat()
    }

    fn prepare(&self, gpu: &mut Gpu, band: Band) -> Result<()> {
        if self.plan.kept_cells == 0 {
            return Ok(());
        }
        let (op, teams) = (self.op, THREADS / self.plan.team);
        let parameters = self.parameters([band, Band { vectors: op.queries, frames: 0 }], Ptr::NULL);
        let groups = (band.vectors.count as usize).div_ceil(teams);
        gpu.dispatch(&self.kernels.prepare, &[band.vectors.values, op.queries.values, op.scratch], &parameters, groups)
    }

    fn score(&self, gpu: &mut Gpu, sides: [Band; 2], scores: Ptr) -> Result<()> {
        let Self { op, plan, kernels } = self;
        let (parameters, [queries, rows]) =
            (self.parameters(sides, scores), sides.map(|side| side.vectors.count as usize));
        if plan.tiled {
            let divides = matches!(op.metric, Metric::Minkowski | Metric::Canberra | Metric::JensenShannon);
            let part = SUBMITTED_CELLS * if divides { 2 } else { 16 } / (TILE_QUERIES * TILE_ROWS * plan.cells);
            let tiles = queries.div_ceil(TILE_QUERIES) * rows.div_ceil(TILE_ROWS);
            gpu.dispatch_in_parts(&kernels.tiles, &[op.scratch, scores], &parameters, tiles, part)?;
            let always_sure = is_framed(op.metric) && op.metric != Metric::Angular;
            if always_sure || matches!(op.metric, Metric::Hamming | Metric::Jaccard) {
                return Ok(());
            }
        }
        let group_rows = if plan.tiled { THREADS } else { THREADS / plan.team };
        let places = [op.queries.values, op.rows.values, op.scratch, scores];
        let part = SUBMITTED_CELLS / (group_rows * plan.cells);
        gpu.dispatch_in_parts(&kernels.direct, &places, &parameters, queries * rows.div_ceil(group_rows), part)
    }
}
