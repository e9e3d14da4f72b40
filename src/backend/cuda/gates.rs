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

struct Page {
    context: Arc<Context>,
    words: Ptr,
}

impl Page {
    fn word(&self, gate: usize) -> &AtomicU32 {
        // SAFETY: the page has `GATES` aligned words, and the host touches them only through this.
        unsafe { AtomicU32::from_ptr((self.words.0 as *mut u32).add(gate % GATES)) }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // SAFETY: a queue drains before it is dropped, so no stream waits on the page.
        unsafe { memory::free(&self.context, Space::Staging, self.words) };
    }
}

/// Gate `n` is open once word `n % GATES` has reached its round, `n / GATES + 1`.
pub struct Gates {
    page: Arc<Page>,
    used: usize,
    /// The marker that last had each word.
    openers: Vec<Option<Arc<dyn Marker>>>,
}

impl Gates {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let page = Page {
            context: context.clone(),
            words: memory::allocate(context, Space::Staging, GATES * size_of::<u32>())?,
        };
        (0..GATES).for_each(|gate| page.word(gate).store(0, Ordering::Release));
        Ok(Self { page: Arc::new(page), used: 0, openers: vec![None; GATES] })
    }

    /// # Safety
    /// The stream is live, and its context is current. `host` is `marker`.
    pub unsafe fn wait(&mut self, stream: sys::CUstream, marker: &Arc<dyn Marker>, host: &HostMarker) -> Result<()> {
        let (gate, round) = (self.used, (self.used / GATES + 1) as u32);
        if let Some(previous) = self.openers[gate % GATES].replace(marker.clone()) {
            // Opening this round would open the last one too. A failure there is its own stream's to report.
            let _ = previous.wait();
        }
        self.used += 1;
        let page = self.page.clone();
        host.then(move || _ = page.word(gate).fetch_max(round, Ordering::Release));
        let address = self.page.word(gate).as_ptr() as u64;
        let at_least = sys::CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_GEQ as u32;
        // SAFETY: the caller's promise. With unified addressing, pinned memory has the same address on the device.
        unsafe { sys::cuStreamWaitValue32_v2(stream, address, round, at_least) }.or_fail("wait for a host stream")
    }
}
