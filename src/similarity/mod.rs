//! Exact top-k search, written once above the backends.

mod centre;
mod index;
mod intake;
mod plan;
mod quick;
mod search;
mod segment;
mod stages;

#[cfg(test)]
mod bound_tests;

pub use index::{Index, IndexOptions};
pub use search::Search;
