//! The embedded device code: which build a device gets, and loading it on first use.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};
use once_cell::sync::OnceCell;
use parking_lot::RwLock;

use super::context::{Checked, Shared};
use super::pause::Pause;
use crate::backend::devices::forced_kernels;
use crate::core::error::{Result, ensure};

const VARIABLE: &str = "SIMSHEAF_CUDA_KERNELS";

/// The newest instructions that the kernels use. The discriminant is the compute capability that they need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelSet {
    Sm75 = 75,
    Sm80 = 80,
    /// Its instructions are Hopper's alone: later devices lack them.
    Sm90a = 90,
}

impl KernelSet {
    const BEST_FIRST: [Self; 3] = [Self::Sm90a, Self::Sm80, Self::Sm75];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sm75 => "sm75",
            Self::Sm80 => "sm80",
            Self::Sm90a => "sm90a",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::BEST_FIRST.into_iter().find(|set| set.name() == name)
    }

    fn runs_on(self, capability: usize) -> bool {
        if self == Self::Sm90a { capability == self as usize } else { capability >= self as usize }
    }

    pub fn best(capability: usize) -> Self {
        Self::BEST_FIRST.into_iter().find(|set| set.runs_on(capability)).unwrap_or(Self::Sm75)
    }

    /// The best set for a compute capability such as 86, unless the environment forces one.
    pub fn choose(capability: usize) -> Result<Self> {
        let forced = forced_kernels(VARIABLE, &Self::BEST_FIRST.map(Self::name))?;
        let set = forced.and_then(Self::named).unwrap_or(Self::best(capability));
        let (major, minor, name) = (capability / 10, capability % 10, set.name());
        ensure!(
            set.runs_on(capability),
            Unavailable,
            "compute capability {major}.{minor} cannot run the {name} kernels"
        );
        Ok(set)
    }
}

/// One file of `cuda/generated`.
#[derive(Clone, Copy)]
pub struct Module {
    pub name: &'static str,
    /// Its PTX, as the build script compressed it.
    pub deflated: &'static &'static [u8],
}

impl Module {
    fn ptx(self) -> String {
        let text = miniz_oxide::inflate::decompress_to_vec(self.deflated).ok().and_then(|ptx| ptx.try_into().ok());
        text.expect("the build script compressed text")
    }
}

/// The [`Module`] built as `cuda/generated/NAME.ptx`.
macro_rules! module {
    ($name:literal) => {{
        // A static, so that the library holds it once however often the module is named.
        static DEFLATED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/", $name));
        $crate::backend::cuda::modules::Module { name: $name, deflated: &DEFLATED }
    }};
}
pub(super) use module;

/// The modules and kernels loaded in one context, which must be current for every call here.
#[derive(Default)]
pub struct Modules(RwLock<HashMap<&'static str, Arc<Loaded>>>);

#[derive(Default)]
struct Loaded {
    module: OnceCell<Shared<sys::CUmodule>>,
    kernels: RwLock<HashMap<CString, Shared<sys::CUfunction>>>,
    /// Set once every kernel is.
    whole: OnceCell<()>,
}

impl Modules {
    /// The kernel, allowed as much shared memory as the device has for a block.
    pub fn kernel(&self, module: Module, name: &CStr, max_shared_bytes: usize) -> Result<sys::CUfunction> {
        #[cfg(test)]
        crate::backend::faults::note_kernel((module.name, name));
        let entry = self.entry(module);
        if let Some(kernel) = entry.kernels.read().get(name) {
            return Ok(kernel.0);
        }
        let _pause = Pause::begin();
        let loaded = entry.module.get_or_try_init(|| {
            let ptx = CString::new(module.ptx()).expect("PTX has no NUL");
            // SAFETY: the image is NUL-terminated PTX.
            unsafe { result::module::load_data(ptx.as_ptr().cast()) }.or_fail("compile the kernels").map(Shared)
        })?;
        let (mut kernel, mut fixed) = (std::ptr::null_mut(), 0);
        // SAFETY: the module is loaded, and the pointers are to live locals.
        unsafe {
            sys::cuModuleGetFunction(&mut kernel, loaded.0, name.as_ptr()).or_fail("find a kernel")?;
            sys::cuFuncGetAttribute(&mut fixed, Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel)
                .or_fail("describe a kernel")?;
            let dynamic = max_shared_bytes as i32 - fixed;
            sys::cuFuncSetAttribute(kernel, Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic)
                .or_fail("give a kernel its shared memory")?;
        }
        entry.kernels.write().insert(name.into(), Shared(kernel));
        Ok(kernel)
    }

    /// Loads every kernel of the module. The driver would otherwise put each off until it is first asked for.
    pub fn load_whole(&self, module: Module, max_shared_bytes: usize) -> Result<()> {
        let entry = self.entry(module);
        let load = || {
            let ptx = module.ptx();
            let names = ptx.lines().filter_map(|line| line.strip_prefix(".visible .entry ")?.strip_suffix('('));
            names.flat_map(CString::new).try_for_each(|name| self.kernel(module, &name, max_shared_bytes).map(drop))
        };
        entry.whole.get_or_try_init(load).copied()
    }

    fn entry(&self, module: Module) -> Arc<Loaded> {
        let known = self.0.read().get(module.name).cloned();
        known.unwrap_or_else(|| self.0.write().entry(module.name).or_default().clone())
    }

    /// # Safety
    /// No kernel is running, and none is launched afterwards.
    pub unsafe fn unload(&self) {
        for module in self.0.read().values().filter_map(|entry| entry.module.get()) {
            // SAFETY: the caller's promise.
            unsafe { sys::cuModuleUnload(module.0) };
        }
    }
}
