//! Metal and DX12, which tell no more of an adapter than wgpu passes on.

use super::adapters::Details;
use crate::core::error::Result;

pub const NO_ADAPTER: &str = "the system lists no Metal or DX12 adapter that can run compute shaders";

pub fn instance() -> Result<wgpu::Instance> {
    Ok(wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends: wgpu::Backends::METAL | wgpu::Backends::DX12,
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    }))
}

pub fn details(_adapter: &wgpu::Adapter) -> Details {
    Details::default()
}
