//! A caller that makes random calls, and holds each answer to a plain model of its objects.
//!
//! It has objects of its own, which it destroys and goes on naming, and a part of an index and a graph that it shares.

use std::collections::BTreeMap;
use std::ptr::null;

use simsheaf::ffi::*;

use super::abi::{Accelerator, Buffer, Handle, Outcome, call, defaults, host, refused};
use super::changes::{Filter, Narrowing};
use super::fenced::{Fenced, Layout};
use super::graph::Graph;
use super::index::Index;
use super::metric::Metric::L2;
use super::random::Random;
use super::sample::Results;
use super::sheaf::{Edge, Sheaf};
use super::stream::{Queued, Stream};
use super::sync::{Event, FencePool};

const DIM: usize = 8;
const K: usize = 4;
/// About a third of the rows are this near a query.
const RADIUS: f32 = 30.0;
/// Each client has this many ids, floats in its buffer, and nodes in a ring.
const SIZE: usize = 48;

pub struct Shared {
    pub accelerator: Accelerator,
    pub index: Index,
    pub graph: Graph,
    stream: Stream,
}

fn rings(count: usize) -> Sheaf {
    let edges = (0..count * SIZE).map(|node| Edge::plain(node as i64, (node / SIZE * SIZE + (node + 1) % SIZE) as i64));
    Sheaf::uniform(1, vec![0.0; count * SIZE], edges.collect())
}

impl Shared {
    pub fn new(accelerator: Accelerator, clients: usize) -> Self {
        let (index, graph) = (accelerator.index(L2, DIM, &[]), accelerator.graph(&rings(clients)).unwrap());
        Self { index, graph, stream: accelerator.stream(), accelerator }
    }
}

/// A handle, and what its object holds unless it has been destroyed.
struct Owned<T, Model>(Handle<T>, Option<Model>);

impl<T, Model> Owned<T, Model> {
    /// Destroys the object, or if that has been done, makes another.
    fn renew(&mut self, make: impl FnOnce() -> Self) {
        if expect(self.1.take().is_some(), self.0.destroy()).is_none() {
            *self = make();
        }
    }
}

#[track_caller]
fn expect<T>(live: bool, outcome: Outcome<T>) -> Option<T> {
    if live {
        return Some(outcome.unwrap());
    }
    refused(outcome, SIMSHEAF_ERROR_INVALID_HANDLE, &["destroyed"]);
    None
}

type Rows = BTreeMap<i64, Vec<f32>>;

pub struct Client<'a> {
    shared: &'a Shared,
    /// Its first id and node in the shared objects.
    first: usize,
    shared_rows: Rows,
    shared_states: Vec<f32>,
    // Before `checks`, which hold the memory of its work.
    stream: Stream,
    buffer: Owned<simsheaf_buffer, Vec<f32>>,
    index: Owned<simsheaf_index, Rows>,
    graph: Owned<simsheaf_graph, Vec<f32>>,
    /// Those of the calls that may still be running.
    checks: Vec<Box<dyn FnOnce()>>,
}

fn new_buffer(accelerator: &Accelerator) -> Owned<simsheaf_buffer, Vec<f32>> {
    let buffer: Buffer = accelerator.buffer(4 * SIZE as u64).unwrap();
    Owned(buffer, Some(vec![0.0; SIZE]))
}

fn new_index(accelerator: &Accelerator) -> Owned<simsheaf_index, Rows> {
    Owned(accelerator.index(L2, DIM, &[]), Some(Rows::new()))
}

fn new_graph(accelerator: &Accelerator) -> Owned<simsheaf_graph, Vec<f32>> {
    Owned(accelerator.graph(&rings(1)).unwrap(), Some(vec![0.0; SIZE]))
}

/// They are small and whole, so every sum is exact.
fn numbers(random: &mut Random, count: usize) -> Vec<f32> {
    (0..count).map(|_| random.below(30) as f32).collect()
}

impl<'a> Client<'a> {
    pub fn new(shared: &'a Shared, number: usize) -> Self {
        let (accelerator, first) = (&shared.accelerator, number * SIZE);
        let (buffer, index, graph) = (new_buffer(accelerator), new_index(accelerator), new_graph(accelerator));
        let (shared_rows, shared_states, checks) = (Rows::new(), vec![0.0; SIZE], Vec::new());
        Self { shared, first, shared_rows, shared_states, stream: accelerator.stream(), buffer, index, graph, checks }
    }

