//! Cases for all pairs.

mod answers;
mod arguments;
mod call;
mod hard;
mod resources;
mod tiles;

pub const FILES: &[&[super::Case]] = &[answers::CASES, hard::CASES, arguments::CASES, resources::CASES, tiles::CASES];
