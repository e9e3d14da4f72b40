//! Which member of a group each thread is pinned to.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::process;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::core::error::{Result, ensure, error};

/// A number for the calling thread that no other thread of the process has had, or will have.
pub fn thread_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    thread_local! {
        static ID: u64 = NEXT.fetch_add(1, Ordering::Relaxed);
    }
    ID.with(|id| *id)
}

#[derive(Default)]
struct Pin {
    member: Option<usize>,
    /// What each open scope goes back to, outermost first.
    outer: Vec<Option<usize>>,
    /// A pool's worker has one, and keeps it when all pins are cleared.
    home: Option<usize>,
}

pub struct Affinity {
    members: usize,
    pins: Mutex<BTreeMap<u64, Pin>>,
}

impl Affinity {
    pub fn new(members: usize) -> Arc<Self> {
        Arc::new(Self { members, pins: Mutex::default() })
    }

    pub fn members(&self) -> usize {
        self.members
    }

    pub fn check_member(&self, member: usize) -> Result<()> {
        let size = self.members;
        ensure!(member < size, InvalidArgument, "member is {member}; expected less than the group's size, {size}");
        Ok(())
    }

    /// Pins the calling thread to `wanted`, or else to the member with the fewest other threads.
    pub fn pin(self: &Arc<Self>, wanted: Option<usize>) -> Result<usize> {
        self.pin_after(wanted, |_| {})
    }

    /// As [`Self::pin`], until the matching [`Self::pop`].
    pub fn push(self: &Arc<Self>, wanted: Option<usize>) -> Result<usize> {
        self.pin_after(wanted, |pin| pin.outer.push(pin.member))
    }

    /// Makes `member` the calling thread's home and pins it there, with no scope open.
    pub fn settle(self: &Arc<Self>, member: usize) -> Result<()> {
        self.pin_after(Some(member), |pin| *pin = Pin { home: Some(member), ..Pin::default() }).map(drop)
    }

    fn pin_after(self: &Arc<Self>, wanted: Option<usize>, prepare: impl FnOnce(&mut Pin)) -> Result<usize> {
        wanted.map(|member| self.check_member(member)).transpose()?;
        Departure::watch(self)?;
        let mut pins = self.pins.lock();
        let member = wanted.unwrap_or_else(|| self.least_loaded(&pins));
        let pin = pins.entry(thread_id()).or_default();
        prepare(pin);
        pin.member = Some(member);
        Ok(member)
    }

    /// Among equals a thread stays where it is, so asking twice does not move it.
    fn least_loaded(&self, pins: &BTreeMap<u64, Pin>) -> usize {
        let (loads, own) = (self.count(pins), pins.get(&thread_id()).and_then(|pin| pin.member));
        let rank = |&member: &usize| (loads[member] - usize::from(own == Some(member)), own != Some(member));
        (0..self.members).min_by_key(rank).expect("a group has a member")
    }

    fn count(&self, pins: &BTreeMap<u64, Pin>) -> Vec<usize> {
        let mut loads = vec![0; self.members];
        pins.values().filter_map(|pin| pin.member).for_each(|member| loads[member] += 1);
        loads
    }

    pub fn pop(&self) -> Result<()> {
        let restored = self.pins.lock().get_mut(&thread_id()).and_then(|pin| {
            pin.member = pin.outer.pop()?;
            Some(())
        });
        restored.ok_or_else(|| error!(InvalidArgument, "this thread has no scoped pin on group; expected a push first"))
    }

    pub fn unpin(&self) {
        if let Some(pin) = self.pins.lock().get_mut(&thread_id()) {
            pin.member = None;
        }
    }

    /// Scopes stay open, so that their owners can still close them.
    pub fn clear(&self) {
        for pin in self.pins.lock().values_mut() {
            pin.member = pin.home;
            pin.outer.fill(pin.home);
        }
    }

    pub fn current(&self) -> Option<usize> {
        self.pins.lock().get(&thread_id())?.member
    }

    /// In ascending order.
    pub fn threads_on(&self, member: usize) -> Result<Vec<u64>> {
        self.check_member(member)?;
        Ok(self.pins.lock().iter().filter(|(_, pin)| pin.member == Some(member)).map(|(&id, _)| id).collect())
    }

    pub fn loads(&self) -> Loads {
        Loads(self.count(&self.pins.lock()))
    }
}

/// The number of threads on each member, at one moment.
pub struct Loads(pub Vec<usize>);

impl Loads {
    pub fn total(&self) -> usize {
        self.0.iter().sum()
    }

    pub fn fewest(&self) -> usize {
        self.0.iter().copied().min().unwrap_or(0)
    }

    pub fn most(&self) -> usize {
        self.0.iter().copied().max().unwrap_or(0)
    }

    pub fn balance(&self) -> f64 {
        if self.most() == 0 { 1.0 } else { self.fewest() as f64 / self.most() as f64 }
    }
}

/// Takes a thread's pins with it when it exits.
struct Departure {
    thread: u64,
    process: u32,
    tables: Vec<Weak<Affinity>>,
}

impl Departure {
    fn watch(affinity: &Arc<Affinity>) -> Result<()> {
        thread_local! {
            static OWN: RefCell<Departure> =
                RefCell::new(Departure { thread: thread_id(), process: process::id(), tables: Vec::new() });
        }
        let watched = OWN.try_with(|own| {
            let tables = &mut own.borrow_mut().tables;
            if !tables.iter().any(|table| table.as_ptr() == Arc::as_ptr(affinity)) {
                tables.retain(|table| table.strong_count() > 0);
                tables.push(Arc::downgrade(affinity));
            }
        });
        watched.map_err(|_| error!(Unsupported, "this thread is exiting, so it can no longer be pinned"))
    }
}

impl Drop for Departure {
    fn drop(&mut self) {
        // In a forked child a table's lock may be held by a thread that no longer exists.
        if self.process == process::id() {
            for affinity in self.tables.iter().filter_map(Weak::upgrade) {
                affinity.pins.lock().remove(&self.thread);
            }
        }
    }
}
