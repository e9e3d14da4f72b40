//! What the calls that only read a graph have in common.

use std::sync::Arc;

use super::version::Version;
use crate::backend::Ptr;
use crate::core::dtype::Dtype;
use crate::core::error::Result;
use crate::runtime::{Array, Output, Work};

/// The types of a count.
pub const COUNTS: &[Dtype] = &[Dtype::I64, Dtype::U64];

/// Checks an array, if it is given. `why` says where `len` comes from.
pub fn expect(array: Option<&Array>, dtypes: &[Dtype], len: usize, why: &str) -> Result<()> {
    array.map_or(Ok(()), |array| array.expect_dtype(dtypes).and_then(|()| array.expect_len(len, why)))
}

/// Keeps the version for the work, and places the caller's states, if there are any.
pub fn begin(work: &mut Work, version: &Arc<Version>, states: Option<&Array>, align: usize) -> Result<Option<Ptr>> {
    work.keep(version.clone());
    states.map(|states| work.input(states, align)).transpose()
}

/// The outputs of one call, on their way to the caller.
#[derive(Default)]
pub struct Delivery(Vec<Output>);

impl Delivery {
    /// Where kernels write the array, aligned to its elements: null if it is absent or empty.
    pub fn place(&mut self, work: &mut Work, array: Option<&Array>) -> Result<Ptr> {
        self.aligned(work, array, array.map_or(1, |array| array.dtype().bytes()))
    }

    pub fn aligned(&mut self, work: &mut Work, array: Option<&Array>, align: usize) -> Result<Ptr> {
        let Some(array) = array.filter(|array| array.len() > 0) else { return Ok(Ptr::NULL) };
        let output = work.output(array, align)?;
        let ptr = output.ptr;
        self.0.push(output);
        Ok(ptr)
    }

    /// For a result that the call needs itself: the array's place, or else `bytes` of scratch.
    pub fn or_scratch(&mut self, work: &mut Work, array: Option<&Array>, bytes: usize) -> Result<Ptr> {
        if array.is_some() { self.place(work, array) } else { work.scratch(bytes) }
    }

    pub fn finish(self, work: &mut Work) -> Result<()> {
        self.0.into_iter().try_for_each(|output| work.deliver(output))
    }
}
