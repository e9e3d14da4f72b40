//! Copies between a group's members: two of the target's backend, and the target with each other kind, each way.

use std::ptr::null_mut;

use simsheaf::ffi::*;

use crate::support::abi::{Accelerator, Buffer, Handle, Outcome, call, defaults, invalid};
use crate::support::group::Group;
use crate::support::random::Random;
use crate::support::sync::{Fence, FencePool};
use crate::support::target::{BACKENDS, Target};

cases!("transfer":
    random_ranges, large_copy, in_stream_order, both_ways_at_once, within_one_member, outlives_its_handles,
    statistics, bad_arguments,
);

type Stream = Handle<simsheaf_stream>;

/// A group, with a buffer on each of two members.
struct Route {
    group: Group,
    members: [Accelerator; 2],
    source: Buffer,
    target: Buffer,
}

impl Route {
    fn all(target: &Target, bytes: usize) -> impl Iterator<Item = Self> {
        let both_ways = |other: Target| [[target.clone(), other.clone()], [other, target.clone()]];
        let pairs: Vec<_> = partners(target).into_iter().flat_map(both_ways).collect();
        [[target.clone(), target.clone()]].into_iter().chain(pairs).map(move |pair| {
            let members = pair.map(|member| member.open());
            let [source, target] = members.each_ref().map(|member| member.buffer(bytes as u64).unwrap());
            Self { group: Group::of(&members.each_ref()).unwrap(), members, source, target }
        })
    }

    fn streams(&self) -> [Stream; 2] {
        self.members.each_ref().map(stream)
    }

    /// No stream, the source's and the target's.
    fn ways(&self) -> [Option<Stream>; 3] {
        let [source, target] = self.streams();
        [None, Some(source), Some(target)]
    }

    fn transfer(&self, from: usize, bytes: usize, to: usize, launch: &simsheaf_launch) -> Outcome {
        transfer(&self.group, (&self.source, from), bytes, (&self.target, to), launch)
    }
}

/// What a GPU is paired with: each backend after its own that is present. wgpu's kernel sets open an adapter apart, so
/// one stands in for a second GPU.
fn partners(target: &Target) -> Vec<Target> {
    let later = BACKENDS.iter().skip_while(|backend| backend.number != target.backend.number).skip(1);
    let mut partners: Vec<_> = later.map(|backend| Target { backend, kernels: None, ..target.clone() }).collect();
    partners.retain(|partner| partner.try_open(|_| {}).is_ok());
    if target.backend.number == SIMSHEAF_BACKEND_WGPU {
        let other_set = if target.forced { "native" } else { "plain" };
        partners.push(Target { kernels: Some(other_set.into()), ..target.clone() });
    }
    partners
}

fn transfer(
    group: &Group,
    from: (&Buffer, usize),
    bytes: usize,
    to: (&Buffer, usize),
    how: &simsheaf_launch,
) -> Outcome {
    call!(simsheaf_group_transfer(group.raw(), from.0.raw(), from.1 as u64, bytes as u64, to.0.raw(), to.1 as u64, how))
}

fn stream(accelerator: &Accelerator) -> Stream {
    Handle::new(simsheaf_stream_destroy, |out| call!(simsheaf_stream_create(accelerator.raw(), out))).unwrap()
}

fn launch(stream: Option<&Stream>, fence: Option<&Fence>) -> simsheaf_launch {
    let (stream, fence) = (stream.map_or(null_mut(), Stream::raw), fence.map_or(null_mut(), Fence::raw));
    simsheaf_launch { stream, fence, ..defaults(simsheaf_launch_init) }
}

fn noise(random: &mut Random, len: usize) -> Vec<u8> {
    (0..len.div_ceil(8)).flat_map(|_| random.bits().to_le_bytes()).take(len).collect()
}

