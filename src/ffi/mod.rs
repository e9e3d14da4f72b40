//! The C ABI: the only `extern "C"` code. An exported function checks its arguments, calls one layer down and writes.
//!
//! Doc comments here become the header. The safety conditions are the same for every function, so they stand once,
//! at the top of the header: each pointer is null or valid for what its description says.

#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod guard;
mod handles;
mod structs;

mod accelerator;
mod array;
mod buffer;
mod device;
mod graph;
mod index;
mod launch;
mod library;
mod maps;
mod status;

pub use accelerator::*;
pub use array::*;
pub use buffer::*;
pub use device::*;
pub use graph::*;
pub use index::*;
pub use launch::*;
pub use library::*;
pub use maps::*;
pub use status::*;
