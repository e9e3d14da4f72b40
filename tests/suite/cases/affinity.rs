//! Pinning threads to a group's members.

use std::ptr::null_mut;
use std::sync::Barrier;
use std::thread;

use simsheaf::ffi::*;

use crate::support::abi::{call, defaults, field, invalid};
use crate::support::group::{Group, position};
use crate::support::target::Target;

cases!("affinity":
    counted_once_or_moved, decides_the_accelerator, dropped_at_exit, outlives_its_group, least_loaded,
    many_pin_at_once, scopes_restore, clearing, thread_ids, balance_and_summary, bad_arguments,
);

/// Runs `body` while one other thread is pinned to each of `members`. Returns their ids, once they have exited.
fn with_threads_on(group: &Group, members: &[u64], body: impl FnOnce()) -> Vec<u64> {
    let meeting = &Barrier::new(members.len() + 1);
    thread::scope(|scope| {
        let stay = |&member| {
            scope.spawn(move || {
                let pinned = group.pin(member);
                meeting.wait();
                meeting.wait();
                pinned.map(|_| simsheaf_thread_id()).unwrap()
            })
        };
        let threads: Vec<_> = members.iter().map(stay).collect();
        meeting.wait();
        // A failure must still let the threads go.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
        meeting.wait();
        // Only a join waits for a thread's destructors; the end of the scope does not.
        let ids = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
        outcome.map_or_else(|payload| std::panic::resume_unwind(payload), |()| ids)
    })
}

fn spread(group: &Group) -> (u64, u64, u64, f64) {
    let mut stats = defaults(simsheaf_affinity_stats_init);
    call!(simsheaf_group_get_affinity_stats(group.raw(), &mut stats)).unwrap();
    (stats.threads, stats.fewest, stats.most, stats.balance)
}

fn counted_once_or_moved(target: &Target) {
    let (group, other) = (Group::open(target, 3), Group::open(target, 1));
    for (member, loads) in [(1, [0, 1, 0]), (1, [0, 1, 0]), (2, [0, 0, 1])] {
        assert_eq!(group.pin(member), Ok(member));
        assert_eq!((group.pinned(), group.loads()), (Some(member), loads.to_vec()));
    }
    assert_eq!((other.pinned(), other.loads()), (None, vec![0]));
    for _ in 0..2 {
        call!(simsheaf_group_unpin(group.raw())).unwrap();
        assert_eq!((group.pinned(), group.loads()), (None, vec![0; 3]));
    }
}

fn decides_the_accelerator(target: &Target) {
    let group = Group::open(target, 3);
    for member in [1, 0, 2] {
        call!(simsheaf_group_pin(group.raw(), member, null_mut())).unwrap();
        assert_eq!(position(&group.accelerator()), member);
    }
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!((position(&group.accelerator()), group.pinned()), (0, None)));
    });
}

fn dropped_at_exit(target: &Target) {
    let groups = [Group::open(target, 2), Group::open(target, 2)];
    let pin = || {
        groups[0].pin(1).unwrap();
        groups[1].push_pin(0).unwrap();
        groups.each_ref().map(Group::loads)
    };
    assert_eq!(thread::scope(|scope| scope.spawn(pin).join().unwrap()), [[0, 1], [1, 0]]);
    assert_eq!(groups.each_ref().map(Group::loads), [[0, 0], [0, 0]]);
}

fn outlives_its_group(target: &Target) {
    let accelerator = target.open();
    let lasting = Group::of(&[&accelerator]).unwrap();
    let pin = || {
        lasting.pin(0).unwrap();
        for _ in 0..20 {
            let brief = Group::of(&[&accelerator]).unwrap();
            assert_eq!((brief.pinned(), brief.pin(0)), (None, Ok(0)));
        }
    };
    thread::scope(|scope| scope.spawn(pin).join().unwrap());
    assert_eq!(lasting.loads(), [0]);
}

fn least_loaded(target: &Target) {
    let group = Group::open(target, 3);
    with_threads_on(&group, &[0, 0, 1, 2], || {
        assert_eq!(group.pin(SIMSHEAF_ANY_MEMBER), Ok(1));
        group.pin(2).unwrap();
        assert_eq!(group.pin(SIMSHEAF_ANY_MEMBER), Ok(2));
        group.pin(0).unwrap();
        assert_eq!(group.push_pin(SIMSHEAF_ANY_MEMBER), Ok(1));
    });
}

