//! Preconditioned conjugate gradients, in f32 with wide scalars that stay on the device.
//!
//! The residual is `r = −∇E / 2` at the free nodes, and its *size* is `r · D⁻¹ r`, with `D` the diagonal that bounds the
//! Laplacian. That has the unit of an energy, whatever the units of the states. The recurrence drifts from the true
//! residual, so the solve goes in rounds: each finds a correction, adds it once, and measures afresh.

use super::Problem;
use crate::backend::graph_ops::{Combine, DOT_CHUNK, Dot, GraphOp, Invert, Mode, Sum, WIDE_BYTES};
use crate::backend::{Op, Ptr};
use crate::coherence::graph::Graph;
use crate::coherence::upload::WORD;
use crate::core::error::{Result, ensure};
use crate::runtime::{Array, Block, Work};

/// The iterations between two looks at the scalars.
const BATCH: usize = 8;
/// Where the scalars are: first the size of the residual before each iteration of a batch, and after the last.
const CURVATURE: usize = BATCH + 1;
const ENERGY: usize = BATCH + 2;
const MAGNITUDE: usize = BATCH + 3;
const SCALARS: usize = BATCH + 4;
/// The square of f32's unit of rounding.
const ROUNDING: f64 = 1.0 / (1u64 << 48) as f64;
/// A round that lowers the energy by this share, which is more than its rounding, is worth another.
const LEAST_GAIN: f64 = 1e-5;

pub struct Solving<'a> {
    pub fixed_nodes: Option<Array>,
    pub max_iterations: u64,
    pub tolerance: f64,
    /// It is given the iterations so far and the relative residual, and says whether to go on.
    pub progress: &'a dyn Fn(u64, f64) -> bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Converged,
    IterationLimit,
    Stalled,
    Cancelled,
}

pub struct Solution {
    pub ending: Ending,
    pub iterations: u64,
    pub residual: f64,
    pub initial_energy: f64,
    pub energy: f64,
}

/// What is true of some states.
#[derive(Clone, Copy)]
struct Measure {
    size: f64,
    energy: f64,
    /// `x · D x`. Rounding the least states to f32 can leave a residual of size [`ROUNDING`] times this.
    magnitude: f64,
}

/// Each unsafe method needs the solver, and any vector that it is given, to outlive the work.
struct Solver<'a> {
    problem: &'a Problem<'a>,
    diagonal: Block,
    inverse: Block,
    residual: Block,
    direction: Block,
    /// The direction's product with the Laplacian, and then the preconditioned residual.
    temporary: Block,
    /// Each as a wide value, and then each as an f64.
    scalars: Block,
}

impl<'a> Solver<'a> {
    fn new(problem: &'a Problem) -> Result<Self> {
        let solver = Self {
            problem,
            diagonal: problem.vector()?,
            inverse: problem.vector()?,
            residual: problem.vector()?,
            direction: problem.vector()?,
            temporary: problem.vector()?,
            scalars: problem.accelerator.allocate(2 * SCALARS * WIDE_BYTES)?,
        };
        let (values, out) = (solver.diagonal.ptr(), solver.inverse.ptr());
        // SAFETY: the vectors are the problem's, and outlive the work.
        problem.accelerator.run(|work| unsafe {
            work.run(Op::Fill { to: solver.wide(0), bytes: 2 * SCALARS * WIDE_BYTES, value: 0 })?;
            problem.bound(work, values)?;
            work.run(GraphOp::Invert(Invert { out, values, count: problem.len() as u32 }))
        })?;
        Ok(solver)
    }

    fn wide(&self, scalar: usize) -> Ptr {
        self.scalars.ptr().add(scalar * WIDE_BYTES)
    }

    fn real(&self, scalar: usize) -> Ptr {
        self.wide(SCALARS + scalar)
    }

