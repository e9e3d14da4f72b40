//! Each call on a stream, with its arrays in each kind of memory.

use std::ptr::{null, null_mut};
use std::thread;

use simsheaf::ffi::*;

use crate::support::abi::{call, host, invalid, refused};
use crate::support::fenced::{Fenced, Layout};
use crate::support::graph::Energies;
use crate::support::sample::{DIM, K, QUERIES, ROWS, Results, Sample};
use crate::support::search_reference::{Found, Metric::L2};
use crate::support::sheaf::{Edge, Family, KINDS, Sheaf};
use crate::support::stream::Stream;
use crate::support::sync::FencePool;
use crate::support::target::Target;

cases!("queued":
    copies, copies_of_pinned_memory, pinned_memory, searches, search_in_pinned_memory, evaluations,
    large_strided_arrays, chain_through_the_host, add_follows_its_stream, fence_is_reused, refused_calls,
    threads_share_a_stream, growing_searches_fit_a_limit, native_stream,
);

/// Counts of f32, on both sides of one piece of staging and of three.
const LENGTHS: [usize; 5] = [1, 1_001, 2 << 20, (2 << 20) + 1, (6 << 20) + 77];

fn copies(target: &Target) {
    let (accelerator, values) = (target.open(), target.random().uniforms(LENGTHS[4] + 5));
    let [first, second] = [(); 2].map(|()| accelerator.buffer(4 * LENGTHS[4] as u64).unwrap());
    let outputs = LENGTHS.map(|len| Fenced::<f32>::output(1, len, Layout { offset: 3, ..Layout::default() }));
    let stream = accelerator.stream();
    for (start, (len, output)) in LENGTHS.into_iter().zip(&outputs).enumerate() {
        stream.queue().upload(&host(&values[start..][..len], 1), &first).unwrap();
        stream.queue().copy(&first, 4 * len as u64, &second).unwrap();
        stream.queue().download(&second, &output.raw).unwrap();
    }
    stream.queue().upload(&host::<f32>(&[], 1), &first).unwrap();
    stream.finish();
    for (start, (len, output)) in LENGTHS.into_iter().zip(&outputs).enumerate() {
        assert!(output.read() == values[start..][..len], "{len} values");
    }
}

fn copies_of_pinned_memory(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for len in [1, 1_001, (2 << 20) + 1] {
        let ([from, to], values) = ([(); 2].map(|()| accelerator.pinned(4 * len).unwrap()), random.uniforms(len));
        let (buffer, stream) = (accelerator.buffer(4 * len as u64).unwrap(), accelerator.stream());
        from.fill(&values);
        stream.queue().upload(&from.array::<f32>(1), &buffer).unwrap();
        stream.queue().download(&buffer, &to.array::<f32>(1)).unwrap();
        stream.finish();
        assert!(to.values::<f32>() == values, "{len} values, queued");

        let values = random.uniforms(len);
        from.fill(&values);
        call!(simsheaf_buffer_upload(buffer.raw(), 0, 4 * len as u64, from.data(), null())).unwrap();
        call!(simsheaf_buffer_download(buffer.raw(), 0, 4 * len as u64, to.data(), null())).unwrap();
        assert!(to.values::<f32>() == values, "{len} values, blocking");
    }
}

fn pinned_memory(target: &Target) {
    let accelerator = target.open();
    invalid(accelerator.pinned(0), &["bytes is 0"]);
    refused(accelerator.pinned(usize::MAX), SIMSHEAF_ERROR_OUT_OF_MEMORY, &["bytes"]);
    let pinned = accelerator.pinned(1_004).unwrap();
    drop(accelerator);
    assert_eq!((pinned.size(), pinned.data().addr() % 256, pinned.values::<u32>()), (1_004, 0, vec![0; 251]));
    invalid(call!(simsheaf_pinned_get_data(pinned.raw(), null_mut())), &["data"]);
    pinned.destroy().unwrap();
    refused(call!(simsheaf_pinned_get_size(pinned.raw(), &mut 0)), SIMSHEAF_ERROR_INVALID_HANDLE, &["pinned"]);
}

fn searches(target: &Target) {
    // Several batches, so that each launch reuses its scratch and staging.
    let accelerator = target.open_with(|options| options.batch_queries = 4);
    let (sample, layouts) = (Sample::new(target, &accelerator), Layout::all(&accelerator));
    let arrays = |(&input, &output)| (Fenced::input(&sample.queries, DIM, input), Results::new(QUERIES, K, output));
    let arrays: Vec<_> =
        layouts.iter().zip(&layouts).chain(layouts.iter().zip(layouts.iter().rev())).map(arrays).collect();
    let stream = accelerator.stream();
    for (queries, results) in &arrays {
        stream.queue().search(&sample.index, &queries.raw, results.arrays()).unwrap();
    }
    stream.finish();
    arrays.iter().for_each(|(_, results)| sample.check(results));
}