/// The download is on no stream, so only the fence orders it after the transfer.
fn random_ranges(target: &Target) {
    const LEN: usize = 1_200_007;
    let (mut random, fence) = (target.random(), FencePool::open().acquire());
    for route in Route::all(target, LEN) {
        let (bytes, mut model, ways) = (noise(&mut random, LEN), vec![0; LEN], route.ways());
        route.source.upload(0, &bytes).unwrap();
        for (step, stream) in ways.iter().cycle().take(36).enumerate() {
            let len = random.below([1, 100, 5_000, LEN][step % 4]);
            let [from, to] = [(); 2].map(|()| random.below(LEN - len + 1));
            route.transfer(from, len, to, &launch(stream.as_ref(), Some(&fence))).unwrap();
            fence.wait(SIMSHEAF_FOREVER).unwrap();
            model[to..][..len].copy_from_slice(&bytes[from..][..len]);
            assert!(route.target.download(0, LEN).unwrap() == model, "step {step}");
        }
        assert!(route.source.download(0, LEN).unwrap() == bytes);
    }
}

/// Longer than the staging memory, so its parts are used again.
fn large_copy(target: &Target) {
    const LEN: usize = (70 << 20) + 5;
    let (bytes, fence) = (noise(&mut target.random(), LEN + 3), FencePool::open().acquire());
    for route in Route::all(target, LEN + 3) {
        route.source.upload(0, &bytes).unwrap();
        for (from, stream) in route.ways().iter().enumerate() {
            route.transfer(from, LEN, 3, &launch(stream.as_ref(), Some(&fence))).unwrap();
            fence.wait(SIMSHEAF_FOREVER).unwrap();
            assert!(route.target.download(3, LEN).unwrap() == bytes[from..][..LEN], "way {from}");
        }
    }
}

/// On the source's stream each round overwrites what the one before must have read; on the target's, what it wrote.
fn in_stream_order(target: &Target) {
    const LEN: usize = 300_000;
    const ROUNDS: usize = 8;
    let bytes = noise(&mut target.random(), ROUNDS * LEN);
    for route in Route::all(target, ROUNDS * LEN) {
        let mut seen = vec![0; ROUNDS * LEN];
        let streams = route.streams();
        let [on_source, on_target] = streams.each_ref().map(|stream| launch(Some(stream), None));
        for (round, part) in bytes.chunks(LEN).enumerate() {
            call!(simsheaf_buffer_upload(route.source.raw(), 0, LEN as u64, part.as_ptr().cast(), &on_source)).unwrap();
            route.transfer(0, LEN, round * LEN, &on_source).unwrap();
        }
        call!(simsheaf_stream_synchronize(streams[0].raw(), SIMSHEAF_FOREVER)).unwrap();
        assert!(route.target.download(0, ROUNDS * LEN).unwrap() == bytes);

        route.source.upload(0, &bytes).unwrap();
        for (round, part) in seen.chunks_mut(LEN).enumerate() {
            route.transfer(round * LEN, LEN, 0, &on_target).unwrap();
            let place = part.as_mut_ptr().cast();
            call!(simsheaf_buffer_download(route.target.raw(), 0, LEN as u64, place, &on_target)).unwrap();
        }
        call!(simsheaf_stream_synchronize(streams[1].raw(), SIMSHEAF_FOREVER)).unwrap();
        assert!(seen == bytes);
    }
}

fn both_ways_at_once(target: &Target) {
    const HALF: usize = 2_000_000;
    let (mut random, fences) = (target.random(), FencePool::open());
    for route in Route::all(target, 2 * HALF) {
        let (buffers, streams) = ([&route.source, &route.target], route.streams());
        let halves = buffers.map(|buffer| {
            let bytes = noise(&mut random, HALF);
            buffer.upload(0, &bytes).map(|()| bytes).unwrap()
        });
        let pending = [0, 1].map(|side| {
            let fence = fences.acquire();
            let how = launch(Some(&streams[side]), Some(&fence));
            transfer(&route.group, (buffers[side], 0), HALF, (buffers[1 - side], HALF), &how).map(|()| fence).unwrap()
        });
        for side in 0..2 {
            pending[side].wait(SIMSHEAF_FOREVER).unwrap();
            assert!(buffers[1 - side].download(HALF as u64, HALF).unwrap() == halves[side], "from member {side}");
        }
    }
}

