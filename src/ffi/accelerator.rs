//! The accelerator: one device, with its memory pool and its kernels.

use std::ffi::c_char;

use super::device::{BACKENDS, SIMSHEAF_BACKEND_AUTO, simsheaf_device_info, write_info};
use super::guard::guard;
use super::handles::{self, Handle, Tag};
use super::status::simsheaf_status;
use super::structs::{self, Versioned, check_flags, decode, encode};
use crate::core::error::{Result, ensure};
use crate::runtime::{Accelerator, Options};

/// One device of one backend. Buffers, indexes and graphs are made on it and keep it alive.
pub struct simsheaf_accelerator;

impl Handle for simsheaf_accelerator {
    type Object = Accelerator;
    const TAG: Tag = Tag::Accelerator;
}

/// As a size or a count: leave it to the library.
pub const SIMSHEAF_DEFAULT: u64 = 0xffff_ffff_ffff_ffff;
/// As `allowed_backends`: every backend, those of later versions included.
pub const SIMSHEAF_ALLOW_ALL: u64 = 0xffff_ffff_ffff_ffff;

/// How to choose and set up an accelerator.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_accelerator_options {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// A `SIMSHEAF_BACKEND_*`. Default AUTO, which the environment variable SIMSHEAF_BACKEND (cpu, cuda or wgpu) decides
    /// if it is set. A backend named here or there is never replaced by another.
    pub backend: u32,
    /// The device's number within the backend. Default 0.
    pub device: u32,
    /// The backends that may be taken: `SIMSHEAF_BACKEND_*` values joined with `|`. Default `SIMSHEAF_ALLOW_ALL`.
    pub allowed_backends: u64,
    /// The host threads that do this accelerator's work, 1 to 1024: all of it on the CPU, and the copying of large
    /// host arrays on a GPU. Default: one for each hardware thread on the CPU, and at most 8 for a GPU.
    pub cpu_threads: u64,
    /// The most device memory to hold at once, in bytes, the pool included. Default: no limit but the device's.
    pub memory_limit: u64,
    /// The most idle device memory to keep for reuse, in bytes. Default 512 MiB.
    pub pool_bytes: u64,
    /// The largest single allocation in bytes, at least 1 MiB. An index is split to fit. Default: the device's.
    pub max_buffer_bytes: u64,
}

// SAFETY: repr(C), led by its size, made of integers in groups of 8 bytes.
unsafe impl Versioned for simsheaf_accelerator_options {
    const DEFAULT: Self = Self {
        struct_size: 0,
        backend: SIMSHEAF_BACKEND_AUTO,
        device: 0,
        allowed_backends: SIMSHEAF_ALLOW_ALL,
        cpu_threads: SIMSHEAF_DEFAULT,
        memory_limit: SIMSHEAF_DEFAULT,
        pool_bytes: SIMSHEAF_DEFAULT,
        max_buffer_bytes: SIMSHEAF_DEFAULT,
    };
}

impl simsheaf_accelerator_options {
    fn decode(&self) -> Result<Options> {
        let given = |value: u64| (value != SIMSHEAF_DEFAULT).then_some(value as usize);
        if self.allowed_backends != SIMSHEAF_ALLOW_ALL {
            let known = BACKENDS.iter().map(|entry| u64::from(entry.0)).sum();
            check_flags("options.allowed_backends", self.allowed_backends, known)?;
        }
        let named = self.backend != SIMSHEAF_BACKEND_AUTO;
        let allowed = BACKENDS.iter().filter(|entry| self.allowed_backends & u64::from(entry.0) != 0);
        Ok(Options {
            backend: named.then(|| decode("options.backend", self.backend, "BACKEND", &BACKENDS)).transpose()?,
            device: self.device,
            allowed: allowed.map(|entry| entry.1).collect(),
            cpu_threads: given(self.cpu_threads),
            memory_limit: given(self.memory_limit),
            pool_bytes: given(self.pool_bytes),
            max_buffer_bytes: given(self.max_buffer_bytes),
        })
    }

