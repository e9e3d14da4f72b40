//! Cases for the index.

mod all_metrics;
mod answers;
mod arguments;
mod invariance;
mod long_lists;
mod metrics;
mod placement;
mod random;
mod range;
mod range_outputs;
mod rounding;
mod shapes;
mod storage;
mod survivors;
mod types;

pub const FILES: &[&[super::Case]] = &[
    answers::CASES,
    arguments::CASES,
    invariance::CASES,
    random::CASES,
    rounding::CASES,
    shapes::CASES,
    long_lists::CASES,
    storage::CASES,
    survivors::CASES,
    metrics::CASES,
    all_metrics::CASES,
    types::CASES,
    range::CASES,
    range_outputs::CASES,
    placement::CASES,
];
