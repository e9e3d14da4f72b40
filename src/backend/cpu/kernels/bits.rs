//! The Hamming and Jaccard distances of packed bits, by counting them a word at a time.

use crate::core::metric::Metric;

/// The canonical score of two vectors of `dim` bits.
#[inline(always)]
pub fn score_bits(metric: Metric, dim: u32, query: &[u8], row: &[u8]) -> f32 {
    let places = if metric == Metric::Jaccard { count(query, row, |q, x| q | x) } else { dim };
    share(count(query, row, |q, x| q ^ x), places)
}

/// Both counts are exact in f32, and a quotient of two f32 rounds the same directly as by way of f64.
#[inline(always)]
pub fn share(differing: u32, places: u32) -> f32 {
    differing as i32 as f32 / places.max(1) as i32 as f32
}

#[inline(always)]
fn count(query: &[u8], row: &[u8], combine: impl Fn(u64, u64) -> u64) -> u32 {
    let ((query_words, query_tail), (row_words, row_tail)) = (query.as_chunks::<8>(), row.as_chunks::<8>());
    let mut count = 0;
    for (&q, &x) in query_words.iter().zip(row_words) {
        count += combine(u64::from_ne_bytes(q), u64::from_ne_bytes(x)).count_ones();
    }
    for (&q, &x) in query_tail.iter().zip(row_tail) {
        count += combine(q.into(), x.into()).count_ones();
    }
    count
}
