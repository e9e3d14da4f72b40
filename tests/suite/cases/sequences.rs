//! Random calls on buffers, indexes, graphs and streams, from one thread and from many, with each answer checked.

use proptest::prelude::any;
use simsheaf::ffi::*;

use crate::support::abi::call;
use crate::support::client::{Client, Shared};
use crate::support::random::Random;
use crate::support::target::{Target, effort};

cases!("sequences": of_any_calls, load_of_64_threads, large_load_of_64_threads_leaks_nothing);

const THREADS: usize = 64;
const LEAST_ROUNDS: usize = 8;
const MOST_ROUNDS: usize = 100;
/// What a run of rounds may add to each part of the [`footprint`]. The allocator has caches of its own.
const SLACK: [isize; 3] = [32 << 10, 0, 0];

fn of_any_calls(target: &Target) {
    target.random().property(
        (effort() * target.by_speed(4, 20)) as u32,
        proptest::collection::vec(any::<u64>(), 0..200),
        |seeds| {
            let accelerator = target.open();
            let shared = Shared::new(accelerator, 1);
            let mut client = Client::new(&shared, 0);
            seeds.into_iter().for_each(|seed| client.step(seed));
            client.finish();
        },
    );
}

/// Each call of it makes a round of calls from every thread.
fn load<'a>(target: &Target, shared: &'a Shared) -> impl FnMut() + use<'a> {
    let (steps, mut random) = (effort() * target.by_speed(4, 60), target.random());
    // The same threads serve every round, as a driver may keep something for each thread that it has ever met.
    let threads = rayon::ThreadPoolBuilder::new().num_threads(THREADS).build().unwrap();
    move || {
        let seeds = [(); THREADS].map(|()| random.bits());
        threads.broadcast(|thread| {
            let (mut client, mut random) = (Client::new(shared, thread.index()), Random(seeds[thread.index()]));
            (0..steps).for_each(|_| client.step(random.bits()));
            client.finish();
        });
        assert_eq!(shared.index.info().count, 0);
    }
}

/// It does not weigh the heap, so it can run under a sanitizer, whose own records grow there.
fn load_of_64_threads(target: &Target) {
    load(target, &Shared::new(target.open(), THREADS))();
}

/// The bytes that the process has allocated, its threads, and the bytes held on the device.
fn footprint(shared: &Shared) -> [isize; 3] {
    shared.index.compact().unwrap();
    shared.graph.set_incremental(false).and_then(|()| shared.graph.compact()).unwrap();
    call!(simsheaf_accelerator_trim(shared.accelerator.raw(), 0)).unwrap();
    // SAFETY: it has no conditions.
    let heap = unsafe { libc::mallinfo() };
    let threads = std::fs::read_dir("/proc/self/task").unwrap().count();
    [(heap.uordblks + heap.hblkhd) as isize, threads as isize, shared.accelerator.stats().memory_in_use as isize]
}

/// A driver's pools grow until they have met the most calls at once, so four flat rounds must do. With no driver,
/// the later half of all rounds must be flat, which shows a leak even into a list that grows by doubling.
fn large_load_of_64_threads_leaks_nothing(target: &Target) {
    target.alone(|| {
        let shared = Shared::new(target.open(), THREADS);
        let mut load = load(target, &shared);
        let mut round = || {
            load();
            footprint(&shared)
        };
        let mut after = Vec::from([(); LEAST_ROUNDS].map(|()| round()));
        let is_flat = |from: [isize; 3], to: [isize; 3]| (0..3).all(|of| to[of] - from[of] <= SLACK[of]);
        let run = |rounds: usize| if target.backend.number == SIMSHEAF_BACKEND_CPU { rounds.div_ceil(2) } else { 4 };
        while !is_flat(after[after.len() - 1 - run(after.len())], after[after.len() - 1]) {
            assert!(after.len() < MOST_ROUNDS, "heap, threads and device after each round: {after:?}");
            after.push(round());
        }
    });
}