    fn in_effect(accelerator: &Accelerator) -> Self {
        let (info, settings) = (accelerator.info(), accelerator.settings());
        Self {
            struct_size: 0,
            backend: encode(info.backend, &BACKENDS),
            device: info.ordinal,
            allowed_backends: settings.allowed.iter().map(|&backend| u64::from(encode(backend, &BACKENDS))).sum(),
            cpu_threads: settings.cpu_threads as u64,
            memory_limit: settings.memory_limit as u64,
            pool_bytes: settings.pool_bytes as u64,
            max_buffer_bytes: settings.max_buffer_bytes as u64,
        }
    }
}

/// An accelerator's use of device memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_accelerator_stats {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// Bytes held by live objects and running calls.
    pub memory_in_use: u64,
    /// The most that `memory_in_use` has been.
    pub memory_peak: u64,
    /// Idle bytes that the pool keeps for reuse.
    pub memory_pooled: u64,
}

// SAFETY: repr(C), led by its size, made of 8-byte integers.
unsafe impl Versioned for simsheaf_accelerator_stats {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = unsafe { std::mem::zeroed() };
}

/// Fills `options`, of `size` bytes, with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_accelerator_options_init(
    options: *mut simsheaf_accelerator_options,
    size: u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("options", options, size) }
}

/// Readies `stats`, of `size` bytes, to be filled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_accelerator_stats_init(
    stats: *mut simsheaf_accelerator_stats,
    size: u64,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("stats", stats, size) }
}

/// Opens a device. With NULL `options` it takes the best one present.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_accelerator_create(
    options: *const simsheaf_accelerator_options,
    accelerator: *mut *mut simsheaf_accelerator,
) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe {
        handles::create("accelerator", accelerator, || {
            Accelerator::open(&structs::read_or_default("options", options)?.decode()?)
        })
    }
}

/// Ends the handle. The device stays open until the objects made on it are destroyed too.
#[unsafe(no_mangle)]
pub extern "C" fn simsheaf_accelerator_destroy(accelerator: *mut simsheaf_accelerator) -> simsheaf_status {
    handles::destroy("accelerator", accelerator)
}

/// Describes the device that was taken. Ready `info` with its `_init` function first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_accelerator_get_device(
    accelerator: *const simsheaf_accelerator,
    info: *mut simsheaf_device_info,
) -> simsheaf_status {
    // SAFETY: the C contract.
    guard(|| unsafe { write_info(info, handles::get("accelerator", accelerator)?.info()) })
}

/// Reads back the options in effect, with AUTO and the defaults resolved. Ready `options` with its `_init` function first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_accelerator_get_options(
    accelerator: *const simsheaf_accelerator,
    options: *mut simsheaf_accelerator_options,
) -> simsheaf_status {
    guard(|| {
        let value = simsheaf_accelerator_options::in_effect(&*handles::get("accelerator", accelerator)?);
        // SAFETY: the C contract.
        unsafe { structs::write("options", options, &value) }
    })
}

/// Says what was taken and why each backend before it was passed over, a line each.
///
/// Writes as much as fits in the `capacity` bytes at `text`, with a NUL. Unless `length` is NULL, `*length` gets the
/// whole text's length without the NUL. `text` may be NULL if `capacity` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_accelerator_get_selection(
    accelerator: *const simsheaf_accelerator,
    text: *mut c_char,
    capacity: u64,
    length: *mut u64,
) -> simsheaf_status {
    guard(|| {
        let accelerator = handles::get("accelerator", accelerator)?;
        ensure!(!text.is_null() || capacity == 0, InvalidArgument, "text is NULL; expected {capacity} bytes of space");
        // SAFETY: the C contract.
        unsafe {
            structs::put_text(text, capacity as usize, accelerator.selection());
            if length.is_null() { Ok(()) } else { structs::put("length", length, accelerator.selection().len() as u64) }
        }
    })
}

/// Reads the statistics. Ready `stats` with its `_init` function first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_accelerator_get_stats(
    accelerator: *const simsheaf_accelerator,
    stats: *mut simsheaf_accelerator_stats,
) -> simsheaf_status {
    guard(|| {
        let usage = handles::get("accelerator", accelerator)?.memory_usage();
        let value = simsheaf_accelerator_stats {
            struct_size: 0,
            memory_in_use: usage.in_use as u64,
            memory_peak: usage.peak as u64,
            memory_pooled: usage.idle as u64,
        };
        // SAFETY: the C contract.
        unsafe { structs::write("stats", stats, &value) }
    })
}
