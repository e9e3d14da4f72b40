use std::time::Duration;

use loom::{model, thread};

use crate::core::error::{Kind, error};
use crate::monitor::Deadline::{Never, Passed, Sometime};
use crate::sync::fence::{Fence, FencePool, PoolCounts, Progress};
use crate::{kind, spawn};

const TIME: Duration = Duration::from_micros(7);

#[test]
fn a_fence_released_while_pending_comes_back_once_and_only_when_complete() {
    model(|| {
        let pool = FencePool::new(4);
        let first = pool.acquire();
        let armed = first.arm().unwrap();
        let stream = thread::spawn(|| armed.complete(Ok(()), TIME));
        pool.release(&first).unwrap();
        let second = pool.acquire();
        let _pending = second.arm().unwrap();
        stream.join().unwrap();
        assert_eq!(kind(second.poll()), Ok(false), "the first launch completed the second's fence");
        let reused = u64::from(second.id() == first.id());
        assert_eq!(pool.counts(), PoolCounts { idle: 1 - reused, out: 1, created: 2 - reused, reused });
    });
}

#[test]
fn one_of_two_releases_succeeds() {
    model(|| {
        let pool = FencePool::new(4);
        let fence = pool.acquire();
        let same = fence.clone();
        let other = spawn(&pool, move |pool| kind(pool.release(&same)));
        let results = [kind(pool.release(&fence)), other.join().unwrap()];
        assert!(results.contains(&Ok(())) && results.contains(&Err(Kind::InvalidHandle)), "{results:?}");
        assert_eq!(pool.counts(), PoolCounts { idle: 1, out: 0, created: 1, reused: 0 });
    });
}

#[test]
fn a_launch_that_races_with_a_release_cannot_touch_the_next_holder() {
    model(|| {
        let pool = FencePool::new(4);
        let first = pool.acquire();
        let late = spawn(&first, |fence| kind(fence.arm()).map(|armed| armed.complete(Ok(()), TIME)));
        pool.release(&first).unwrap();
        let second = pool.acquire();
        assert!(matches!(late.join().unwrap(), Ok(()) | Err(Kind::InvalidHandle)));
        assert!(matches!(second.progress(), Ok(Progress::Unused)));
    });
}

#[test]
fn racing_holders_get_different_fences_and_the_idle_limit_holds() {
    model(|| {
        let pool = FencePool::new(1);
        drop(pool.acquire());
        let other = spawn(&pool, FencePool::acquire);
        let (own, others) = (pool.acquire(), other.join().unwrap());
        assert_ne!(own.id(), others.id());
        let other = thread::spawn(|| drop(others));
        drop(own);
        other.join().unwrap();
        assert_eq!(pool.counts(), PoolCounts { idle: 1, out: 0, created: 2, reused: 1 });
    });
}

#[test]
fn one_of_two_launches_gets_the_fence() {
    model(|| {
        let fence = FencePool::new(1).acquire();
        let other = spawn(&fence, Fence::arm);
        let (own, others) = (fence.arm(), other.join().unwrap());
        assert_ne!(own.is_ok(), others.is_ok());
    });
}

#[test]
fn a_waiter_gets_its_own_launch_even_if_the_fence_is_released_and_reused() {
    model(|| {
        let pool = FencePool::new(1);
        let first = pool.acquire();
        let armed = first.arm().unwrap();
        let waiter = spawn(&first, |fence| kind(fence.wait(Never)));
        armed.complete(Err(error!(Device, "refused")), TIME);
        pool.release(&first).unwrap();
        let _pending = pool.acquire().arm().unwrap();
        assert!(matches!(waiter.join().unwrap(), Err(Kind::Device | Kind::InvalidHandle)));
    });
}

#[test]
fn a_launch_that_is_refused_puts_the_fence_back_and_strands_no_waiter() {
    model(|| {
        let fence = FencePool::new(1).acquire();
        for expected in [Err(Kind::InvalidArgument), Ok(())] {
            let armed = fence.arm().unwrap();
            let waiter = spawn(&fence, |fence| kind(fence.wait(Never)));
            drop(armed);
            assert_eq!((waiter.join().unwrap(), kind(fence.wait(Passed))), (expected, expected));
            fence.arm().unwrap().complete(Ok(()), TIME);
        }
        assert!(matches!(fence.progress(), Ok(Progress::Complete { result: Ok(()), device_time: TIME })));
    });
}

#[test]
fn a_timeout_cancels_nothing() {
    model(|| {
        let fence = FencePool::new(1).acquire();
        let armed = fence.arm().unwrap();
        let stream = thread::spawn(|| armed.complete(Ok(()), TIME));
        assert!(matches!(kind(fence.wait(Sometime)), Ok(()) | Err(Kind::Timeout)));
        assert_eq!(kind(fence.wait(Never)), Ok(()));
        stream.join().unwrap();
    });
}

#[test]
fn any_returns_for_one_and_all_waits_past_a_failure() {
    model(|| {
        let pool = FencePool::new(2);
        let (slow, fast) = (pool.acquire(), pool.acquire());
        let (slow_launch, fast_launch) = (slow.arm().unwrap(), fast.arm().unwrap());
        let stream = thread::spawn(|| fast_launch.complete(Err(error!(Device, "refused")), TIME));
        let (place, result) = Fence::wait_any(&[&slow, &fast], Never).unwrap();
        assert_eq!((place, kind(result)), (1, Err(Kind::Device)));
        assert_eq!(kind(Fence::wait_all(&[&slow, &fast], Passed)), Err(Kind::Timeout));
        stream.join().unwrap();
        let stream = thread::spawn(|| slow_launch.complete(Ok(()), TIME));
        assert_eq!(Fence::wait_all(&[&slow, &fast], Never).unwrap_err().message, "fences[1]: refused");
        assert_eq!(kind(slow.poll()), Ok(true));
        stream.join().unwrap();
    });
}
