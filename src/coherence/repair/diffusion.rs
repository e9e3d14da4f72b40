//! Steps down the gradient.

use super::Problem;
use crate::backend::Ptr;
use crate::backend::graph_ops::{GraphOp, Mode, Top};
use crate::coherence::graph::Graph;
use crate::core::error::{Result, ensure};
use crate::runtime::{Array, Block};

/// The steps between two waits, which bounds what a queue holds and lets other calls have a turn.
const STEPS_PER_RUN: u64 = 64;

pub struct Diffusion {
    pub fixed_nodes: Option<Array>,
    pub steps: u64,
    /// `None` for the safe default.
    pub step_size: Option<f32>,
}

impl Problem<'_> {
    /// The inverse of a bound on the Laplacian's greatest eigenvalue. With it no step raises the energy or overshoots.
    fn safe_step(&self, scratch: &Block) -> Result<f32> {
        let (count, mut greatest) = (self.len() as u32, [0f32]);
        // SAFETY: the vector is this problem's, and the scratch is as the selection needs it.
        self.accelerator.run(|work| unsafe {
            self.bound(work, scratch.ptr())?;
            let (values, energies) = (scratch.ptr(), work.scratch(size_of::<f32>())?);
            let (scratch, (total, indices, shares, found)) =
                (work.scratch(Top::scratch_bytes(count, 1))?, Default::default());
            let top = Top { values, total, scratch, indices, energies, shares, found, count, k: 1, threshold: 0.0 };
            work.run(GraphOp::Top(top))?;
            work.read(energies, &mut greatest)
        })?;
        let [greatest] = greatest;
        ensure!(
            greatest.is_finite(),
            Limit,
            "the weights and maps at some node overflow f32, so no step is known to be safe"
        );
        Ok(if greatest == 0.0 { 1.0 } else { greatest.max(f32::MIN_POSITIVE).recip() })
    }
}

impl Graph {
    /// Returns the size of the steps.
    pub fn diffuse(&self, states: Option<&Array>, options: &Diffusion, result: &Array) -> Result<f32> {
        if let Some(size) = options.step_size {
            let valid = size.is_finite() && size >= 0.0;
            ensure!(
                valid,
                InvalidArgument,
                "options.step_size is {size}; expected SIMSHEAF_SAFE_STEP, or 0 or more and finite"
            );
        }
        let (problem, states) =
            Problem::new(self.accelerator(), &*self.read()?, states, options.fixed_nodes.as_ref(), result)?;
        let gradient = problem.vector()?;
        let size = options.step_size.map_or_else(|| problem.safe_step(&gradient), Ok)?;
        let (x, g) = (states.ptr(), gradient.ptr());
        let mut left = if problem.len() == 0 { 0 } else { options.steps };
        while left > 0 {
            let steps = left.min(STEPS_PER_RUN);
            // SAFETY: both vectors are the problem's, and outlive the work.
            problem.accelerator.run(|work| unsafe {
                (0..steps).try_for_each(|_| {
                    problem.terms(work, Mode::Gradient, [x, g, Ptr::NULL])?;
                    problem.hold(work, g)?;
                    work.run(GraphOp::Combine(problem.combine(x, x, -0.5 * size, g)))
                })
            })?;
            left -= steps;
        }
        problem.deliver(&states, result).map(|()| size)
    }
}