    /// Runs `body`, and gives the scalars.
    fn look(&self, body: impl FnOnce(&mut Work) -> Result<()>) -> Result<[f64; SCALARS]> {
        let mut scalars = [0.0; SCALARS];
        self.problem.accelerator.run(|work| {
            body(work)?;
            // SAFETY: the block has that many, and outlives the work.
            unsafe { work.read(self.real(0), &mut scalars) }
        })?;
        Ok(scalars)
    }

    unsafe fn dot(&self, work: &mut Work, x: Ptr, y: Ptr, scalar: usize) -> Result<()> {
        let (len, wide, real) = (self.problem.len(), self.wide(scalar), self.real(scalar));
        // SAFETY: the caller's promise, and the scratch has a sum for each chunk.
        work.scope(|work| unsafe {
            let count = len.div_ceil(DOT_CHUNK);
            let values = work.scratch(count * WIDE_BYTES)?;
            work.run(GraphOp::Dot(Dot { x, y, partials: values, count: len as u32 }))?;
            work.run(GraphOp::Sum(Sum { values, count, wide, real }))
        })
    }

    /// Writes `scales × vector` to `out`, and its product with `vector` to `scalar`.
    unsafe fn weigh(&self, work: &mut Work, [vector, scales, out]: [Ptr; 3], scalar: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            work.run(GraphOp::Combine(Combine { scales, ..self.problem.combine(out, Ptr::NULL, 1.0, vector) }))?;
            self.dot(work, vector, out, scalar)
        }
    }

    /// Measures `states`, and readies a round that starts from them.
    fn measure(&self, states: &Block) -> Result<Measure> {
        let (problem, x, r) = (self.problem, states.ptr(), self.residual.ptr());
        // SAFETY: the vectors are the problem's, and outlive the work.
        let scalars = self.look(|work| unsafe {
            problem.terms(work, Mode::Gradient, [x, r, self.real(ENERGY)])?;
            work.run(GraphOp::Combine(problem.combine(r, Ptr::NULL, -0.5, r)))?;
            self.weigh(work, [x, self.diagonal.ptr(), self.temporary.ptr()], MAGNITUDE)?;
            self.weigh(work, [r, self.inverse.ptr(), self.direction.ptr()], 0)
        })?;
        Ok(Measure { size: scalars[0], energy: scalars[ENERGY], magnitude: scalars[MAGNITUDE] })
    }

    /// Runs up to `count` iterations, which do nothing once the size is down to `floor`. Gives how many did something,
    /// and the size after them.
    fn iterate(&self, correction: &Block, count: usize, floor: f64) -> Result<(usize, f64)> {
        let (problem, d, r) = (self.problem, correction.ptr(), self.residual.ptr());
        let (p, t) = (self.direction.ptr(), self.temporary.ptr());
        let by = |numerator, denominator, op| {
            GraphOp::Combine(Combine {
                numerator: self.wide(numerator),
                denominator: self.wide(denominator),
                floor,
                ..op
            })
        };
        // SAFETY: the vectors are the problem's, and outlive the work.
        let sizes = self.look(|work| unsafe {
            for step in 0..count {
                problem.terms(work, Mode::Laplacian, [p, t, Ptr::NULL])?;
                self.dot(work, p, t, CURVATURE)?;
                work.run(by(step, CURVATURE, problem.combine(d, d, 1.0, p)))?;
                work.run(by(step, CURVATURE, problem.combine(r, r, -1.0, t)))?;
                self.weigh(work, [r, self.inverse.ptr(), t], step + 1)?;
                work.run(by(step + 1, step, problem.combine(p, t, 1.0, p)))?;
            }
            work.run(GraphOp::Sum(Sum { values: self.wide(count), count: 1, wide: self.wide(0), real: Ptr::NULL }))
        })?;
        let done = (1..=count).find(|&done| sizes[done] <= floor || !sizes[done].is_finite());
        Ok((done.unwrap_or(count), sizes[done.unwrap_or(count)]))
    }

    /// One round from `states`, which were the last measured. Leaves the corrected ones in `next`, and gives the reason
    /// if the solve must end with it.
    fn round(&self, [states, next]: [&Block; 2], goal: &Goal, iterations: &mut u64) -> Result<Option<Ending>> {
        let (problem, Goal { options, initial, floor }) = (self.problem, *goal);
        let clear = Op::Fill { to: next.ptr(), bytes: problem.len() * WORD, value: 0 };
        // SAFETY: the vector is the problem's, and outlives the work.
        problem.accelerator.run(|work| unsafe { work.run(clear) })?;
        let mut last = f64::INFINITY;
        let ending = loop {
            let count = (options.max_iterations - *iterations).min(BATCH as u64) as usize;
            if count == 0 {
                break Some(Ending::IterationLimit);
            }
            let (done, size) = self.iterate(next, count, floor)?;
            *iterations += done as u64;
            if !(options.progress)(*iterations, (size / initial).sqrt()) {
                break Some(Ending::Cancelled);
            }
            // A size that stands still means that the direction has no curvature.
            if size <= floor || size == last || !size.is_finite() {
                break None;
            }
            last = size;
        };
        let sum = problem.combine(next.ptr(), states.ptr(), 1.0, next.ptr());
        // SAFETY: the vectors are the problem's, and outlive the work.
        problem.accelerator.run(|work| unsafe { work.run(GraphOp::Combine(sum)) }).map(|()| ending)
    }
}

