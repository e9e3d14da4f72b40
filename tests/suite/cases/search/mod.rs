//! Cases for the index.

mod answers;
mod arguments;
mod invariance;
mod random;
mod storage;
mod survivors;

pub const FILES: &[&[super::Case]] =
    &[answers::CASES, arguments::CASES, invariance::CASES, random::CASES, storage::CASES, survivors::CASES];
