//! The accelerator's options that shape how work runs: each is read back, and has its effect.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use simsheaf::ffi::*;

use crate::support::abi::{Accelerator, Outcome, call, defaults, host, invalid, refused};
use crate::support::fenced::Layout;
use crate::support::hold::Stall;
use crate::support::sample::{DIM, K, QUERIES, ROWS, Results, Sample};
use crate::support::search_reference::{METRICS, Metric::L2};
use crate::support::sheaf::{Family, KINDS, Sheaf};
use crate::support::sync::{timed_out, until};
use crate::support::target::Target;

cases!("options":
    read_back, out_of_range, same_bits_without_tensor_cores, batches_take_less_scratch, low_power, default_screen,
    one_stream_serves_many_threads, a_call_waits_for_a_stream, timeout_changes_nothing, timeout_spares_queued_calls,
);

pub const TIMEOUT: Duration = Duration::from_millis(100);

fn in_effect(accelerator: &Accelerator) -> simsheaf_accelerator_options {
    let mut options = defaults(simsheaf_accelerator_options_init);
    call!(simsheaf_accelerator_get_options(accelerator.raw(), &mut options)).unwrap();
    options
}

fn read_back(target: &Target) {
    let fields = |accelerator: &Accelerator| {
        let got = in_effect(accelerator);
        (got.stream_count, got.batch_queries, got.timeout_ns, got.tensor_cores, got.power, got.screen)
    };
    let accelerator = target.open();
    let cores = u32::from(accelerator.device().features & SIMSHEAF_FEATURE_TENSOR_CORES != 0);
    let usual = (64, SIMSHEAF_DEFAULT, SIMSHEAF_FOREVER, cores, SIMSHEAF_POWER_HIGH, SIMSHEAF_SCREEN_AUTO);
    assert_eq!(fields(&accelerator), usual);
    let asked = (3, 17, 5_000, 0, SIMSHEAF_POWER_LOW, SIMSHEAF_SCREEN_NONE);
    let accelerator = target.open_with(|set| {
        (set.stream_count, set.batch_queries, set.timeout_ns, set.tensor_cores, set.power, set.screen) = asked;
    });
    assert_eq!(fields(&accelerator), asked);
    assert_eq!(fields(&target.open_with(|options| *options = in_effect(&accelerator))), asked);
}

fn out_of_range(target: &Target) {
    invalid(target.try_open(|options| options.stream_count = 0), &["options.stream_count", "0"]);
    invalid(target.try_open(|options| options.batch_queries = 0), &["options.batch_queries", "0"]);
    invalid(target.try_open(|options| options.tensor_cores = 2), &["options.tensor_cores", "2"]);
    invalid(target.try_open(|options| options.power = 9), &["options.power", "9"]);
    invalid(target.try_open(|options| options.screen = 99), &["options.screen", "99"]);
}

fn same_bits_without_tensor_cores(target: &Target) {
    let (accelerator, mut random) = (target.open_with(|options| options.tensor_cores = 0), target.random());
    for (metric, (dim, queries)) in METRICS.into_iter().zip([(8, 1), (100, 9), (64, 33), (130, 150)]) {
        accelerator.check_search(metric, dim, &random.gaussians(9_001 * dim), &random.gaussians(queries * dim), 10);
    }
}

fn batches_take_less_scratch(target: &Target) {
    let peaks = [1, 7, 64, SIMSHEAF_DEFAULT].map(|batch| {
        let accelerator = target.open_with(|options| options.batch_queries = batch);
        let (sample, queries) = (Sample::new(target, &accelerator), target.random().gaussians(200 * DIM));
        call!(simsheaf_accelerator_reset_stats(accelerator.raw())).unwrap();
        sample.index.search(&queries, K).assert_is(&L2.search(DIM, &sample.rows, &queries, K), batch);
        accelerator.stats().memory_peak
    });
    assert!(peaks.is_sorted_by(|fewer, more| fewer < more), "{peaks:?}");
}

fn low_power(target: &Target) {
    let accelerator = target.open_with(|options| options.power = SIMSHEAF_POWER_LOW);
    assert_eq!(in_effect(&accelerator).cpu_threads, in_effect(&target.open()).cpu_threads.div_ceil(2));
    let sample = Sample::new(target, &accelerator);
    sample.index.search(&sample.queries, K).assert_is(&sample.expected, ());
    let named = target.open_with(|options| (options.power, options.cpu_threads) = (SIMSHEAF_POWER_LOW, 3));
    assert_eq!(in_effect(&named).cpu_threads, 3);
}

