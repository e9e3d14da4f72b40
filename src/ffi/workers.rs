//! The worker pool: threads that run the caller's jobs on a group's members.

use std::ffi::{CStr, c_char, c_void};

use super::affinity::wanted;
use super::fence::simsheaf_fence;
use super::group::simsheaf_group;
use super::guard::guard;
use super::handles::{self, Handle, Tag};
use super::status::{SIMSHEAF_OK, simsheaf_status, take_last_error};
use crate::core::error::{Error, Kind, Result, error};
use crate::core::inside::call_host;
use crate::group::Workers;
use crate::sync::Deadline;

/// Threads, each pinned to one member of a group, that run jobs.
pub struct simsheaf_workers;

impl Handle for simsheaf_workers {
    type Object = Workers;
    const TAG: Tag = Tag::Workers;
}

const MESSAGE_BYTES: usize = 1024;

/// A job. It runs on a thread pinned to `member`, under no lock, and may call any function of the library.
///
/// It returns `SIMSHEAF_OK`, or fails with a `SIMSHEAF_ERROR_*` or a negative number of its own, other than `INT32_MIN`.
/// It may then write a message, with a NUL, in the `capacity` bytes at `message`. If it writes none, the message is that
/// of its last failed call. It must return: no exception, `longjmp` or exit of the thread may leave it.
pub type simsheaf_job = Option<
    unsafe extern "C" fn(member: u64, user_data: *mut c_void, message: *mut c_char, capacity: u64) -> simsheaf_status,
>;

/// Runs a job with space for its message, and turns what it returns into a result.
fn run(job: impl FnOnce(*mut c_char, u64) -> simsheaf_status) -> Result<()> {
    // The job never sees the last byte, so the text has an end whatever it writes.
    let mut space = [0u8; MESSAGE_BYTES + 1];
    let status = call_host(|| job(space.as_mut_ptr().cast(), MESSAGE_BYTES as u64));
    let last_error = take_last_error();
    if status == SIMSHEAF_OK {
        return Ok(());
    }
    let written = CStr::from_bytes_until_nul(&space).unwrap_or_default();
    let text = [written, &last_error].into_iter().find(|text| !text.is_empty());
    let message = text.map_or_else(|| format!("a job returned {status}"), |text| text.to_string_lossy().into_owned());
    Err(Error { kind: Kind::Job(status), message })
}

/// Starts `threads_per_member` threads for each member of `group`, at most 4096 in all. They count as pinned threads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_workers_create(
    group: *mut simsheaf_group,
    threads_per_member: u64,
    workers: *mut *mut simsheaf_workers,
) -> simsheaf_status {
    let start = || Workers::start(&handles::get("group", group)?.affinity, threads_per_member as usize);
    // SAFETY: the C contract.
    unsafe { handles::create("workers", workers, start) }
}

/// Ends the handle, then waits until every job already submitted has run and the threads have exited.
///
/// Called from one of the pool's own jobs it returns at once, and the other jobs still run. Failures that no wait has
/// reported are dropped.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_workers_destroy(workers: *mut simsheaf_workers) -> simsheaf_status {
    guard(|| handles::remove("workers", workers).map(|workers| workers.close()))
}

/// Queues `job` for a thread of `member`, or with `SIMSHEAF_ANY_MEMBER` for the first that is free, and returns.
///
/// A member takes its jobs in the order submitted. `user_data` is kept until the job has run. Unless `fence` is NULL,
/// it completes with the job's status, message and running time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_workers_submit(
    workers: *mut simsheaf_workers,
    member: u64,
    job: simsheaf_job,
    user_data: *mut c_void,
    fence: *mut simsheaf_fence,
) -> simsheaf_status {
    guard(|| {
        let (workers, fence) = (handles::get("workers", workers)?, handles::optional("fence", fence)?);
        let job = job.ok_or_else(|| error!(InvalidArgument, "job is NULL; expected a function"))?;
        let user_data = user_data as usize;
        workers.submit(wanted(member), fence.as_ref(), move |member| {
            // SAFETY: the host submitted this job with this user data.
            run(|message, capacity| unsafe { job(member as u64, user_data as *mut c_void, message, capacity) })
        })
    })
}

/// Waits until no job is queued or running. A job cannot wait for its own pool.
///
/// If jobs with no fence have failed since the last wait that finished, this returns the status and message of the
/// first, once. Unless `failures` is NULL, `*failures` gets their number, which is 0 when the wait itself failed: that
/// tells a job's `SIMSHEAF_ERROR_TIMEOUT` from the wait's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_workers_wait(
    workers: *mut simsheaf_workers,
    timeout_ns: u64,
    failures: *mut u64,
) -> simsheaf_status {
    let mut count = 0;
    let status = guard(|| {
        let found = handles::get("workers", workers)?.wait(Deadline::after_nanos(timeout_ns))?;
        count = found.count;
        found.first.map_or(Ok(()), Err)
    });
    if !failures.is_null() {
        // SAFETY: the C contract.
        unsafe { failures.write_unaligned(count) };
    }
    status
}
