//! The Hamming and Jaccard distances of a block of rows of bits, with a row in each lane of a vector.
//!
//! The rows are transposed by words once for all the queries. Counting the bits that differ limits the speed.

use super::block::ROWS;
use crate::backend::cpu::kernels::share;
use crate::core::metric::Metric;

const WORD_BYTES: usize = size_of::<u64>();

#[derive(Default)]
pub struct BitBlock {
    /// Each word of every row.
    words: Vec<[u64; ROWS]>,
    /// How many bits each row has set, for Jaccard.
    ones: [u32; ROWS],
}

/// Calls `visit` with each word of a row, the last padded with zeros, and the item that goes with it.
#[inline(always)]
fn for_each_word<T>(row: &[u8], mut items: impl Iterator<Item = T>, mut visit: impl FnMut(u64, T)) {
    let (whole, tail) = row.as_chunks::<WORD_BYTES>();
    for (word, item) in whole.iter().zip(&mut items) {
        visit(u64::from_ne_bytes(*word), item);
    }
    if let Some(item) = items.next() {
        visit(tail.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), item);
    }
}

impl BitBlock {
    /// Makes room for rows of `row_bytes`, unless the host has none to spare.
    pub fn reserve(&mut self, row_bytes: usize) -> bool {
        let words = row_bytes.div_ceil(WORD_BYTES);
        if self.words.is_empty() && self.words.try_reserve_exact(words).is_ok() {
            self.words.resize(words, [0; ROWS]);
        }
        self.words.len() == words
    }

    /// Takes up to `ROWS` packed rows of the reserved size. The lanes of any that are missing keep earlier rows.
    #[inline(always)]
    pub fn load(&mut self, metric: Metric, rows: &[u8], row_bytes: usize) {
        for (lane, row) in (0..ROWS).zip(rows.chunks_exact(row_bytes)) {
            for_each_word(
                row,
                self.words.iter_mut(),
                #[inline(always)]
                |word, column| column[lane] = word,
            );
        }
        if metric == Metric::Jaccard {
            let mut counts = [0; ROWS];
            for column in &self.words {
                add_differing(&mut counts, 0, column);
            }
            self.ones = narrowed(counts);
        }
    }

    /// Each row's score for a query of `dim` bits, `ones` of them set.
    #[inline(always)]
    pub fn scores(&self, metric: Metric, dim: u32, query: &[u8], ones: u32) -> [f32; ROWS] {
        let mut counts = [0; ROWS];
        for_each_word(
            query,
            self.words.iter(),
            #[inline(always)]
            |word, column| add_differing(&mut counts, word, column),
        );
        let mut scores = [0.0; ROWS];
        for ((score, differing), row_ones) in scores.iter_mut().zip(narrowed(counts)).zip(self.ones) {
            *score = share(differing, if metric == Metric::Jaccard { (ones + row_ones + differing) / 2 } else { dim });
        }
        scores
    }
}

#[inline(always)]
fn add_differing(counts: &mut [u64; ROWS], word: u64, column: &[u64; ROWS]) {
    for lane in 0..ROWS {
        counts[lane] += u64::from((word ^ column[lane]).count_ones());
    }
}

#[inline(always)]
fn narrowed(counts: [u64; ROWS]) -> [u32; ROWS] {
    let mut narrow = [0; ROWS];
    for lane in 0..ROWS {
        narrow[lane] = counts[lane] as u32;
    }
    narrow
}
