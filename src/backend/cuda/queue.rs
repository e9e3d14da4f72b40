//! A CUDA stream as a queue, and its events as markers.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::{result, sys};

use super::context::{Checked, Context, Shared};
use super::launch::Launcher;
use super::modules::{KernelSet, Module};
use super::{edges, search};
use crate::backend::{Marker, Op, Queue};
use crate::core::error::Result;

pub struct CudaQueue {
    context: Arc<Context>,
    stream: Shared<sys::CUstream>,
    kernels: KernelSet,
}

struct CudaMarker {
    context: Arc<Context>,
    event: Shared<sys::CUevent>,
}

impl CudaQueue {
    pub fn new(context: Arc<Context>, kernels: KernelSet) -> Result<Self> {
        let _current = context.enter()?;
        // Non-blocking, so that the host's work on the default stream neither waits for ours nor holds it up.
        let stream = result::stream::create(result::stream::StreamKind::NonBlocking).or_fail("create a stream")?;
        Ok(Self { context, stream: Shared(stream), kernels })
    }
}

impl Queue for CudaQueue {
    unsafe fn run(&mut self, op: &Op) -> Result<()> {
        let (context, stream) = (&*self.context, self.stream.0);
        let _current = context.enter()?;
        let launcher = Launcher { context, stream, kernels: self.kernels, multiprocessors: context.multiprocessors };
        // SAFETY: the caller's promise; each kernel's argument mirrors the value passed.
        unsafe {
            match *op {
                Op::Fill { to, bytes, value } => {
                    sys::cuMemsetD8Async(to.0, value, bytes, stream).or_fail("fill memory")
                }
                Op::Copy(copy) if copy.rows == 1 => {
                    sys::cuMemcpyAsync(copy.to.0, copy.from.0, copy.width, stream).or_fail("copy memory")
                }
                Op::Copy(copy) => {
                    let grid = launcher.striding((copy.width * copy.rows).div_ceil(4));
                    launcher.launch(Module::Memory, c"copy_rows", grid, &copy)
                }
                Op::Upload { from, to, bytes } => {
                    sys::cuMemcpyHtoDAsync_v2(to.0, from.0 as *const c_void, bytes, stream).or_fail("upload")
                }
                Op::Download { from, to, bytes } => {
                    sys::cuMemcpyDtoHAsync_v2(to.0 as *mut c_void, from.0, bytes, stream).or_fail("download")
                }
                Op::FindNonFinite { values, count, first } => {
                    let params = [values.0, count as u64, first.0];
                    launcher.launch(Module::Memory, c"find_non_finite", launcher.striding(count), &params)
                }
                Op::Quantise(ref op) => search::quantise(&launcher, op),
                Op::Prepare(ref op) => search::prepare(&launcher, op),
                Op::Screen(ref op) => search::screen(&launcher, op),
                Op::Rescore(ref op) => search::rescore(&launcher, op),
                Op::Scan(ref op) => search::scan(&launcher, op),
                Op::Select(ref op) => search::select(&launcher, op),
                Op::EdgePass(ref op) => edges::pass(&launcher, op),
                Op::Sum { values, count, total } => edges::sum(&launcher, values, count, total),
            }
        }
    }

    fn mark(&mut self) -> Result<Box<dyn Marker>> {
        let _current = self.context.enter()?;
        let idle = self.context.idle_events.lock().pop();
        let create = || result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING).map(Shared);
        let event = idle.map_or_else(create, Ok).or_fail("create an event")?;
        let marker = CudaMarker { context: self.context.clone(), event };
        // SAFETY: both handles are live.
        unsafe { result::event::record(event.0, self.stream.0) }.or_fail("record an event")?;
        Ok(Box::new(marker))
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        if let Ok(_current) = self.context.enter() {
            // SAFETY: the stream is ours, and is not used again.
            unsafe { sys::cuStreamDestroy_v2(self.stream.0) };
        }
    }
}

impl Marker for CudaMarker {
    fn wait(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the event is live.
        unsafe { sys::cuEventSynchronize(self.event.0) }.or_fail("finish its work")
    }
}

impl Drop for CudaMarker {
    fn drop(&mut self) {
        self.context.idle_events.lock().push(self.event);
    }
}
