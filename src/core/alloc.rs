//! Host allocations whose size comes from the caller: they fail with an error, never by aborting.

use super::error::{Result, error};

/// Makes room for `additional` more items.
pub fn reserve<T>(vector: &mut Vec<T>, additional: usize) -> Result<()> {
    vector.try_reserve(additional).map_err(|_| {
        let bytes = additional as u128 * size_of::<T>() as u128;
        error!(OutOfMemory, "the host could not allocate {bytes} bytes")
    })
}

pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    reserve(&mut vector, capacity)?;
    Ok(vector)
}

pub fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut vector = with_capacity(len)?;
    vector.resize(len, value);
    Ok(vector)
}

pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut vector = with_capacity(items.len())?;
    vector.extend(items);
    Ok(vector)
}

pub fn push<T>(vector: &mut Vec<T>, item: T) -> Result<()> {
    reserve(vector, 1).map(|()| vector.push(item))
}

/// Lengthens `vector` to at least `len` with copies of `value`.
pub fn grow<T: Clone>(vector: &mut Vec<T>, len: usize, value: T) -> Result<()> {
    let len = len.max(vector.len());
    reserve(vector, len - vector.len()).map(|()| vector.resize(len, value))
}

/// As [`collect`], for items whose number is not known beforehand.
pub fn gather<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut items = items.into_iter();
    let mut vector = with_capacity(items.size_hint().0)?;
    items.try_for_each(|item| push(&mut vector, item)).map(|()| vector)
}
