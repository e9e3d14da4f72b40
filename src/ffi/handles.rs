//! The handle table. A handle is a token of type, generation and slot; it is never dereferenced.

use std::any::Any;
use std::sync::Arc;

use parking_lot::RwLock;

use super::guard::guard;
use super::status::simsheaf_status;
use crate::core::alloc;
use crate::core::error::{Result, ensure, error};

/// The C types that are handles. The discriminant is the token's top byte, which no user-space address has.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Tag {
    Accelerator = 0xa0,
    Buffer,
    Index,
    Graph,
    Stream,
    Fence,
    FencePool,
    Event,
    Barrier,
    Semaphore,
    Group,
    Workers,
    Pinned,
    Filter,
    Resident,
}

const TYPE_NAMES: [&str; 15] = [
    "accelerator",
    "buffer",
    "index",
    "graph",
    "stream",
    "fence",
    "fence_pool",
    "event",
    "barrier",
    "semaphore",
    "group",
    "workers",
    "pinned",
    "filter",
    "resident",
];
const SLOT_BITS: u32 = 24;
const MAX_HANDLES: usize = 1 << SLOT_BITS;

/// An opaque C type, and the object that its handles name.
pub(super) trait Handle {
    type Object: Any + Send + Sync;
    const TAG: Tag;
}

struct Slot {
    generation: u32,
    object: Option<Arc<dyn Any + Send + Sync>>,
}

struct Table {
    slots: Vec<Slot>,
    free: Vec<usize>,
}

static TABLE: RwLock<Table> = RwLock::new(Table { slots: Vec::new(), free: Vec::new() });

/// It differs between the copies of the library in one process, so that none takes another's handles for its own.
fn first_generation() -> u32 {
    const SCATTER: usize = 0x9e37_79b9_7f4a_7c15;
    ((&raw const TABLE).addr().wrapping_mul(SCATTER) >> 33) as u32
}

impl Table {
    fn find<H: Handle>(&self, name: &str, handle: *const H) -> Result<(usize, Arc<H::Object>)> {
        let token = handle.addr();
        let type_name = |tag: usize| TYPE_NAMES.get(tag.wrapping_sub(Tag::Accelerator as usize));
        let expected = type_name(H::TAG as usize).unwrap_or(&"handle");
        let refuse = |what: &str| error!(InvalidHandle, "{name} is {what}; expected a live simsheaf_{expected}");
        if token == 0 {
            return Err(refuse("NULL"));
        }
        match type_name(token >> 56) {
            None => return Err(refuse(&format!("{token:#x}, which is not a handle"))),
            Some(found) if found != expected => return Err(refuse(&format!("a simsheaf_{found}"))),
            Some(_) => {}
        }
        let index = token % MAX_HANDLES;
        let slot = self.slots.get(index).filter(|slot| slot.generation == (token >> SLOT_BITS) as u32);
        let object = slot.and_then(|slot| slot.object.clone()?.downcast().ok());
        object.map(|object| (index, object)).ok_or_else(|| refuse("a handle that has been destroyed"))
    }

    /// It takes no ownership, so a refused object is dropped unlocked.
    fn insert<H: Handle>(&mut self, object: &Arc<H::Object>) -> Result<*mut H> {
        let index = match self.free.pop() {
            Some(index) => index,
            None => {
                ensure!(self.slots.len() < MAX_HANDLES, Limit, "{MAX_HANDLES} handles are live, which is the limit");
                // So that a destroy, which must not fail, needs no memory.
                alloc::reserve(&mut self.free, self.slots.len() + 1)?;
                alloc::push(&mut self.slots, Slot { generation: first_generation(), object: None })?;
                self.slots.len() - 1
            }
        };
        let slot = &mut self.slots[index];
        slot.object = Some(object.clone());
        Ok(std::ptr::without_provenance_mut((H::TAG as usize) << 56 | (slot.generation as usize) << SLOT_BITS | index))
    }

