//! One call of each kind that reaches a device.

use std::ptr::{null, null_mut};

use super::scene::{BUFFER_BYTES, DIM, L2, ROWS, SCOPES, SHEAF, Scene, VALUES};
use crate::ffi::*;
use crate::support::abi::{Accelerator, Handle, Outcome, call, defaults, host};
use crate::support::changes::{Batch, Filter};
use crate::support::files::{Folder, Saved};
use crate::support::group::Group;
use crate::support::random::Random;
use crate::support::search_reference::Metric;
use crate::support::sheaf::{DENSE, Family, Maps, Sheaf};
use crate::support::sync::Event;

#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Buffers,
    /// Of accelerators.
    Pair,
    Index(Metric),
    Graph,
}

type Step = fn(&mut Scene) -> Outcome;

pub struct Call {
    pub name: &'static str,
    pub needs: Needs,
    /// Runs before any fault.
    pub first: Step,
    pub run: Step,
    /// Whether to try it on a stream too.
    pub queues: bool,
    pub spoils: Spoils,
}

/// What a call's failure may leave other than as it was.
#[derive(Clone, Copy, PartialEq)]
pub enum Spoils {
    Nothing,
    /// Like any output, it may be partly written.
    Buffer,
    /// It is changed in place, and then says that it is lost.
    Graph,
}

const fn now(name: &'static str, needs: Needs, run: Step) -> Call {
    Call { name, needs, first: |_| Ok(()), run, queues: false, spoils: Spoils::Nothing }
}

const fn queued(name: &'static str, needs: Needs, run: Step) -> Call {
    Call { queues: true, ..now(name, needs, run) }
}

const fn writing(name: &'static str, needs: Needs, run: Step) -> Call {
    Call { spoils: Spoils::Buffer, ..queued(name, needs, run) }
}

const fn in_place(name: &'static str, run: Step) -> Call {
    Call { spoils: Spoils::Graph, ..now(name, Needs::Graph, run) }
}

const fn after(first: Step, call: Call) -> Call {
    Call { first, ..call }
}

const BYTES: u64 = BUFFER_BYTES as u64;
static NUMBERS: [i64; 3] = [7, 2, 11];

