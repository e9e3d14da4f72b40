//! An open adapter, which its accelerators share, and the turning of wgpu's failures into errors.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use wgpu::Features;

use super::adapters::{NATIVE, adapters};
use super::exit::{Loading, Owned, Pass};
use super::kernel::Pipelines;
use super::mapped::Idle;
use super::memory::Blocks;
use crate::backend::DeviceInfo;
use crate::core::error::{Error, Result, catch_panic, error};

/// Each turn takes locks that other queues need, and past this the time to wake from a sleep no longer matters.
const LONGEST_SPIN: Duration = Duration::from_millis(2);

static OPEN: Mutex<Vec<Weak<Context>>> = Mutex::new(Vec::new());

thread_local! {
    /// The first failure of this thread's calls. wgpu reports one on the thread that made the call, before it returns.
    /// It has no destructor, so it still serves calls from a host's exit handlers.
    static FAILURE: ManuallyDrop<Cell<Option<Error>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

pub struct Context {
    pub blocks: Owned<Blocks>,
    pub pipelines: Owned<Pipelines>,
    pub idle: Owned<Idle>,
    pub queue: Owned<wgpu::Queue>,
    pub device: Owned<wgpu::Device>,
    pub native: bool,
    /// Whether it is Mesa's software adapter, which silently ends an invocation's loops after 65,535 iterations.
    pub ends_loops: bool,
    pub software: bool,
    ordinal: u32,
    lost: Arc<OnceCell<Error>>,
}

impl Context {
    /// Drivers allow few open devices, and each would compile the kernels again, so one serves while it lasts.
    pub fn of(info: &DeviceInfo) -> Result<Arc<Self>> {
        let _pass = Pass::new()?;
        let (mut open, native) = (OPEN.lock(), info.kernels == NATIVE);
        open.retain(|context| context.strong_count() > 0);
        let suits = |context: &Arc<Self>| (context.ordinal, context.native) == (info.ordinal, native);
        if let Some(context) = open.iter().filter_map(Weak::upgrade).filter(suits).find(|open| open.alive().is_ok()) {
            return Ok(context);
        }
        let context = Arc::new(Self::open(info, native)?);
        open.push(Arc::downgrade(&context));
        Ok(context)
    }

    /// Waits until `end` at the latest for every device to finish what has been submitted.
    pub fn settle_all(end: Instant) {
        let open: Vec<_> = OPEN.lock().iter().filter_map(Weak::upgrade).collect();
        for context in open {
            let timeout = Some(end.saturating_duration_since(Instant::now()));
            let _ = context.device.poll(wgpu::PollType::Wait { submission_index: None, timeout });
        }
    }

    fn open(info: &DeviceInfo, native: bool) -> Result<Self> {
        let _loading = Loading::opening()?;
        let DeviceInfo { ordinal, software, .. } = *info;
        let adapter = &adapters()?[ordinal as usize];
        let optional = if native { Features::SUBGROUP | Features::SHADER_F16 } else { Features::empty() };
        let optional = optional | Features::MAPPABLE_PRIMARY_BUFFERS;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: Features::IMMEDIATES | (adapter.features() & optional),
            required_limits: adapter.limits(),
            // The pool above keeps memory for reuse, so wgpu should take little more than is asked for.
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|cause| error!(Unavailable, "{} could not be opened: {cause}", info.name))?;
        device.on_uncaptured_error(Arc::new(|failure| {
            let error = match failure {
                wgpu::Error::OutOfMemory { .. } => error!(OutOfMemory, "the device is out of memory"),
                other => error!(Device, "wgpu refused a call: {other}"),
            };
            FAILURE.with(|first| first.set(first.take().or(Some(error))));
        }));
        let lost = Arc::new(OnceCell::new());
        let report = lost.clone();
        device.set_device_lost_callback(move |reason, message| {
            let cause = if message.is_empty() { format!("{reason:?}") } else { message };
            report.get_or_init(|| error!(DeviceLost, "the device was lost ({cause}): create a new accelerator"));
        });
        let ((blocks, pipelines, idle), queue, device) = (Default::default(), queue.into(), device.into());
        let ends_loops = adapter.get_info().driver == "llvmpipe";
        Ok(Self { blocks, pipelines, idle, queue, device, native, ends_loops, software, ordinal, lost })
    }

    pub fn has_subgroups(&self) -> bool {
        self.device.features().contains(Features::SUBGROUP)
    }

    pub fn alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Also maps the buffers that were waiting for the submission.
    pub fn wait_for(&self, submission: &wgpu::SubmissionIndex, spin: bool) -> Result<()> {
        let start = Instant::now();
        loop {
            let timeout = (spin && start.elapsed() < LONGEST_SPIN).then_some(Duration::ZERO);
            match self.device.poll(wgpu::PollType::Wait { submission_index: Some(submission.clone()), timeout }) {
                Err(wgpu::PollError::Timeout) => std::hint::spin_loop(),
                done => {
                    return done.map(drop).map_err(|cause| error!(Device, "waiting for the device failed: {cause}"));
                }
            }
        }
    }

    /// Makes calls to wgpu, and reports what went wrong in them. It panics at some failures of the device.
    pub fn checked<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        self.alive()?;
        let _pass = Pass::new()?;
        let result = catch_panic(calls);
        let result = FAILURE.with(|first| first.take()).map_or(result, Err);
        if result.is_err() {
            // A loss may be announced only once the device is idle.
            let _ = catch_panic(|| Ok(self.device.poll(wgpu::PollType::wait_indefinitely())));
        }
        self.alive().and(result)
    }
}
