//! The barrier: where host threads meet.

use super::guard::guard;
use super::handles::{self, Handle, Tag};
use super::status::simsheaf_status;
use super::structs;
use crate::sync::{Barrier, Deadline};

/// The timeout of a wait that has no end. Timeouts are in nanoseconds, and 0 polls. A wait that runs out returns
/// `SIMSHEAF_ERROR_TIMEOUT` and cancels nothing.
pub const SIMSHEAF_FOREVER: u64 = 0xffff_ffff_ffff_ffff;

/// Holds host threads until a set number of them have arrived, round after round.
pub struct simsheaf_barrier;

impl Handle for simsheaf_barrier {
    type Object = Barrier;
    const TAG: Tag = Tag::Barrier;
}

/// Makes a barrier for `parties` threads, at least 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_barrier_create(parties: u64, barrier: *mut *mut simsheaf_barrier) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { handles::create("barrier", barrier, || Barrier::new(parties)) }
}

/// Ends the handle. A wait that has begun goes on until its round is complete or its timeout passes.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_barrier_destroy(barrier: *mut simsheaf_barrier) -> simsheaf_status {
    handles::destroy("barrier", barrier)
}

/// Arrives, and waits up to `timeout_ns` for the other parties.
///
/// `last`, unless NULL, gets 1 in the one thread that completed the round and 0 in the others. A wait that runs out
/// withdraws its arrival, so the round still needs every party.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_barrier_wait(
    barrier: *mut simsheaf_barrier,
    timeout_ns: u64,
    last: *mut u32,
) -> simsheaf_status {
    guard(|| {
        let was_last = handles::get("barrier", barrier)?.wait(Deadline::after_nanos(timeout_ns))?;
        // SAFETY: the C contract.
        if last.is_null() { Ok(()) } else { unsafe { structs::put("last", last, was_last.into()) } }
    })
}

/// Reads the number of parties that complete a round.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_barrier_get_parties(
    barrier: *const simsheaf_barrier,
    parties: *mut u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe { structs::put("parties", parties, handles::get("barrier", barrier)?.parties()) })
}

/// Reads the number of parties that are waiting for the current round.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_barrier_get_waiting(
    barrier: *const simsheaf_barrier,
    waiting: *mut u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe { structs::put("waiting", waiting, handles::get("barrier", barrier)?.waiting()) })
}