pub static CALLS: &[Call] = &[
    now("buffer_create", Needs::Buffers, |s| s.accelerator.buffer(BYTES).map(|buffer| s.buffers[0] = buffer)),
    now("pinned_create", Needs::Buffers, |s| s.accelerator.pinned(100).map(drop)),
    now("stream_create", Needs::Buffers, |s| {
        Handle::new(simsheaf_stream_destroy, |out| call!(simsheaf_stream_create(s.accelerator.raw(), out))).map(drop)
    }),
    now("an event between streams", Needs::Pair, order_streams),
    writing("upload", Needs::Buffers, |s| {
        call!(simsheaf_buffer_upload(s.buffers[1].raw(), 1, 999, VALUES.as_ptr().cast(), &s.launch))
    }),
    queued("download", Needs::Buffers, |s| {
        call!(simsheaf_buffer_download(s.buffers[0].raw(), 1, 999, s.out::<u8>(999, 1).data, &s.launch))
    }),
    writing("copy", Needs::Buffers, |s| {
        call!(simsheaf_buffer_copy(s.buffers[0].raw(), 0, BYTES, s.buffers[1].raw(), 0, &s.launch))
    }),
    writing("transfer", Needs::Pair, |s| {
        let group = group(s)?;
        call!(simsheaf_group_transfer(group.raw(), s.buffers[0].raw(), 0, BYTES, s.buffers[1].raw(), 0, &s.launch))
    }),
    queued("products of all pairs", Needs::Buffers, |s| all_pairs(s, Metric::Cosine)),
    queued("distances of all pairs", Needs::Buffers, |s| all_pairs(s, Metric::L1)),
    // Indexes
    after(empty_index, now("first add", Needs::Buffers, add)),
    now("add", L2, add),
    now("update", L2, update),
    now("apply", L2, apply),
    now("remove", L2, remove),
    now("remove, which compacts", L2, |s| s.index.as_ref().unwrap().remove(&Vec::from_iter(0..ROWS as i64 / 2))),
    now("reserve", L2, |s| s.index.as_ref().unwrap().reserve(3 * ROWS as u64)),
    after(remove, now("compact an index", L2, compact)),
    after(remove, now("export", L2, export)),
    now("get_rows", L2, |s| {
        call!(simsheaf_index_get_rows(s.index(), &host(&NUMBERS, 1), &s.out::<f32>(3, DIM), null()))
    }),
    queued("search", L2, |s| search(s, 40, |_| {})),
    after(many_rows, queued("search of many rows", L2, |s| search(s, 100, |_| {}))),
    queued("search for one", L2, |s| search(s, 1, |_| {})),
    queued("search with no products", Needs::Index(Metric::L1), |s| search(s, 40, |_| {})),
    queued("exact scan", L2, |s| search(s, 40, |options| options.flags = SIMSHEAF_SEARCH_EXACT_SCAN)),
    after(remove, queued("search with a wide filter", L2, |s| filtered(s, SIMSHEAF_FILTER_DENY))),
    queued("search with a narrow filter", L2, |s| filtered(s, SIMSHEAF_FILTER_ALLOW)),
    now("range search", L2, range),
    after(on_the_host, now("add to rows on the host", Needs::Buffers, add)),
    after(on_the_host, queued("search of rows on the host", Needs::Buffers, |s| search(s, 40, |_| {}))),
    after(sharded, now("sharded add", Needs::Pair, add)),
    after(sharded, now("sharded remove", Needs::Pair, remove)),
    after(sharded, now("sharded update", Needs::Pair, update)),
    after(sharded, now("sharded apply", Needs::Pair, apply)),
    after(|s| sharded(s).and_then(|()| remove(s)), now("sharded compact", Needs::Pair, compact)),
    after(sharded, now("sharded export", Needs::Pair, export)),
    after(sharded, now("sharded search", Needs::Pair, |s| search(s, 40, |_| {}))),
    after(sharded, now("sharded range search", Needs::Pair, range)),
    now("resident search", L2, |s| {
        let (resident, query) = (s.accelerator.try_resident(|_| {})?, host(&VALUES[..DIM], DIM));
        let (ids, timeout) = (s.out::<i64>(1, 5), SIMSHEAF_FOREVER);
        call!(simsheaf_resident_search(resident.raw(), s.index(), &query, null(), null(), &ids, timeout, null_mut()))
    }),
    now("resident scan, by ticket", Needs::Buffers, resident_scan),
    now("resident_prepare", Needs::Buffers, |s| {
        let resident = s.accelerator.try_resident(|_| {})?;
        call!(simsheaf_resident_prepare(resident.raw()))
    }),
    // Graphs
    now("graph_create", Needs::Buffers, |s| s.accelerator.graph(&SHEAF).map(|graph| s.graph = Some(graph))),
    queued("evaluate", Needs::Graph, evaluate),
    queued("apply_laplacian", Needs::Graph, |s| {
        call!(simsheaf_graph_apply_laplacian(s.graph(), null(), &s.out::<f32>(SHEAF.states.len(), 1), &s.launch))
    }),
    now("get_states", Needs::Graph, |s| {
        call!(simsheaf_graph_get_states(s.graph(), &host(&NUMBERS, 1), &s.out::<f32>(3, 4), null()))
    }),
    queued("hotspots", Needs::Graph, |s| {
        let (indices, energies) = (s.out::<i64>(5, 1), s.out::<f32>(5, 1));
        call!(simsheaf_graph_find_hotspots(s.graph(), null(), null(), &indices, &energies, null(), null(), &s.launch))
    }),
    queued("attend", Needs::Graph, |s| {
        let (weights, sums) = (s.out::<f32>(SHEAF.edges.len(), 1), s.out::<f32>(SHEAF.states.len(), 1));
        call!(simsheaf_graph_attend(s.graph(), null(), null(), &weights, &sums, &s.launch))
    }),
    queued("route", Needs::Graph, |s| {
        let (lanes, counts) = (s.out::<i32>(3, 1), s.out::<i64>(4, 1));
        call!(simsheaf_graph_route(s.graph(), null(), &host(&NUMBERS, 1), null(), &lanes, &counts, &s.launch))
    }),
    now("diffuse", Needs::Graph, |s| {
        call!(simsheaf_graph_diffuse(
            s.graph(),
            null(),
            null(),
            &s.out::<f32>(SHEAF.states.len(), 1),
            null_mut(),
            null()
        ))
    }),
    now("solve", Needs::Graph, |s| {
        let options = simsheaf_solver_options { max_iterations: 2, ..defaults(simsheaf_solver_options_init) };
        let (result, mut report) = (s.out::<f32>(SHEAF.states.len(), 1), defaults(simsheaf_solver_report_init));
        call!(simsheaf_graph_solve(s.graph(), null(), &options, &result, &mut report, null()))
    }),
    now("set_incremental", Needs::Graph, incremental),
    in_place("set_states", set_states),
    in_place("set_weights", set_weights),
    in_place("set_maps", set_maps),
    now("append", Needs::Graph, append),
    in_place("remove_edges", remove_edges),
    after(incremental, in_place("set_states, incremental", set_states)),
    after(incremental, in_place("set_weights, incremental", set_weights)),
    after(incremental, in_place("set_maps, incremental", set_maps)),
    after(incremental, now("append, incremental", Needs::Graph, append)),
    after(incremental, in_place("remove_edges, incremental", remove_edges)),
    after(remove_edges, now("compact a graph", Needs::Graph, |s| s.graph.as_ref().unwrap().compact())),
    // Files
    after(save_and_change, now("graph_save", Needs::Graph, save)),
    after(save_and_change, now("index_save", L2, save)),
    after(save_and_change, now("graph_load", Needs::Graph, |s| load(s).map(|graph| s.graph = Some(graph)))),
    after(save_and_change, now("index_load", L2, |s| load(s).map(|index| s.index = Some(index)))),
    after(sharded_and_saved, now("sharded save", Needs::Pair, save)),
    after(sharded_and_saved, now("sharded load", Needs::Pair, load_sharded)),
];

