//! Repair: diffusion, and the solve for the least energy.

use std::ffi::c_void;

use super::simsheaf_graph;
use crate::coherence::{Diffusion, Ending, Solving};
use crate::core::inside::call_host;
use crate::ffi::array::{self, simsheaf_array};
use crate::ffi::handles;
use crate::ffi::launch::{launched, simsheaf_launch};
use crate::ffi::status::simsheaf_status;
use crate::ffi::structs::{self, Versioned, check_flags, encode};

/// As `step_size`: the library finds one with which no step can raise the energy.
pub const SIMSHEAF_SAFE_STEP: f32 = -1.0;

/// The residual is within the tolerance.
pub const SIMSHEAF_SOLVE_CONVERGED: u32 = 0;
/// It did not converge in `max_iterations`.
pub const SIMSHEAF_SOLVE_ITERATION_LIMIT: u32 = 1;
/// It did not converge, and more iterations have stopped helping: f32 lacks the precision or the range for the problem.
pub const SIMSHEAF_SOLVE_STALLED: u32 = 2;
/// It had not converged when the callback ended it.
pub const SIMSHEAF_SOLVE_CANCELLED: u32 = 3;
/// The residual is over the tolerance, but no more than f32's rounding can explain. That is usual when the states given
/// were nearly the answer.
pub const SIMSHEAF_SOLVE_ROUNDING_LIMIT: u32 = 4;

const ENDINGS: [(u32, Ending); 5] = [
    (SIMSHEAF_SOLVE_CONVERGED, Ending::Converged),
    (SIMSHEAF_SOLVE_ITERATION_LIMIT, Ending::IterationLimit),
    (SIMSHEAF_SOLVE_STALLED, Ending::Stalled),
    (SIMSHEAF_SOLVE_CANCELLED, Ending::Cancelled),
    (SIMSHEAF_SOLVE_ROUNDING_LIMIT, Ending::RoundingLimit),
];

/// Hears of a solve's progress every few iterations, with an estimate of the residual. It returns 0 to go on, and
/// anything else to cancel. It runs on the calling thread under no lock, so it may use the library, this graph included.
pub type simsheaf_progress_callback =
    Option<unsafe extern "C" fn(iterations: u64, residual: f64, user_data: *mut c_void) -> i32>;

/// How to diffuse.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_diffusion_options {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// Integers: the nodes whose states do not move. NULL for none.
    pub fixed_nodes: *const simsheaf_array,
    /// The number of steps. Default 1.
    pub steps: u64,
    /// Each step subtracts this times half the gradient. Finite and not negative, or the default, `SIMSHEAF_SAFE_STEP`.
    pub step_size: f32,
    /// No flags are defined: 0.
    pub flags: u32,
}

// SAFETY: repr(C), led by its size, made of numbers and pointers in groups of 8 bytes.
unsafe impl Versioned for simsheaf_diffusion_options {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = Self { steps: 1, step_size: SIMSHEAF_SAFE_STEP, ..unsafe { std::mem::zeroed() } };
}

/// How a diffusion went.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_diffusion_report {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// The size that the steps had.
    pub step_size: f32,
    /// Zero.
    pub reserved: u32,
}

// SAFETY: repr(C), led by its size, made of numbers in groups of 8 bytes.
unsafe impl Versioned for simsheaf_diffusion_report {
    const DEFAULT: Self = Self { struct_size: 0, step_size: 0.0, reserved: 0 };
}

/// How to solve.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_solver_options {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// Integers: the nodes whose states do not move. NULL for none.
    pub fixed_nodes: *const simsheaf_array,
    /// The most iterations. Default 10,000.
    pub max_iterations: u64,
    /// The residual to reach, from 0 to 1. Default 1e-6.
    pub tolerance: f64,
    /// The callback, or NULL.
    pub progress: simsheaf_progress_callback,
    /// What the callback is given.
    pub user_data: *mut c_void,
}

// SAFETY: repr(C), led by its size, made of numbers and pointers in groups of 8 bytes.
unsafe impl Versioned for simsheaf_solver_options {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = Self { max_iterations: 10_000, tolerance: 1e-6, ..unsafe { std::mem::zeroed() } };
}

