//! What holds while a stream's work has not finished. Each case keeps the stream back until it has looked.

use std::thread;

use simsheaf::ffi::*;

use crate::support::abi::{Accelerator, host, invalid, refused};
use crate::support::fenced::{Fenced, Layout};
use crate::support::hold::Hold;
use crate::support::index::Index;
use crate::support::sample::{DIM, K, QUERIES, Results, Sample};
use crate::support::search_reference::Metric::L2;
use crate::support::sheaf::{Family, Sheaf};
use crate::support::stream::Stream;
use crate::support::sync::{BRIEF, Event, FencePool, timed_out};
use crate::support::target::Target;

cases!("in_flight":
    timeouts_cancel_nothing, other_work_goes_on, fence_released_while_pending, a_refusal_does_not_wait,
    search_sees_the_index_as_of_its_call, scratch_does_not_pile_up, objects_destroyed, any_order_of_destruction,
    destroy_waits_though_another_thread_has_the_stream,
);

/// Runs `body` alone, with a stream that has run the sample's search once.
fn rehearsed(target: &Target, body: impl FnOnce(&Accelerator, &Sample, &Stream)) {
    target.alone(|| {
        let accelerator = target.open();
        let (sample, stream) = (Sample::new(target, &accelerator), accelerator.stream());
        let results = sample.search(stream.queue());
        stream.finish();
        sample.check(&results);
        body(&accelerator, &sample, &stream);
    });
}

fn timeouts_cancel_nothing(target: &Target) {
    rehearsed(target, |accelerator, sample, stream| {
        let (fence, event, hold) = (FencePool::open().acquire(), Event::open(), Hold::new(target, accelerator, stream));
        let results = sample.search(stream.queue_with(&fence));
        stream.record(&event);
        for timeout in [0, BRIEF] {
            timed_out(fence.wait(timeout));
            timed_out(event.wait(timeout));
            timed_out(stream.synchronize(timeout));
            timed_out(accelerator.synchronize(timeout));
        }
        assert_eq!((fence.poll(), event.query(), results.is_unwritten()), (Ok(false), Ok(false), true));
        assert!(fence.status().is_err() && fence.device_time().is_err());
        drop(hold);
        accelerator.synchronize(SIMSHEAF_FOREVER).unwrap();
        assert_eq!((fence.wait(0), event.wait(0), stream.synchronize(0)), (Ok(()), Ok(()), Ok(())));
        sample.check(&results);
    });
}

fn other_work_goes_on(target: &Target) {
    rehearsed(target, |accelerator, sample, stream| {
        let other = accelerator.stream();
        let beside = || {
            let results = sample.search(other.queue());
            other.finish();
            sample.check(&results);
            sample.index.search(&sample.queries, K).assert_is(&sample.expected, ());
        };
        beside();
        let _hold = Hold::new(target, accelerator, stream);
        beside();
        timed_out(stream.synchronize(0));
    });
}

fn fence_released_while_pending(target: &Target) {
    rehearsed(target, |accelerator, sample, stream| {
        let (pool, hold) = (FencePool::open(), Hold::new(target, accelerator, stream));
        let fence = pool.acquire();
        let results = sample.search(stream.queue_with(&fence));
        let again = stream.queue_with(&fence).search(&sample.index, &host(&sample.queries, DIM), results.arrays());
        invalid(again, &["pending"]);
        pool.release(&fence).unwrap();
        let next = pool.acquire();
        drop(hold);
        stream.finish();
        sample.check(&results);
        // Neither a fence taken meanwhile nor the one that has come back shows that launch.
        invalid(next.poll(), &["never given"]);
        invalid(pool.acquire().poll(), &["never given"]);
    });
}

fn a_refusal_does_not_wait(target: &Target) {
    rehearsed(target, |accelerator, sample, stream| {
        let other = target.open();
        let foreign = Fenced::input(&sample.queries, DIM, Layout { device: Some(&other), ..Layout::default() });
        let hold = Hold::new(target, accelerator, stream);
        let results = sample.search(stream.queue());
        invalid(stream.queue().search(&sample.index, &foreign.raw, results.arrays()), &["another accelerator"]);
        assert!(results.is_unwritten());
        drop(hold);
        stream.finish();
        sample.check(&results);
    });
}

fn search_sees_the_index_as_of_its_call(target: &Target) {
    rehearsed(target, |accelerator, sample, stream| {
        // The queries themselves become rows, so each would be its own best match.
        let grow = |index: &Index| index.add(&host(&sample.queries, DIM)).unwrap();
        grow(&accelerator.index(L2, DIM, &sample.rows));
        let hold = Hold::new(target, accelerator, stream);
        let before = sample.search(stream.queue());
        // On a GPU the add may queue behind the held stream's copies, so it is given a thread and a head start.
        thread::scope(|scope| {
            let adding = scope.spawn(|| grow(&sample.index));
            for _ in (0..1_000).take_while(|_| !adding.is_finished()) {
                timed_out(stream.synchronize(BRIEF));
            }
            drop(hold);
        });
        let after = sample.search(stream.queue());
        stream.finish();
        sample.check(&before);
        let rows = [&sample.rows[..], &sample.queries].concat();
        after.found().assert_is(&L2.search(DIM, &rows, &sample.queries, K), ());
    });
}

