//! Listing the adapters without opening them, and choosing the kernel set.

use once_cell::sync::OnceCell;
use wgpu::{Adapter, DeviceType, DownlevelFlags, Features};

use super::exit::{Loading, Pass};
use super::platform;
use crate::backend::devices::forced_kernels;
use crate::backend::{BLOCK_ALIGN, Backend, DeviceInfo, cpu};
use crate::core::error::{Result, ensure};

const VARIABLE: &str = "SIMSHEAF_WGPU_KERNELS";
/// Uses the subgroups and f16 that the adapter has, and trusts the kernels' indices.
pub const NATIVE: &str = "native";
/// Uses no optional feature, and checks every index.
const PLAIN: &str = "plain";

/// Kernels hold offsets in 32 bits, signed on some platforms.
const LARGEST_BLOCK: usize = (1 << 31) - BLOCK_ALIGN;
/// What a kernel may count on.
pub const PARAMETER_BYTES: u32 = 128;
const STORAGE_BUFFERS: u32 = 8;
const WORKGROUP_THREADS: u32 = 256;
const WORKGROUP_BYTES: u32 = 16 << 10;

const BEST_FIRST: [DeviceType; 5] =
    [DeviceType::DiscreteGpu, DeviceType::IntegratedGpu, DeviceType::VirtualGpu, DeviceType::Other, DeviceType::Cpu];
const VENDORS: [(u32, &str); 10] = [
    (0x1002, "AMD"),
    (0x1010, "Imagination"),
    (0x106b, "Apple"),
    (0x10de, "NVIDIA"),
    (0x13b5, "Arm"),
    (0x1414, "Microsoft"),
    (0x14e4, "Broadcom"),
    (0x5143, "Qualcomm"),
    (0x8086, "Intel"),
    (0x10005, "Mesa"),
];

/// What only some platforms tell.
#[derive(Default)]
pub struct Details {
    pub uuid: [u8; 16],
    pub memory_bytes: Option<usize>,
}

/// Never empty. They last as long as the process: a driver that is unloaded and loaded again tends to leak.
pub fn adapters() -> Result<&'static [Adapter]> {
    static ADAPTERS: OnceCell<Result<Vec<Adapter>>> = OnceCell::new();
    let _pass = Pass::new()?;
    let list = || {
        let _loading = Loading::opening()?;
        let mut adapters = pollster::block_on(platform::instance()?.enumerate_adapters(wgpu::Backends::all()));
        adapters.retain(is_capable);
        adapters.sort_by_key(|adapter| BEST_FIRST.iter().position(|&kind| kind == adapter.get_info().device_type));
        ensure!(!adapters.is_empty(), Unavailable, "{}", platform::NO_ADAPTER);
        Ok(adapters)
    };
    ADAPTERS.get_or_init(list).as_deref().map_err(Clone::clone)
}

fn is_capable(adapter: &Adapter) -> bool {
    let limits = adapter.limits();
    adapter.get_downlevel_capabilities().flags.contains(DownlevelFlags::COMPUTE_SHADERS)
        && adapter.features().contains(Features::IMMEDIATES)
        && limits.max_immediate_size >= PARAMETER_BYTES
        && limits.max_storage_buffers_per_shader_stage >= STORAGE_BUFFERS
        && limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x) >= WORKGROUP_THREADS
        && limits.max_compute_workgroup_storage_size >= WORKGROUP_BYTES
}

pub fn device_count() -> Result<u32> {
    Ok(adapters()?.len() as u32)
}

/// The first integrated GPU, or else the first adapter.
pub fn low_power_device() -> Result<u32> {
    let integrated = |adapter: &Adapter| adapter.get_info().device_type == DeviceType::IntegratedGpu;
    Ok(adapters()?.iter().position(integrated).unwrap_or(0) as u32)
}

pub fn describe(ordinal: u32) -> Result<DeviceInfo> {
    let (_pass, adapter) = (Pass::new()?, &adapters()?[ordinal as usize]);
    let (info, limits, details) = (adapter.get_info(), adapter.limits(), platform::details(adapter));
    let (software, on_host) = (info.device_type == DeviceType::Cpu, cpu::host_memory_bytes());
    let memory_bytes = details.memory_bytes.map_or(on_host, |bytes| if software { bytes.min(on_host) } else { bytes });
    // A block is always bound whole.
    let bindable = (limits.max_storage_buffer_binding_size.min(limits.max_buffer_size) as usize).min(memory_bytes);
    let vendor = VENDORS.iter().find(|vendor| vendor.0 == info.vendor);
    let unnamed =
        || if cfg!(target_vendor = "apple") { "Apple".into() } else { format!("vendor {:#06x}", info.vendor) };
    Ok(DeviceInfo {
        backend: Backend::Wgpu,
        ordinal,
        vendor: vendor.map_or_else(unnamed, |vendor| vendor.1.into()),
        kernels: forced_kernels(VARIABLE, &[NATIVE, PLAIN])?.unwrap_or(NATIVE),
        pci_id: info.device_pci_bus_id.to_uppercase(),
        uuid: details.uuid,
        compute_units: 0,
        cache_bytes: 0,
        memory_bytes,
        max_buffer_bytes: (bindable - bindable % BLOCK_ALIGN).min(LARGEST_BLOCK),
        tensor_cores: false,
        host_memory: false,
        software,
        name: info.name,
    })
}
