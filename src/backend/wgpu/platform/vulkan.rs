//! Starting Vulkan, and asking it what wgpu does not pass on.

use ash::vk;
use wgpu::hal::api::Vulkan;
use wgpu::hal::vulkan::CreateInstanceCallbackArgs;

use super::adapters::Details;
use crate::core::error::{Result, error};

pub const NO_ADAPTER: &str = "no Vulkan driver lists an adapter: install the GPU's, or mesa-vulkan-drivers";

pub fn instance() -> Result<wgpu::Instance> {
    let descriptor = wgpu::hal::InstanceDescriptor {
        name: "simsheaf",
        flags: wgpu::InstanceFlags::empty(),
        memory_budget_thresholds: wgpu::MemoryBudgetThresholds::default(),
        backend_options: wgpu::BackendOptions::default(),
        telemetry: None,
        display: None,
    };
    // With these, Mesa's layer connects to the display server, and prints a complaint if there is none.
    let windows = [ash::khr::wayland_surface::NAME, ash::khr::xcb_surface::NAME, ash::khr::xlib_surface::NAME];
    let headless =
        move |arguments: CreateInstanceCallbackArgs| arguments.extensions.retain(|name| !windows.contains(name));
    // SAFETY: only surfaces need the extensions left out, and none is ever made.
    unsafe {
        let instance = wgpu::hal::vulkan::Instance::init_with_callback(&descriptor, Some(Box::new(headless)));
        instance.map(|instance| wgpu::Instance::from_hal::<Vulkan>(instance)).map_err(|cause| {
            error!(
                Unavailable,
                "Vulkan did not start ({cause}): it needs libvulkan.so.1 and a driver, the GPU's or mesa-vulkan-drivers"
            )
        })
    }
}

pub fn details(adapter: &wgpu::Adapter) -> Details {
    // SAFETY: these calls only read the properties of a live adapter, in a version of Vulkan that has them.
    unsafe {
        let Some(adapter) = adapter.as_hal::<Vulkan>() else { return Details::default() };
        let (shared, device) = (adapter.shared_instance(), adapter.raw_physical_device());
        let mut ids = vk::PhysicalDeviceIDProperties::default();
        let version =
            shared.instance_api_version().min(adapter.physical_device_capabilities().properties().api_version);
        if version >= vk::API_VERSION_1_1 {
            let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
            shared.raw_instance().get_physical_device_properties2(device, &mut properties);
        }
        let memory = shared.raw_instance().get_physical_device_memory_properties(device);
        let local =
            memory.memory_heaps_as_slice().iter().filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        Details { uuid: ids.device_uuid, memory_bytes: local.map(|heap| heap.size as usize).max() }
    }
}
