//! Exact top-k search, written once above the backends.

mod centre;
mod index;
mod plan;
mod search;
mod segment;

#[cfg(test)]
mod bound_tests;

pub use index::Index;
pub use search::Search;