    /// Makes the call that `seed` stands for.
    pub fn step(&mut self, seed: u64) {
        let (random, accelerator) = (&mut Random(seed), &self.shared.accelerator);
        match random.below(28) {
            0..3 => self.copy(random),
            3..8 => self.change_index(random),
            8..13 => self.search(random),
            13..15 => self.change_graph(random),
            15..18 => self.evaluate(random),
            18 => self.buffer.renew(|| new_buffer(accelerator)),
            19 => self.index.renew(|| new_index(accelerator)),
            20 => self.graph.renew(|| new_graph(accelerator)),
            21 => self.stream = accelerator.stream(),
            22 => call!(simsheaf_accelerator_trim(accelerator.raw(), 0)).unwrap(),
            23 => self.compare(random),
            24 => self.search_range(random),
            25 => self.await_own_stream(),
            26 => self.copy_under_a_fence(random),
            _ => self.settle(),
        }
    }

    fn own_numbers(&self) -> Vec<i64> {
        (self.first as i64..).take(SIZE).collect()
    }

    fn settle(&mut self) {
        [&self.stream, &self.shared.stream].into_iter().for_each(Stream::finish);
        self.checks.drain(..).for_each(|check| check());
    }

    /// Checks what is outstanding, and leaves the shared objects as it found them.
    pub fn finish(mut self) {
        self.settle();
        self.shared.index.remove(&Vec::from_iter(self.shared_rows.keys().copied())).unwrap();
        self.shared.graph.set_states(&self.own_numbers(), &[0.0; SIZE]).unwrap();
    }

    fn launch(&self, random: &mut Random) -> Queued {
        let stream = random.pick(&[std::ptr::null_mut(), self.stream.raw(), self.shared.stream.raw()]);
        Queued(simsheaf_launch { stream, ..defaults(simsheaf_launch_init) })
    }

    /// All on one stream, which keeps them in order.
    fn copy(&mut self, random: &mut Random) {
        let (Owned(buffer, model), queued) = (&mut self.buffer, self.stream.queue());
        let count = 1 + random.below(SIZE);
        let (values, seen) = (numbers(random, count), Fenced::<f32>::output(SIZE, 1, Layout::default()));
        expect(model.is_some(), queued.upload(&host(&values, 1), buffer));
        expect(model.is_some(), queued.download(buffer, &seen.raw));
        let Some(model) = model else { return };
        model[..count].copy_from_slice(&values);
        let expected = model.clone();
        self.checks.push(Box::new(move || assert_eq!(seen.read(), expected, "after {values:?}")));
    }

    fn copy_under_a_fence(&mut self, random: &mut Random) {
        let (Owned(buffer, model), fence) = (&self.buffer, FencePool::open().acquire());
        let seen = Fenced::<f32>::output(1 + random.below(SIZE), 1, Layout::default());
        if expect(model.is_some(), self.stream.queue_with(&fence).download(buffer, &seen.raw)).is_some() {
            fence.wait(SIMSHEAF_FOREVER).unwrap();
            assert!(model.as_ref().unwrap().starts_with(&seen.read()));
        }
    }

    fn await_own_stream(&self) {
        let event = Event::open();
        self.stream.record(&event);
        self.shared.stream.wait_for(&event).unwrap();
        self.shared.stream.finish();
        assert_eq!(event.query(), Ok(true));
    }

    fn compare(&mut self, random: &mut Random) {
        let (queued, accelerator) = (self.launch(random), self.shared.accelerator.raw());
        let (query, rows) = (numbers(random, DIM), numbers(random, SIZE * DIM));
        let (scores, inputs) =
            (Fenced::<f32>::output(1, SIZE, Layout::default()), [&query, &rows].map(|x| host(x, DIM)));
        let metric = SIMSHEAF_METRIC_L1;
        call!(simsheaf_similarity(accelerator, &inputs[0], &inputs[1], metric, null(), &scores.raw, &queued.0))
            .unwrap();
        self.checks.push(Box::new(move || {
            let distance = |row: &[f32]| row.iter().zip(&query).map(|(x, q)| (x - q).abs()).sum::<f32>();
            assert_eq!(scores.read(), Vec::from_iter(rows.chunks(DIM).map(distance)));
        }));
    }

    fn search_range(&mut self, random: &mut Random) {
        let (filter, query) = (Filter::list(SIMSHEAF_FILTER_ALLOW, &self.own_numbers()), numbers(random, DIM));
        let (index, Some(model)) = self.some_index(random) else { return };
        let (held, rows): (Vec<_>, Vec<_>) = model.clone().into_iter().unzip();
        let mut expected = L2.search(DIM, &rows.concat(), &query, SIZE).within(L2, RADIUS);
        expected.ids.iter_mut().for_each(|id| *id = held[*id as usize]);
        index.check_range(&query, RADIUS, &Narrowing::by(&filter).options(), &expected, ());
    }

