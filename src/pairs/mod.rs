//! The matrix of scores between queries and rows, written once above the backends.

mod call;
mod tiling;

pub use call::Similarity;
