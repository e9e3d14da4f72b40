//! The list of cases.

use crate::support::target::Target;

pub struct Case {
    pub name: &'static str,
    pub run: fn(&Target),
}

/// Declares a file's cases. One that is left out is reported as dead code.
macro_rules! cases {
    ($group:literal: $($case:ident),+ $(,)?) => {
        pub const CASES: &[super::Case] =
            &[$(super::Case { name: concat!($group, "/", stringify!($case)), run: $case }),+];
    };
}

mod affinity;
mod barriers;
mod buffers;
mod contract;
mod devices;
mod events;
mod fences;
mod graph_answers;
mod graph_arguments;
mod graph_random;
mod groups;
mod in_flight;
mod lifetimes;
mod memory;
mod options;
mod queued;
mod search_answers;
mod search_arguments;
mod search_invariance;
mod search_random;
mod search_survivors;
mod semaphores;
mod statistics;
mod storage;
mod stream_events;
mod transfers;
mod workers;

pub fn all() -> impl Iterator<Item = &'static Case> {
    let files = [
        devices::CASES,
        buffers::CASES,
        contract::CASES,
        lifetimes::CASES,
        memory::CASES,
        barriers::CASES,
        events::CASES,
        fences::CASES,
        semaphores::CASES,
        groups::CASES,
        transfers::CASES,
        affinity::CASES,
        workers::CASES,
        search_arguments::CASES,
        search_answers::CASES,
        search_invariance::CASES,
        search_random::CASES,
        search_survivors::CASES,
        storage::CASES,
        graph_arguments::CASES,
        graph_answers::CASES,
        graph_random::CASES,
        queued::CASES,
        in_flight::CASES,
        stream_events::CASES,
        options::CASES,
        statistics::CASES,
    ];
    files.into_iter().flatten()
}
