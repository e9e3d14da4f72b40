//! Warming up loads the kernels that later calls use.

use super::calls::CALLS;
use super::scene::{Scene, Setting};
use super::with_cuda;
use crate::backend::faults::KERNELS;
use crate::backend::with_adapter;
use crate::ffi::*;
use crate::support::abi::call;

fn check(backend: u32, is_covered: impl Fn(&str) -> bool) {
    let setting = Setting { backend, discrete: false, queued: false };
    let accelerator = setting.open();
    call!(simsheaf_accelerator_warm_up(accelerator.raw())).unwrap();
    let loaded = KERNELS.take();
    for call in CALLS.iter().filter(|call| is_covered(call.name)) {
        let mut scene = Scene::new(setting, call);
        KERNELS.take();
        scene.run(call).unwrap();
        let missed: Vec<_> = KERNELS.with_borrow(|used| used.difference(&loaded).cloned().collect());
        assert!(missed.is_empty(), "{} had to load {missed:?}", call.name);
        assert!(call.name != "search" || !KERNELS.take().is_empty(), "no kernel was seen");
    }
}

#[test]
fn every_kernel_on_cuda() {
    // A resident object prepares its own.
    with_cuda("warming up", || check(SIMSHEAF_BACKEND_CUDA, |name| !name.starts_with("resident")));
}

#[test]
fn the_common_kernels_on_wgpu() {
    let common = ["first add", "add", "search", "search for one", "search of many rows", "products of all pairs"];
    assert_eq!(CALLS.iter().filter(|call| common.contains(&call.name)).count(), common.len());
    with_adapter("warming up", |_| check(SIMSHEAF_BACKEND_WGPU, |name| common.contains(&name)));
}