fn many_pin_at_once(target: &Target) {
    let (group, meeting) = (Group::open(target, 4), Barrier::new(64));
    let pin = || {
        meeting.wait();
        let member = group.pin(SIMSHEAF_ANY_MEMBER);
        meeting.wait();
        let loads = group.loads();
        meeting.wait();
        assert_eq!(loads, [16; 4]);
        member.unwrap()
    };
    let chosen = thread::scope(|scope| [(); 64].map(|()| scope.spawn(pin)).map(|thread| thread.join().unwrap()));
    assert_eq!([0, 1, 2, 3].map(|member| chosen.iter().filter(|&&one| one == member).count()), [16; 4]);
    assert_eq!(group.loads(), [0; 4]);
}

fn scopes_restore(target: &Target) {
    let group = Group::open(target, 3);
    group.push_pin(1).unwrap();
    group.push_pin(2).unwrap();
    assert_eq!((group.pinned(), group.loads()), (Some(2), vec![0, 0, 1]));
    call!(simsheaf_group_unpin(group.raw())).unwrap();
    group.pop_pin().unwrap();
    assert_eq!((group.pinned(), group.loads()), (Some(1), vec![0, 1, 0]));
    group.pin(0).unwrap();
    group.pop_pin().unwrap();
    assert_eq!((group.pinned(), group.loads()), (None, vec![0; 3]));
    group.pin(2).unwrap();
    invalid(group.pop_pin(), &["no scoped pin"]);
    assert_eq!(group.pinned(), Some(2));
}

fn clearing(target: &Target) {
    let group = Group::open(target, 2);
    group.pin(1).unwrap();
    group.push_pin(0).unwrap();
    with_threads_on(&group, &[0, 1, 1], || {
        assert_eq!(group.loads(), [2, 2]);
        call!(simsheaf_group_clear_pins(group.raw())).unwrap();
        assert_eq!(group.loads(), [0, 0]);
        group.pop_pin().unwrap();
        assert_eq!(group.pinned(), None);
        group.pin(1).unwrap();
    });
    assert_eq!(group.loads(), [0, 1]);
}

fn thread_ids(target: &Target) {
    let group = Group::open(target, 2);
    let (mut all, mut cut, mut count) = ([0; 4], [0; 4], 0);
    let mut ids = with_threads_on(&group, &[1, 1, 1, 0], || {
        call!(simsheaf_group_get_threads(group.raw(), 1, all.as_mut_ptr(), 4, &mut count)).unwrap();
        call!(simsheaf_group_get_threads(group.raw(), 1, cut.as_mut_ptr(), 2, &mut count)).unwrap();
    });
    ids[..3].sort();
    assert_eq!((count, all, cut), (3, [ids[0], ids[1], ids[2], 0], [ids[0], ids[1], 0, 0]));
    assert!(!ids.contains(&simsheaf_thread_id()) && !ids.contains(&0));
}

fn balance_and_summary(target: &Target) {
    let group = Group::open(target, 2);
    assert_eq!(spread(&group), (0, 0, 0, 1.0));
    with_threads_on(&group, &[1, 1], || assert_eq!(spread(&group), (2, 0, 2, 0.0)));
    with_threads_on(&group, &[0, 1], || assert_eq!(spread(&group), (2, 1, 1, 1.0)));
    with_threads_on(&group, &[0, 1, 1, 1, 1], || {
        assert_eq!(spread(&group), (5, 1, 4, 0.25));
        let device = format!("{}, {}", target.backend.name, field(&group.accelerator().device().name));
        let expected =
            format!("member 0 ({device}): 1 thread\nmember 1 ({device}): 4 threads\n5 threads, balance 0.25\n");
        for (capacity, shown) in [(1024, &expected[..]), (7, "member")] {
            let (mut space, mut length) = ([1; 1024], 0);
            call!(simsheaf_group_get_affinity_summary(group.raw(), space.as_mut_ptr(), capacity, &mut length)).unwrap();
            assert_eq!((field(&space).as_str(), length), (shown, expected.len() as u64));
        }
    });
}

fn bad_arguments(target: &Target) {
    let (group, mut count) = (Group::open(target, 2), 0);
    group.pin(1).unwrap();
    for member in [2, SIMSHEAF_NO_MEMBER] {
        let words = ["member", &member.to_string()];
        invalid(group.pin(member), &words);
        invalid(group.push_pin(member), &words);
        invalid(call!(simsheaf_group_get_threads(group.raw(), member, null_mut(), 0, &mut count)), &words);
    }
    invalid(group.pop_pin(), &["no scoped pin"]);
    invalid(call!(simsheaf_group_get_threads(group.raw(), 1, null_mut(), 1, &mut count)), &["ids", "NULL"]);
    invalid(call!(simsheaf_group_get_pin(group.raw(), null_mut())), &["member", "NULL"]);
    invalid(call!(simsheaf_group_get_affinity_summary(group.raw(), null_mut(), 1, null_mut())), &["text", "NULL"]);
    assert_eq!(group.pinned(), Some(1));
}
