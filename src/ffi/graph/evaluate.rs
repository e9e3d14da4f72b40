//! One evaluation of a graph, and its outputs.

use std::time::Duration;

use super::simsheaf_graph;
use crate::coherence::Outputs;
use crate::ffi::array::{self, simsheaf_array};
use crate::ffi::device::BACKENDS;
use crate::ffi::handles;
use crate::ffi::launch::{launched, simsheaf_launch};
use crate::ffi::status::simsheaf_status;
use crate::ffi::structs::{self, Versioned, encode};

/// How an evaluation went.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_graph_report {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// Its time in nanoseconds, as `simsheaf_fence_get_device_time` would give it.
    pub time_ns: u64,
    /// The number of edges whose residuals it computed. 0 if an incremental graph had all that was asked for.
    pub evaluated_edge_count: u64,
    /// The `SIMSHEAF_BACKEND_*` that ran it.
    pub backend: u32,
    /// The number of the device, within that backend.
    pub device: u32,
}

// SAFETY: repr(C), led by its size, made of numbers and pointers in groups of 8 bytes.
unsafe impl Versioned for simsheaf_graph_report {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = unsafe { std::mem::zeroed() };
}

/// What one evaluation writes. Each output is optional, and each array may be on the host or the device.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_graph_outputs {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// One f64: the sum of the edges' energies.
    pub total: *const simsheaf_array,
    /// One f32 for each edge, by its index: its energy. A removed edge has -0.
    pub edge_energies: *const simsheaf_array,
    /// One f32 for each edge: the squared norm of its residual, with no weight. A removed edge has -0.
    pub squared_norms: *const simsheaf_array,
    /// f32, `residual_count` in all: each edge's residual, one after another. A removed edge's is zeros.
    pub residuals: *const simsheaf_array,
    /// One i64 or u64 for each edge, and one more: where its residual starts in `residuals`, and then their end.
    pub residual_offsets: *const simsheaf_array,
    /// One f32 for each node: the sum of the energies of the edges that touch it, a self-loop once.
    pub node_energies: *const simsheaf_array,
    /// One f64 for each scope: the sum of its edges' energies. The three outputs by scope have one length, which may be
    /// more than `scope_count`.
    pub scope_energies: *const simsheaf_array,
    /// One i64 or u64 for each scope: the number of its edges.
    pub scope_counts: *const simsheaf_array,
    /// One i64 for each scope: its edge of most energy, ranked as hotspots are, or -1 if it has none.
    pub scope_worst_edges: *const simsheaf_array,
    /// f32, laid out like the states: the derivative of the total by each.
    pub gradient: *const simsheaf_array,
    /// Filled when the work has succeeded, before its fence completes. Ready it with its `_init` function first. For a
    /// queued call it must stay valid until then.
    pub report: *mut simsheaf_graph_report,
}

// SAFETY: repr(C), led by its size, made of numbers and pointers in groups of 8 bytes.
unsafe impl Versioned for simsheaf_graph_outputs {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = unsafe { std::mem::zeroed() };
}

/// Readies `report`, of `size` bytes, to be filled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_report_init(report: *mut simsheaf_graph_report, size: u64) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("report", report, size) }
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

/// Computes the outputs asked for.
///
/// With NULL `states` it uses those stored in the graph. Otherwise it uses these f32 values, laid out like the stored
/// ones, for this call alone; so does every call that takes `states` as an input. A backend gives the same bits every
/// time, at any thread count. A state that is NaN makes the energies that read it NaN.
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
                squared_norms: array::optional("outputs.squared_norms", raw.squared_norms)?,
                residuals: array::optional("outputs.residuals", raw.residuals)?,
                residual_offsets: array::optional("outputs.residual_offsets", raw.residual_offsets)?,
                node_energies: array::optional("outputs.node_energies", raw.node_energies)?,
                scope_energies: array::optional("outputs.scope_energies", raw.scope_energies)?,
                scope_counts: array::optional("outputs.scope_counts", raw.scope_counts)?,
                scope_worst_edges: array::optional("outputs.scope_worst_edges", raw.scope_worst_edges)?,
                gradient: array::optional("outputs.gradient", raw.gradient)?,
            };
            structs::read_or_default("outputs.report", raw.report)?;
            let (info, report) = (graph.accelerator().info(), raw.report as usize);
            let (backend, device) = (encode(info.backend, &BACKENDS), info.ordinal);
            let finished = move |edges: usize, time: Duration| {
                let (time_ns, evaluated_edge_count) = (time.as_nanos() as u64, edges as u64);
                let value = simsheaf_graph_report { struct_size: 0, time_ns, evaluated_edge_count, backend, device };
                // Its size has been checked, so this fails only if there is no report.
                let _ = structs::write("outputs.report", report as *mut _, &value);
            };
            graph.evaluate(array::optional("states", states)?.as_ref(), &outputs, finished, launch)
        })
    }
}

/// Writes the product of the sheaf Laplacian with `states`, NULL for the stored ones, to `product`: f32, laid out like
/// them. Biases play no part. Without any, it is half the gradient.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_apply_laplacian(
    graph: *const simsheaf_graph,
    states: *const simsheaf_array,
    product: *const simsheaf_array,
    launch: *const simsheaf_launch,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        launched(launch, |launch| {
            let graph = handles::get("graph", graph)?;
            let states = array::optional("states", states)?;
            graph.apply_laplacian(states.as_ref(), &array::required("product", product)?, launch)
        })
    }
}
