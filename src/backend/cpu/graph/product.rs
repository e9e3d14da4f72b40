//! A large shared map applied to a tile of vectors, as one matrix product.

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use gemm::Parallelism;

use super::group::read;
use super::room;
use crate::backend::cpu::layout::item;
use crate::backend::graph_ops::{MapKind, Mode, PLACE_WORDS, Product, TILE_IMAGES, Tile};
use crate::core::error::Result;

/// # Safety
/// `op` is as its description says, and no other thread has these tiles.
pub unsafe fn take(op: &Product, tiles: Range<usize>) -> Result<()> {
    let (rows, transposed) = (op.rows as usize, op.transposed != 0);
    let [mut inputs, mut outputs, mut squared] = [(); 3].map(|()| Vec::new());
    for number in tiles {
        // SAFETY: the caller's promise. What is written has room of its own.
        unsafe {
            let Tile { first, count, place, shape } = read(op.tiles, number);
            let cols = shape.cols as usize;
            // Where each product's input and output are.
            let places = (first as usize..(first + count) as usize).map(|image| {
                let vector = item::<f32>(op.vectors, read::<u32>(op.starts, image) as usize);
                let image = item::<f32>(op.images, image * rows);
                if transposed { (image, vector) } else { (vector, image) }
            });
            if shape.kind == MapKind::Identity {
                places.for_each(|(from, to)| to.copy_from_nonoverlapping(from, rows));
                continue;
            }
            let stored = from_raw_parts(item::<f32>(op.table, place as usize * PLACE_WORDS), shape.words(op.rows));
            let (biases, mut matrix) = stored.split_at(shape.biases as usize);
            if op.mode == Mode::Bound {
                let squared = room(&mut squared, matrix.len())?;
                squared.iter_mut().zip(matrix).for_each(|(to, a)| *to = cols as f32 * a * a);
                matrix = squared;
            }
            let (depth, height) = if transposed { (rows, cols) } else { (cols, rows) };
            let (inputs, outputs) =
                (room(&mut inputs, TILE_IMAGES * depth)?, room(&mut outputs, TILE_IMAGES * height)?);
            for ((from, _), input) in places.clone().zip(inputs.chunks_exact_mut(depth)) {
                input.copy_from_slice(from_raw_parts(from, depth));
            }
            inputs[count as usize * depth..].fill(0.0);
            multiply(matrix, if transposed { [1, rows] } else { [rows, 1] }, inputs, outputs);
            let biases = if transposed || op.mode == Mode::Laplacian { &[] } else { biases };
            for ((_, to), output) in places.zip(outputs.chunks_exact_mut(height)) {
                output.iter_mut().zip(biases).for_each(|(value, bias)| *value += bias);
                from_raw_parts_mut(to, height).copy_from_slice(output);
            }
        }
    }
    Ok(())
}

/// Multiplies a whole tile, however few of its vectors are wanted, as the order of the sums depends on the sizes.
fn multiply(matrix: &[f32], [col_step, row_step]: [usize; 2], inputs: &[f32], outputs: &mut [f32]) {
    let (depth, height) = (inputs.len() / TILE_IMAGES, outputs.len() / TILE_IMAGES);
    assert!((depth - 1) * col_step + (height - 1) * row_step < matrix.len());
    let (to, left, right) = (outputs.as_mut_ptr(), matrix.as_ptr(), inputs.as_ptr());
    let [to_step, col_step, row_step, right_step] = [height, col_step, row_step, depth].map(|step| step as isize);
    // SAFETY: each of the three matrices lies within its slice.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            height, TILE_IMAGES, depth, to, to_step, 1, false, left, col_step, row_step, right, right_step, 1,
            0.0, 1.0, false, false, false, Parallelism::None,
        );
    };
}
