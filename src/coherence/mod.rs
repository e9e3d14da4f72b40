//! Graphs of vector states, and their energy.
//!
//! A [`Description`] is checked whole (`nodes`, `maps`, `edges`), its edges are put into groups that one kernel can
//! take (`plan`), and those are laid out on the device (`layout`). A [`Graph`] evaluates them.

mod description;
mod edges;
mod encode;
mod graph;
mod layout;
mod maps;
mod nodes;
mod plan;
mod upload;
mod values;

pub use description::{Description, MAX_MAPS, MapForm, MapSet};
pub use graph::{Graph, Outputs};
