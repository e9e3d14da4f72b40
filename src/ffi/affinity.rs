//! Affinity: which member of a group a thread works with.

use std::ffi::c_char;

use super::accelerator::simsheaf_accelerator;
use super::group::simsheaf_group;
use super::guard::guard;
use super::handles;
use super::status::simsheaf_status;
use super::structs::{self, Versioned};
use crate::core::error::ensure;
use crate::group;

/// As a member to pin to or to give a job to: leave the choice to the library.
pub const SIMSHEAF_ANY_MEMBER: u64 = 0xffff_ffff_ffff_ffff;
/// As a thread's member: it is not pinned.
pub const SIMSHEAF_NO_MEMBER: u64 = 0xffff_ffff_ffff_fffe;

pub(super) fn wanted(member: u64) -> Option<usize> {
    (member != SIMSHEAF_ANY_MEMBER).then_some(member as usize)
}

/// How threads are spread over a group's members.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_affinity_stats {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// The threads that are pinned, workers included.
    pub threads: u64,
    /// The threads on the member that has the fewest.
    pub fewest: u64,
    /// The threads on the member that has the most.
    pub most: u64,
    /// `fewest / most`: 1 when all members have the same number, even none, and 0 when some have none and others do.
    pub balance: f64,
}

// SAFETY: repr(C), led by its size, made of 8-byte numbers.
unsafe impl Versioned for simsheaf_affinity_stats {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = unsafe { std::mem::zeroed() };
}

/// Readies `stats`, of `size` bytes, to be filled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_affinity_stats_init(
    stats: *mut simsheaf_affinity_stats,
    size: u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("stats", stats, size) }
}

/// The number by which `simsheaf_group_get_threads` knows the calling thread. It is never 0, and never reused.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_thread_id() -> u64 {
    group::thread_id()
}

/// Pins the calling thread to `member`, in place of any pin that it has in this group, until it unpins or exits.
///
/// `SIMSHEAF_ANY_MEMBER` takes the member with the fewest other threads, choosing and pinning in one step. Among equals
/// the thread stays where it is, or else takes the first. Unless `chosen` is NULL, `*chosen` gets the member.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_pin(
    group: *mut simsheaf_group,
    member: u64,
    chosen: *mut u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe {
        structs::put_if_asked("chosen", chosen, handles::get("group", group)?.affinity.pin(wanted(member))?)
    })
}

/// Removes the calling thread's pin, if it has one.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_group_unpin(group: *mut simsheaf_group) -> simsheaf_status {
    guard(|| handles::get("group", group).map(|group| group.affinity.unpin()))
}

/// Opens a scope: as `simsheaf_group_pin`, until the thread calls `simsheaf_group_pop_pin`. Scopes nest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_push_pin(
    group: *mut simsheaf_group,
    member: u64,
    chosen: *mut u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe {
        structs::put_if_asked("chosen", chosen, handles::get("group", group)?.affinity.push(wanted(member))?)
    })
}

/// Closes the calling thread's innermost scope, and restores the pin that it had before, or none.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_group_pop_pin(group: *mut simsheaf_group) -> simsheaf_status {
    guard(|| handles::get("group", group)?.affinity.pop())
}

/// Removes every thread's pin, and those that open scopes would restore. A pool's workers stay on their own members.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_group_clear_pins(group: *mut simsheaf_group) -> simsheaf_status {
    guard(|| handles::get("group", group).map(|group| group.affinity.clear()))
}

/// Reads the member that the calling thread is pinned to, or `SIMSHEAF_NO_MEMBER`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_get_pin(group: *const simsheaf_group, member: *mut u64) -> simsheaf_status {
    guard(|| {
        let current = handles::get("group", group)?.affinity.current();
        // SAFETY: the C contract.
        unsafe { structs::put("member", member, current.map_or(SIMSHEAF_NO_MEMBER, |member| member as u64)) }
    })
}

/// Gives a new handle, for the caller to destroy, to the calling thread's member: member 0 if it is not pinned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_get_accelerator(
    group: *const simsheaf_group,
    accelerator: *mut *mut simsheaf_accelerator,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { handles::create("accelerator", accelerator, || handles::get("group", group)?.member_for_thread()) }
}

/// Sets `*count` to the number of threads pinned to `member`, and writes the lowest `capacity` of their ids, in order.
///
/// `ids` may be NULL if `capacity` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_get_threads(
    group: *const simsheaf_group,
    member: u64,
    ids: *mut u64,
    capacity: u64,
    count: *mut u64,
) -> simsheaf_status {
    guard(|| {
        let threads = handles::get("group", group)?.affinity.threads_on(member as usize)?;
        ensure!(!ids.is_null() || capacity == 0, InvalidArgument, "ids is NULL; expected space for {capacity} ids");
        // SAFETY: the C contract.
        unsafe {
            structs::put("count", count, threads.len() as u64)?;
            (0..capacity as usize).zip(threads).try_for_each(|(place, id)| structs::put("ids", ids.add(place), id))
        }
    })
}

/// Reads how the threads are spread. Ready `stats` with its `_init` function first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_get_affinity_stats(
    group: *const simsheaf_group,
    stats: *mut simsheaf_affinity_stats,
) -> simsheaf_status {
    guard(|| {
        let loads = handles::get("group", group)?.affinity.loads();
        let value = simsheaf_affinity_stats {
            struct_size: 0,
            threads: loads.total() as u64,
            fewest: loads.fewest() as u64,
            most: loads.most() as u64,
            balance: loads.balance(),
        };
        // SAFETY: the C contract.
        unsafe { structs::write("stats", stats, &value) }
    })
}

/// Describes the pins for a person to read: a line for each member, then one with the total and the balance.
///
/// Writes as much as fits in the `capacity` bytes at `text`, with a NUL. Unless `length` is NULL, `*length` gets the
/// whole text's length without the NUL. `text` may be NULL if `capacity` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_get_affinity_summary(
    group: *const simsheaf_group,
    text: *mut c_char,
    capacity: u64,
    length: *mut u64,
) -> simsheaf_status {
    guard(|| {
        let summary = handles::get("group", group)?.affinity_summary();
        // SAFETY: the C contract.
        unsafe { structs::return_text(text, capacity, length, &summary) }
    })
}
