//! The nodes, checked: each one's dimension, and where its state starts.

use super::description::Description;
use super::numbers::Numbers;
use super::values::Integers;
use crate::backend::MAX_DIM;
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure};
use crate::runtime::{Accelerator, Array};

/// An edge holds the starts of its states as u32.
const MAX_STATE_VALUES: usize = u32::MAX as usize;

/// Each node's start, and then the last one's end.
pub struct Nodes(Numbers);

impl Nodes {
    pub fn new() -> Result<Self> {
        Numbers::collect([0]).map(Self)
    }

    /// Checks and adds the description's nodes. After a failure some may have been added.
    pub fn extend(&mut self, accelerator: &Accelerator, description: &Description) -> Result<()> {
        let Some(states) = &description.states else {
            ensure!(description.node_dims.is_none(), InvalidArgument, "states is NULL; expected values for node_dims");
            return Ok(());
        };
        let (values, before) = (states.len(), self.values());
        states.expect_dtype(&[Dtype::F32])?;
        ensure!(
            values <= MAX_STATE_VALUES - before,
            Limit,
            "states has {values} values, after {before}; the limit is {MAX_STATE_VALUES} in all"
        );
        let Some(node_dims) = &description.node_dims else {
            let (count, dim) = (states.rows(), states.cols());
            ensure!(dim > 0 || count == 0, InvalidArgument, "states.cols is 0; expected a dimension of at least 1");
            ensure!(dim <= MAX_DIM, Limit, "states.cols is {dim}; the limit of a dimension is {MAX_DIM}");
            return self.0.push_evenly((before + dim) as u32, dim as u32, count);
        };

        let count = node_dims.len();
        ensure!(count <= MAX_STATE_VALUES, Limit, "node_dims has {count} values; the limit is {MAX_STATE_VALUES}");
        let dims = Integers::read(accelerator, Some(node_dims))?;
        let mut end = 0;
        for node in 0..count {
            end += check_dim(node, dims.get(node))?;
            self.0.push((before + end) as u32)?;
        }
        states.expect_len(end, "the sum of node_dims")
    }

    /// Checks and adds one node.
    pub fn push(&mut self, dim: i128) -> Result<()> {
        let end = self.values() + check_dim(self.count(), dim)?;
        ensure!(end <= MAX_STATE_VALUES, Limit, "the nodes have {end} values or more; the limit is {MAX_STATE_VALUES}");
        self.0.push(end as u32)
    }

    pub fn truncate(&mut self, count: usize) {
        self.0.truncate(count + 1);
    }

    pub fn count(&self) -> usize {
        self.0.len() - 1
    }

    /// The sum of the dimensions.
    pub fn values(&self) -> usize {
        self.0.get(self.count()) as usize
    }

    /// The dimension that every node has, if there is one.
    pub fn common_dim(&self) -> Option<u32> {
        self.0.step()
    }

    /// `node` may be the count.
    pub fn start(&self, node: u32) -> u32 {
        self.0.get(node as usize)
    }

    pub fn dim(&self, node: u32) -> u32 {
        self.start(node + 1) - self.start(node)
    }

    /// Checks an array that is laid out like the states.
    pub fn expect_states(&self, array: Option<&Array>) -> Result<()> {
        self.expect_values(array, self.values())
    }

    /// Checks an array of the states of some nodes, which have `len` values.
    pub fn expect_values(&self, array: Option<&Array>, len: usize) -> Result<()> {
        let Some(array) = array else { return Ok(()) };
        array.expect_dtype(&[Dtype::F32])?;
        array.expect_len(len, "the sum of the nodes' dimensions")?;
        let Some(dim) = self.common_dim() else { return Ok(()) };
        let (name, rows, cols) = (array.name(), array.rows(), array.cols());
        ensure!(
            rows <= 1 || cols <= 1 || cols == dim as usize,
            InvalidArgument,
            "{name} is {rows} x {cols}; expected a row of {dim} for each node, or a flat list"
        );
        Ok(())
    }
}

fn check_dim(node: usize, dim: i128) -> Result<usize> {
    ensure!(dim > 0, InvalidArgument, "node {node}: node_dims gives it {dim}; expected at least 1");
    ensure!(dim <= MAX_DIM as i128, Limit, "node {node}: node_dims gives it {dim}; the limit is {MAX_DIM}");
    Ok(dim as usize)
}
