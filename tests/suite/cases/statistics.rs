//! An accelerator's counters, and the calls that reset them, trim its pool and warm it up.

use simsheaf::ffi::*;

use crate::support::abi::{Accelerator, call, host, invalid};
use crate::support::fenced::{Fenced, Layout};
use crate::support::sample::{DIM, K, QUERIES, Sample};
use crate::support::sheaf::{Family, Sheaf};
use crate::support::target::Target;

cases!("statistics": transfers_are_counted, computes_are_counted, reset, trim, warm_up);

const MIB: u64 = 1 << 20;

/// Computes and transfers, then bytes up, down and across.
fn counts(accelerator: &Accelerator) -> [u64; 5] {
    let stats = accelerator.stats();
    assert_eq!([stats.compute_ns > 0, stats.transfer_ns > 0], [stats.compute_count > 0, stats.transfer_count > 0]);
    [stats.compute_count, stats.transfer_count, stats.bytes_uploaded, stats.bytes_downloaded, stats.bytes_copied]
}

fn reset_stats(accelerator: &Accelerator) {
    call!(simsheaf_accelerator_reset_stats(accelerator.raw())).unwrap();
}

fn transfers_are_counted(target: &Target) {
    let (accelerator, values) = (target.open(), [1.0f32; 250]);
    let [first, second] = [(); 2].map(|()| accelerator.buffer(1_000).unwrap());
    first.upload(0, &[1; 1_000]).and(first.copy(0, 300, &second, 0)).and(second.download(0, 20)).unwrap();
    invalid(first.upload(1, &[1; 1_000]), &["offset"]);
    assert_eq!(counts(&accelerator), [0, 3, 1_000, 20, 300]);

    reset_stats(&accelerator);
    let (output, stream) = (Fenced::<f32>::output(1, 5, Layout::default()), accelerator.stream());
    stream.queue().upload(&host(&values, 1), &first).unwrap();
    stream.queue().copy(&first, 300, &second).unwrap();
    stream.queue().download(&second, &output.raw).unwrap();
    stream.finish();
    assert_eq!(counts(&accelerator), [0, 3, 1_000, 20, 300]);
}

fn computes_are_counted(target: &Target) {
    let accelerator = target.open();
    let (sample, streams) = (Sample::new(target, &accelerator), [(); 3].map(|()| accelerator.stream()));
    let graph = accelerator.graph(&Sheaf::random(&mut target.random(), &[Family::new([None; 2], 4, 10)])).unwrap();
    graph.total();
    assert_eq!(counts(&accelerator)[..2], [3, 0]);

    reset_stats(&accelerator);
    sample.index.search(&sample.queries, K);
    let results = streams.each_ref().map(|stream| sample.search(stream.queue()));
    accelerator.synchronize(SIMSHEAF_FOREVER).unwrap();
    results.iter().for_each(|results| sample.check(results));
    let [computes, transfers, up, down, _] = counts(&accelerator);
    assert_eq!([computes, transfers], [4, 0]);
    if accelerator.device().features & SIMSHEAF_FEATURE_HOST_MEMORY == 0 {
        assert_eq!([up, down], [4 * DIM, 12 * K].map(|width| (4 * QUERIES * width) as u64));
    }
}

fn reset(target: &Target) {
    let accelerator = target.open();
    let _sample = Sample::new(target, &accelerator);
    accelerator.buffer(8 * MIB).unwrap().upload(0, &[1]).unwrap();
    let before = accelerator.stats();
    assert!(before.memory_peak >= before.memory_in_use + 8 * MIB);
    reset_stats(&accelerator);
    let after = accelerator.stats();
    assert_eq!(counts(&accelerator), [0; 5]);
    assert_eq!(
        [after.memory_in_use, after.memory_peak, after.memory_pooled],
        [before.memory_in_use, before.memory_in_use, before.memory_pooled]
    );
}

fn trim(target: &Target) {
    let accelerator = target.open();
    let kept = accelerator.buffer(MIB).unwrap();
    kept.upload(0, &[7; 9]).unwrap();
    drop([(); 4].map(|()| accelerator.buffer(MIB).unwrap()));
    for (keep, pooled) in [(u64::MAX, 4 * MIB), (3 * MIB - 1, 2 * MIB), (0, 0)] {
        call!(simsheaf_accelerator_trim(accelerator.raw(), keep)).unwrap();
        let stats = accelerator.stats();
        assert_eq!([stats.memory_pooled, stats.memory_in_use], [pooled, MIB]);
    }
    assert_eq!(kept.download(0, 9).unwrap(), [7; 9]);
}

fn warm_up(target: &Target) {
    let accelerator = target.open();
    (0..2).try_for_each(|_| call!(simsheaf_accelerator_warm_up(accelerator.raw()))).unwrap();
    assert_eq!((counts(&accelerator), accelerator.stats().memory_in_use), ([0; 5], 0));
    let sample = Sample::new(target, &accelerator);
    sample.index.search(&sample.queries, K).assert_is(&sample.expected, ());
}
