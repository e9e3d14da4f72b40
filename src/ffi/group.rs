//! The group: several accelerators, their named barriers and events, and transfers between them.

use std::ffi::{CStr, c_char};

use super::accelerator::simsheaf_accelerator;
use super::barrier::simsheaf_barrier;
use super::buffer::simsheaf_buffer;
use super::event::simsheaf_event;
use super::guard::guard;
use super::handles::{self, Handle, Tag};
use super::launch::{launched, simsheaf_launch};
use super::status::simsheaf_status;
use super::structs::{self, Versioned};
use crate::core::error::{Result, ensure};
use crate::group::Group;
use crate::runtime::Launch;
use crate::sync::{Barrier, Event};

/// Several accelerators, of any mix of backends. It keeps them alive.
pub struct simsheaf_group;

impl Handle for simsheaf_group {
    type Object = Group;
    const TAG: Tag = Tag::Group;
}

/// The most members that a group has.
pub const SIMSHEAF_MAX_MEMBERS: u64 = 1024;
/// The most bytes in the name of a group's barrier or event, without its NUL.
pub const SIMSHEAF_MAX_NAME_BYTES: u64 = 255;

/// # Safety
/// `name` is null or a NUL-terminated string that outlives the result.
unsafe fn read_name<'a>(name: *const c_char) -> Result<&'a [u8]> {
    ensure!(!name.is_null(), InvalidArgument, "name is NULL; expected a string");
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    let len = name.len() as u64;
    ensure!(len > 0, InvalidArgument, "name is empty; expected 1 to {SIMSHEAF_MAX_NAME_BYTES} bytes");
    ensure!(len <= SIMSHEAF_MAX_NAME_BYTES, Limit, "name has {len} bytes; expected at most {SIMSHEAF_MAX_NAME_BYTES}");
    Ok(name)
}

/// What a group has done since it was made or its statistics were reset.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_group_stats {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// Waits begun at its barriers, however they ended. An object counts only while it has its name.
    pub barrier_waits: u64,
    /// Waits begun by host threads for its events.
    pub event_waits: u64,
    /// The times that the host or a stream has signalled its events.
    pub event_signals: u64,
    /// Transfers that have finished and succeeded.
    pub transfer_count: u64,
    /// Their bytes.
    pub transfer_bytes: u64,
    /// The sum of their times, in nanoseconds.
    pub transfer_ns: u64,
    /// Their bandwidth: those bytes over that time, or 0 if there is no time.
    pub bytes_per_second: f64,
}

// SAFETY: repr(C), led by its size, made of 8-byte numbers.
unsafe impl Versioned for simsheaf_group_stats {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = unsafe { std::mem::zeroed() };
}

/// Readies `stats`, of `size` bytes, to be filled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_stats_init(stats: *mut simsheaf_group_stats, size: u64) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("stats", stats, size) }
}

/// Makes a group of `count` different accelerators, at least 1. A member's number is its place in the list.
///
/// Two members may be on one device, and an accelerator may be in several groups.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_create(
    accelerators: *const *mut simsheaf_accelerator,
    count: u64,
    group: *mut *mut simsheaf_group,
) -> simsheaf_status {
    let make = || {
        ensure!(count <= SIMSHEAF_MAX_MEMBERS, Limit, "count is {count}; expected at most {SIMSHEAF_MAX_MEMBERS}");
        ensure!(
            !accelerators.is_null() || count == 0,
            InvalidArgument,
            "accelerators is NULL; expected {count} handles"
        );
        let member = |place| {
            // SAFETY: the C contract.
            handles::get(&format!("accelerators[{place}]"), unsafe { accelerators.add(place).read_unaligned() })
        };
        Group::new((0..count as usize).map(member).collect::<Result<_>>()?)
    };
    // SAFETY: the C contract.
    unsafe { handles::create("group", group, make) }
}

/// Ends the handle. The handles that the group gave, its queued transfers and its worker pools go on working.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_group_destroy(group: *mut simsheaf_group) -> simsheaf_status {
    handles::destroy("group", group)
}

/// Reads the number of members.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_get_size(group: *const simsheaf_group, size: *mut u64) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe { structs::put("size", size, handles::get("group", group)?.size() as u64) })
}

