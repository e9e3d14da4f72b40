//! Limits on memory, batches and time, and calls on a stream.

use simsheaf::ffi::*;

use super::answers::vectors;
use super::call::{Call, MANY};
use crate::support::abi::{Accelerator, defaults, host, refused};
use crate::support::fenced::{Fenced, Layout};
use crate::support::hold::Hold;
use crate::support::metric::Metric::*;
use crate::support::stream::Stream;
use crate::support::sync::{FencePool, timed_out};
use crate::support::target::Target;
use crate::support::typed::Type;

cases!("pairs":
    streams_under_a_memory_limit, streams_past_the_buffer_limit, too_little_memory, device_scores_are_in_place,
    batches_take_less_scratch, queued, queued_call_returns_first, timeout, large_scratch_is_bounded,
);

/// Strided and unaligned on the host, so that every backend must copy it.
const AWKWARD: Layout = Layout { device: None, offset: 1, gap: 3 };

fn on(stream: &Stream) -> simsheaf_launch {
    simsheaf_launch { stream: stream.raw(), ..defaults(simsheaf_launch_init) }
}

/// Checks a call whose arrays are all awkward, blocking and then queued.
fn check_streamed(target: &Target, accelerator: &Accelerator, call: Call, dim: usize, counts: [usize; 2]) {
    let sides = vectors(&mut target.random(), call, dim, counts);
    let [queries, rows] = [0, 1].map(|side| call.types[side].array(&sides[side], dim, AWKWARD));
    let stream = accelerator.stream();
    for launch in [defaults(simsheaf_launch_init), on(&stream)] {
        let scores = Fenced::output(counts[0], counts[1], AWKWARD);
        call.launch(accelerator, [&queries.raw, &rows.raw, &scores.raw], &launch).unwrap();
        stream.finish();
        call.assert_right(dim, [&sides[0], &sides[1]], &scores.read(), launch.stream);
    }
}

fn streams_under_a_memory_limit(target: &Target) {
    const LIMIT: u64 = 128 << 10;
    let accelerator = target.open_with(|options| options.memory_limit = LIMIT);
    check_streamed(target, &accelerator, Call::of(L2), 12, [201, 199]);
    check_streamed(target, &accelerator, Call::of(L1).typed(Type::F64), 64, [2, 701]);
    check_streamed(target, &accelerator, Call::of(Cosine), 64, [701, 2]);
    let stats = accelerator.stats();
    assert!(stats.memory_peak <= LIMIT && stats.compute_count == 6);
}

fn streams_past_the_buffer_limit(target: &Target) {
    let accelerator = target.open_with(|options| options.max_buffer_bytes = 1 << 20);
    check_streamed(target, &accelerator, Call::of(Dot), 2, [513, 515]);
    check_streamed(target, &accelerator, Call::of(SqL2), 300, [1, 901]);
}

fn too_little_memory(target: &Target) {
    let (values, scores) = (vec![1.0; 300_000], Fenced::<f32>::output(1, 1, Layout::default()));
    let vector = Fenced::input(&values, values.len(), AWKWARD);
    let run = |accelerator: Accelerator| {
        let outcome = Call::of(L2).run(&accelerator, [&vector.raw, &vector.raw, &scores.raw]);
        assert!(scores.is_unwritten() && accelerator.stats().memory_in_use == 0);
        outcome
    };
    refused(
        run(target.open_with(|options| options.memory_limit = 1 << 20)),
        SIMSHEAF_ERROR_OUT_OF_MEMORY,
        &["memory limit"],
    );
    refused(
        run(target.open_with(|options| options.max_buffer_bytes = 1 << 20)),
        SIMSHEAF_ERROR_LIMIT,
        &["max_buffer_bytes"],
    );
}

fn device_scores_are_in_place(target: &Target) {
    let (accelerator, values, call) = (target.open(), target.random().gaussians(2 * 600), Call::of(L1));
    let layout = Layout { device: Some(&accelerator), offset: 4, gap: 12 };
    let (vectors, scores) = (Fenced::input(&values, 2, Layout { gap: 0, ..layout }), Fenced::output(600, 600, layout));
    let before = accelerator.stats();
    call.run(&accelerator, [&vectors.raw, &vectors.raw, &scores.raw]).unwrap();
    let after = accelerator.stats();
    assert!(after.memory_peak - before.memory_in_use < 600 * 600, "scratch of a quarter of the scores' size");
    assert_eq!((after.bytes_uploaded, after.bytes_downloaded), (before.bytes_uploaded, before.bytes_downloaded));
    call.assert_right(2, [&values; 2], &scores.read(), ());
}

