//! How a call runs: now or on a stream, with or without a fence.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::accelerator::Accelerator;
use super::stats::Activity;
use super::stream::Stream;
use super::work::Work;
use crate::core::error::{Result, ensure};
use crate::sync::{Armed, Fence};

#[derive(Default)]
pub struct Launch {
    pub stream: Option<Arc<Stream>>,
    pub fence: Option<Arc<Fence>>,
}

impl Launch {
    /// Runs or queues the work that `body` starts. Whatever that work uses, `body` must [`Work::keep`].
    pub fn submit(
        &self,
        accelerator: &Accelerator,
        activity: Activity,
        body: impl FnOnce(&mut Work) -> Result<()>,
    ) -> Result<()> {
        self.submit_then(accelerator, activity, body, |_| ())
    }

    /// Also calls `succeeded` with the time taken, before the fence completes.
    pub fn submit_then(
        &self,
        accelerator: &Accelerator,
        activity: Activity,
        body: impl FnOnce(&mut Work) -> Result<()>,
        succeeded: impl FnOnce(Duration) + Send + 'static,
    ) -> Result<()> {
        let fence = self.arm(accelerator)?;
        let Some(stream) = &self.stream else {
            return run_now(accelerator, activity, fence, || accelerator.run(body), succeeded);
        };
        let stats = accelerator.stats.clone();
        let finished = move |outcome: Result<()>, time| {
            if outcome.is_ok() {
                stats.count_launch(activity, time);
                succeeded(time);
            }
            let Some(fence) = fence else { return outcome };
            fence.complete(outcome, time);
            Ok(())
        };
        stream.enqueue(body, |_| Box::new(finished))
    }

    /// For a change to an object, which must see its data before it commits: waits for the stream, then runs `change`.
    pub fn change(&self, accelerator: &Accelerator, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let fence = self.arm(accelerator)?;
        if let Some(stream) = &self.stream {
            stream.drain()?;
        }
        run_now(accelerator, Activity::Compute, fence, || accelerator.under_one_deadline(change), |_| ())
    }

    fn arm(&self, accelerator: &Accelerator) -> Result<Option<Armed>> {
        let own = self.stream.as_ref().is_none_or(|stream| std::ptr::eq(stream.accelerator(), accelerator));
        ensure!(
            own,
            InvalidArgument,
            "launch.stream is another accelerator's; expected one of the accelerator doing the work"
        );
        self.fence.as_ref().map(Fence::arm).transpose()
    }
}

fn run_now(
    accelerator: &Accelerator,
    activity: Activity,
    fence: Option<Armed>,
    body: impl FnOnce() -> Result<()>,
    succeeded: impl FnOnce(Duration),
) -> Result<()> {
    let start = Instant::now();
    body()?;
    let time = start.elapsed();
    accelerator.stats.count_launch(activity, time);
    succeeded(time);
    if let Some(fence) = fence {
        fence.complete(Ok(()), time);
    }
    Ok(())
}
