//! The order in which a block sums a vector's elements, and queries laid out in it.
//!
//! The canonical lanes are summed one after another, in the order of their bit-reversed numbers, in which folding by
//! halves joins neighbours. Lanes that no element reaches are left out, which can change only the sign of a zero, and no
//! score keeps that.

use super::Target;
use crate::core::metric::LANES;

#[derive(Default)]
pub struct Order {
    pub dim: usize,
    /// How many lanes are summed, each in its *turn*.
    pub turns: usize,
    /// For each turn, the place after its last element.
    pub ends: [usize; LANES],
    /// For each lane, the place of its first element.
    starts: [usize; LANES],
}

impl Order {
    pub fn new(dim: usize) -> Self {
        let (mut order, mut end) = (Self { dim, turns: dim.next_power_of_two().min(LANES), ..Self::default() }, 0);
        for turn in 0..order.turns {
            let lane = usize::from((turn as u8).reverse_bits()) >> (u8::BITS - order.turns.trailing_zeros());
            order.starts[lane] = end;
            end += dim.saturating_sub(lane).div_ceil(LANES);
            order.ends[turn] = end;
        }
        order
    }

    /// How many elements are summed before this one.
    #[inline(always)]
    pub fn place(&self, element: usize) -> usize {
        self.starts[element % LANES] + element / LANES
    }
}

/// A task's queries in f64 and in that order, so that a kernel only has to load them. Each is laid out when first wanted.
#[derive(Default)]
pub struct OrderedQueries {
    dim: usize,
    values: Vec<f64>,
    /// The number in the batch of the query that each slot holds.
    held: Vec<Option<usize>>,
}

impl OrderedQueries {
    /// Lays out the targets that `takers` name, unless the host has no room to spare.
    pub fn fill(&mut self, order: &Order, targets: &[Target], takers: &[usize]) -> bool {
        if self.held.len() < targets.len() {
            if self.values.try_reserve_exact(targets.len() * order.dim).is_err() {
                return false;
            }
            self.dim = order.dim;
            self.values.resize(targets.len() * self.dim, 0.0);
            self.held.resize(targets.len(), None);
        }
        for &taker in takers {
            let Target { query, values, .. } = targets[taker];
            if self.held[taker].replace(query) != Some(query) {
                let ordered = &mut self.values[taker * self.dim..][..self.dim];
                for (element, &value) in values.iter().enumerate() {
                    ordered[order.place(element)] = value.into();
                }
            }
        }
        true
    }

    #[inline(always)]
    pub fn get(&self, taker: usize) -> &[f64] {
        &self.values[taker * self.dim..][..self.dim]
    }
}
