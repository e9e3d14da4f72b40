//! Queued transfers between host memory and a device that cannot reach it.
//!
//! The host's side of such a transfer must happen in the stream's order too, so it is a task on a queue. A queue does
//! one thing at a time: a large transfer deals its pieces out to a few, and one copies while another is being filled.

use super::accelerator::Accelerator;
use super::array::Layout;
use super::pool::Block;
use super::staging::{Direction, HostRange, PIECE_BYTES, PIECES_IN_FLIGHT, pieces};
use super::work::Held;
use crate::backend::{Ptr, Queue, QueueKind};
use crate::core::error::Result;

/// What a stream stages through. Its launches run in order, so they share it.
#[derive(Default)]
pub struct QueuedStaging {
    /// For the stream's own queue.
    piece: Option<Block>,
    sides: Vec<(Box<dyn Queue>, Block)>,
}

impl QueuedStaging {
    /// Makes room for a transfer of `bytes`. A piece that is outgrown may still be in use, and goes to `held`.
    pub fn reserve(&mut self, accelerator: &Accelerator, bytes: usize, held: &mut Held) -> Result<()> {
        let needed = bytes.min(PIECE_BYTES).next_power_of_two();
        if self.piece.as_ref().is_none_or(|piece| piece.bytes() < needed) {
            held.push(Box::new(self.piece.replace(accelerator.staging.take(needed)?)));
        }
        while self.sides.len() < sides_for(bytes) {
            let queue = accelerator.device().queue(QueueKind::Background)?;
            self.sides.push((queue, accelerator.staging.take(PIECE_BYTES)?));
        }
        Ok(())
    }

    /// Queues a transfer between a host matrix and its packed form at `device`, as the next work of `queue`.
    ///
    /// # Safety
    /// Room has been reserved for it. Both sides, and `self`, stay valid until `queue` has passed it.
    pub unsafe fn transfer(
        &mut self,
        accelerator: &Accelerator,
        queue: &mut dyn Queue,
        direction: Direction,
        host: (usize, Layout),
        device: Ptr,
    ) -> Result<()> {
        let own_piece = self.piece.as_ref().expect("room has been reserved").ptr();
        let sides = &mut self.sides[..sides_for(host.1.bytes())];
        if !sides.is_empty() {
            let ready = queue.mark()?;
            sides.iter_mut().try_for_each(|(side, _)| side.wait_for(ready.clone()))?;
        }
        let queued = pieces(host).zip((0..=sides.len()).cycle()).try_for_each(|(range, turn)| {
            let (queue, piece): (&mut dyn Queue, _) = match sides.get_mut(turn) {
                Some((side, piece)) => (&mut **side, piece.ptr()),
                None => (&mut *queue, own_piece),
            };
            // SAFETY: the caller's promise. Each piece has one queue, which uses it in turns.
            unsafe { queue_piece(accelerator, queue, direction, range, device, piece) }
        });
        // After a failure too, as the caller takes the end of `queue` for the end of all use of its memory.
        sides.iter_mut().fold(queued, |outcome, (side, _)| outcome.and(side.mark().and_then(|end| queue.wait_for(end))))
    }
}

fn sides_for(bytes: usize) -> usize {
    bytes.div_ceil(PIECE_BYTES).clamp(1, PIECES_IN_FLIGHT) - 1
}

/// # Safety
/// The range, its packed form after `device`, and `piece` stay valid until the queue has passed it.
unsafe fn queue_piece(
    accelerator: &Accelerator,
    queue: &mut dyn Queue,
    direction: Direction,
    range: HostRange,
    device: Ptr,
    piece: Ptr,
) -> Result<()> {
    let (threads, op) = (accelerator.threads().clone(), direction.op(piece, device.add(range.start), range.bytes));
    let host_copy = Box::new(move || {
        // SAFETY: the caller's promise.
        unsafe { range.copy(&threads, direction, piece) };
        Ok(())
    });
    // SAFETY: the caller's promise.
    unsafe {
        match direction {
            Direction::Upload => queue.call(host_copy).and_then(|()| queue.run(&op)),
            Direction::Download => queue.run(&op).and_then(|()| queue.call(host_copy)),
        }
    }
}
