//! A graph on a device, and its evaluation.

use std::sync::Arc;

use super::description::Description;
use super::edges::Edges;
use super::layout::lay_out;
use super::plan::plan;
use super::upload::Uploader;
use crate::backend::Ptr;
use crate::backend::graph_ops::{EdgeGroup, EdgePass, GraphOp, Layout, Sum};
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure};
use crate::runtime::{Accelerator, Activity, Array, Block, Launch, Work, check_disjoint};

/// What one evaluation writes.
pub struct Outputs {
    pub total: Option<Array>,
    pub edge_energies: Option<Array>,
}

#[derive(Clone, Copy)]
pub struct Summary {
    pub nodes: usize,
    pub edges: usize,
    pub maps: usize,
    pub state_values: usize,
    pub memory_bytes: usize,
}

pub struct Graph {
    summary: Summary,
    states: Ptr,
    /// The nodes' dimension, if the states were given a row a node.
    row_dim: Option<usize>,
    groups: Vec<EdgeGroup>,
    /// The memory that `states` and `groups` point into.
    _blocks: Vec<Block>,
    accelerator: Arc<Accelerator>,
}

impl Graph {
    pub fn new(accelerator: Arc<Accelerator>, description: &Description) -> Result<Arc<Self>> {
        let edges = Edges::check(&accelerator, description)?;
        let mut uploader = Uploader::new(&accelerator);
        let states = uploader.copy(&description.states)?;
        let groups = lay_out(&mut uploader, &edges, &plan(&accelerator, &edges)?)?;
        let blocks = uploader.into_blocks();
        let summary = Summary {
            nodes: edges.nodes.count(),
            edges: edges.count,
            maps: edges.maps.count,
            state_values: description.states.len(),
            memory_bytes: blocks.iter().map(Block::bytes).sum(),
        };
        let row_dim = description.node_dims.is_none().then(|| description.states.cols());
        Ok(Arc::new(Self { summary, states, row_dim, groups, _blocks: blocks, accelerator }))
    }

    pub fn summary(&self) -> Summary {
        self.summary
    }

    /// With no `states` it takes the stored ones.
    pub fn evaluate(self: &Arc<Self>, states: Option<&Array>, outputs: &Outputs, launch: &Launch) -> Result<()> {
        let (total, energies) = (outputs.total.as_ref(), outputs.edge_energies.as_ref());
        for (array, dtype, len, why) in [
            (states, Dtype::F32, self.summary.state_values, "the sum of the nodes' dimensions"),
            (total, Dtype::F64, 1, "the one total"),
            (energies, Dtype::F32, self.summary.edges, "one for each edge"),
        ] {
            let Some(array) = array else { continue };
            array.expect_dtype(&[dtype])?;
            array.expect_len(len, why)?;
        }
        if let Some((states, dim)) = states.zip(self.row_dim) {
            let (rows, cols) = (states.rows(), states.cols());
            let fits = rows <= 1 || cols <= 1 || cols == dim;
            ensure!(
                fits,
                InvalidArgument,
                "states is {rows} x {cols}; expected a row of {dim} for each node, or a flat list"
            );
        }
        check_disjoint(&[states], &[total, energies])?;

        let state_align = if self.groups.iter().any(|group| group.layout == Layout::Quads) { 16 } else { 4 };
        launch.submit(&self.accelerator, Activity::Compute, |work| {
            if total.is_none() && energies.is_none() {
                return Ok(());
            }
            work.keep(self.clone());
            let states = states.map_or(Ok(self.states), |states| work.input(states, state_align))?;
            let total = total.map(|array| work.output(array, size_of::<f64>())).transpose()?;
            let energies = energies.map(|array| work.output(array, size_of::<f32>())).transpose()?;
            let [total_at, energies_at] = [&total, &energies].map(|output| output.as_ref().map(|output| output.ptr));
            // SAFETY: the arrays' lengths were checked above, and the work has placed and aligned them.
            unsafe { self.run_passes(work, states, total_at, energies_at) }?;
            [energies, total].into_iter().flatten().try_for_each(|output| work.deliver(output))
        })
    }

    /// # Safety
    /// The places are as [`EdgePass`] and [`GraphOp::Sum`] need them for this graph, until the work ends.
    unsafe fn run_passes(&self, work: &mut Work, states: Ptr, total: Option<Ptr>, energies: Option<Ptr>) -> Result<()> {
        let count = self.groups.iter().map(EdgeGroup::chunks).sum::<usize>();
        let values = total.map(|_| work.scratch(count * size_of::<f64>())).transpose()?;
        let mut done = 0;
        for &group in &self.groups {
            let partials = values.map_or(Ptr::NULL, |values| values.add(done * size_of::<f64>()));
            let pass = EdgePass { group, states, energies: energies.unwrap_or(Ptr::NULL), partials };
            // SAFETY: the group was checked whole, its blocks outlive the work, and the scratch fits every chunk.
            unsafe { work.run(GraphOp::EdgePass(pass)) }?;
            done += group.chunks();
        }
        let Some((values, total)) = values.zip(total) else { return Ok(()) };
        // SAFETY: the passes have written every partial sum, and the caller vouches for `total`.
        unsafe { work.run(GraphOp::Sum(Sum { values, count, wide: Ptr::NULL, real: total })) }
    }
}