fn default_screen(target: &Target) {
    let accelerator = target.open_with(|options| options.screen = SIMSHEAF_SCREEN_NONE);
    let sample = Sample::new(target, &accelerator);
    let (plain, own) =
        (sample.index.info(), accelerator.screened_index(L2, DIM, SIMSHEAF_SCREEN_INT8, &sample.rows).info());
    assert_eq!([plain.screen, own.screen], [SIMSHEAF_SCREEN_NONE, SIMSHEAF_SCREEN_INT8]);
    assert!(plain.memory_bytes < own.memory_bytes);
    sample.index.search(&sample.queries, K).assert_is(&sample.expected, ());
}

/// Every kind of blocking call is made, as one that took a second stream while it had the first would never end.
fn one_stream_serves_many_threads(target: &Target) {
    let accelerator = target.open_with(|options| options.stream_count = 1);
    let sheaf = Sheaf::random(&mut target.random(), &KINDS.map(|kind| Family::new([kind, None], 16, 100)));
    let on_device = Layout { device: Some(&accelerator), ..Layout::default() };
    let work = || {
        let sample = Sample::new(target, &accelerator);
        (0..10).for_each(|_| sample.index.search(&sample.queries, K).assert_is(&sample.expected, ()));
        let graph = accelerator.graph_from(&sheaf, on_device, SIMSHEAF_DTYPE_I32).unwrap();
        sheaf.assert_energies(&graph.energies(), ());
    };
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(work))));
}

/// Repeats a call that a busy machine may have made late.
pub fn in_time<T>(attempt: impl Fn() -> Outcome<T>) -> T {
    loop {
        match attempt() {
            Ok(value) => return value,
            late => timed_out(late),
        }
    }
}

/// Runs `call` on a row that it cannot read until `meanwhile` has returned and the timeout has passed.
pub fn stalled(call: impl FnOnce(&simsheaf_array) -> Outcome, meanwhile: impl FnOnce() + Send) -> Outcome {
    let (stall, returned) = (Stall::begin(), &AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(move || {
            // On a busy machine the call may run out of time before it reaches the row.
            until(|| stall.has_a_reader() || returned.load(SeqCst));
            stall.has_a_reader().then(meanwhile);
            thread::sleep(TIMEOUT);
        });
        let outcome = call(&Stall::row(DIM));
        returned.store(true, SeqCst);
        outcome
    })
}

fn a_call_waits_for_a_stream(target: &Target) {
    target.alone(|| {
        let accelerator =
            target.open_with(|options| (options.stream_count, options.timeout_ns) = (1, TIMEOUT.as_nanos() as u64));
        let buffer = in_time(|| accelerator.buffer(4 * DIM as u64));
        timed_out(stalled(
            |row| call!(simsheaf_buffer_upload(buffer.raw(), 0, 4, row.data, std::ptr::null())),
            || refused(buffer.download(0, 4), SIMSHEAF_ERROR_TIMEOUT, &["all 1 streams were busy"]),
        ));
        assert_eq!(in_time(|| buffer.download(0, 4)), [0; 4]);
    });
}

fn timeout_changes_nothing(target: &Target) {
    target.alone(|| {
        let sample = Sample::new(target, &target.open());
        let accelerator = target.open_with(|options| options.timeout_ns = TIMEOUT.as_nanos() as u64);
        let index = accelerator.index(L2, DIM, &[]);
        let search = || index.try_search(&host(&sample.queries, DIM), K, 0, Default::default());
        in_time(|| index.add(&host(&sample.rows, DIM)));
        in_time(search);
        let before = accelerator.stats();

        timed_out(stalled(|row| index.add(row), || ()));
        let results = Results::new(1, K, Layout::default());
        let [scores, ids] = results.arrays();
        timed_out(stalled(|row| index.search_into(row, 0, &scores, &ids), || ()));
        let (at_return, after) = (results.found(), accelerator.stats());
        assert_eq!((after.memory_in_use, after.compute_count), (before.memory_in_use, before.compute_count));
        assert_eq!(index.info().count, ROWS as u64);
        in_time(search).assert_is(&sample.expected, ());
        drop((index, accelerator));
        assert_eq!(results.found(), at_return);
    });
}

fn timeout_spares_queued_calls(target: &Target) {
    let (accelerator, rows) =
        (target.open_with(|options| options.timeout_ns = 0), target.random().uniforms(QUERIES * DIM));
    let (index, results) = (accelerator.index(L2, DIM, &[]), Results::new(QUERIES, K, Layout::default()));
    timed_out(index.add(&host(&rows, DIM)));
    timed_out(accelerator.buffer(4));
    assert_eq!((index.info().count, accelerator.stats().memory_in_use), (0, 0));
    let stream = accelerator.stream();
    stream.queue().search(&index, &host(&rows, DIM), results.arrays()).unwrap();
    stream.finish();
    assert_eq!(results.found().ids, [-1; QUERIES * K]);
}