    fn some_index(&mut self, random: &mut Random) -> (&Index, Option<&mut Rows>) {
        if random.coin() {
            (&self.index.0, self.index.1.as_mut())
        } else {
            (&self.shared.index, Some(&mut self.shared_rows))
        }
    }

    fn change_index(&mut self, random: &mut Random) {
        let own_ids = self.own_numbers().into_iter();
        let (index, model) = self.some_index(random);
        let Some(model) = model else { return expect(false, index.compact()).unwrap_or(()) };
        let (held, free): (Vec<_>, Vec<_>) = own_ids.filter(|_| random.coin()).partition(|id| model.contains_key(id));
        let [held_rows, free_rows] = [&held, &free].map(|ids| numbers(random, ids.len() * DIM));
        let mut store =
            |ids: &[i64], rows: &[f32]| model.extend(ids.iter().copied().zip(rows.chunks(DIM).map(Vec::from)));
        match random.below(6) {
            0 | 1 => index.add_with_ids(&free_rows, &free).map(|()| store(&free, &free_rows)).unwrap(),
            2 => index.update(&held_rows, &held).map(|()| store(&held, &held_rows)).unwrap(),
            3 => index.remove(&held).map(|()| model.retain(|id, _| !held.contains(id))).unwrap(),
            4 => index.compact().unwrap(),
            _ => refused(
                index.remove(&[held, vec![i64::MAX]].concat()),
                SIMSHEAF_ERROR_NOT_FOUND,
                &[&i64::MAX.to_string()],
            ),
        }
    }

    fn search(&mut self, random: &mut Random) {
        let (queued, count) = (self.launch(random), random.pick(&[1, 1, 5]));
        let filter = Filter::list(SIMSHEAF_FILTER_ALLOW, &self.own_numbers());
        let (queries, results) = (numbers(random, count * DIM), Results::new(count, K, Layout::default()));
        let ((index, model), [scores, ids]) = (self.some_index(random), results.arrays());
        let (asked, options) = (host(&queries, DIM), Narrowing::by(&filter).options());
        expect(model.is_some(), call!(simsheaf_index_search(index.raw(), &asked, &options, &scores, &ids, &queued.0)));
        let Some(model) = model.cloned() else { return };
        self.checks.push(Box::new(move || {
            let (held, rows): (Vec<_>, Vec<_>) = model.into_iter().unzip();
            let mut expected = L2.search(DIM, &rows.concat(), &queries, K);
            expected.ids.iter_mut().filter(|id| **id >= 0).for_each(|id| *id = held[*id as usize]);
            results.found().assert_is(&expected, ());
        }));
    }

    /// Also gives the number of its first node, which is that of its first edge.
    fn some_graph(&mut self, random: &mut Random) -> (&Graph, Option<&mut Vec<f32>>, usize) {
        match random.coin() {
            true => (&self.graph.0, self.graph.1.as_mut(), 0),
            false => (&self.shared.graph, Some(&mut self.shared_states), self.first),
        }
    }

    fn change_graph(&mut self, random: &mut Random) {
        let (graph, model, first) = self.some_graph(random);
        let (node, state) = (random.below(SIZE), numbers(random, 1));
        expect(model.is_some(), graph.set_states(&[(first + node) as i64], &state));
        let Some(model) = model else { return };
        model[node] = state[0];
        match random.below(8) {
            0 => graph.compact().unwrap(),
            1 => graph.set_incremental(random.coin()).unwrap(),
            _ => {}
        }
    }

    fn evaluate(&mut self, random: &mut Random) {
        let queued = self.launch(random);
        let (graph, model, first) = self.some_graph(random);
        let edges = if model.is_some() { graph.info().edge_count as usize } else { 1 };
        let (total, energies) =
            (Fenced::<f64>::output(1, 1, Layout::default()), Fenced::<f32>::output(edges, 1, Layout::default()));
        expect(model.is_some(), queued.evaluate(graph, null(), [total.raw, energies.raw]));
        let Some(states) = model.cloned() else { return };
        self.checks.push(Box::new(move || {
            let (expected, found) =
                ((0..SIZE).map(|node| (states[node] - states[(node + 1) % SIZE]).powi(2)), energies.read());
            assert_eq!(found[first..][..SIZE], Vec::from_iter(expected));
            assert_eq!(total.read(), [found.into_iter().map(f64::from).sum::<f64>()]);
        }));
    }
}
