//! Cases for graphs.

mod actions;
mod answers;
mod arguments;
mod live;
mod outputs;
mod random;
mod repair;
mod sequences;
mod shared;
mod sorted;

pub const FILES: &[&[super::Case]] = &[
    answers::CASES,
    arguments::CASES,
    random::CASES,
    outputs::CASES,
    shared::CASES,
    sorted::CASES,
    actions::CASES,
    live::CASES,
    sequences::CASES,
    repair::CASES,
];