fn order_streams(s: &mut Scene) -> Outcome {
    let open =
        |on: &Accelerator| Handle::new(simsheaf_stream_destroy, |out| call!(simsheaf_stream_create(on.raw(), out)));
    let (first, second, event) = (open(&s.accelerator)?, open(s.other.as_ref().unwrap())?, Event::open());
    call!(simsheaf_stream_record_event(first.raw(), event.raw()))?;
    second.wait_for(&event)?;
    second.synchronize(SIMSHEAF_FOREVER)
}

fn all_pairs(s: &mut Scene, metric: Metric) -> Outcome {
    let (queries, rows, scores) =
        (host(&VALUES[..20 * DIM], DIM), host(&VALUES[..70 * DIM], DIM), s.out::<f32>(20, 70));
    call!(simsheaf_similarity(s.accelerator.raw(), &queries, &rows, metric as u32, null(), &scores, &s.launch))
}

fn empty_index(s: &mut Scene) -> Outcome {
    s.accelerator.try_index(DIM as u64, SIMSHEAF_METRIC_COSINE, null()).map(|index| s.index = Some(index))
}

/// Enough for every backend to screen them.
fn many_rows(s: &mut Scene) -> Outcome {
    s.index.as_ref().unwrap().add(&host(&Random(6).uniforms(20_000 * DIM), DIM))
}

fn on_the_host(s: &mut Scene) -> Outcome {
    let options =
        simsheaf_index_options { placement: SIMSHEAF_PLACEMENT_HOST, ..defaults(simsheaf_index_options_init) };
    s.index = Some(s.accelerator.try_index(DIM as u64, SIMSHEAF_METRIC_L2, &options)?);
    add(s)
}

fn group(s: &Scene) -> Outcome<Group> {
    Group::of(&[&s.accelerator, s.other.as_ref().unwrap()])
}

fn sharded(s: &mut Scene) -> Outcome {
    let group = group(s)?;
    let create = |out| call!(simsheaf_index_create_sharded(group.raw(), DIM as u64, SIMSHEAF_METRIC_L2, null(), out));
    s.index = Some(Handle::new(simsheaf_index_destroy, create)?);
    add(s)
}

fn add(s: &mut Scene) -> Outcome {
    s.index.as_ref().unwrap().add(&host(&VALUES[ROWS * DIM..], DIM))
}

fn remove(s: &mut Scene) -> Outcome {
    s.index.as_ref().unwrap().remove(&[0, 5, 299])
}

fn update(s: &mut Scene) -> Outcome {
    s.index.as_ref().unwrap().update(&VALUES[..3 * DIM], &NUMBERS)
}

fn apply(s: &mut Scene) -> Outcome {
    let (update_rows, add_rows) = (VALUES[..3 * DIM].to_vec(), VALUES[3 * DIM..8 * DIM].to_vec());
    let batch = Batch { remove_ids: vec![0, 5], update_ids: NUMBERS.into(), update_rows, add_rows, ..Batch::default() };
    s.index.as_ref().unwrap().apply(&batch).map(drop)
}

fn compact(s: &mut Scene) -> Outcome {
    s.index.as_ref().unwrap().compact()
}

fn export(s: &mut Scene) -> Outcome {
    call!(simsheaf_index_export(s.index(), 3, &s.out::<f32>(20, DIM), &s.out::<i64>(20, 1), &mut 0, null()))
}

