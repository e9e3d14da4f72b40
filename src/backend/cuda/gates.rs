//! Makes a CUDA stream wait for a host thread's marker: the stream waits on a word of pinned memory, which that
//! thread sets. A host function that blocked instead would stall every stream's host functions, and could deadlock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::driver::sys;

use super::context::{Checked, Context};
use super::memory;
use crate::backend::host_queue::HostMarker;
use crate::backend::{Marker, Ptr, Space};
use crate::core::error::Result;

/// A stream may have this many such waits outstanding before the next one blocks its caller.
const GATES: usize = 1024;

/// Gate `n` is open once word `n % GATES` has reached its round, `n / GATES + 1`.
pub struct Gates {
    context: Arc<Context>,
    words: Ptr,
    used: usize,
    /// The marker that last had each word.
    openers: Vec<Option<Arc<dyn Marker>>>,
}

impl Gates {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let words = memory::allocate(context, Space::Staging, GATES * size_of::<u32>())?;
        // SAFETY: the block is host memory of that size.
        unsafe { (words.0 as *mut u32).write_bytes(0, GATES) };
        Ok(Self { context: context.clone(), words, used: 0, openers: vec![None; GATES] })
    }

    /// # Safety
    /// The stream is live, and its context is current. `host` is `marker`.
    pub unsafe fn wait(&mut self, stream: sys::CUstream, marker: &Arc<dyn Marker>, host: &HostMarker) -> Result<()> {
        let (gate, round) = (self.used % GATES, (self.used / GATES + 1) as u32);
        if let Some(previous) = self.openers[gate].replace(marker.clone()) {
            // Opening this round would open the last one too. A failure there is its own stream's to report.
            let _ = previous.wait();
        }
        self.used += 1;
        let word = self.words.add(gate * size_of::<u32>()).0;
        // SAFETY: the word is aligned, and is not freed until the marker has been reached.
        host.then(move || unsafe { AtomicU32::from_ptr(word as *mut u32) }.store(round, Ordering::Release));
        let at_least = sys::CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_GEQ as u32;
        // SAFETY: the caller's promise. With unified addressing, pinned memory has the same address on the device.
        unsafe { sys::cuStreamWaitValue32_v2(stream, word, round, at_least) }.or_fail("wait for a host stream")
    }
}

impl Drop for Gates {
    fn drop(&mut self) {
        self.openers.iter().flatten().for_each(|opener| _ = opener.wait());
        // SAFETY: every gate has been opened, and a queue drains before it is dropped.
        unsafe { memory::free(&self.context, Space::Staging, self.words) };
    }
}