#[derive(Clone, Copy)]
struct Goal<'a> {
    options: &'a Solving<'a>,
    /// The size at the start of the solve, and that at which the round ends.
    initial: f64,
    floor: f64,
}

impl Graph {
    pub fn solve(&self, states: Option<&Array>, options: &Solving, result: &Array) -> Result<Solution> {
        let tolerance = options.tolerance;
        let valid = (0.0..=1.0).contains(&tolerance);
        ensure!(valid, InvalidArgument, "options.tolerance is {tolerance}; expected a number from 0 to 1");
        let (problem, mut states) = Problem::new(self, states, options.fixed_nodes.as_ref(), result)?;
        if problem.len() == 0 {
            return Ok(Solution {
                ending: Ending::Converged,
                iterations: 0,
                residual: 0.0,
                initial_energy: 0.0,
                energy: 0.0,
            });
        }
        let (solver, mut next) = (Solver::new(&problem)?, problem.vector()?);
        let first = solver.measure(&states)?;
        let Measure { size: initial, energy, magnitude } = first;
        ensure!(
            (energy + initial).is_finite(),
            InvalidArgument,
            "the states have energy {energy} and a residual of {initial}; expected both to be finite"
        );
        ensure!(magnitude.is_finite(), Limit, "the weights, maps and states at some node overflow f32");
        let (target, mut best, mut iterations) = (tolerance * tolerance * initial, first, 0);
        let mut ending = loop {
            // Under this lies only rounding, some of which no correction can remove if the Laplacian is singular.
            let floor = target.max(ROUNDING * (16.0 * best.size + best.energy));
            if best.size <= floor {
                break Ending::Stalled;
            }
            let ending = solver.round([&states, &next], &Goal { options, initial, floor }, &mut iterations)?;
            let (before, found) = (best, solver.measure(&next)?);
            if (found.size + found.energy).is_finite() && (found.size < best.size || found.energy < best.energy) {
                std::mem::swap(&mut states, &mut next);
                best = found;
            }
            let gained = best.size <= before.size / 4.0 || best.energy < (1.0 - LEAST_GAIN) * before.energy;
            if let Some(ending) = ending.or((!gained).then_some(Ending::Stalled)) {
                break ending;
            }
        };
        let at_rounding = best.size <= 4.0 * ROUNDING * (best.magnitude + best.energy);
        if best.size <= target || (ending == Ending::Stalled && at_rounding) {
            ending = Ending::Converged;
        }
        problem.deliver(&states, result)?;
        let residual = if initial == 0.0 { 0.0 } else { (best.size / initial).sqrt() };
        Ok(Solution { ending, iterations, residual, initial_energy: first.energy, energy: best.energy })
    }
}
