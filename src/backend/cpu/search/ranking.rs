//! Reads a batch's roster: rows' ids, the order of exact keys, and which rows are shown.

use std::cmp::Ordering;

use crate::backend::Ptr;
use crate::backend::cpu::layout::{item, slice};
use crate::backend::search_ops::{Batch, Roster, Segment, TILE_ROWS};
use crate::core::key::{self, Key, NO_ROW};

const LANES: usize = 16;

#[derive(Clone, Copy)]
pub struct Ranking(Roster);

impl Ranking {
    /// # Safety
    /// The batch is as its description says while this lives, and this is given only rows of its index.
    pub unsafe fn of(batch: &Batch) -> Self {
        Self(batch.roster)
    }

    /// Whether a row may win a tie with an earlier one.
    #[inline(always)]
    pub fn is_shuffled(&self) -> bool {
        self.0.shuffled
    }

    #[inline(always)]
    pub fn id(&self, key: Key) -> i64 {
        let row = key::row(key);
        // SAFETY: the promise made to `of`.
        if self.0.ids == Ptr::NULL { row.into() } else { unsafe { *item(self.0.ids, row as usize) } }
    }

    #[inline(always)]
    pub fn reaches(&self, key: Key, threshold: Key) -> bool {
        if self.0.shuffled && (key ^ threshold) >> 32 == 0 && key::row(threshold) != NO_ROW {
            return self.id(key) <= self.id(threshold);
        }
        key >= threshold
    }

    /// The better key comes first.
    #[inline(always)]
    fn order(&self, a: Key, b: Key) -> Ordering {
        (b >> 32).cmp(&(a >> 32)).then_with(|| self.id(a).cmp(&self.id(b)))
    }

    pub fn sort(&self, keys: &mut [Key]) {
        if self.0.shuffled {
            return keys.sort_unstable_by(|&a, &b| self.order(a, b));
        }
        keys.sort_unstable_by(|a, b| b.cmp(a));
    }

    /// As [`bring_forward`], for exact keys.
    pub fn bring_forward(&self, keys: &mut [Key], count: usize) -> Key {
        if self.0.shuffled {
            return *keys.select_nth_unstable_by(count - 1, |&a, &b| self.order(a, b)).1;
        }
        bring_forward(keys, count)
    }

    /// A bit for each of a tile's rows that exists and is not hidden.
    #[inline(always)]
    pub fn shown(&self, segment: &Segment, tile: usize) -> u128 {
        let existing = u128::MAX >> ((tile + 1) * TILE_ROWS).saturating_sub(segment.count as usize);
        if self.0.hidden_on_host == Ptr::NULL {
            return existing;
        }
        let first = segment.first_row as usize + tile * TILE_ROWS;
        // SAFETY: the promise made to `of`, and there are spare bits for a tile and a word.
        let words = unsafe { slice::<u32>(self.0.hidden_on_host.add(first / 32 * size_of::<u32>()), 0, 5) };
        let word =
            |place: usize| ((u64::from(words[place + 1]) << 32 | u64::from(words[place])) >> (first % 32)) as u32;
        existing & !(0..4).fold(0, |bits, place| bits | u128::from(word(place)) << (32 * place))
    }
}

/// Moves the `count` (at least 1) greatest keys to the front, and returns the least of them.
pub fn bring_forward(keys: &mut [Key], count: usize) -> Key {
    let likely = if count <= LANES && keys.len() >= 4 * LANES { gather_likely(keys, count) } else { keys.len() };
    *keys[..likely].select_nth_unstable_by(count - 1, |a, b| b.cmp(a)).1
}

/// Moves to the front a few keys that include the `count` greatest, and counts them. The keys are dealt into lanes, and
/// `count` of the lanes' greatest reach the limit.
fn gather_likely(keys: &mut [Key], count: usize) -> usize {
    let mut greatest = [key::EMPTY; LANES];
    for deal in keys.as_chunks::<LANES>().0 {
        greatest = std::array::from_fn(|lane| greatest[lane].max(deal[lane]));
    }
    let (limit, mut gathered) = (*greatest.select_nth_unstable(LANES - count).1, 0);
    for index in 0..keys.len() {
        if keys[index] >= limit {
            keys.swap(gathered, index);
            gathered += 1;
        }
    }
    gathered
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_greatest_come_forward_and_no_key_is_lost() {
        let orders: [fn(u64) -> Key; 5] =
            [|i| i, |i| 1000 - i, |i| i * 7919 % 251, |i| if i % 16 == 3 { 1000 + i } else { i }, |_| key::EMPTY];
        for (order, len) in orders.into_iter().flat_map(|order| [17, 63, 64, 79, 300].map(|len| (order, len))) {
            let mut sorted: Vec<Key> = (0..len).map(order).collect();
            sorted.sort_unstable_by(|a, b| b.cmp(a));
            for count in 1..=LANES + 1 {
                let mut keys: Vec<Key> = (0..len).map(order).collect();
                assert_eq!(bring_forward(&mut keys, count), sorted[count - 1]);
                let (front, back) = keys.split_at_mut(count);
                [front, back].into_iter().for_each(|part| part.sort_unstable_by(|a, b| b.cmp(a)));
                assert_eq!(keys, sorted);
            }
        }
    }
}
