//! The caller's arrays, read on the host. An absent array reads as an empty one.

use std::borrow::Cow;

use rayon::prelude::*;

use crate::core::alloc;
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure, error};
use crate::runtime::{Accelerator, Array};

/// The values that are worth a task of their own.
const SCAN_GRAIN: usize = 1 << 18;
/// The keys that are worth waking the pool to sort.
const SORT_GRAIN: usize = 1 << 14;

pub fn floats<'a>(accelerator: &Accelerator, array: Option<&'a Array>) -> Result<Cow<'a, [f32]>> {
    let Some(array) = array else { return Ok(Cow::Borrowed(&[])) };
    array.expect_dtype(&[Dtype::F32])?;
    accelerator.run(|work| work.host_values(array))
}

/// The index of the first NaN or infinity.
pub fn first_non_finite(accelerator: &Accelerator, values: &[f32]) -> Option<usize> {
    // With no early exit the test vectorises.
    let is_faulty = |run: &[f32]| run.iter().fold(false, |found, value| found | !value.is_finite());
    let run = if values.len() <= SCAN_GRAIN {
        is_faulty(values).then_some(0)
    } else {
        accelerator.threads().install(|| values.par_chunks(SCAN_GRAIN).position_first(is_faulty))
    };
    (run? * SCAN_GRAIN..values.len()).find(|&index| !values[index].is_finite())
}

pub enum Integers<'a> {
    I32(Cow<'a, [i32]>),
    I64(Cow<'a, [i64]>),
    U32(Cow<'a, [u32]>),
    U64(Cow<'a, [u64]>),
}

impl<'a> Integers<'a> {
    pub fn read(accelerator: &Accelerator, array: Option<&'a Array>) -> Result<Self> {
        let Some(array) = array else { return Ok(Self::U32(Cow::Borrowed(&[]))) };
        array.expect_dtype(Dtype::INTEGERS)?;
        accelerator.run(|work| match array.dtype() {
            Dtype::I32 => work.host_values(array).map(Self::I32),
            Dtype::I64 => work.host_values(array).map(Self::I64),
            Dtype::U32 => work.host_values(array).map(Self::U32),
            _ => work.host_values(array).map(Self::U64),
        })
    }

    pub fn len(&self) -> usize {
        match self {
            Self::I32(values) => values.len(),
            Self::I64(values) => values.len(),
            Self::U32(values) => values.len(),
            Self::U64(values) => values.len(),
        }
    }

    /// A value as given, in a type that holds any.
    pub fn get(&self, index: usize) -> i128 {
        match self {
            Self::I32(values) => values[index].into(),
            Self::I64(values) => values[index].into(),
            Self::U32(values) => values[index].into(),
            Self::U64(values) => values[index].into(),
        }
    }

    /// The value, unless the array is absent or it is what C makes of −1 in its type.
    pub fn optional(&self, index: usize) -> Option<i128> {
        let all_ones = match self {
            Self::U32(_) => u32::MAX.into(),
            Self::U64(_) => u64::MAX.into(),
            Self::I32(_) | Self::I64(_) => -1,
        };
        (self.len() > 0).then(|| self.get(index)).filter(|&value| value != all_ones)
    }

    /// A value that has been checked to be a count or an index.
    pub fn at(&self, index: usize) -> usize {
        self.get(index) as usize
    }

    /// The index of the first value that is not in `0..end`.
    pub fn first_outside(&self, end: usize) -> Option<usize> {
        (0..self.len()).find(|&index| !(0..end as i128).contains(&self.get(index)))
    }
}

/// The numbers of some of a graph's `count` nodes, edges or maps, which `noun` names.
pub fn indices(accelerator: &Accelerator, array: &Array, count: usize, noun: &str) -> Result<Vec<u32>> {
    let (name, len) = (array.name(), array.len());
    ensure!(len <= u32::MAX as usize, Limit, "{name} has {len} values; the limit is {}", u32::MAX);
    let given = Integers::read(accelerator, Some(array))?;
    if let Some(at) = given.first_outside(count) {
        let value = given.get(at);
        return Err(error!(
            InvalidArgument,
            "{name}[{at}] is {value}; expected one of the {count} {noun}, numbered from 0"
        ));
    }
    alloc::collect((0..len).map(|at| given.at(at) as u32))
}

/// Sorts pairs, each packed as by [`pair`].
pub fn sort(accelerator: &Accelerator, keys: &mut [u64]) {
    if keys.len() <= SORT_GRAIN {
        keys.sort_unstable();
    } else {
        accelerator.threads().install(|| keys.par_sort_unstable());
    }
}

/// Two numbers in a key that sorts by the first, then the second.
pub fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) << 32 | u64::from(second)
}

pub fn unpair(key: u64) -> (u32, u32) {
    ((key >> 32) as u32, key as u32)
}

/// The first of `0..end` for which `holds` is false, given that it is false for all after that too.
pub fn partition_point(end: usize, holds: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, end);
    while low < high {
        let middle = low + (high - low) / 2;
        if holds(middle) { low = middle + 1 } else { high = middle }
    }
    low
}
