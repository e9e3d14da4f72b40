//! Graphs of vector states: their energy, what is done with it, and their changes.
//!
//! A [`Description`] is checked whole into a `topology`, its edges are put into groups that one kernel can take
//! (`plan`), and those are laid out on the device (`layout`) as a `version`. Every call that reads the graph is a
//! `sweep` over the groups, followed by sums over `lists` of edges. `live` changes a graph, and `repair` its states.

mod actions;
mod call;
mod description;
mod encode;
mod evaluate;
mod file;
mod flow;
mod graph;
mod images;
mod layout;
mod lists;
mod live;
mod maps;
mod nodes;
mod numbers;
mod order;
mod plan;
mod repair;
mod shelf;
mod sweep;
mod table;
mod topology;
mod tree;
mod upload;
mod values;
mod version;
mod windows;

pub use actions::{Attention, Hotspots, Routing, Subject};
pub use description::{Description, MAX_MAPS, MapForm, MapSet};
pub use evaluate::Outputs;
pub use graph::Graph;
pub use repair::{Diffusion, Ending, Solving};
