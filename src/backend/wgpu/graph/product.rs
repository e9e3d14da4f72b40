//! The products of shared maps.

use super::{ZERO, watch, word};
use crate::backend::graph_ops::{Product, TILE_IMAGES};
use crate::backend::wgpu::kernel::{Kernel, shaders};
use crate::backend::wgpu::queue::Gpu;
use crate::core::error::Result;

static PRODUCT: Kernel = Kernel::new("product", shaders!["graph/common", "graph/product", "graph/watch"]);
/// The values of each result that a workgroup takes.
const WIDTH: u32 = 64;

pub fn run(gpu: &mut Gpu, op: &Product) -> Result<()> {
    let ((inputs, depth), (outputs, width)) = match ((op.vectors, op.cols), (op.images, op.rows)) {
        (vectors, images) if op.transposed == 0 => (vectors, images),
        (vectors, images) => (images, vectors),
    };
    let slices = width.div_ceil(WIDTH);
    let places = [op.tiles, op.table, op.starts, inputs, outputs];
    let [tiles, starts, vectors] = [op.tiles, op.starts, op.vectors].map(word);
    let parameters = [ZERO, tiles, starts, vectors, op.rows, slices, op.transposed, op.mode as u32];
    // Its arithmetic takes a few times as long as its reads.
    let cost = 4 * (TILE_IMAGES + WIDTH as usize) * depth as usize;
    let kernel = PRODUCT.clone().with("WIDTH", WIDTH);
    watch::dispatch(gpu, kernel, &places, &parameters, op.count as usize * slices as usize, cost)
}
