//! Cases for all pairs.

pub const FILES: &[&[super::Case]] = &[];
