//! Searches that run, or wait in a stream, while the index changes.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use simsheaf::ffi::*;

use crate::support::abi::{call, defaults, host};
use crate::support::changes::{Batch, Filter, Narrowing};
use crate::support::fenced::{Fenced, Layout};
use crate::support::hold::Hold;
use crate::support::index_model::Model;
use crate::support::search_reference::Metric::L2;
use crate::support::target::Target;

cases!("versions": each_search_sees_a_whole_one, writers_get_their_own_ids, queued_searches_keep_theirs);

/// Each batch removes, moves and adds some of the nearest rows, so no mix of two versions gives the answer of any.
fn each_search_sees_a_whole_one(target: &Target) {
    let (mut random, mut model, k) = (target.random(), Model::new(L2, 2), 24);
    let (rows, query) = (random.gaussians(2 * 600), [0.0, 0.0]);
    let index = target.open().index(L2, 2, &rows);
    model.put(&rows, 0..);
    // No filter, one that is a mask, and one that gets a copy of its rows.
    let steps = [1, 2, 5];
    let filters = steps
        .map(|step| (step > 1).then(|| Filter::list(SIMSHEAF_FILTER_ALLOW, &Vec::from_iter((0..2_000).step_by(step)))));
    let answers = |model: &Model| steps.map(|step| model.search(&query, k, |id| id % step as i64 == 0, &[]));
    let (mut batches, mut versions) = (Vec::new(), vec![answers(&model)]);
    for _ in 0..40 {
        let nearest = &versions.last().unwrap()[0].ids;
        let (remove_ids, update_ids) = (nearest[..10].to_vec(), nearest[10..20].to_vec());
        let [update_rows, add_rows] = [0; 2].map(|_| random.uniforms(20).iter().map(|value| value / 9.0).collect());
        batches.push(Batch { remove_ids, update_rows, update_ids, add_rows, ..Batch::default() });
        model.apply(batches.last().unwrap());
        versions.push(answers(&model));
    }

    let (committed, searches, done) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
    // Under compute-sanitizer a stream of launches can hold up another thread's calls, so readers give way to a slow batch.
    let applying_since = Mutex::new(None::<Instant>);
    let read = |reader: usize| {
        let narrowing = Narrowing { filter: filters[reader % 3].as_ref(), ..Narrowing::default() };
        while !done.load(SeqCst) {
            if applying_since.lock().is_some_and(|since| since.elapsed() > Duration::from_millis(100)) {
                std::thread::sleep(Duration::from_millis(1));
                continue;
            }
            let (first, found) = (committed.load(SeqCst), index.try_narrowed(&query, k, narrowing).unwrap());
            let possible = &versions[first..versions.len().min(committed.load(SeqCst) + 2)];
            assert!(possible.iter().any(|version| version[reader % 3] == found), "from {first}, {reader}: {found:?}");
            searches.fetch_add(1, SeqCst);
        }
    };
    std::thread::scope(|scope| {
        let readers: Vec<_> = (0..6).map(|reader| scope.spawn(move || read(reader))).collect();
        let written = batches.iter().try_for_each(|batch| {
            let seen = searches.load(SeqCst);
            while searches.load(SeqCst) < seen + 3 && !readers.iter().any(|reader| reader.is_finished()) {
                std::thread::yield_now();
            }
            *applying_since.lock() = Some(Instant::now());
            let applied = index.apply(batch).map(|_| _ = committed.fetch_add(1, SeqCst));
            *applying_since.lock() = None;
            applied
        });
        done.store(true, SeqCst);
        written.unwrap();
    });
    assert!(index.info().removed_count < 200, "it was never compacted");
}

fn writers_get_their_own_ids(target: &Target) {
    let index = target.open().index(L2, 1, &[]);
    let write = |writer: usize| {
        for round in 0..10 {
            let add_rows = vec![(100 * writer + round) as f32; 3];
            let first = index.apply(&Batch { add_rows: add_rows.clone(), ..Batch::default() }).unwrap();
            assert_eq!(index.get_rows(&[first, first + 1, first + 2], Layout::default()).unwrap(), add_rows);
            index.remove(&[first + 1]).unwrap();
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|writer| _ = scope.spawn(move || write(writer))));
    assert_eq!((index.info().count, index.info().next_id, index.info().version), (80, 120, 80));
}

/// The stream is held while the changes are made and the filter is destroyed. A GPU's driver may put their copies behind
/// it, so there they get only a head start.
fn queued_searches_keep_theirs(target: &Target) {
    target.alone(|| {
        let accelerator = target.open();
        let (stream, layout) = (accelerator.stream(), Layout { device: Some(&accelerator), ..Layout::default() });
        let index = accelerator.index(L2, 1, &(0..1_000).map(|id| id as f32).collect::<Vec<_>>());
        let (query, own) = (Fenced::input(&[0f32], 1, layout), Fenced::input(&[9i64], 1, layout));
        let outputs: Vec<_> = (0..9).map(|_| Fenced::<i64>::output(1, 2, layout)).collect();
        let filter = Filter::list(SIMSHEAF_FILTER_DENY, &[8]);
        let search = |round: usize| {
            let narrowing =
                Narrowing { flags: 0, filter: (round % 2 == 1).then_some(&filter), excluded: Some(&own.raw) };
            let launch = simsheaf_launch { stream: stream.raw(), ..defaults(simsheaf_launch_init) };
            let (options, none) = (narrowing.options(), std::ptr::null());
            call!(simsheaf_index_search(index.raw(), &query.raw, &options, none, &outputs[round].raw, &launch))
                .unwrap();
        };
        search(1);
        index.add(&host(&[5_000f32], 1)).unwrap();
        let (hold, done) = (Hold::new(target, &accelerator, &stream), AtomicBool::new(false));
        let on_cpu = target.backend.number == SIMSHEAF_BACKEND_CPU;
        std::thread::scope(|scope| {
            let releasing = scope.spawn(|| {
                for _ in (0..if on_cpu { 10_000 } else { 1_000 }).take_while(|_| !done.load(SeqCst)) {
                    std::thread::sleep(Duration::from_millis(1));
                }
                assert!(done.load(SeqCst) || !on_cpu, "a call waited for the stream");
                drop(hold);
            });
            for round in 0..9 {
                search(round);
                index.remove(&[round as i64]).unwrap();
            }
            filter.destroy().unwrap();
            done.store(true, SeqCst);
            releasing.join().unwrap();
        });
        stream.finish();
        let found: Vec<_> = outputs.iter().map(Fenced::read).collect();
        assert_eq!(found, [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [5, 6], [6, 7], [7, 10], [8, 10]]);
    });
}
