//! Plain types and arithmetic that every other layer shares.

pub mod alloc;
pub mod bound;
pub mod dtype;
pub mod epoch;
pub mod error;
pub mod inside;
pub mod key;
pub mod metric;
pub mod stored;
pub mod thread;
pub mod thread_cache;
pub mod vector;
