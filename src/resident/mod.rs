//! Small tasks with no launch: a kernel that stays on the device takes those that it can, and a worker the rest.

mod flight;
mod occupancy;
mod options;
mod outputs;
mod ring;
mod scan;
mod search;
mod slots;
mod worker;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use self::flight::{Flight, Runner};
use self::outputs::{Found, Outputs};
use self::ring::Ring;
use self::search::Checked;
use self::slots::{Counts, Slots};
use self::worker::Worker;
use crate::backend::resident_ops::Task;
use crate::core::error::{Result, error};
use crate::runtime::Accelerator;
use crate::similarity::{Filter, Index, Search};
use crate::sync::{Deadline, Monitor};

pub use self::options::{DEFAULT_THREADS, Options};
pub use self::scan::Scan;

pub struct Resident {
    ring: Option<Arc<Ring>>,
    worker: Worker,
    slots: Monitor<Slots<Flight>>,
    /// With the blocks that the kernel has, if there is one.
    options: Options,
    ready: AtomicBool,
    accelerator: Arc<Accelerator>,
}

pub struct Stats {
    pub counts: Counts,
    pub kernel_starts: u64,
    pub worker_starts: u64,
}

/// A task that has been submitted. It is to be given to [`Resident::finish`] or [`Resident::ticket`].
#[must_use]
pub struct Submitted(Flight);

impl Resident {
    pub fn new(accelerator: Arc<Accelerator>, mut options: Options) -> Result<Arc<Self>> {
        options.check()?;
        let kernel = accelerator.device().resident_kernel(options.blocks, options.threads)?;
        match &kernel {
            Some(kernel) => options.blocks = Some(kernel.blocks()),
            None => options.check_no_grid(accelerator.info().backend.name())?,
        }
        let ring = kernel.map(|kernel| Ring::new(&accelerator, kernel, options.ring_size, options.stay)).transpose()?;
        let (worker, slots) = (Worker::new(options.stay), Monitor::new(Slots::new(options.ring_size)));
        Ok(Arc::new(Self { ring: ring.map(Arc::new), worker, slots, options, ready: false.into(), accelerator }))
    }

    pub fn options(&self) -> Options {
        self.options
    }

