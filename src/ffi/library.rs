//! The library as a whole: its version and its log.

use std::ffi::{CString, c_char, c_void};

use log::{Level, LevelFilter, Log, Metadata, Record};
use parking_lot::Mutex;

use super::guard::guard;
use super::status::simsheaf_status;
use super::structs::decode;
use crate::core::inside::call_host;

/// Something failed that no call could report.
pub const SIMSHEAF_LOG_ERROR: u32 = 1;
/// Something works, but not as well as it might.
pub const SIMSHEAF_LOG_WARNING: u32 = 2;
/// A choice that the library made, such as the device taken.
pub const SIMSHEAF_LOG_INFO: u32 = 3;
/// Detail for finding faults.
pub const SIMSHEAF_LOG_DEBUG: u32 = 4;

/// Receives one log line, valid during the call. It may run on any thread, on several at once, and never under a lock.
pub type simsheaf_log_callback =
    Option<unsafe extern "C" fn(level: u32, message: *const c_char, user_data: *mut c_void)>;

struct Logger(Mutex<(simsheaf_log_callback, usize)>);

static LOGGER: Logger = Logger(Mutex::new((None, 0)));

impl Log for Logger {
    /// wgpu logs too, and under its own locks.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let (Some(callback), user_data) = *self.0.lock() else { return };
        let level = match record.level() {
            Level::Error => SIMSHEAF_LOG_ERROR,
            Level::Warn => SIMSHEAF_LOG_WARNING,
            Level::Info => SIMSHEAF_LOG_INFO,
            Level::Debug | Level::Trace => SIMSHEAF_LOG_DEBUG,
        };
        let message = CString::new(record.args().to_string()).unwrap_or_default();
        // SAFETY: the host registered this callback for this user data.
        call_host(|| unsafe { callback(level, message.as_ptr(), user_data as *mut c_void) });
    }

    fn flush(&self) {}
}

/// The version of the loaded library, as "MAJOR.MINOR.PATCH". The text is static.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Sends log lines up to `level` (a `SIMSHEAF_LOG_*`) to `callback`, for the whole process. A NULL callback stops them.
///
/// A line that another thread is already delivering may reach the previous callback after this returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_set_log_callback(
    level: u32,
    callback: simsheaf_log_callback,
    user_data: *mut c_void,
) -> simsheaf_status {
    let levels = [
        (SIMSHEAF_LOG_ERROR, LevelFilter::Error),
        (SIMSHEAF_LOG_WARNING, LevelFilter::Warn),
        (SIMSHEAF_LOG_INFO, LevelFilter::Info),
        (SIMSHEAF_LOG_DEBUG, LevelFilter::Debug),
    ];
    guard(|| {
        let filter = if callback.is_some() { decode("level", level, "LOG", &levels)? } else { LevelFilter::Off };
        // This fails only because an earlier call has installed the same logger.
        let _ = log::set_logger(&LOGGER);
        *LOGGER.0.lock() = (callback, user_data as usize);
        log::set_max_level(filter);
        Ok(())
    })
}
