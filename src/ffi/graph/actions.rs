//! What is done with a graph's energies: hotspots, attention and routing.

use super::simsheaf_graph;
use crate::coherence::{Attention, Hotspots, Routing, Subject};
use crate::ffi::array::{self, simsheaf_array};
use crate::ffi::handles;
use crate::ffi::launch::{launched, simsheaf_launch};
use crate::ffi::status::simsheaf_status;
use crate::ffi::structs::{self, Versioned, check_flags, decode};

/// Hotspots are edges.
pub const SIMSHEAF_HOTSPOT_EDGES: u32 = 0;
/// Hotspots are nodes.
pub const SIMSHEAF_HOTSPOT_NODES: u32 = 1;

/// The lane of a token whose node's energy is under every threshold.
pub const SIMSHEAF_LANE_REFLEX: u32 = 0;
/// It has reached the first.
pub const SIMSHEAF_LANE_RETRIEVAL: u32 = 1;
/// It has reached the second.
pub const SIMSHEAF_LANE_HEAVY: u32 = 2;
/// It has reached the third, or is NaN.
pub const SIMSHEAF_LANE_HUMAN: u32 = 3;
/// The number of lanes.
pub const SIMSHEAF_LANE_COUNT: u32 = 4;

const SUBJECTS: [(u32, Subject); 2] =
    [(SIMSHEAF_HOTSPOT_EDGES, Subject::Edges), (SIMSHEAF_HOTSPOT_NODES, Subject::Nodes)];

/// What counts as a hotspot.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_hotspot_options {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// A `SIMSHEAF_HOTSPOT_*`. Default EDGES.
    pub subject: u32,
    /// Only an energy that is over this, or NaN, counts. Default minus infinity, so that all do.
    pub threshold: f32,
}

// SAFETY: repr(C), led by its size, made of numbers and pointers in groups of 8 bytes.
unsafe impl Versioned for simsheaf_hotspot_options {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = Self { threshold: f32::NEG_INFINITY, ..unsafe { std::mem::zeroed() } };
}

/// How attention is spread.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_attention_options {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// How sharply it favours edges of low energy: finite and not negative. At 0 it is even. Default 1.
    pub beta: f32,
    /// No flags are defined: 0.
    pub flags: u32,
}

// SAFETY: repr(C), led by its size, made of numbers and pointers in groups of 8 bytes.
unsafe impl Versioned for simsheaf_attention_options {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = Self { beta: 1.0, ..unsafe { std::mem::zeroed() } };
}

/// Where the lanes begin.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_routing_options {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// The least node energy of lanes 1, 2 and 3. None may be NaN, or less than the one before. Default 0.01, 0.1, 1.
    pub thresholds: [f32; 3],
    /// No flags are defined: 0.
    pub flags: u32,
}

// SAFETY: repr(C), led by its size, made of numbers and pointers in groups of 8 bytes.
unsafe impl Versioned for simsheaf_routing_options {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = Self { thresholds: [0.01, 0.1, 1.0], ..unsafe { std::mem::zeroed() } };
}

/// Fills `options`, of `size` bytes, with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_hotspot_options_init(
    options: *mut simsheaf_hotspot_options,
    size: u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("options", options, size) }
}

/// Fills `options`, of `size` bytes, with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_attention_options_init(
    options: *mut simsheaf_attention_options,
    size: u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("options", options, size) }
}

/// Fills `options`, of `size` bytes, with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_routing_options_init(
    options: *mut simsheaf_routing_options,
    size: u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("options", options, size) }
}

/// Finds the edges or nodes of most energy: NaN first, then from the highest down, and by ascending index among equals.
///
/// Each output may be NULL. `indices` (i64), `energies` (f32) and `shares` (f32, energy over the total, or 0 if that is
/// 0) have one length, which is how many are wanted; slots left over get -1, 0 and 0. `count` (one i64 or u64) gets how
/// many pass the threshold, which may be more. A removed edge is never one. `states` and `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_find_hotspots(
    graph: *const simsheaf_graph,
    states: *const simsheaf_array,
    options: *const simsheaf_hotspot_options,
    indices: *const simsheaf_array,
    energies: *const simsheaf_array,
    shares: *const simsheaf_array,
    count: *const simsheaf_array,
    launch: *const simsheaf_launch,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        launched(launch, |launch| {
            let graph = handles::get("graph", graph)?;
            let raw = structs::read_or_default("options", options)?;
            let wanted = Hotspots {
                subject: decode("options.subject", raw.subject, "HOTSPOT", &SUBJECTS)?,
                threshold: raw.threshold,
                indices: array::optional("indices", indices)?,
                energies: array::optional("energies", energies)?,
                shares: array::optional("shares", shares)?,
                count: array::optional("count", count)?,
            };
            graph.find_hotspots(array::optional("states", states)?.as_ref(), &wanted, launch)
        })
    }
}

/// Computes each edge's attention: exp(-beta energy), normalised over the edges that leave the same source.
///
/// `weights` gets one f32 for each edge, 0 for a removed one. `neighbour_sums` is f32, laid out like the states: for each
/// node, the sum of attention times the target's state, over the edges that leave it for a node of its own dimension.
/// Either may be NULL, as may `states` and `options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_attend(
    graph: *const simsheaf_graph,
    states: *const simsheaf_array,
    options: *const simsheaf_attention_options,
    weights: *const simsheaf_array,
    neighbour_sums: *const simsheaf_array,
    launch: *const simsheaf_launch,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        launched(launch, |launch| {
            let graph = handles::get("graph", graph)?;
            let raw = structs::read_or_default("options", options)?;
            check_flags("options.flags", raw.flags.into(), 0)?;
            let wanted = Attention {
                beta: raw.beta,
                weights: array::optional("weights", weights)?,
                neighbour_sums: array::optional("neighbour_sums", neighbour_sums)?,
            };
            graph.attend(array::optional("states", states)?.as_ref(), &wanted, launch)
        })
    }
}

/// Gives each of `tokens`, which are integers that name nodes, the `SIMSHEAF_LANE_*` of its node's energy.
///
/// `lanes` gets one i32 or u32 for each token, and `counts` one i64 or u64 for each lane. Either may be NULL, as may
/// `states` and `options`. The tokens are read on the device, so one that names no node is found there: it is given the
/// last lane, the outputs are written, and then the call fails, or if it was queued, its launch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_route(
    graph: *const simsheaf_graph,
    states: *const simsheaf_array,
    tokens: *const simsheaf_array,
    options: *const simsheaf_routing_options,
    lanes: *const simsheaf_array,
    counts: *const simsheaf_array,
    launch: *const simsheaf_launch,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        launched(launch, |launch| {
            let graph = handles::get("graph", graph)?;
            let raw = structs::read_or_default("options", options)?;
            check_flags("options.flags", raw.flags.into(), 0)?;
            let wanted = Routing {
                tokens: array::required("tokens", tokens)?,
                thresholds: raw.thresholds,
                lanes: array::optional("lanes", lanes)?,
                counts: array::optional("counts", counts)?,
            };
            graph.route(array::optional("states", states)?.as_ref(), &wanted, launch)
        })
    }
}
