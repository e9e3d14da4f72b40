//! Flat arrays of words. Each function needs `op` to be as its description says, and no other thread to have its range.

use std::ops::Range;

use super::group::{read, write};
use crate::backend::Ptr;
use crate::backend::cpu::layout::{item, slice};
use crate::backend::cpu::parallel::piece;
use crate::backend::graph_ops::{Combine, DOT_CHUNK, Dot, Invert, Move, Permute, Span, Splat, WINDOW};

pub unsafe fn splat(op: &Splat, words: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(item(op.to, words.start), words.len()) }.fill(op.word);
}

pub unsafe fn move_spans(op: &Move, spans: Range<usize>) {
    for number in spans {
        // SAFETY: the caller's promise.
        unsafe {
            let span: Span = read(op.spans, number);
            let (from, to) = (item::<u32>(op.from, span.from as usize), item::<u32>(op.to, span.to as usize));
            for word in 0..span.words as usize {
                *to.add(word * op.to_step as usize) = *from.add(word * op.from_step as usize);
            }
        }
    }
}

pub unsafe fn permute(op: &Permute, windows: Range<usize>) {
    let mut before = [0u32; WINDOW];
    for words in windows.map(|window| piece(window, WINDOW, op.count as usize)) {
        // SAFETY: the caller's promise.
        unsafe {
            before.as_mut_ptr().copy_from_nonoverlapping(item(op.values, words.start), words.len());
            for (&word, at) in before.iter().zip(words.clone()) {
                write(op.values, words.start + usize::from(read::<u16>(op.places, at)), word);
            }
        }
    }
}

/// So that a factor of 0 makes 0 even of a NaN.
#[inline(always)]
fn unless_zero(factor: f32, value: f32) -> f32 {
    if factor == 0.0 { 0.0 } else { value }
}

pub unsafe fn combine(op: &Combine, values: Range<usize>) {
    // SAFETY: the caller's promise. No reference is made, as `out` may be an input.
    unsafe {
        let mut factor = op.factor;
        if op.numerator != Ptr::NULL {
            let [numerator, denominator] = [op.numerator, op.denominator].map(|place| read::<f64>(place, 0));
            let moves = numerator > op.floor && denominator > 0.0;
            factor = if moves { (f64::from(factor) * numerator / denominator) as f32 } else { 0.0 };
        }
        let Combine { out, x, y, scales, .. } = *op;
        for at in values {
            let x = if x == Ptr::NULL { 0f32 } else { read(x, at) };
            let scale = if scales == Ptr::NULL { 1f32 } else { read(scales, at) };
            *item(out, at) = x + factor * (scale * unless_zero(scale, read(y, at)));
        }
    }
}

pub unsafe fn invert(op: &Invert, values: Range<usize>) {
    for at in values {
        // SAFETY: the caller's promise.
        unsafe {
            let value = read::<f32>(op.values, at);
            let inverse = value.min(f32::MIN_POSITIVE.recip()).recip();
            write(op.out, at, if value < f32::MIN_POSITIVE { op.under } else { inverse });
        }
    }
}

pub unsafe fn dot(op: &Dot, chunks: Range<usize>) {
    const WIDTH: usize = 8;
    // SAFETY: the caller's promise.
    let [x, y] = [op.x, op.y].map(|place| unsafe { slice::<f32>(place, 0, op.count as usize) });
    for chunk in chunks {
        let (values, mut lanes) = (piece(chunk, DOT_CHUNK, x.len()), [0.0; WIDTH]);
        let mut add = |x: &[f32], y: &[f32]| {
            lanes
                .iter_mut()
                .zip(x)
                .zip(y)
                .for_each(|((lane, &x), &y)| *lane += f64::from(unless_zero(y, x)) * f64::from(y));
        };
        let ((x, x_rest), (y, y_rest)) = (x[values.clone()].as_chunks::<WIDTH>(), y[values].as_chunks::<WIDTH>());
        x.iter().zip(y).for_each(|(x, y)| add(x, y));
        add(x_rest, y_rest);
        // SAFETY: the caller's promise.
        unsafe { write(op.partials, chunk, lanes.iter().sum::<f64>()) };
    }
}
