//! Fences, each of which says when one launch has finished, and the pool that reuses them.
//!
//! A fence's lock may be held while its pool's or a watcher's is taken, and never the other way round.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::monitor::{Deadline, Monitor};
use crate::core::error::{Error, Result, ensure, error};

pub struct FencePool {
    max_idle: u64,
    stock: Monitor<Stock>,
}

#[derive(Default)]
struct Stock {
    /// Each with the number of its next lease.
    idle: Vec<(Arc<Slot>, u64)>,
    out: u64,
    created: u64,
    reused: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolCounts {
    pub idle: u64,
    /// Acquired and not yet back, which includes those released while pending.
    pub out: u64,
    pub created: u64,
    pub reused: u64,
}

/// One lease of a slot. A reference that outlives its release cannot reach the slot's next holder.
pub struct Fence {
    pool: Arc<FencePool>,
    slot: Arc<Slot>,
    lease: u64,
}

/// What the pool reuses.
struct Slot {
    id: u64,
    state: Monitor<State>,
}

#[derive(Default)]
struct State {
    lease: u64,
    progress: Progress,
    /// Who waits for the pending launch, and this fence's place in each one's list.
    watchers: Vec<(Arc<Watcher>, usize)>,
}

#[derive(Clone, Debug, Default)]
pub enum Progress {
    #[default]
    Unused,
    Pending,
    Complete {
        result: Result<()>,
        device_time: Duration,
    },
}

/// The results that one wait has been sent, by place. It keeps them even if a fence is at once armed again.
type Watcher = Monitor<Vec<(usize, Result<()>)>>;

/// The duty to complete a pending fence. Dropping it instead puts the fence back as it was.
pub struct Armed {
    fence: Arc<Fence>,
    /// What the fence becomes when this is dropped.
    then: Progress,
}

impl FencePool {
    pub fn new(max_idle: u64) -> Arc<Self> {
        Arc::new(Self { max_idle, stock: Monitor::default() })
    }

    pub fn acquire(self: &Arc<Self>) -> Arc<Fence> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let mut stock = self.stock.lock();
        let idle = stock.idle.pop();
        stock.out += 1;
        stock.reused += u64::from(idle.is_some());
        stock.created += u64::from(idle.is_none());
        let (slot, lease) = idle.unwrap_or_else(|| {
            (Arc::new(Slot { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), state: Monitor::default() }), 0)
        });
        Arc::new(Fence { pool: self.clone(), slot, lease })
    }

    /// Ends the lease. A pending fence comes back only when its launch has finished.
    pub fn release(self: &Arc<Self>, fence: &Fence) -> Result<()> {
        ensure!(
            Arc::ptr_eq(self, &fence.pool),
            InvalidArgument,
            "fence belongs to another pool; expected one that was acquired from this pool"
        );
        fence.end_lease().then_some(()).ok_or_else(released)
    }

    pub fn max_idle(&self) -> u64 {
        self.max_idle
    }

    pub fn counts(&self) -> PoolCounts {
        let stock = self.stock.lock();
        PoolCounts { idle: stock.idle.len() as u64, out: stock.out, created: stock.created, reused: stock.reused }
    }

    fn take_back(&self, slot: &Arc<Slot>, state: &mut State) {
        state.progress = Progress::Unused;
        let mut stock = self.stock.lock();
        stock.out -= 1;
        if (stock.idle.len() as u64) < self.max_idle {
            stock.idle.push((slot.clone(), state.lease));
        }
    }
}

impl Fence {
    /// Names the slot, so it stays the same through reuse.
    pub fn id(&self) -> u64 {
        self.slot.id
    }

    /// Makes the fence pending.
    pub fn arm(self: &Arc<Self>) -> Result<Armed> {
        let mut state = self.slot.state.lock();
        self.check_lease(&state)?;
        ensure!(
            !matches!(state.progress, Progress::Pending),
            InvalidArgument,
            "the fence is pending; expected one that is unused or whose launch has finished"
        );
        Ok(Armed { fence: self.clone(), then: mem::replace(&mut state.progress, Progress::Pending) })
    }

    pub fn progress(&self) -> Result<Progress> {
        let state = self.slot.state.lock();
        self.check_lease(&state)?;
        Ok(state.progress.clone())
    }

    /// Whether the launch has finished, well or badly.
    pub fn poll(&self) -> Result<bool> {
        Ok(self.progress()?.result()?.is_some())
    }