fn search_in_pinned_memory(target: &Target) {
    let accelerator = target.open();
    let sample = Sample::new(target, &accelerator);
    let [queries, scores, ids] = [4 * DIM, 4 * K, 8 * K].map(|width| accelerator.pinned(QUERIES * width).unwrap());
    queries.fill(&sample.queries);
    let (stream, outputs) = (accelerator.stream(), [scores.array::<f32>(K), ids.array::<i64>(K)]);
    stream.queue().search(&sample.index, &queries.array::<f32>(DIM), outputs).unwrap();
    stream.finish();
    Found { k: K, scores: scores.values(), ids: ids.values() }.assert_is(&sample.expected, ());
}

fn evaluations(target: &Target) {
    let sheaf = Sheaf::random(&mut target.random(), &KINDS.map(|kind| Family::new([kind, None], 16, 300)));
    let accelerator = target.open();
    let (graph, expected) = (accelerator.graph(&sheaf).unwrap(), accelerator.check_energies(&sheaf, ()));
    let stream = accelerator.stream();
    for layout in Layout::all(&accelerator) {
        let states = Fenced::input(&sheaf.states, 16, layout);
        for states in [null(), &raw const states.raw] {
            let (total, edges) = (Fenced::output(1, 1, layout), Fenced::output(sheaf.edges.len(), 1, layout));
            stream.queue().evaluate(&graph, states, [total.raw, edges.raw]).unwrap();
            stream.finish();
            assert_eq!(Energies { total: total.read()[0], edges: edges.read() }, expected);
        }
    }
}

/// An input and an output of over 8 MiB each, whose rows straddle the pieces of staging.
fn large_strided_arrays(target: &Target) {
    let (nodes, dim, cols) = (22_000, 100, 1_000);
    let edges = (0..2_200 * cols as i64).map(|edge| Edge::plain(edge % nodes, edge * 7_919 % (nodes - 1))).collect();
    let mut sheaf = Sheaf::uniform(dim, vec![0.0; nodes as usize * dim], edges);
    let accelerator = target.open();
    let graph = accelerator.graph(&sheaf).unwrap();
    sheaf.states = target.random().uniforms(sheaf.states.len());
    let layout = Layout { device: None, offset: 7, gap: 5 };
    let (states, stream) = (Fenced::input(&sheaf.states, dim, layout), accelerator.stream());
    let (total, edges) = (Fenced::output(1, 1, layout), Fenced::output(2_200, cols, layout));
    stream.queue().evaluate(&graph, &states.raw, [total.raw, edges.raw]).unwrap();
    stream.finish();
    let expected = graph.energies_of(&host(&sheaf.states, dim), Layout::default());
    assert!(expected.total > 0.0 && Energies { total: total.read()[0], edges: edges.read() } == expected);
}

/// Each launch reads host memory that the one before it writes, so none may read it at the time of the call.
fn chain_through_the_host(target: &Target) {
    let accelerator = target.open();
    let (sample, bytes) = (Sample::new(target, &accelerator), 4 * QUERIES * DIM);
    let (pageable, pinned) =
        (Fenced::<f32>::output(QUERIES, DIM, Layout::default()), accelerator.pinned(bytes).unwrap());
    let (last, results) =
        (Fenced::<f32>::output(QUERIES, DIM, Layout::default()), Results::new(QUERIES, K, Layout::default()));
    let buffers = [(); 3].map(|()| accelerator.buffer(bytes as u64).unwrap());
    let stream = accelerator.stream();
    let places = [host(&sample.queries, DIM), pageable.raw, pinned.array::<f32>(DIM), last.raw];
    for (ends, buffer) in places.windows(2).zip(&buffers) {
        stream.queue().upload(&ends[0], buffer).unwrap();
        stream.queue().download(buffer, &ends[1]).unwrap();
    }
    stream.queue().search(&sample.index, &last.raw, results.arrays()).unwrap();
    stream.finish();
    sample.check(&results);
}

