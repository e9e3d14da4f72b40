//! The scan of a buffer for the values within a range, as a task.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::outputs::{Found, Outputs, on_host};
use crate::backend::resident_ops::{MAX_POSITIONS, ScanTask};
use crate::core::alloc;
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure};
use crate::runtime::{Accelerator, Activity, Array, Launch, check_disjoint};

/// A scan has at most this many values for each of the kernel's threads, so that no task holds it for long.
const SCAN_VALUES_EACH: usize = 16_384;
/// The worker brings this many values to the host at a time.
const SCAN_PIECE: usize = 1 << 18;

/// Finds the values from `least` to `most`, both included.
pub struct Scan {
    pub values: Array,
    pub least: f32,
    pub most: f32,
    pub count: Array,
    pub positions: Option<Array>,
}

impl Scan {
    /// Checks the arguments.
    pub fn outputs(&self, accelerator: &Accelerator) -> Result<Outputs> {
        self.values.expect_dtype(&[Dtype::F32])?;
        self.values.packed_in_buffer(accelerator)?;
        for (name, bound) in [("least", self.least), ("most", self.most)] {
            ensure!(!bound.is_nan(), InvalidArgument, "{name} is NaN; expected a number or an infinity");
        }
        self.count.expect_dtype(&[Dtype::I64])?;
        self.count.expect_len(1, "the number of values in the range")?;
        self.positions.iter().try_for_each(|positions| positions.expect_dtype(&[Dtype::I64]))?;
        check_disjoint(&[], &[Some(&self.count), self.positions.as_ref()])?;
        self.count.expect_on_host()?;
        Ok(Outputs::Scan { count: self.count.clone(), positions: on_host(&self.positions)? })
    }

    /// The task for a kernel with that many threads in all, if it can take it.
    pub fn for_kernel(&self, accelerator: &Accelerator, threads: usize) -> Option<ScanTask> {
        let (values, epoch) = self.values.packed_in_buffer(accelerator).ok()??;
        let (count, room) = (self.values.len(), self.room());
        let fits = count <= (threads * SCAN_VALUES_EACH).min(i32::MAX as usize) && room <= MAX_POSITIONS;
        let task =
            ScanTask { values, count: count as u32, room: room as u32, least: self.least, most: self.most, epoch };
        fits.then_some(task)
    }

    /// The job for the worker, which holds only the values' buffer. If cancelled, it ends with the piece in hand.
    pub fn for_worker(&self, accelerator: Arc<Accelerator>) -> impl FnOnce(&AtomicBool) -> Result<Found> + use<> {
        let (values, range, room) = (self.values.clone(), self.least..=self.most, self.room());
        move |cancelled| {
            let mut found = Found::default();
            Launch::default().submit(&accelerator, Activity::Compute, |work| {
                let mut position = 0;
                pieces(&values).take_while(|_| !cancelled.load(Ordering::Relaxed)).try_for_each(|piece| {
                    for value in work.host_values::<f32>(&piece)?.iter() {
                        if range.contains(value) {
                            if found.count < room {
                                alloc::push(&mut found.numbers, position)?;
                            }
                            found.count += 1;
                        }
                        position += 1;
                    }
                    Ok(())
                })
            })?;
            Ok(found)
        }
    }

    fn room(&self) -> usize {
        self.positions.as_ref().map_or(0, Array::len).min(self.values.len())
    }
}

/// The array in order, in runs of whole rows or parts of one.
fn pieces(values: &Array) -> impl Iterator<Item = Array> {
    let (rows, cols) = (values.rows().min(values.len()), values.cols());
    let step = (SCAN_PIECE / cols.max(1)).max(1);
    (0..rows).step_by(step).flat_map(move |row| {
        let run = values.slice(row, step.min(rows - row));
        (0..cols).step_by(SCAN_PIECE).map(move |col| run.columns(col, SCAN_PIECE.min(cols - col)))
    })
}