/// Gives a new handle to the accelerator numbered `member`, for the caller to destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_get_member(
    group: *const simsheaf_group,
    member: u64,
    accelerator: *mut *mut simsheaf_accelerator,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { handles::create("accelerator", accelerator, || handles::get("group", group)?.member(member as usize)) }
}

/// Makes a barrier for `parties` threads, keeps it under `name`, and gives a handle for the caller to destroy.
///
/// A name has 1 to `SIMSHEAF_MAX_NAME_BYTES` bytes. One that a barrier of the group already has is an error, and that
/// barrier lives on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_create_barrier(
    group: *mut simsheaf_group,
    name: *const c_char,
    parties: u64,
    barrier: *mut *mut simsheaf_barrier,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        handles::create("barrier", barrier, || {
            handles::get("group", group)?.barriers.insert(read_name(name)?, Barrier::new(parties)?)
        })
    }
}

/// Gives a new handle to the barrier called `name`, for the caller to destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_get_barrier(
    group: *const simsheaf_group,
    name: *const c_char,
    barrier: *mut *mut simsheaf_barrier,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { handles::create("barrier", barrier, || handles::get("group", group)?.barriers.find(read_name(name)?)) }
}

/// Frees a barrier's name. Handles to the barrier, and waits at it, go on working.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_remove_barrier(
    group: *mut simsheaf_group,
    name: *const c_char,
) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| handles::get("group", group)?.barriers.remove(unsafe { read_name(name) }?).map(drop))
}

/// Makes an event that is not signalled, keeps it under `name`, and gives a handle for the caller to destroy.
///
/// Names follow the rules for barriers, but are a separate set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_create_event(
    group: *mut simsheaf_group,
    name: *const c_char,
    event: *mut *mut simsheaf_event,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        handles::create("event", event, || handles::get("group", group)?.events.insert(read_name(name)?, Event::new()))
    }
}

/// Gives a new handle to the event called `name`, for the caller to destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_get_event(
    group: *const simsheaf_group,
    name: *const c_char,
    event: *mut *mut simsheaf_event,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { handles::create("event", event, || handles::get("group", group)?.events.find(read_name(name)?)) }
}

/// Frees an event's name. Handles to the event, and waits for it, go on working.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_remove_event(
    group: *mut simsheaf_group,
    name: *const c_char,
) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| handles::get("group", group)?.events.remove(unsafe { read_name(name) }?).map(drop))
}

/// Copies `bytes` from `source` at `source_offset` to `target` at `target_offset`. Both are buffers of members.
///
/// It is a peer copy where CUDA allows one, and otherwise goes through the host. The launch's stream may belong to
/// either buffer's accelerator. When its fence completes, the bytes are in `target`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_transfer(
    group: *mut simsheaf_group,
    source: *const simsheaf_buffer,
    source_offset: u64,
    bytes: u64,
    target: *mut simsheaf_buffer,
    target_offset: u64,
    launch: *const simsheaf_launch,
) -> simsheaf_status {
    let transfer = |launch: &Launch| {
        let group = handles::get("group", group)?;
        let (source, target) = (handles::get("source", source)?, handles::get("target", target)?);
        group.transfer(&source, source_offset as usize, bytes as usize, &target, target_offset as usize, launch)
    };
    // SAFETY: the C contract.
    unsafe { launched(launch, transfer) }
}

/// Reads the statistics. Ready `stats` with its `_init` function first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_group_get_stats(
    group: *const simsheaf_group,
    stats: *mut simsheaf_group_stats,
) -> simsheaf_status {
    guard(|| {
        let group = handles::get("group", group)?;
        let (events, traffic) = (group.events.usage(), group.traffic());
        let value = simsheaf_group_stats {
            struct_size: 0,
            barrier_waits: group.barriers.usage().waits,
            event_waits: events.waits,
            event_signals: events.signals,
            transfer_count: traffic.transfers,
            transfer_bytes: traffic.bytes,
            transfer_ns: traffic.time.as_nanos() as u64,
            bytes_per_second: traffic.bytes_per_second(),
        };
        // SAFETY: the C contract.
        unsafe { structs::write("stats", stats, &value) }
    })
}

/// Sets the statistics to zero.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_group_reset_stats(group: *mut simsheaf_group) -> simsheaf_status {
    guard(|| handles::get("group", group).map(|group| group.reset_stats()))
}
