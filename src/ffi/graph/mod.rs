//! The graph: nodes with vector states, and edges with a map on each side.

use super::accelerator::simsheaf_accelerator;
use super::array::{self, simsheaf_array};
use super::guard::guard;
use super::handles::{self, Handle, Tag};
use super::launch::{launched, simsheaf_launch};
use super::maps::{read_set, simsheaf_maps};
use super::status::simsheaf_status;
use super::structs::{self, Versioned};
use crate::coherence::{Description, Graph, MAX_MAPS, Outputs};
use crate::core::alloc;
use crate::core::error::{Result, ensure};

/// A sheaf on a graph, kept on an accelerator.
pub struct simsheaf_graph;

impl Handle for simsheaf_graph {
    type Object = Graph;
    const TAG: Tag = Tag::Graph;
}

/// As a map's number: the identity, with no bias, at the node's own dimension. Unsigned types hold it as all ones.
pub const SIMSHEAF_NO_MAP: i32 = -1;

/// A whole graph, in flat arrays. Self-loops, parallel edges and no edges at all are valid.
///
/// An edge from u to v with weight w has the energy w |source_map(x_u) - target_map(x_v)|^2.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_graph_desc {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// The states, f32: nodes x dim, or with `node_dims` every node's values one after another.
    pub states: *const simsheaf_array,
    /// One integer for each node, its dimension. NULL if each node is a row of `states`.
    pub node_dims: *const simsheaf_array,
    /// Integers, edges x 2: each edge's source node and target node. NULL for no edges.
    pub edges: *const simsheaf_array,
    /// One f32 for each edge, finite and not negative. NULL for weights of 1.
    pub weights: *const simsheaf_array,
    /// One integer for each edge: the number of the map on its source, or `SIMSHEAF_NO_MAP`. NULL if none has one.
    pub source_maps: *const simsheaf_array,
    /// The same for each edge's target.
    pub target_maps: *const simsheaf_array,
    /// The table of maps, as pointers to sets. Maps are numbered from 0 through the sets in order; edges may share them.
    pub map_sets: *const *const simsheaf_maps,
    /// The number of sets.
    pub map_set_count: u64,
}

/// What one evaluation writes. Each output is optional, and may be on the host or the device.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_graph_outputs {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// One f64: the sum of the edges' energies.
    pub total: *const simsheaf_array,
    /// One f32 for each edge, in the caller's order: its energy.
    pub edge_energies: *const simsheaf_array,
}

/// What a graph holds.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_graph_info {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// The number of nodes.
    pub node_count: u64,
    /// The number of edges.
    pub edge_count: u64,
    /// The number of maps in its table.
    pub map_count: u64,
    /// The sum of the nodes' dimensions.
    pub state_count: u64,
    /// The device memory that it holds, in bytes.
    pub memory_bytes: u64,
}

// SAFETY: repr(C), led by its size, made of 8-byte integers and pointers.
unsafe impl Versioned for simsheaf_graph_desc {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = unsafe { std::mem::zeroed() };
}

// SAFETY: repr(C), led by its size, made of pointers.
unsafe impl Versioned for simsheaf_graph_outputs {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = unsafe { std::mem::zeroed() };
}

// SAFETY: repr(C), led by its size, made of 8-byte integers.
unsafe impl Versioned for simsheaf_graph_info {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = unsafe { std::mem::zeroed() };
}

/// # Safety
/// `pointer` is null or a struct whose arrays and sets stay valid while the result is used.
unsafe fn read_description(pointer: *const simsheaf_graph_desc) -> Result<Description> {
    // SAFETY: the caller's promise.
    unsafe {
        let raw = structs::read("desc", pointer)?;
        let sets = raw.map_set_count as usize;
        ensure!(sets <= MAX_MAPS, Limit, "map_set_count is {sets}; the limit is {MAX_MAPS}");
        ensure!(sets == 0 || !raw.map_sets.is_null(), InvalidArgument, "map_sets is NULL; expected {sets} pointers");
        let mut map_sets = alloc::with_capacity(sets)?;
        for set in 0..sets {
            let pointer = raw.map_sets.add(set).read_unaligned();
            map_sets.push(read_set(pointer).map_err(|error| error.at(format_args!("map_sets[{set}]")))?);
        }
        Ok(Description {
            states: array::required("states", raw.states)?,
            node_dims: array::optional("node_dims", raw.node_dims)?,
            edges: array::optional("edges", raw.edges)?,
            weights: array::optional("weights", raw.weights)?,
            source_maps: array::optional("source_maps", raw.source_maps)?,
            target_maps: array::optional("target_maps", raw.target_maps)?,
            map_sets,
        })
    }
}

/// Fills `desc`, of `size` bytes, with the defaults: every array NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_desc_init(desc: *mut simsheaf_graph_desc, size: u64) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("desc", desc, size) }
}

/// Fills `outputs`, of `size` bytes, with the defaults: nothing asked for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_outputs_init(
    outputs: *mut simsheaf_graph_outputs,
    size: u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("outputs", outputs, size) }
}

/// Readies `info`, of `size` bytes, to be filled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_info_init(info: *mut simsheaf_graph_info, size: u64) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("info", info, size) }
}

/// Checks a whole graph and copies it to the device. An error names the edge, node or map at fault.
///
/// With a stream, it waits for that stream and returns when done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_create(
    accelerator: *mut simsheaf_accelerator,
    desc: *const simsheaf_graph_desc,
    graph: *mut *mut simsheaf_graph,
    launch: *const simsheaf_launch,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        handles::clear(graph);
        launched(launch, |launch| {
            let accelerator = handles::get("accelerator", accelerator)?;
            let make = || Graph::new(accelerator.clone(), &read_description(desc)?);
            launch.change(&accelerator, || handles::publish("graph", graph, make))
        })
    }
}

/// Ends the handle. Calls already running on the graph finish normally.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_graph_destroy(graph: *mut simsheaf_graph) -> simsheaf_status {
    handles::destroy("graph", graph)
}

/// Describes the graph. Ready `info` with its `_init` function first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_get_info(
    graph: *const simsheaf_graph,
    info: *mut simsheaf_graph_info,
) -> simsheaf_status {
    guard(|| {
        let summary = handles::get("graph", graph)?.summary();
        let value = simsheaf_graph_info {
            struct_size: 0,
            node_count: summary.nodes as u64,
            edge_count: summary.edges as u64,
            map_count: summary.maps as u64,
            state_count: summary.state_values as u64,
            memory_bytes: summary.memory_bytes as u64,
        };
        // SAFETY: the C contract.
        unsafe { structs::write("info", info, &value) }
    })
}

/// Computes the outputs asked for, in one pass over the edges.
///
/// With NULL `states` it uses those stored in the graph. Otherwise it uses these f32 values, laid out like the stored
/// ones, for this call alone. A backend gives the same bits every time, at any thread count. A state that is NaN makes
/// the energies that read it NaN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_evaluate(
    graph: *const simsheaf_graph,
    states: *const simsheaf_array,
    outputs: *const simsheaf_graph_outputs,
    launch: *const simsheaf_launch,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        launched(launch, |launch| {
            let graph = handles::get("graph", graph)?;
            let raw = structs::read("outputs", outputs)?;
            let outputs = Outputs {
                total: array::optional("outputs.total", raw.total)?,
                edge_energies: array::optional("outputs.edge_energies", raw.edge_energies)?,
            };
            graph.evaluate(array::optional("states", states)?.as_ref(), &outputs, launch)
        })
    }
}