    pub fn prepare(&self) -> Result<()> {
        match &self.ring {
            Some(ring) => ring.load(true).and_then(|()| ring.load(false)),
            None => self.accelerator.warm_up(),
        }?;
        self.ready.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    pub fn is_running(&self) -> bool {
        self.ring.as_ref().is_some_and(|ring| ring.is_running()) || self.worker.is_running()
    }

    pub fn stats(&self) -> Stats {
        let (counts, worker_starts) = (self.slots.lock().counts, self.worker.starts());
        Stats { counts, kernel_starts: self.ring.as_ref().map_or(0, |ring| ring.starts()), worker_starts }
    }

    pub fn stop(&self) -> Result<()> {
        self.worker.stop();
        self.ring.as_ref().map_or(Ok(()), |ring| ring.stop())?;
        self.reap(&mut self.slots.lock());
        Ok(())
    }

    /// When a call that submits a task times out: by its own timeout or the accelerator's.
    pub fn deadline(&self, timeout_nanos: u64) -> Deadline {
        let own = Deadline::after_nanos(timeout_nanos);
        self.accelerator.deadline().map_or(own, |limit| own.earlier(limit))
    }

    /// The deadline is for a free slot.
    pub fn search(
        &self,
        index: &Index,
        search: &Search,
        filter: Option<&Filter>,
        deadline: Deadline,
    ) -> Result<Submitted> {
        let (checked, outputs) = Checked::new(&self.accelerator, index, search, filter)?;
        let task = |ring: &Arc<Ring>| checked.for_kernel(ring.kernel().blocks(), ring.kernel().search_budget());
        match self.ring.as_ref().and_then(|ring| Some((ring, task(ring)?))) {
            // SAFETY: the view holds what the task names.
            Some((ring, task)) => unsafe {
                self.give_kernel(ring, outputs, deadline, (task, &checked.query), Box::new(checked.view))
            },
            None => self.give_worker(outputs, deadline, checked.for_worker(self.accelerator.clone())?, Box::new(())),
        }
    }

    pub fn scan(&self, scan: &Scan, deadline: Deadline) -> Result<Submitted> {
        let outputs = scan.outputs(&self.accelerator)?;
        let threads = self.options.blocks.unwrap_or(0) * self.options.threads;
        let held = Box::new(scan.values.clone());
        match self.ring.as_ref().zip(scan.for_kernel(&self.accelerator, threads)) {
            // SAFETY: the array holds its buffer.
            Some((ring, task)) => unsafe { self.give_kernel(ring, outputs, deadline, (task, &[]), held) },
            None => self.give_worker(outputs, deadline, scan.for_worker(self.accelerator.clone()), held),
        }
    }

    /// Waits for a task and writes its outputs. If the deadline passes first, the task is given up.
    pub fn finish(&self, Submitted(flight): Submitted, deadline: Deadline) -> Result<()> {
        let Some(late) = self.collect(flight, deadline)? else { return Ok(()) };
        self.give_up(late);
        Err(error!(Timeout, "the timeout passed before the task was done; its outputs will not be written"))
    }

    pub fn ticket(&self, Submitted(flight): Submitted) -> u64 {
        self.slots.lock().keep(flight.slot, flight)
    }

    /// Waits for a ticket's task. If the ticket has ended by this, it gives the task's outcome.
    pub fn wait(&self, ticket: u64, deadline: Deadline) -> Result<Option<Result<()>>> {
        let flight = self.slots.lock().claim(ticket)?;
        Ok(match self.collect(flight, deadline) {
            Ok(Some(late)) => {
                self.ticket(Submitted(late));
                None
            }
            ended => Some(ended.map(drop)),
        })
    }

    pub fn cancel(&self, ticket: u64) -> Result<()> {
        let flight = self.slots.lock().claim(ticket)?;
        self.give_up(flight);
        Ok(())
    }

    /// # Safety
    /// `held` keeps valid all that the task names.
    unsafe fn give_kernel(
        &self,
        ring: &Arc<Ring>,
        outputs: Outputs,
        deadline: Deadline,
        (task, query): (impl Task, &[f32]),
        held: Box<dyn Send>,
    ) -> Result<Submitted> {
        ring.load(task.is_tuned())?;
        let slot = self.take_slot(deadline, |counts| counts.kernel_tasks += 1)?;
        // SAFETY: the caller's promise. A flight keeps its slot and what it holds until it is answered or withdrawn,
        // or the kernel has been stopped for good.
        let sequence = unsafe { ring.submit(slot, task, query) };
        let runner = Runner::Kernel { ring: ring.clone(), sequence, submitted: Instant::now() };
        let flight = Flight { slot, outputs, runner, _held: held };
        match ring.resume() {
            Ok(()) => Ok(Submitted(flight)),
            Err(error) => {
                self.give_up(flight);
                Err(error)
            }
        }
    }

    fn give_worker(
        &self,
        outputs: Outputs,
        deadline: Deadline,
        job: impl FnOnce(&AtomicBool) -> Result<Found> + Send + 'static,
        held: Box<dyn Send>,
    ) -> Result<Submitted> {
        let slot = self.take_slot(deadline, |counts| counts.worker_tasks += 1)?;
        let promise = self.worker.submit(job).inspect_err(|_| self.release(&mut self.slots.lock(), slot))?;
        Ok(Submitted(Flight { slot, outputs, runner: Runner::Worker(promise), _held: held }))
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        // Before the flights go, with what their tasks read. A failure means that the kernel has ended already.
        let _ = self.ring.as_ref().map(|ring| ring.kernel().stop());
    }
}
