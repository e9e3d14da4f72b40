//! Moves host memory to and from a device that cannot reach it, through a few pieces of staging at a time.
//!
//! The host fills or drains one piece while the device copies others, so a large transfer runs at the bus's speed
//! in bounded memory.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::accelerator::Accelerator;
use super::array::Layout;
use super::pool::{Block, Limits};
use crate::backend::{Marker, Op, Ptr, Queue};
use crate::core::error::Result;

const PIECE_BYTES: usize = 8 << 20;
const IN_FLIGHT_BYTES: usize = 3 * PIECE_BYTES;
/// What one thread copies at a time. A piece no larger is not worth a marker or another thread.
const SHARE_BYTES: usize = 512 << 10;

pub const LIMITS: Limits = Limits { total: usize::MAX, idle: 2 * IN_FLIGHT_BYTES, block: PIECE_BYTES };

/// `bytes` of a host matrix, from `start` bytes into its packed form.
#[derive(Clone, Copy)]
struct HostRange {
    address: usize,
    layout: Layout,
    start: usize,
    bytes: usize,
}

struct Piece {
    block: Block,
    copied: Option<Box<dyn Marker>>,
    /// Where a download goes once it has arrived.
    destination: Option<HostRange>,
}

#[derive(Default)]
pub struct Staging {
    in_flight: VecDeque<Piece>,
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Upload,
    Download,
}

impl Staging {
    /// Starts a transfer between a host matrix and its packed form at `device`.
    ///
    /// # Safety
    /// Both are valid for that until [`Self::finish`] has been called or this is dropped, after the queue has drained.
    pub unsafe fn transfer(
        &mut self,
        accelerator: &Accelerator,
        queue: &mut dyn Queue,
        direction: Direction,
        (address, layout): (usize, Layout),
        device: Ptr,
    ) -> Result<()> {
        let layout = if layout.is_packed() { Layout::packed(layout.bytes()) } else { layout };
        for start in (0..layout.bytes()).step_by(PIECE_BYTES) {
            let bytes = PIECE_BYTES.min(layout.bytes() - start);
            while self.bytes + bytes > IN_FLIGHT_BYTES {
                match &self.in_flight[0].copied {
                    Some(marker) => marker.wait()?,
                    None => queue.mark()?.wait()?,
                }
                // SAFETY: the oldest piece has just been waited for.
                unsafe { self.retire_oldest(accelerator) };
            }
            let block = accelerator.staging.take(bytes.next_power_of_two())?;
            let range = HostRange { address, layout, start, bytes };
            let (op, destination) = match direction {
                Direction::Upload => {
                    // SAFETY: the caller's promise, and the block has room.
                    unsafe { range.copy(accelerator, direction, block.ptr()) };
                    (Op::Upload { from: block.ptr(), to: device.add(start), bytes }, None)
                }
                Direction::Download => (Op::Download { from: device.add(start), to: block.ptr(), bytes }, Some(range)),
            };
            self.bytes += block.bytes();
            self.in_flight.push_back(Piece { block, copied: None, destination });
            // SAFETY: the caller's promise; the block is kept until the queue has passed it.
            unsafe { queue.run(&op) }?;
            if let Some(piece) = self.in_flight.back_mut().filter(|_| bytes > SHARE_BYTES) {
                piece.copied = Some(queue.mark()?);
            }
        }
        Ok(())
    }

    /// Hands every download over to the host.
    ///
    /// # Safety
    /// The queue has drained.
    pub unsafe fn finish(&mut self, accelerator: &Accelerator) {
        while !self.in_flight.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { self.retire_oldest(accelerator) };
        }
    }

    /// # Safety
    /// The queue has passed the oldest piece.
    unsafe fn retire_oldest(&mut self, accelerator: &Accelerator) {
        let Some(piece) = self.in_flight.pop_front() else { return };
        self.bytes -= piece.block.bytes();
        if let Some(range) = piece.destination {
            // SAFETY: the promise made to `transfer`.
            unsafe { range.copy(accelerator, Direction::Download, piece.block.ptr()) };
        }
    }
}

impl HostRange {
    /// Copies between the range and its packed form in staging.
    ///
    /// # Safety
    /// Both are valid for that.
    unsafe fn copy(self, accelerator: &Accelerator, direction: Direction, staging: Ptr) {
        let copy_share = |share: usize| {
            let (mut done, end) = (share * SHARE_BYTES, self.bytes.min((share + 1) * SHARE_BYTES));
            while done < end {
                let (row, column) = ((self.start + done) / self.layout.width, (self.start + done) % self.layout.width);
                let len = (self.layout.width - column).min(end - done);
                let host = (self.address + row * self.layout.stride + column) as *mut u8;
                let staged = staging.add(done).0 as *mut u8;
                let (from, to) = if direction == Direction::Upload { (host, staged) } else { (staged, host) };
                // SAFETY: the caller's promise; shares do not overlap.
                unsafe { to.copy_from_nonoverlapping(from, len) };
                done += len;
            }
        };
        match self.bytes.div_ceil(SHARE_BYTES) {
            1 => copy_share(0),
            shares => accelerator.threads().install(|| (0..shares).into_par_iter().for_each(copy_share)),
        }
    }
}
