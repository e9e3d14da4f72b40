//! Exact top-k search, written once above the backends.

mod centre;
mod index;
mod intake;
mod plan;
mod search;
mod segment;

#[cfg(test)]
mod bound_tests;

pub use index::{Index, IndexOptions};
pub use search::Search;