fn within_one_member(target: &Target) {
    let group = Group::open(target, 1);
    let buffer = group.accelerator().buffer(6).unwrap();
    buffer.upload(0, &[1, 2, 3]).unwrap();
    transfer(&group, (&buffer, 0), 3, (&buffer, 3), &launch(None, None)).unwrap();
    invalid(transfer(&group, (&buffer, 0), 3, (&buffer, 2), &launch(None, None)), &["overlap"]);
    assert_eq!(buffer.download(0, 6).unwrap(), [1, 2, 3, 1, 2, 3]);
}

fn outlives_its_handles(target: &Target) {
    const LEN: usize = 4 << 20;
    let (bytes, fence) = (noise(&mut target.random(), LEN), FencePool::open().acquire());
    for side in 0..2 {
        for route in Route::all(target, LEN) {
            let stream = stream(&route.members[side]);
            route.source.upload(0, &bytes).unwrap();
            route.transfer(0, LEN, 0, &launch(Some(&stream), Some(&fence))).unwrap();
            drop((route.group, route.members, route.source));
            fence.wait(SIMSHEAF_FOREVER).unwrap();
            assert!(route.target.download(0, LEN).unwrap() == bytes, "on the stream of member {side}");
        }
    }
}

fn statistics(target: &Target) {
    const LEN: usize = 1 << 20;
    let fence = FencePool::open().acquire();
    for route in Route::all(target, LEN) {
        for (count, stream) in (1..).zip(route.ways()) {
            route.transfer(0, LEN, 0, &launch(stream.as_ref(), Some(&fence))).unwrap();
            fence.wait(SIMSHEAF_FOREVER).unwrap();
            let stats = route.group.stats();
            assert_eq!((stats.transfer_count, stats.transfer_bytes), (count, count * LEN as u64));
            let bandwidth = stats.transfer_bytes as f64 * 1e9 / stats.transfer_ns as f64;
            assert!((stats.bytes_per_second / bandwidth - 1.0).abs() < 1e-9, "{bandwidth}");
        }
        call!(simsheaf_group_reset_stats(route.group.raw())).unwrap();
        let stats = route.group.stats();
        assert_eq!(
            (stats.transfer_count, stats.transfer_bytes, stats.transfer_ns, stats.bytes_per_second),
            (0, 0, 0, 0.0)
        );
    }
}

fn bad_arguments(target: &Target) {
    let (outsider, fence) = (target.open(), FencePool::open().acquire());
    let foreign = outsider.buffer(100).unwrap();
    for route in Route::all(target, 100) {
        route.source.upload(0, &[7; 100]).unwrap();
        for stream in route.ways() {
            let how = launch(stream.as_ref(), Some(&fence));
            for offset in [93, 101, usize::MAX - 3] {
                invalid(route.transfer(offset, 8, 0, &how), &["source_offset", &offset.to_string()]);
                invalid(route.transfer(0, 8, offset, &how), &["target_offset", &offset.to_string()]);
            }
            invalid(
                transfer(&route.group, (&foreign, 0), 8, (&route.target, 0), &how),
                &["source", "outside the group"],
            );
            invalid(
                transfer(&route.group, (&route.source, 0), 8, (&foreign, 0), &how),
                &["target", "outside the group"],
            );
        }
        invalid(route.transfer(0, 8, 0, &launch(Some(&stream(&outsider)), Some(&fence))), &["launch.stream"]);
        invalid(fence.wait(0), &["never given"]);
        assert_eq!((route.target.download(0, 100).unwrap(), route.group.stats().transfer_count), (vec![0; 100], 0));
    }
}
