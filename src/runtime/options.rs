//! What the caller asked of an accelerator, and what that comes to on the device taken.

use crate::backend::{Backend, DeviceInfo};
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure};

const MAX_THREADS: usize = 1024;
/// Enough to fill the bus when copying to and from staging.
const STAGING_THREADS: usize = 8;
const DEFAULT_POOL_BYTES: usize = 512 << 20;
const LEAST_BUFFER_LIMIT: usize = 1 << 20;

const DEFAULT_STREAMS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    High,
    Low,
}

/// The precision that an index screens in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Screen {
    None,
    Int8,
    /// A quick pass over the stored rows themselves.
    Direct,
}

/// The arithmetic of all pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Full,
    Half,
}

/// `None` leaves a choice to the library.
pub struct Options {
    pub backend: Option<Backend>,
    pub device: Option<u32>,
    pub allowed: Vec<Backend>,
    pub cpu_threads: Option<usize>,
    pub memory_limit: Option<usize>,
    pub pool_bytes: Option<usize>,
    pub max_buffer_bytes: Option<usize>,
    pub stream_count: Option<usize>,
    pub batch_queries: Option<usize>,
    pub timeout_nanos: Option<u64>,
    pub tensor_cores: bool,
    pub power: Power,
    pub storage: Dtype,
    pub screen: Option<Screen>,
    pub precision: Precision,
}

pub struct Settings {
    pub allowed: Vec<Backend>,
    pub cpu_threads: usize,
    pub memory_limit: usize,
    pub pool_bytes: usize,
    pub max_buffer_bytes: usize,
    pub stream_count: usize,
    pub batch_queries: usize,
    pub timeout_nanos: Option<u64>,
    pub tensor_cores: bool,
    pub power: Power,
    pub storage: Dtype,
    pub screen: Option<Screen>,
    pub precision: Precision,
}

impl Options {
    /// Refuses what no device could honour, so that AUTO does not report it as one backend's failing.
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            !self.allowed.is_empty(),
            InvalidArgument,
            "options.allowed_backends names no backend; expected at least one"
        );
        if let Some(threads) = self.cpu_threads {
            let valid = (1..=MAX_THREADS).contains(&threads);
            ensure!(valid, InvalidArgument, "options.cpu_threads is {threads}; expected 1 to {MAX_THREADS}");
        }
        for (name, value) in [("stream_count", self.stream_count), ("batch_queries", self.batch_queries)] {
            ensure!(value != Some(0), InvalidArgument, "options.{name} is 0; expected at least 1");
        }
        ensure!(
            matches!(self.storage, Dtype::F32 | Dtype::F16 | Dtype::BF16),
            Unsupported,
            "options.storage is {}; expected F32, F16 or BF16, which suit any index: ask for another in its own options",
            self.storage.name()
        );
        if let Some(bytes) = self.max_buffer_bytes {
            let valid = bytes >= LEAST_BUFFER_LIMIT;
            ensure!(
                valid,
                InvalidArgument,
                "options.max_buffer_bytes is {bytes}; expected {LEAST_BUFFER_LIMIT} or more"
            );
        }
        Ok(())
    }

    pub(super) fn resolve(&self, info: &DeviceInfo) -> Settings {
        let hardware = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = hardware.min(if info.backend == Backend::Cpu { MAX_THREADS } else { STAGING_THREADS });
        let threads = if self.power == Power::Low { threads.div_ceil(2) } else { threads };
        Settings {
            allowed: self.allowed.clone(),
            stream_count: self.stream_count.unwrap_or(DEFAULT_STREAMS),
            batch_queries: self.batch_queries.unwrap_or(usize::MAX),
            timeout_nanos: self.timeout_nanos,
            tensor_cores: self.tensor_cores && info.tensor_cores,
            power: self.power,
            storage: self.storage,
            screen: self.screen,
            precision: self.precision,
            cpu_threads: self.cpu_threads.unwrap_or(threads),
            memory_limit: self.memory_limit.unwrap_or(info.memory_bytes),
            pool_bytes: self.pool_bytes.unwrap_or(DEFAULT_POOL_BYTES),
            max_buffer_bytes: self.max_buffer_bytes.unwrap_or(usize::MAX).min(info.max_buffer_bytes),
        }
    }

    #[cfg(test)]
    pub fn for_backend(backend: Backend) -> Self {
        Self {
            backend: Some(backend),
            device: None,
            allowed: Backend::ALL.to_vec(),
            cpu_threads: None,
            memory_limit: None,
            pool_bytes: None,
            max_buffer_bytes: None,
            stream_count: None,
            batch_queries: None,
            timeout_nanos: None,
            tensor_cores: true,
            power: Power::High,
            storage: Dtype::F32,
            screen: None,
            precision: Precision::Full,
        }
    }
}
