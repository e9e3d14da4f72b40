//! What every backend's work shares: the accelerator, its memory, the caller's arrays and their staging.

mod accelerator;
mod array;
mod buffer;
mod options;
mod pool;
mod selection;
mod staging;
mod threads;
mod work;

pub use accelerator::Accelerator;
pub use array::{Array, Place, check_disjoint};
pub use buffer::Buffer;
pub use options::Options;
pub use pool::Block;
pub use work::Work;
