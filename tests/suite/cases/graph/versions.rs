//! What other threads and queued calls see of a graph.

use std::ptr::null;
use std::thread;

use simsheaf::ffi::*;

use crate::support::abi::{call, defaults, host};
use crate::support::fenced::{Fenced, Layout};
use crate::support::graph_actions::{ANY, Caller, EDGES};
use crate::support::hold::Hold;
use crate::support::sheaf::{DENSE, DIAGONAL, Edge, Family, KINDS, Maps, Sheaf};
use crate::support::sync::timed_out;
use crate::support::target::Target;

cases!("graph/versions": threads_see_whole_versions, queued_calls_see_the_graph_as_it_was, queued_report);

/// Every node moves at once, so a total that mixed two versions would be neither's.
fn threads_see_whole_versions(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    let sheaf = Sheaf::random(&mut random, &[[None; 2], [DENSE; 2]].map(|kinds| Family::new(kinds, 8, 300)));
    let versions = [sheaf.states.clone(), random.gaussians(sheaf.states.len())];
    let graph = &accelerator.graph(&sheaf).unwrap();
    let expected = versions.each_ref().map(|states| graph.energies_of(&host(states, 8), Layout::default()).edges);
    thread::scope(|scope| {
        scope.spawn(|| (0..30).for_each(|_| assert!(expected.contains(&graph.energies().edges))));
        scope.spawn(|| {
            let stream = accelerator.stream();
            for _ in 0..30 {
                let (total, edges) =
                    (Fenced::<f64>::output(1, 1, Layout::default()), Fenced::output(600, 1, Layout::default()));
                stream.queue().evaluate(graph, null(), [total.raw, edges.raw]).unwrap();
                stream.finish();
                assert!(expected.contains(&edges.read()));
            }
        });
        for round in 0..30 {
            graph.set_incremental(round % 10 < 5).unwrap();
            graph.set_states(&Vec::from_iter(0..80), &versions[round % 2]).unwrap();
        }
    });
}

/// The stream is held, so each call must return without waiting for the device.
fn queued_calls_see_the_graph_as_it_was(target: &Target) {
    target.alone(|| {
        let (accelerator, mut random) = (target.open(), target.random());
        let families =
            [[DIAGONAL; 2], [DENSE, None], [KINDS[5], None]].map(|kinds| Family::new(kinds, 8, 50).private());
        let sheaf = Sheaf::random(&mut random, &families).scoped(&mut random, 3);
        let (graph, stream, tokens) = (accelerator.graph(&sheaf).unwrap(), accelerator.stream(), [0, 50, 119]);
        let (launch, tokens) = (stream.queue().0, host(&tokens, 1));
        let queue = |between: &mut dyn FnMut()| {
            let caller = Caller { launch: &launch, ..graph.now() };
            let (hotspots, attention) = (caller.hotspots(EDGES, 9, ANY).unwrap(), caller.attend(0.1).unwrap());
            let lanes = caller.route(&tokens, [1.0, 10.0, 100.0]).unwrap();
            let everything = graph.everything_by(null(), Layout::default(), &launch, || {
                between();
                stream.finish();
            });
            (everything, hotspots(), attention(), lanes())
        };
        graph.set_incremental(true).unwrap();
        let before = queue(&mut || ());
        let maps: Vec<_> =
            sheaf.sets.iter().map(|set| Maps::random(&mut random, set.kind, 50, (8, 8), false)).collect();
        let change = || {
            graph.set_states(&[0, 50], &[9.0; 16])?;
            graph.set_weights(&Vec::from_iter(0..99), &[3.0; 99])?;
            (0..)
                .step_by(50)
                .zip(&maps)
                .try_for_each(|(first, maps)| graph.set_maps(&Vec::from_iter(first..first + 50), maps))?;
            graph.append(&Sheaf::uniform(8, vec![1.0; 8], vec![Edge::plain(0, 1); 3]))?;
            graph.remove_edges(&[7]).and_then(|()| graph.compact())
        };
        let mut hold = Some(Hold::new(target, &accelerator, &stream));
        let seen = queue(&mut || {
            // On a GPU a change may queue behind the held stream's copies, so it is given a thread and a head start.
            thread::scope(|scope| {
                let changing = scope.spawn(|| change().unwrap());
                timed_out(stream.synchronize(0));
                (0..1_000)
                    .take_while(|_| !changing.is_finished())
                    .for_each(|_| timed_out(stream.synchronize(2_000_000)));
                hold.take();
            });
        });
        assert!(seen == before && graph.total() != before.0.energies.total);
        sheaf.assert_everything(&seen.0, ());
    });
}

fn queued_report(target: &Target) {
    let (accelerator, total) = (target.open(), Fenced::<f64>::output(1, 1, Layout::default()));
    let graph = accelerator.graph(&Sheaf::uniform(1, vec![0.0, 2.0], vec![Edge::plain(0, 1); 3])).unwrap();
    let (stream, mut report) = (accelerator.stream(), defaults(simsheaf_graph_report_init));
    let outputs =
        simsheaf_graph_outputs { total: &total.raw, report: &mut report, ..defaults(simsheaf_graph_outputs_init) };
    call!(simsheaf_graph_evaluate(graph.raw(), null(), &outputs, &stream.queue().0)).unwrap();
    stream.finish();
    assert_eq!((total.read()[0], report.backend, report.evaluated_edge_count), (12.0, target.backend.number, 3));
}
