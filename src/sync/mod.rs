//! Objects that host threads wait on. They block only through `monitor`, which the loom models replace.

mod barrier;
mod event;
mod fence;
mod monitor;
mod semaphore;

pub use barrier::Barrier;
pub use event::{Event, Source};
pub use fence::{Armed, Fence, FencePool, Progress};
pub use monitor::{Deadline, Monitor};
pub use semaphore::Semaphore;