    fn remove<H: Handle>(&mut self, name: &str, handle: *const H) -> Result<Arc<H::Object>> {
        let (index, object) = self.find(name, handle)?;
        let slot = &mut self.slots[index];
        slot.object = None;
        // A slot whose generations are spent is retired, so a stale token can never come back to life.
        if let Some(next) = slot.generation.checked_add(1) {
            slot.generation = next;
            self.free.push(index);
        }
        Ok(object)
    }
}

pub(super) fn get<H: Handle>(name: &str, handle: *const H) -> Result<Arc<H::Object>> {
    Ok(TABLE.read().find(name, handle)?.1)
}

pub(super) fn optional<H: Handle>(name: &str, handle: *const H) -> Result<Option<Arc<H::Object>>> {
    (!handle.is_null()).then(|| get(name, handle)).transpose()
}

/// The body of every function that returns a new handle through `out`, which is left NULL on failure.
///
/// # Safety
/// `out` is null or valid for a write.
pub(super) unsafe fn create<H: Handle>(
    name: &str,
    out: *mut *mut H,
    make: impl FnOnce() -> Result<Arc<H::Object>>,
) -> simsheaf_status {
    // SAFETY: the caller's promise.
    unsafe {
        clear(out);
        guard(|| publish(name, out, make))
    }
}

/// # Safety
/// `out` is null or valid for a write.
pub(super) unsafe fn clear<H>(out: *mut *mut H) {
    if !out.is_null() {
        // SAFETY: the caller's promise.
        unsafe { out.write_unaligned(std::ptr::null_mut()) };
    }
}

/// Makes an object and writes its new handle to `out`.
///
/// # Safety
/// `out` is null or valid for a write.
pub(super) unsafe fn publish<H: Handle>(
    name: &str,
    out: *mut *mut H,
    make: impl FnOnce() -> Result<Arc<H::Object>>,
) -> Result<()> {
    ensure!(!out.is_null(), InvalidArgument, "{name} is NULL; expected a place for the new handle");
    let object = make()?;
    let handle = TABLE.write().insert(&object)?;
    // SAFETY: the caller's promise.
    unsafe { out.write_unaligned(handle) };
    Ok(())
}

/// Ends the handle. The object is returned, as dropping it may wait for its device and must not hold up the table.
pub(super) fn remove<H: Handle>(name: &str, handle: *const H) -> Result<Arc<H::Object>> {
    TABLE.write().remove(name, handle)
}

/// The body of a destroy function. The object itself lives until the last call or object that uses it is done.
pub(super) fn destroy<H: Handle>(name: &str, handle: *const H) -> simsheaf_status {
    guard(|| remove(name, handle).map(drop))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::error::Kind;

    struct Number;

    impl Handle for Number {
        type Object = u32;
        const TAG: Tag = Tag::Event;
    }

    #[test]
    fn past_the_limit_a_handle_is_refused_until_one_ends() {
        let (mut table, one) = (Table { slots: Vec::new(), free: Vec::new() }, Arc::new(1));
        let last = (0..MAX_HANDLES).fold(None, |_, _| table.insert::<Number>(&one).ok()).unwrap();
        assert_eq!(table.insert::<Number>(&one).unwrap_err().kind, Kind::Limit);
        assert_eq!(*table.remove("it", last).unwrap(), 1);
        let next = table.insert::<Number>(&Arc::new(2)).unwrap();
        assert_eq!(*table.find("it", next).unwrap().1, 2);
        assert_eq!(table.find("it", last).unwrap_err().kind, Kind::InvalidHandle);
    }

    #[test]
    fn a_slot_whose_generations_are_spent_is_not_used_again() {
        let mut table = Table { slots: vec![Slot { generation: u32::MAX, object: None }], free: vec![0] };
        let spent = table.insert::<Number>(&Arc::new(1)).unwrap();
        table.remove("it", spent).unwrap();
        assert_eq!(table.insert::<Number>(&Arc::new(2)).unwrap().addr() % MAX_HANDLES, 1);
        assert_eq!(table.find("it", spent).unwrap_err().kind, Kind::InvalidHandle);
    }
}