    /// Waits for the launch, and returns its own result.
    pub fn wait(&self, deadline: Deadline) -> Result<()> {
        let results = gather(&[self], 1, deadline).map_err(|(_, error)| error)?;
        let (_, result) = results.into_iter().next().ok_or_else(|| timeout("the fence's launch"))?;
        result
    }

    /// Waits for one launch. Of those that have finished, returns the lowest place and that launch's result.
    pub fn wait_any(fences: &[&Self], deadline: Deadline) -> Result<(usize, Result<()>)> {
        ensure!(!fences.is_empty(), InvalidArgument, "count is 0; expected at least one fence to wait for");
        let results = gather(fences, 1, deadline).map_err(at_place)?;
        results.into_iter().next().ok_or_else(|| timeout("any of the fences' launches"))
    }

    /// Waits for every launch, even if some fail, and returns the failure with the lowest place.
    pub fn wait_all(fences: &[&Self], deadline: Deadline) -> Result<()> {
        let results = gather(fences, fences.len(), deadline).map_err(at_place)?;
        match fences.len() - results.len() {
            0 => results.into_iter().try_for_each(|(place, result)| result.map_err(|error| at_place((place, error)))),
            left => Err(timeout(&format!("{left} of the {} fences' launches", fences.len()))),
        }
    }

    fn check_lease(&self, state: &State) -> Result<()> {
        (state.lease == self.lease).then_some(()).ok_or_else(released)
    }

    /// False if it had already ended.
    fn end_lease(&self) -> bool {
        let mut state = self.slot.state.lock();
        if state.lease != self.lease {
            return false;
        }
        state.lease += 1;
        if !matches!(state.progress, Progress::Pending) {
            self.pool.take_back(&self.slot, &mut state);
        }
        true
    }

    /// Has the launch's result sent to `watcher`, now or when there is one.
    fn watch(&self, watcher: &Arc<Watcher>, place: usize) -> Result<()> {
        let mut state = self.slot.state.lock();
        self.check_lease(&state)?;
        match state.progress.result()? {
            Some(result) => watcher.lock().push((place, result)),
            None => state.watchers.push((watcher.clone(), place)),
        }
        Ok(())
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        self.end_lease();
    }
}

impl Progress {
    /// The launch's result, if it has finished. With no launch there could never be one, which is an error.
    fn result(&self) -> Result<Option<Result<()>>> {
        match self {
            Self::Unused => Err(unused()),
            Self::Pending => Ok(None),
            Self::Complete { result, .. } => Ok(Some(result.clone())),
        }
    }
}

impl Armed {
    pub fn complete(mut self, result: Result<()>, device_time: Duration) {
        self.then = Progress::Complete { result, device_time };
    }
}

impl Drop for Armed {
    fn drop(&mut self) {
        let Fence { pool, slot, lease } = &*self.fence;
        let result = self.then.result().ok().flatten().unwrap_or_else(|| Err(unused()));
        let mut state = slot.state.lock();
        state.progress = mem::take(&mut self.then);
        if state.lease != *lease {
            pool.take_back(slot, &mut state);
        }
        for (watcher, place) in state.watchers.drain(..) {
            watcher.lock().push((place, result.clone()));
            watcher.notify_all();
        }
    }
}

type Placed<T> = (usize, T);

/// The results, in order of place, that there are once `wanted` launches have finished or the deadline has passed.
fn gather(
    fences: &[&Fence],
    wanted: usize,
    deadline: Deadline,
) -> std::result::Result<Vec<Placed<Result<()>>>, Placed<Error>> {
    let watcher = Arc::new(Watcher::default());
    let mut places = fences.iter().enumerate();
    let watching = places.try_for_each(|(place, fence)| fence.watch(&watcher, place).map_err(|error| (place, error)));
    if watching.is_ok() {
        drop(watcher.wait(watcher.lock(), deadline, |results| results.len() >= wanted));
    }
    for fence in fences {
        fence.slot.state.lock().watchers.retain(|(other, _)| !Arc::ptr_eq(other, &watcher));
    }
    let mut results = mem::take(&mut *watcher.lock());
    results.sort_by_key(|&(place, _)| place);
    watching.map(|()| results)
}

fn at_place((place, error): Placed<Error>) -> Error {
    error.at(format_args!("fences[{place}]"))
}

fn released() -> Error {
    error!(InvalidHandle, "the fence has been released; expected a live simsheaf_fence")
}

fn unused() -> Error {
    error!(InvalidArgument, "the fence was never given to a launch; expected one that is pending or complete")
}

fn timeout(what: &str) -> Error {
    error!(Timeout, "the timeout passed before {what} had finished")
}