fn resident_scan(s: &mut Scene) -> Outcome {
    let (resident, mut ticket) = (s.accelerator.try_resident(|_| {})?, 0);
    let (location, buffer) = (SIMSHEAF_LOCATION_BUFFER, s.buffers[0].raw());
    let values = simsheaf_array { location, buffer, data: null_mut(), ..host(&VALUES[..100], 1) };
    let (count, timeout) = (s.out::<i64>(1, 1), SIMSHEAF_FOREVER);
    call!(simsheaf_resident_scan(resident.raw(), &values, 0.0, 0.5, &count, null(), timeout, &mut ticket))?;
    resident.wait(ticket)
}

fn search(s: &Scene, count: usize, change: impl FnOnce(&mut simsheaf_search_options)) -> Outcome {
    let (queries, mut options) = (host(&VALUES[DIM..][..count * DIM], DIM), defaults(simsheaf_search_options_init));
    change(&mut options);
    let (scores, ids) = (s.out::<f32>(count, 5), s.out::<i64>(count, 5));
    call!(simsheaf_index_search(s.index(), &queries, &options, &scores, &ids, &s.launch))
}

fn filtered(s: &Scene, kind: u32) -> Outcome {
    let filter = Filter::list(kind, &NUMBERS);
    search(s, 40, |options| options.filter = filter.raw())
}

fn range(s: &mut Scene) -> Outcome {
    let (queries, offsets, ids) = (host(&VALUES[..3 * DIM], DIM), s.out::<i64>(4, 1), s.out::<i64>(3 * ROWS, 1));
    call!(simsheaf_index_search_range(s.index(), &queries, 2.0, null(), &offsets, null(), &ids, null_mut(), null()))
}

fn evaluate(s: &mut Scene) -> Outcome {
    let (edges, values) = (SHEAF.edges.len(), SHEAF.states.len());
    let outputs = simsheaf_graph_outputs {
        total: &s.out::<f64>(1, 1),
        edge_energies: &s.out::<f32>(edges, 1),
        residuals: &s.out::<f32>(edges, 4),
        node_energies: &s.out::<f32>(SHEAF.dims.len(), 1),
        scope_energies: &s.out::<f64>(SCOPES, 1),
        gradient: &s.out::<f32>(values, 1),
        ..defaults(simsheaf_graph_outputs_init)
    };
    call!(simsheaf_graph_evaluate(s.graph(), &host(&VALUES[..values], 4), &outputs, &s.launch))
}

fn incremental(s: &mut Scene) -> Outcome {
    s.graph.as_ref().unwrap().set_incremental(true)
}

fn set_states(s: &mut Scene) -> Outcome {
    s.graph.as_ref().unwrap().set_states(&NUMBERS, &VALUES[..12])
}

fn set_weights(s: &mut Scene) -> Outcome {
    s.graph.as_ref().unwrap().set_weights(&NUMBERS, &[1.5, 2.5, 3.5])
}

fn set_maps(s: &mut Scene) -> Outcome {
    s.graph.as_ref().unwrap().set_maps(&[0, 2], &Maps::random(&mut Random(4), SIMSHEAF_MAP_DENSE, 2, (4, 4), false))
}

fn append(s: &mut Scene) -> Outcome {
    let more = Sheaf::random(&mut Random(5), &[Family { nodes: 4, ..Family::new([DENSE, None], 4, 6) }]);
    s.graph.as_ref().unwrap().append(&more)
}

fn remove_edges(s: &mut Scene) -> Outcome {
    s.graph.as_ref().unwrap().remove_edges(&NUMBERS)
}

fn save(s: &mut Scene) -> Outcome {
    let path = s.folder.get_or_insert_with(Folder::new).path("saved");
    s.graph.as_ref().map_or_else(|| s.index.as_ref().unwrap().save(&path), |graph| graph.save(&path))
}

fn load<T: Saved>(s: &Scene) -> Outcome<T> {
    T::load(&s.accelerator, &s.folder.as_ref().unwrap().path("saved"))
}

fn sharded_and_saved(s: &mut Scene) -> Outcome {
    sharded(s).and_then(|()| save_and_change(s))
}

fn load_sharded(s: &mut Scene) -> Outcome {
    let loaded = group(s)?.load_index(&s.folder.as_ref().unwrap().path("saved"), null());
    loaded.map(|index| s.index = Some(index))
}

fn save_and_change(s: &mut Scene) -> Outcome {
    save(s).and_then(|()| if s.graph.is_some() { set_states(s) } else { remove(s) })
}
