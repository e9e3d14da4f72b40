//! Where a queued launch's failure is reported. No call of the C ABI can be made to fail that late.

use std::sync::Arc;

use super::{Accelerator, Activity, Launch, Options, Stream};
use crate::backend::{Backend, QueueKind};
use crate::core::error::{Kind, Result, error};
use crate::sync::{Deadline, Fence, FencePool};

fn on_every_backend(test: impl Fn(&Accelerator, &Arc<Stream>)) {
    for backend in Backend::ALL.into_iter().filter(|backend| backend.device_count().is_ok()) {
        let accelerator = Accelerator::open(&Options::for_backend(backend)).unwrap();
        test(&accelerator, &Stream::new(accelerator.clone(), QueueKind::Background).unwrap());
    }
}

fn queue(stream: &Arc<Stream>, fence: Option<&Arc<Fence>>, task: fn() -> Result<()>) {
    let launch = Launch { stream: Some(stream.clone()), fence: fence.cloned() };
    launch.submit(stream.accelerator(), Activity::Compute, |work| work.call(Box::new(task))).unwrap();
}

fn forever() -> Deadline {
    Deadline::after_nanos(u64::MAX)
}

fn failure(result: Result<()>) -> Option<(Kind, String)> {
    result.err().map(|error| (error.kind, error.message))
}

#[test]
fn a_failure_stays_on_its_fence() {
    on_every_backend(|accelerator, stream| {
        let pool = FencePool::new(0);
        let (failed, next) = (pool.acquire(), pool.acquire());
        queue(stream, Some(&failed), || Err(error!(Device, "broken")));
        queue(stream, Some(&next), || Ok(()));
        assert_eq!(failure(stream.synchronize(forever())), None);
        for _ in 0..2 {
            assert_eq!(failure(failed.wait(forever())), Some((Kind::Device, "broken".into())));
        }
        assert_eq!((failure(next.wait(forever())), accelerator.counts().computes), (None, 1));
    });
}

#[test]
fn with_no_fence_the_next_wait_reports_the_first_failure_once() {
    on_every_backend(|accelerator, stream| {
        let waits: [&dyn Fn() -> Result<()>; 2] =
            [&|| stream.synchronize(forever()), &|| accelerator.synchronize(forever())];
        for wait in waits {
            let later = FencePool::new(0).acquire();
            queue(stream, None, || Err(error!(Device, "first")));
            queue(stream, None, || Err(error!(Limit, "second")));
            queue(stream, Some(&later), || Ok(()));
            assert_eq!(failure(later.wait(forever())), None);
            assert_eq!(failure(wait()), Some((Kind::Device, "first".into())));
            assert_eq!(waits.map(|wait| failure(wait())), [None, None]);
        }
    });
}

#[test]
fn a_panic_fails_its_launch() {
    on_every_backend(|_, stream| {
        queue(stream, None, || panic!("a fault"));
        assert_eq!(failure(stream.synchronize(forever())), Some((Kind::Internal, "internal fault: a fault".into())));
    });
}
