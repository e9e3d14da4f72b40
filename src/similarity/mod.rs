//! Exact top-k and range search, written once above the backends.

mod calls;
mod centre;
mod change;
mod compact;
mod filter;
mod floor;
mod ids;
mod index;
mod intake;
mod mask;
mod plan;
mod quick;
mod range;
mod search;
mod segment;
mod segments;
mod small;
mod stages;
mod version;
mod view;
mod writer;

#[cfg(test)]
mod bound_tests;

pub use calls::{Applied, Request};
pub use change::{Changes, IdList, automatic_ids};
pub use filter::Filter;
pub use index::{Index, IndexOptions, Summary};
pub use intake::Rows;
pub use range::{RangeSearch, Ranked};
pub use search::Search;
pub use version::Version;
pub use view::View;
pub use writer::Writer;