fn batches_take_less_scratch(target: &Target) {
    let [whole, batched] = [SIMSHEAF_DEFAULT, 19].map(|batch| {
        let accelerator = target.open_with(|options| options.batch_queries = batch);
        check_streamed(target, &accelerator, Call::of(Cosine), 16, [600, 20]);
        accelerator.stats().memory_peak
    });
    assert!(2 * batched < whole, "{batched} bytes in batches, {whole} without");
}

/// The second call reads the scores of the first, and both outlive every handle but the stream's.
fn queued(target: &Target) {
    let (accelerator, pool, values) = (target.open(), FencePool::open(), target.random().gaussians(MANY * 20));
    let (stream, fence, vectors) = (accelerator.stream(), pool.acquire(), host(&values, 20));
    let first = Fenced::output(MANY, MANY, Layout { device: Some(&accelerator), offset: 0, gap: 4 });
    let second = Fenced::output(MANY, MANY, Layout::default());
    Call::of(Cosine).launch(&accelerator, [&vectors, &vectors, &first.raw], &on(&stream)).unwrap();
    let launch = simsheaf_launch { fence: fence.raw(), ..on(&stream) };
    Call::of(L1).launch(&accelerator, [&first.raw, &first.raw, &second.raw], &launch).unwrap();
    accelerator.destroy().unwrap();
    fence.wait(SIMSHEAF_FOREVER).unwrap();
    assert_eq!(fence.status(), Ok(SIMSHEAF_OK));
    Call::of(L1).assert_right(MANY, [&first.read(); 2], &second.read(), ());
    Call::of(Cosine).assert_right(20, [&values; 2], &first.read(), ());
}

fn queued_call_returns_first(target: &Target) {
    target.alone(|| {
        let (accelerator, values, call) = (target.open(), target.random().gaussians(MANY * 20), Call::of(L2));
        let (stream, vectors) = (accelerator.stream(), host(&values, 20));
        let [warming, scores] = [(); 2].map(|()| Fenced::<f32>::output(MANY, MANY, Layout::default()));
        call.launch(&accelerator, [&vectors, &vectors, &warming.raw], &on(&stream)).unwrap();
        let hold = Hold::new(target, &accelerator, &stream);
        call.launch(&accelerator, [&vectors, &vectors, &scores.raw], &on(&stream)).unwrap();
        timed_out(stream.synchronize(0));
        assert!(scores.is_unwritten());
        drop(hold);
        stream.finish();
        call.assert_right(20, [&values; 2], &scores.read(), ());
    });
}

fn timeout(target: &Target) {
    let accelerator = target.open_with(|options| (options.timeout_ns, options.batch_queries) = (0, 1));
    let (values, call) = (target.random().gaussians(3 * 8), Call::of(L2));
    let (vectors, scores) = (host(&values, 8), Fenced::<f32>::output(3, 3, Layout::default()));
    let poison = scores.read();
    timed_out(call.run(&accelerator, [&vectors, &vectors, &scores.raw]));
    assert_eq!((&scores.read()[3..], accelerator.stats().memory_in_use), (&poison[3..], 0), "it stops after a tile");
    let stream = accelerator.stream();
    call.launch(&accelerator, [&vectors, &vectors, &scores.raw], &on(&stream)).unwrap();
    stream.finish();
    call.assert_right(8, [&values; 2], &scores.read(), ());
}

/// Rows of f64 must be converted on every backend, and these would take 960 MiB on the way. Row `i` is `i`, then zeros.
fn large_scratch_is_bounded(target: &Target) {
    let (accelerator, count, dim) = (target.open_fast(), 20_480, 4_096);
    let mut rows = vec![0.0f64; count * dim];
    rows.iter_mut().step_by(dim).enumerate().for_each(|(row, first)| *first = row as f64);
    let scores = Fenced::<f32>::output(1, count, Layout::default());
    Call::of(Chebyshev).run(&accelerator, [&host(&rows[..dim], dim), &host(&rows, dim), &scores.raw]).unwrap();
    assert!(scores.read().into_iter().eq((0..count).map(|row| row as f32)));
    assert!(accelerator.stats().memory_peak <= 288 << 20);
}
