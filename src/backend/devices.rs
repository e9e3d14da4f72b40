//! The backends by name: counting, describing and opening their devices.

use std::sync::Arc;

use rayon::ThreadPool;

use super::{Device, cpu, cuda, wgpu};
use crate::core::error::{Result, ensure, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Cuda,
    Wgpu,
    Cpu,
}

impl Backend {
    /// In the order that AUTO tries them.
    pub const ALL: [Self; 3] = [Self::Cuda, Self::Wgpu, Self::Cpu];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Wgpu => "wgpu",
            Self::Cpu => "cpu",
        }
    }

    /// At least 1, or the reason that there is none.
    pub fn device_count(self) -> Result<u32> {
        match self {
            Self::Cuda => cuda::device_count(),
            Self::Wgpu => wgpu::device_count(),
            Self::Cpu => Ok(1),
        }
    }

    pub fn describe(self, ordinal: u32) -> Result<DeviceInfo> {
        let count = self.device_count()?;
        ensure!(ordinal < count, Unavailable, "device is {ordinal}; the {} backend has {count}", self.name());
        match self {
            Self::Cuda => cuda::describe(ordinal),
            Self::Wgpu => wgpu::describe(ordinal),
            Self::Cpu => cpu::describe(),
        }
    }

    /// The device to take when none is named.
    pub fn preferred_device(self, low_power: bool) -> Result<u32> {
        if self == Self::Wgpu && low_power { wgpu::low_power_device() } else { Ok(0) }
    }
}

/// How a device is to work.
pub struct Setup {
    /// The accelerator's private pool.
    pub threads: Arc<ThreadPool>,
    pub tensor_cores: bool,
    /// Whether a thread that waits for the device should sleep rather than spin.
    pub sleep_in_waits: bool,
}

/// Opens a device that [`Backend::describe`] gave.
pub fn open(info: DeviceInfo, setup: Setup) -> Result<Box<dyn Device>> {
    let device = match info.backend {
        Backend::Cuda => cuda::open(info, &setup),
        Backend::Wgpu => wgpu::open(info, setup),
        Backend::Cpu => cpu::open(info, setup.threads),
    };
    #[cfg(test)]
    let device = device.map(super::faults::wrap);
    device
}

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub backend: Backend,
    pub ordinal: u32,
    pub name: String,
    pub vendor: String,
    /// The set of kernels chosen for it.
    pub kernels: &'static str,
    pub pci_id: String,
    pub uuid: [u8; 16],
    /// 0 if unknown.
    pub compute_units: usize,
    /// The cache that all of a GPU's units share, or 0 if unknown.
    pub cache_bytes: usize,
    pub memory_bytes: usize,
    pub max_buffer_bytes: usize,
    pub tensor_cores: bool,
    /// Whether a host address is a [`Ptr`] as it stands.
    pub host_memory: bool,
    /// Whether it is a GPU that the processor imitates.
    pub software: bool,
}

/// The kernel set that an environment variable forces, if it is set and not empty.
pub(super) fn forced_kernels(variable: &str, names: &[&'static str]) -> Result<Option<&'static str>> {
    let Some(name) = std::env::var_os(variable).filter(|name| !name.is_empty()) else { return Ok(None) };
    let known = names.iter().find(|&&known| known == name).map(|&known| Some(known));
    known.ok_or_else(|| error!(InvalidArgument, "{variable} is {name:?}; expected one of {}", names.join(", ")))
}
