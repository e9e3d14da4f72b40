//! Device memory: creation, upload, download and copy.

use std::ptr::{null, null_mut};

use simsheaf::ffi::*;

use crate::support::abi::{call, invalid, refused};
use crate::support::random::Random;
use crate::support::target::Target;

cases!("buffer": starts_as_zeros, random_transfers, large_round_trip, ranges_are_checked, past_the_size_limit);

fn noise(random: &mut Random, len: usize) -> Vec<u8> {
    (0..len.div_ceil(8)).flat_map(|_| random.bits().to_le_bytes()).take(len).collect()
}

/// The second of each size may get the first one's memory back from the pool.
fn starts_as_zeros(target: &Target) {
    let accelerator = target.open();
    for len in [0, 1, 1, 255, 255, 4_099, 4_099, 1 << 20, 1 << 20] {
        let (buffer, mut size) = (accelerator.buffer(len as u64).unwrap(), u64::MAX);
        call!(simsheaf_buffer_get_size(buffer.raw(), &mut size)).unwrap();
        assert_eq!(size, len as u64);
        assert!(buffer.download(0, len).unwrap() == vec![0; len], "{len} bytes");
        buffer.upload(0, &vec![0xff; len]).unwrap();
    }
}

fn random_transfers(target: &Target) {
    const LEN: usize = 1_500_003;
    let (accelerator, mut random) = (target.open(), target.random());
    let buffers = [(); 2].map(|()| accelerator.buffer(LEN as u64).unwrap());
    let mut models = [vec![0; LEN], vec![0; LEN]];
    for step in 0..80 {
        let longest = random.pick(&[2, 100, 5_000, LEN]);
        let len = random.below(longest);
        let [(source, from), (sink, to)] = [(); 2].map(|()| (random.below(2), random.below(LEN - len + 1)));
        let bytes = noise(&mut random, len);
        buffers[source].upload(from as u64, &bytes).unwrap();
        models[source][from..][..len].copy_from_slice(&bytes);
        let copied = buffers[source].copy(from as u64, len as u64, &buffers[sink], to as u64);
        if source == sink && from.abs_diff(to) < len {
            invalid(copied, &["overlap"]);
        } else {
            copied.unwrap();
            models[sink][to..][..len].copy_from_slice(&bytes);
        }
        assert!(buffers[sink].download(to as u64, len).unwrap() == models[sink][to..][..len], "step {step}");
    }
    assert!(buffers.map(|buffer| buffer.download(0, LEN).unwrap()) == models);
}

fn large_round_trip(target: &Target) {
    let bytes = noise(&mut target.random(), (70 << 20) + 5);
    let buffer = target.open().buffer(bytes.len() as u64 + 3).unwrap();
    buffer.upload(3, &bytes).unwrap();
    assert!(buffer.download(3, bytes.len()).unwrap() == bytes);
}

fn ranges_are_checked(target: &Target) {
    let accelerator = target.open();
    let (buffer, other) = (accelerator.buffer(100).unwrap(), accelerator.buffer(100).unwrap());
    other.upload(0, &[7; 100]).unwrap();
    for offset in [93, 100, 101, u64::MAX - 3] {
        let number = offset.to_string();
        invalid(buffer.upload(offset, &[1; 8]), &["offset", &number, "100"]);
        invalid(buffer.download(offset, 8), &["offset", &number, "100"]);
        invalid(other.copy(offset, 8, &buffer, 0), &["source_offset", &number]);
        invalid(other.copy(0, 8, &buffer, offset), &["target_offset", &number]);
    }
    invalid(other.copy(1, u64::MAX, &buffer, 1), &["bytes"]);
    invalid(call!(simsheaf_buffer_upload(buffer.raw(), 0, 8, null(), null())), &["data", "NULL"]);
    invalid(call!(simsheaf_buffer_download(buffer.raw(), 0, 8, null_mut(), null())), &["data", "NULL"]);
    invalid(other.copy(0, 8, &target.open().buffer(8).unwrap(), 0), &["accelerator"]);
    call!(simsheaf_buffer_upload(buffer.raw(), 100, 0, null(), null())).unwrap();
    assert_eq!(buffer.download(0, 100).unwrap(), [0; 100]);
}

fn past_the_size_limit(target: &Target) {
    let accelerator = target.open_with(|options| options.max_buffer_bytes = 1 << 20);
    accelerator.buffer(1 << 20).unwrap();
    refused(accelerator.buffer((1 << 20) + 1), SIMSHEAF_ERROR_LIMIT, &["max_buffer_bytes"]);
    for bytes in [1 << 60, u64::MAX] {
        refused(target.open().buffer(bytes), SIMSHEAF_ERROR_LIMIT, &[&bytes.to_string()]);
    }
}
