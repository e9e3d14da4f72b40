//! Exact scores for another backend, of rows that it has gathered. Threads take whole queries.

use super::best::Best;
use super::scattered;
use crate::backend::Ptr;
use crate::backend::cpu::Cpu;
use crate::backend::cpu::layout;
use crate::backend::search_ops::{Batch, Rescore, Segment};
use crate::core::key;

/// Some rows for one query to consider.
pub struct Gathered<'a> {
    pub query: usize,
    /// For each, its stored values padded to whole words, and then its number in its segment.
    pub records: &'a [u32],
}

impl Gathered<'_> {
    pub fn record_words(row_bytes: usize) -> usize {
        row_bytes.div_ceil(size_of::<u32>()) + 1
    }
}

/// # Safety
/// The batch has been prepared, and each item is for a different valid query of it.
pub unsafe fn offer(cpu: &Cpu, batch: &Batch, first_row: u32, gathered: &[Gathered]) {
    let words = Gathered::record_words(batch.format.row_bytes());
    let rows = gathered.iter().map(|item| item.records.len()).sum::<usize>() / words;
    let work = rows.div_ceil(gathered.len().max(1)) * scattered::work(batch.format);
    cpu.split(gathered.len(), work, |part| {
        for &Gathered { query, records } in &gathered[part] {
            // SAFETY: the query is in the batch, and no other task has it.
            let (prepared, mut best) =
                unsafe { ((*layout::query_state(batch, query)).prepared, Best::of(batch, query)) };
            for record in records.chunks_exact(words) {
                let (rows, first_row) = (Ptr(record.as_ptr() as u64), first_row + record[words - 1]);
                let segment =
                    Segment { rows, centre: Ptr::NULL, codes: Ptr::NULL, terms: Ptr::NULL, first_row, count: 1 };
                let op = Rescore { batch: *batch, segment, settle: true };
                // SAFETY: the candidate is the segment's one row.
                unsafe { scattered::score(cpu, &op, query, &prepared, &[key::pack(0.0, 0)], |key| best.offer(key)) };
            }
            best.trim();
        }
    });
}