/// How a solve ended.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_solver_report {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// A `SIMSHEAF_SOLVE_*`.
    pub outcome: u32,
    /// Zero.
    pub reserved: u32,
    /// The iterations made.
    pub iterations: u64,
    /// The norm of the result's gradient at the free nodes, over that of the states given. Both are preconditioned.
    /// It can be over 1 if the solve did not converge, as it is the energy that falls at each iteration.
    pub residual: f64,
    /// The total of the states given.
    pub initial_energy: f64,
    /// The total of the result.
    pub energy: f64,
}

// SAFETY: repr(C), led by its size, made of numbers and pointers in groups of 8 bytes.
unsafe impl Versioned for simsheaf_solver_report {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = unsafe { std::mem::zeroed() };
}

/// Fills `options`, of `size` bytes, with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_diffusion_options_init(
    options: *mut simsheaf_diffusion_options,
    size: u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("options", options, size) }
}

/// Readies `report`, of `size` bytes, to be filled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_diffusion_report_init(
    report: *mut simsheaf_diffusion_report,
    size: u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("report", report, size) }
}

/// Fills `options`, of `size` bytes, with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_solver_options_init(
    options: *mut simsheaf_solver_options,
    size: u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("options", options, size) }
}

/// Readies `report`, of `size` bytes, to be filled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_solver_report_init(
    report: *mut simsheaf_solver_report,
    size: u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("report", report, size) }
}

/// Takes steps down the gradient from `states`, or from the stored ones, and writes where they end to `result`: f32,
/// laid out like the states. The graph does not change.
///
/// Ready `report` with its `_init` function first. It may be NULL, as may `states` and `options`. With a stream, it
/// waits for that stream and returns when done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_diffuse(
    graph: *const simsheaf_graph,
    states: *const simsheaf_array,
    options: *const simsheaf_diffusion_options,
    result: *const simsheaf_array,
    report: *mut simsheaf_diffusion_report,
    launch: *const simsheaf_launch,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        launched(launch, |launch| {
            let graph = handles::get("graph", graph)?;
            let raw = structs::read_or_default("options", options)?;
            check_flags("options.flags", raw.flags.into(), 0)?;
            let options = Diffusion {
                fixed_nodes: array::optional("options.fixed_nodes", raw.fixed_nodes)?,
                steps: raw.steps,
                step_size: Some(raw.step_size).filter(|&size| size != SIMSHEAF_SAFE_STEP),
            };
            let (states, result) = (array::optional("states", states)?, array::required("result", result)?);
            let report =
                (!report.is_null()).then(|| structs::declared_size("report", report).map(|_| report)).transpose()?;
            launch.change(graph.accelerator(), || {
                let step_size = graph.diffuse(states.as_ref(), &options, &result)?;
                let value = simsheaf_diffusion_report { step_size, ..Versioned::DEFAULT };
                report.map_or(Ok(()), |report| structs::write("report", report, &value))
            })
        })
    }
}

/// Seeks the states of least energy by conjugate gradients, from `states` or from the stored ones, and writes the best
/// that it finds to `result`: f32, laid out like the states. The graph does not change.
///
/// It succeeds whether or not it converges: `report`, which must be readied with its `_init` function, says which. It
/// solves the graph as it was at the call. `states` and `options` may be NULL. With a stream, it waits for that stream
/// and returns when done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_graph_solve(
    graph: *const simsheaf_graph,
    states: *const simsheaf_array,
    options: *const simsheaf_solver_options,
    result: *const simsheaf_array,
    report: *mut simsheaf_solver_report,
    launch: *const simsheaf_launch,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        launched(launch, |launch| {
            let graph = handles::get("graph", graph)?;
            let raw = structs::read_or_default("options", options)?;
            structs::read("report", report)?;
            let options = Solving {
                fixed_nodes: array::optional("options.fixed_nodes", raw.fixed_nodes)?,
                max_iterations: raw.max_iterations,
                tolerance: raw.tolerance,
                progress: &|iterations, residual| {
                    raw.progress.is_none_or(|call| call_host(|| call(iterations, residual, raw.user_data)) == 0)
                },
            };
            let (states, result) = (array::optional("states", states)?, array::required("result", result)?);
            launch.change(graph.accelerator(), || {
                let found = graph.solve(states.as_ref(), &options, &result)?;
                let value = simsheaf_solver_report {
                    struct_size: 0,
                    outcome: encode(found.ending, &ENDINGS),
                    reserved: 0,
                    iterations: found.iterations,
                    residual: found.residual,
                    initial_energy: found.initial_energy,
                    energy: found.energy,
                };
                structs::write("report", report, &value)
            })
        })
    }
}