fn scratch_does_not_pile_up(target: &Target) {
    rehearsed(target, |accelerator, sample, stream| {
        let (in_use, hold) = (|| accelerator.stats().memory_in_use, Hold::new(target, accelerator, stream));
        let idle = in_use();
        let mut results = vec![sample.search(stream.queue())];
        let with_one = in_use();
        // A driver's queue is of limited depth, which bounds how many may be held.
        results.extend((0..12).map(|_| sample.search(stream.queue())));
        let with_many = in_use();
        drop(hold);
        results.extend((0..200).map(|_| sample.search(stream.queue())));
        stream.finish();
        assert!(idle < with_one && with_many == with_one, "{idle} bytes, then {with_one}, then {with_many}");
        assert_eq!(in_use(), idle);
        results.iter().for_each(|results| sample.check(results));
    });
}

fn objects_destroyed(target: &Target) {
    rehearsed(target, |accelerator, sample, stream| {
        let sheaf = Sheaf::random(&mut target.random(), &[Family::new([None; 2], 16, 300)]);
        let graph = accelerator.graph(&sheaf).unwrap();
        let buffers = [(); 2].map(|()| accelerator.buffer(4 * (QUERIES * DIM) as u64).unwrap());
        let outputs = || {
            let layout = Layout::default();
            (
                Fenced::<f64>::output(1, 1, layout),
                Fenced::<f32>::output(300, 1, layout),
                Results::new(QUERIES, K, layout),
            )
        };
        let queue = |(total, edges, results): &(Fenced<f64>, Fenced<f32>, Results)| {
            let queries = host(&sample.queries, DIM);
            stream.queue().upload(&queries, &buffers[0]).unwrap();
            stream.queue().copy(&buffers[0], 4 * (QUERIES * DIM) as u64, &buffers[1]).unwrap();
            let (location, buffer) = (SIMSHEAF_LOCATION_BUFFER, buffers[1].raw());
            let queries = simsheaf_array { location, buffer, data: std::ptr::null_mut(), ..queries };
            stream.queue().search(&sample.index, &queries, results.arrays()).unwrap();
            stream.queue().evaluate(&graph, std::ptr::null(), [total.raw, edges.raw]).unwrap();
        };
        let (first, second) = (outputs(), outputs());
        queue(&first);
        let hold = Hold::new(target, accelerator, stream);
        queue(&second);
        let in_use = accelerator.stats().memory_in_use;
        buffers
            .iter()
            .try_for_each(|buffer| buffer.destroy())
            .and(graph.destroy())
            .and(sample.index.destroy())
            .unwrap();
        assert_eq!(accelerator.stats().memory_in_use, in_use);
        drop(hold);
        stream.finish();
        sample.check(&second.2);
        assert_eq!((second.0.read(), second.1.read()), (first.0.read(), first.1.read()));
        assert_eq!(accelerator.stats().memory_in_use, 0);
    });
}

fn any_order_of_destruction(target: &Target) {
    let mut random = target.random();
    for _ in 0..20 {
        let (accelerator, pool, event) = (target.open(), FencePool::open(), Event::open());
        let (sample, stream, fence) = (Sample::new(target, &accelerator), accelerator.stream(), pool.acquire());
        let mut results: Vec<_> = (0..10).map(|_| sample.search(stream.queue())).collect();
        results.push(sample.search(stream.queue_with(&fence)));
        stream.record(&event);
        let mut ends: [&dyn Fn() -> _; 6] = [
            &|| accelerator.destroy(),
            &|| sample.index.destroy(),
            &|| stream.destroy(),
            &|| pool.destroy(),
            &|| fence.destroy(),
            &|| event.destroy(),
        ];
        random.shuffle(&mut ends);
        ends.iter().try_for_each(|end| end()).unwrap();
        results.iter().for_each(|results| sample.check(results));
    }
}

fn destroy_waits_though_another_thread_has_the_stream(target: &Target) {
    rehearsed(target, |accelerator, sample, stream| {
        let (fence, hold) = (FencePool::open().acquire(), Hold::new(target, accelerator, stream));
        let results = sample.search(stream.queue_with(&fence));
        thread::scope(|scope| {
            scope.spawn(|| match stream.synchronize(SIMSHEAF_FOREVER) {
                Ok(()) => assert_eq!(fence.poll(), Ok(true)),
                late => refused(late, SIMSHEAF_ERROR_INVALID_HANDLE, &["stream"]),
            });
            timed_out(fence.wait(20 * BRIEF));
            scope.spawn(|| assert_eq!(stream.destroy().and_then(|()| fence.poll()), Ok(true)));
            timed_out(fence.wait(20 * BRIEF));
            drop(hold);
        });
        sample.check(&results);
    });
}
