//! Cases for graphs.

mod actions;
mod answers;
mod arguments;
mod endings;
mod extremes;
mod limits;
mod live;
mod outputs;
mod random;
mod repair;
mod sequences;
mod shared;
mod sorted;
mod versions;

pub const FILES: &[&[super::Case]] = &[
    answers::CASES,
    arguments::CASES,
    random::CASES,
    outputs::CASES,
    shared::CASES,
    extremes::CASES,
    sorted::CASES,
    actions::CASES,
    live::CASES,
    versions::CASES,
    sequences::CASES,
    limits::CASES,
    repair::CASES,
    endings::CASES,
];
