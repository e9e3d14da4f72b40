//! Cases for graphs.

mod answers;
mod arguments;
mod random;

pub const FILES: &[&[super::Case]] = &[answers::CASES, arguments::CASES, random::CASES];
