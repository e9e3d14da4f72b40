//! Preconditioned conjugate gradients, in f32 with wide scalars that stay on the device.
//!
//! The residual is `r = −∇E / 2` at the free nodes, and its *size* is `r · D⁻¹ r`, with `D` the diagonal that bounds the
//! Laplacian. That has the unit of an energy, whatever the units of the states.

use super::Problem;
use crate::backend::graph_ops::{Combine, DOT_CHUNK, Dot, GraphOp, Invert, Mode, Sum, WIDE_BYTES};
use crate::backend::{Op, Ptr};
use crate::coherence::sweep::Sweep;
use crate::coherence::version::Version;
use crate::core::error::Result;
use crate::runtime::{Block, Work};

/// The iterations between two looks at the scalars.
pub const BATCH: usize = 8;
/// Where the scalars are: first the size of the residual before each iteration of a batch, and after the last.
const CURVATURE: usize = BATCH + 1;
const ENERGY: usize = BATCH + 2;
const MAGNITUDE: usize = BATCH + 3;
const TOTAL: usize = BATCH + 4;
const RAISED_SIZE: usize = BATCH + 5;
const FAINT: usize = BATCH + 6;
const SCALARS: usize = BATCH + 7;
/// A GPU's products may underflow, and make a size under `SMALL` look like none. Times `RAISE` it is still in range.
const SMALL: f64 = 1.0 / (1u128 << 80) as f64;
const RAISE: f32 = (1u128 << 100) as f32;
/// The inverse square root of the least normal f32.
const FAINT_SCALE: f32 = (1u64 << 63) as f32;

/// What is true of some states.
#[derive(Clone, Copy)]
pub struct Measure {
    pub size: f64,
    /// The part of the size at values whose `D` is under f32's normal range, and is taken as the least in it.
    pub faint: f64,
    pub total: f64,
    /// That of the edges that touch a free node.
    pub energy: f64,
    /// `x · D x`. Rounding the least states to f32 can leave a residual of size 2^-48 times this.
    pub magnitude: f64,
}

/// Each unsafe method needs the solver, and any vector that it is given, to outlive the work.
pub(super) struct Solver<'a> {
    pub problem: &'a Problem<'a>,
    /// From [`Problem::without_held_edges`].
    movable: Option<Version>,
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
    pub fn new(problem: &'a Problem, movable: Option<Version>) -> Result<Self> {
        let solver = Self {
            problem,
            movable,
            diagonal: problem.vector()?,
            inverse: problem.vector()?,
            residual: problem.vector()?,
            direction: problem.vector()?,
            temporary: problem.vector()?,
            scalars: problem.accelerator.allocate(2 * SCALARS * WIDE_BYTES)?,
        };
        // SAFETY: the vectors are the problem's, and outlive the work.
        problem.accelerator.run(|work| unsafe {
            work.run(Op::Fill { to: solver.wide(0), bytes: 2 * SCALARS * WIDE_BYTES, value: 0 })?;
            problem.bound(work, solver.diagonal.ptr())?;
            solver.invert(work, solver.inverse.ptr(), f32::MIN_POSITIVE.recip())
        })?;
        Ok(solver)
    }

    /// Writes `D⁻¹`, but `under` where `D` is under f32's normal range, and 0 at the fixed nodes.
    unsafe fn invert(&self, work: &mut Work, out: Ptr, under: f32) -> Result<()> {
        let op = Invert { out, values: self.diagonal.ptr(), count: self.problem.len() as u32, under };
        // SAFETY: the caller's promise.
        unsafe { work.run(GraphOp::Invert(op)).and_then(|()| self.problem.hold(work, out)) }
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
    pub fn measure(&self, states: &Block) -> Result<Measure> {
        let (problem, x, r) = (self.problem, states.ptr(), self.residual.ptr());
        let (p, t) = (self.direction.ptr(), self.temporary.ptr());
        // SAFETY: the vectors are the problem's, and like the versions outlive the work.
        let scalars = self.look(|work| unsafe {
            problem.terms(work, Mode::Gradient, [x, r, self.real(TOTAL)])?;
            if let Some(version) = &self.movable {
                Sweep { states: Some(x), real: self.real(ENERGY), ..Sweep::default() }.run(work, version)?;
            }
            work.run(GraphOp::Combine(problem.combine(r, Ptr::NULL, -0.5, r)))?;
            self.weigh(work, [x, self.diagonal.ptr(), t], MAGNITUDE)?;

            // The two inverses differ only at the faint values.
            self.invert(work, p, FAINT_SCALE)?;
            self.invert(work, t, 0.0)?;
            work.run(GraphOp::Combine(problem.combine(p, p, -1.0, t)))?;
            work.run(GraphOp::Combine(Combine { scales: p, ..problem.combine(t, Ptr::NULL, 1.0, r) }))?;
            self.dot(work, t, t, FAINT)?;

            self.weigh(work, [r, self.inverse.ptr(), p], 0)?;
            work.run(GraphOp::Combine(problem.combine(t, Ptr::NULL, RAISE, p)))?;
            self.dot(work, r, t, RAISED_SIZE)
        })?;
        Ok(Measure {
            size: if scalars[0] < SMALL { scalars[RAISED_SIZE] / f64::from(RAISE) } else { scalars[0] },
            faint: scalars[FAINT],
            total: scalars[TOTAL],
            energy: scalars[if self.movable.is_some() { ENERGY } else { TOTAL }],
            magnitude: scalars[MAGNITUDE],
        })
    }

    /// Runs up to `count` iterations, which do nothing once the size is down to `floor`. Gives how many did something,
    /// and the size after them.
    pub fn iterate(&self, correction: &Block, count: usize, floor: f64) -> Result<(usize, f64)> {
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
}
