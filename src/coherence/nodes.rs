//! The nodes, checked: each one's dimension, and where its state starts.

use super::description::Description;
use super::values::Integers;
use crate::backend::MAX_DIM;
use crate::core::alloc;
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure};
use crate::runtime::Accelerator;

/// An edge holds the starts of its states as u32.
const MAX_STATE_VALUES: usize = u32::MAX as usize;

pub enum Nodes {
    Alike {
        count: usize,
        dim: u32,
    },
    /// Each node's start, and then the last one's end.
    Varied(Vec<u32>),
}

impl Nodes {
    pub fn check(accelerator: &Accelerator, description: &Description) -> Result<Self> {
        let states = &description.states;
        let values = states.len();
        states.expect_dtype(&[Dtype::F32])?;
        ensure!(values <= MAX_STATE_VALUES, Limit, "states has {values} values; the limit is {MAX_STATE_VALUES}");
        let Some(node_dims) = &description.node_dims else {
            let (count, dim) = (states.rows(), states.cols());
            ensure!(dim > 0 || count == 0, InvalidArgument, "states.cols is 0; expected a dimension of at least 1");
            ensure!(dim <= MAX_DIM, Limit, "states.cols is {dim}; the limit of a dimension is {MAX_DIM}");
            return Ok(Self::Alike { count, dim: dim as u32 });
        };

        let count = node_dims.len();
        ensure!(count <= MAX_STATE_VALUES, Limit, "node_dims has {count} values; the limit is {MAX_STATE_VALUES}");
        let dims = Integers::read(accelerator, Some(node_dims))?;
        let mut starts = alloc::with_capacity(count + 1)?;
        let mut end = 0;
        starts.push(0);
        for node in 0..count {
            let dim = dims.get(node);
            ensure!(dim > 0, InvalidArgument, "node {node}: node_dims gives it {dim}; expected at least 1");
            ensure!(dim <= MAX_DIM as i128, Limit, "node {node}: node_dims gives it {dim}; the limit is {MAX_DIM}");
            end += dim as usize;
            starts.push(end as u32);
        }
        states.expect_len(end, "the sum of node_dims")?;
        Ok(Self::Varied(starts))
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Alike { count, .. } => *count,
            Self::Varied(starts) => starts.len() - 1,
        }
    }

    pub fn start(&self, node: usize) -> u32 {
        match self {
            Self::Alike { dim, .. } => node as u32 * dim,
            Self::Varied(starts) => starts[node],
        }
    }

    pub fn dim(&self, node: usize) -> u32 {
        self.start(node + 1) - self.start(node)
    }
}
