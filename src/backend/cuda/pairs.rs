//! The choice of kernel and grid for all pairs.

use super::launch::Launcher;
use super::modules::Module;
use super::queue::QueueSetup;
use crate::backend::pair_ops::Pairs;
use crate::core::error::{Result, error};

pub fn modules(_setup: QueueSetup) -> Vec<Module> {
    Vec::new()
}

pub fn scratch(_setup: QueueSetup, _op: &Pairs) -> usize {
    0
}

/// # Safety
/// As for [`crate::backend::Queue::run`].
pub unsafe fn run(_launcher: &Launcher, _op: &Pairs) -> Result<()> {
    Err(error!(Unsupported, "the cuda backend has no kernel for all pairs"))
}
