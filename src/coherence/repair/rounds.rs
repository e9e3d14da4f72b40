//! The solve. The recurrence drifts from the true residual, so it goes in rounds: each finds a correction, adds it once,
//! and measures afresh. Only those measures decide how it has ended.

use super::Problem;
use super::solver::{BATCH, Measure, Solver};
use crate::backend::Op;
use crate::backend::graph_ops::GraphOp;
use crate::coherence::graph::Graph;
use crate::coherence::upload::WORD;
use crate::core::error::{Result, ensure};
use crate::runtime::{Array, Block};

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
    RoundingLimit,
}

pub struct Solution {
    pub ending: Ending,
    pub iterations: u64,
    pub residual: f64,
    pub initial_energy: f64,
    pub energy: f64,
}

impl Solver<'_> {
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
        let state = self.read()?;
        let (problem, mut states) =
            Problem::new(self.accelerator(), &state, states, options.fixed_nodes.as_ref(), result)?;
        let movable = problem.without_held_edges(&state.topology)?;
        drop(state);
        if problem.len() == 0 {
            return Ok(Solution {
                ending: Ending::Converged,
                iterations: 0,
                residual: 0.0,
                initial_energy: 0.0,
                energy: 0.0,
            });
        }
        let (solver, mut next) = (Solver::new(&problem, movable)?, problem.vector()?);
        let first = solver.measure(&states)?;
        let Measure { size: initial, total, magnitude, .. } = first;
        ensure!(
            (total + initial).is_finite(),
            InvalidArgument,
            "the states have energy {total} and a residual of {initial}; expected both to be finite"
        );
        ensure!(magnitude.is_finite(), Limit, "the weights, maps and states at some node overflow f32");
        let (target, mut best, mut iterations) = (tolerance * tolerance * initial, first, 0);
        let ending = loop {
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
        let residual = if initial == 0.0 { 0.0 } else { (best.size / initial).sqrt() };
        // The size understates these values, so they must meet the tolerance by themselves.
        let faint_solved = best.faint <= tolerance * tolerance * first.faint;
        let at_rounding = best.size <= 4.0 * ROUNDING * (best.magnitude + best.energy);
        let ending = match ending {
            _ if !faint_solved => ending,
            _ if residual <= tolerance => Ending::Converged,
            Ending::Stalled if at_rounding => Ending::RoundingLimit,
            _ => ending,
        };
        problem.deliver(&states, result)?;
        Ok(Solution { ending, iterations, residual, initial_energy: first.total, energy: best.total })
    }
}