fn add_follows_its_stream(target: &Target) {
    let (accelerator, pool) = (target.open(), FencePool::open());
    let (sample, index) = (Sample::new(target, &accelerator), accelerator.index(L2, DIM, &[]));
    let (rows, buffer) = (Fenced::<f32>::output(ROWS, DIM, Layout::default()), accelerator.buffer(1 << 20).unwrap());
    let (stream, downloaded, added) = (accelerator.stream(), pool.acquire(), pool.acquire());
    stream.queue().upload(&host(&sample.rows, DIM), &buffer).unwrap();
    stream.queue_with(&downloaded).download(&buffer, &rows.raw).unwrap();
    stream.queue_with(&added).add(&index, &rows.raw).unwrap();
    assert_eq!((downloaded.poll(), added.status(), index.info().count), (Ok(true), Ok(SIMSHEAF_OK), ROWS as u64));
    index.search(&sample.queries, K).assert_is(&sample.expected, ());

    invalid(stream.queue_with(&added).add(&index, &host(&[f32::NAN; DIM], DIM)), &["row"]);
    assert_eq!((added.status(), stream.synchronize(0), index.info().count), (Ok(SIMSHEAF_OK), Ok(()), ROWS as u64));
}

fn fence_is_reused(target: &Target) {
    let (accelerator, fence) = (target.open(), FencePool::open().acquire());
    let (sample, stream) = (Sample::new(target, &accelerator), accelerator.stream());
    for _ in 0..20 {
        let results = sample.search(stream.queue_with(&fence));
        fence.wait(SIMSHEAF_FOREVER).unwrap();
        sample.check(&results);
        assert!(fence.status() == Ok(SIMSHEAF_OK) && fence.device_time().unwrap() > 0);
    }
}

fn refused_calls(target: &Target) {
    let (accelerator, other, fence) = (target.open(), target.open(), FencePool::open().acquire());
    let (sample, results) = (Sample::new(target, &accelerator), Results::new(QUERIES, K, Layout::default()));
    let foreign = Fenced::input(&sample.queries, DIM, Layout { device: Some(&other), ..Layout::default() });
    let search = |stream: &Stream, queries| stream.queue_with(&fence).search(&sample.index, &queries, results.arrays());
    let (stream, destroyed, queries) = (accelerator.stream(), accelerator.stream(), host(&sample.queries, DIM));
    destroyed.destroy().unwrap();
    invalid(search(&other.stream(), queries), &["launch.stream", "another accelerator"]);
    refused(search(&destroyed, queries), SIMSHEAF_ERROR_INVALID_HANDLE, &["launch.stream"]);
    invalid(search(&stream, foreign.raw), &["queries", "another accelerator"]);
    invalid(fence.poll(), &["never given"]);
    stream.finish();
    assert!(results.is_unwritten());
    search(&stream, queries).and_then(|()| fence.wait(SIMSHEAF_FOREVER)).unwrap();
    sample.check(&results);
}

fn threads_share_a_stream(target: &Target) {
    let (accelerator, pool) = (target.open(), FencePool::open());
    let (sample, stream) = (Sample::new(target, &accelerator), accelerator.stream());
    let work = || {
        for fence in (0..25).map(|_| pool.acquire()) {
            let results = sample.search(stream.queue_with(&fence));
            fence.wait(SIMSHEAF_FOREVER).unwrap();
            sample.check(&results);
        }
    };
    thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(work))));
}

/// Scratch that a stream has outgrown must make way for what the next launch needs.
fn growing_searches_fit_a_limit(target: &Target) {
    let accelerator = target.open_with(|options| options.memory_limit = 4 << 20);
    let sample = Sample::new(target, &accelerator);
    let results: Vec<_> = (1..=60).map(|count| Results::new(count, 1, Layout::default())).collect();
    let stream = accelerator.stream();
    for (count, results) in (1..).zip(&results) {
        stream.queue().search(&sample.index, &host(&sample.rows[..count * DIM], DIM), results.arrays()).unwrap();
    }
    stream.finish();
    (1..).zip(&results).for_each(|(count, results)| assert_eq!(results.found().ids, Vec::from_iter(0..count)));
}

fn native_stream(target: &Target) {
    let accelerator = target.open();
    let (sample, stream, mut native) = (Sample::new(target, &accelerator), accelerator.stream(), null_mut());
    let got = call!(simsheaf_stream_get_cuda(stream.raw(), &mut native));
    let wrap = |native| {
        Stream::new(simsheaf_stream_destroy, |out| call!(simsheaf_stream_wrap_cuda(accelerator.raw(), native, out)))
    };
    if target.backend.number != SIMSHEAF_BACKEND_CUDA {
        refused(got, SIMSHEAF_ERROR_UNSUPPORTED, &["not on CUDA"]);
        return refused(wrap(null_mut()), SIMSHEAF_ERROR_UNSUPPORTED, &["cuda_stream"]);
    }
    assert!(got.is_ok() && !native.is_null());
    refused(wrap(std::ptr::without_provenance_mut(2)), SIMSHEAF_ERROR_UNSUPPORTED, &["per-thread"]);
    let wrapped = wrap(native).unwrap();
    let results = sample.search(wrapped.queue());
    wrapped.finish();
    sample.check(&results);
}
