//! The kernels of `cuda/graph_product.cu`.

use super::{Call, blocks_of};
use crate::backend::cuda::modules::{Module, module};
use crate::backend::graph_ops::Product;

pub const PRODUCT: Module = module!("graph_product.sm75");

const THREADS: usize = 256;
/// The values of each output that a block makes.
const NARROW: usize = 64;
const WIDE: usize = 128;
/// What a value costs in each kernel, relatively: the narrow one reads more shared memory for a multiplication.
const NARROW_COST: usize = 5;
const WIDE_COST: usize = 4;

pub fn product(op: Product) -> Call<Product> {
    let dim = if op.transposed == 1 { op.cols } else { op.rows } as usize;
    let is_narrow = dim.next_multiple_of(NARROW) * NARROW_COST < dim.next_multiple_of(WIDE) * WIDE_COST;
    let (kernel, width) = if is_narrow { (c"product_narrow", NARROW) } else { (c"product_wide", WIDE) };
    Call { module: PRODUCT, kernel, grid: blocks_of(THREADS, op.count as usize * dim.div_ceil(width)), params: op }
}
