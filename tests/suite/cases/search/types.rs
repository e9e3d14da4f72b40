//! The types that rows and queries arrive in and are stored in.

use std::ptr::null;

use simsheaf::ffi::*;

use crate::support::abi::{defaults, host, invalid, refused};
use crate::support::fenced::Layout;
use crate::support::metric::Metric::*;
use crate::support::target::Target;
use crate::support::typed::Type::*;
use crate::support::typed::{INPUT_TYPES, STORED_TYPES};

cases!("types":
    any_input_into_any_storage, any_layout, whole_ranges, bf16_rounds_to_even, doubles_round_to_f32,
    values_that_do_not_fit, narrow_floats_that_are_not_finite, queries_are_not_rounded, bytes_do_not_wrap, bit_order,
    bits_meet_only_bits, bits_need_a_metric_that_counts, memory, the_accelerators_default,
);

fn any_input_into_any_storage(target: &Target) {
    let (accelerator, mut random) = (target.open(), target.random());
    for (input, storage) in INPUT_TYPES.into_iter().flat_map(|input| STORED_TYPES.map(|storage| (input, storage))) {
        let has_bits = input == Bits || storage == Bits;
        let (metric, levels) = if has_bits { (Hamming, 2) } else { (L2, 128) };
        for dim in [13, 24] {
            let rows: Vec<_> = (0..150 * dim).map(|_| random.below(levels) as f32).collect();
            let (index, queries) = (accelerator.typed_index(metric, dim, storage, &[]), &rows[147 * dim..]);
            for part in [&rows[..3 * dim], &rows[3 * dim..]] {
                index.add(&input.array(part, dim, Layout::default()).raw).unwrap();
            }
            let found = index.try_search(&input.array(queries, dim, Layout::default()).raw, 4, 0, Default::default());
            found.unwrap().assert_is(&metric.search(dim, &rows, queries, 4), (input, storage, dim));
        }
    }
}

fn any_layout(target: &Target) {
    let (accelerator, dim, values) = (target.open(), 11, target.random().gaussians(40 * 11));
    for (input, storage, metric) in
        [(F64, F32, Dot), (F16, F16, Dot), (BF16, F32, L1), (I8, I8, L2), (Bits, Bits, Jaccard)]
    {
        let rows = input.fitted(&values);
        let expected = metric.search(dim, &rows, &rows[..3 * dim], 5);
        for layout in Layout::all(&accelerator) {
            let index = accelerator.typed_index(metric, dim, storage, &[]);
            index.add(&input.array(&rows, dim, layout).raw).unwrap();
            let found = index.try_search(&input.array(&rows[..3 * dim], dim, layout).raw, 5, 0, Default::default());
            found.unwrap().assert_is(&expected, (input, layout.offset, layout.gap));
        }
    }
}

/// Values from each end of each type come through as they are, as input and as storage.
fn whole_ranges(target: &Target) {
    let accelerator = target.open();
    let floats = (-149..128).flat_map(|exponent| [1.0, -1.37].map(|value| (value * 2f64.powi(exponent)) as f32));
    let values: Vec<_> = (-128..256).map(|value| value as f32).chain(floats).collect();
    for narrow in [F16, BF16, I8, U8] {
        let rows = narrow.rounded(&values);
        for (input, storage) in [(narrow, F32), (F32, narrow)] {
            let index = accelerator.typed_index(Dot, 1, storage, &[]);
            index.add(&input.array(&rows, 1, Layout::default()).raw).unwrap();
            index.search(&[1.0], rows.len()).assert_is(&Dot.search(1, &rows, &[1.0], rows.len()), (input, storage));
        }
    }
}

fn bf16_rounds_to_even(target: &Target) {
    let around_ties = |upper: u32| [0x7fff, 0x8000, 0x8001].map(|lower| f32::from_bits(upper << 16 | lower));
    let mut rows: Vec<_> = (0..0x7f7f).step_by(37).flat_map(around_ties).chain([f32::from_bits(0x7f7f_7fff)]).collect();
    rows.extend(rows.clone().iter().map(|value| -value));
    target.open().typed_index(Dot, 1, BF16, &rows).check(Dot, &BF16.rounded(&rows), &[1.0], rows.len());
}

fn doubles_round_to_f32(target: &Target) {
    let (index, half_ulp) = (target.open().index(Dot, 1, &[]), 2f64.powi(-24));
    let rows = [1e38, 1.0 + 3.0 * half_ulp, 1.0 + 1.000_001 * half_ulp, 1.0 + half_ulp, 0.1, 1e-40, 1e-300, -1e-45];
    index.add(&host(&rows, 1)).unwrap();
    invalid(index.add(&host(&[0.0, 3.5e38], 1)), &["row 1 ", "F32"]);
    let found = index.try_search(&host(&[1.0 + half_ulp, 1e39, f64::NAN], 1), 8, 0, Default::default()).unwrap();
    assert_eq!(found.scores[..8], rows.map(|value| value as f32));
    assert_eq!(found.ids[8..], [-1; 16]);
}

/// The add takes several pieces and segments, and the first fault is the one named.
fn values_that_do_not_fit(target: &Target) {
    let (accelerator, dim) = (target.open_with(|options| options.max_buffer_bytes = 1 << 20), 19);
    let rows = Bits.rounded(&target.random().gaussians(30_000 * dim));
    for (input, storage, faults) in [
        (F32, BF16, &[f32::from_bits(0x7f7f_8000), f32::MIN][..]),
        (BF16, F16, &[65_536.0]),
        (F32, I8, &[128.0, -129.0, 0.5, f32::NAN, 1e30]),
        (F64, U8, &[256.0, -1.0, 254.99998]),
        (U8, I8, &[128.0]),
        (I8, U8, &[-1.0]),
        (F32, Bits, &[2.0, -1.0, 1e-30]),
    ] {
        let (kept, name) = (&rows[..50 * dim], format!("{storage:?}").to_uppercase());
        let index = accelerator.typed_index(Hamming, dim, storage, kept);
        let before = index.info().memory_bytes;
        for (&fault, (row, column)) in faults.iter().zip([(29_000, 18), (0, 0), (14_000, 5)].into_iter().cycle()) {
            let mut spoilt = rows.clone();
            (spoilt[rows.len() - 1], spoilt[row * dim + column]) = (fault, fault);
            let outcome = index.add(&input.array(&spoilt, dim, Layout::default()).raw);
            invalid(outcome, &[&format!("row {row} "), &format!("column {column};"), &name]);
        }
        assert_eq!((index.info().count, index.info().memory_bytes), (50, before));
        index.check(Hamming, kept, &rows[..dim], 3);
    }
}

fn narrow_floats_that_are_not_finite(target: &Target) {
    let accelerator = target.open();
    for (input, storage) in [(F16, F16), (F16, F32), (BF16, BF16), (BF16, F32)] {
        let index = accelerator.typed_index(L2, 2, storage, &[1.0, 2.0]);
        for fault in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            let vectors = input.array(&[1.0, 2.0, 3.0, fault], 2, Layout::default());
            invalid(index.add(&vectors.raw), &["row 1 ", "column 1;"]);
            assert_eq!(index.try_search(&vectors.raw, 1, 0, Default::default()).unwrap().ids, [0, -1]);
        }
    }
}

fn queries_are_not_rounded(target: &Target) {
    for storage in [BF16, I8, U8] {
        assert_eq!(target.open().typed_index(L1, 1, storage, &[3.0]).search(&[-1000.25], 1).scores, [1003.25]);
    }
}

fn bytes_do_not_wrap(target: &Target) {
    let (index, row) = (target.open().typed_index(Dot, 40_000, U8, &[]), vec![255u8; 40_000]);
    index.add(&host(&row, 40_000)).unwrap();
    assert_eq!(index.try_search(&host(&row, 40_000), 1, 0, Default::default()).unwrap().scores, [2_600_999_936.0]);
}

fn bit_order(target: &Target) {
    let (index, bytes) = (target.open().typed_index(Hamming, 10, Bits, &[]), [0b1100_0000u8, 0b0111_1111]);
    index.add(&simsheaf_array { dtype: SIMSHEAF_DTYPE_BITS, cols: 10, ..host(&bytes, 2) }).unwrap();
    assert_eq!(index.search(&[1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0], 1).scores, [0.0]);
    let narrow = simsheaf_array { dtype: SIMSHEAF_DTYPE_BITS, cols: 10, row_stride: 1, ..host(&[0u8; 4], 2) };
    invalid(index.add(&narrow), &["row_stride", "2 bytes"]);
}

fn bits_meet_only_bits(target: &Target) {
    let index = target.open().typed_index(Jaccard, 2, Bits, &[1.0, 0.0].repeat(200));
    for flags in [0, SIMSHEAF_SEARCH_EXACT_SCAN] {
        assert_eq!(index.search_with(&[2.0, 0.0, 1.0, -0.0, 0.5, 0.0, -1.0, 0.0], 1, flags).ids, [-1, 0, -1, -1]);
    }
}

fn bits_need_a_metric_that_counts(target: &Target) {
    let accelerator = target.open();
    let options = simsheaf_index_options { storage: SIMSHEAF_DTYPE_BITS, ..defaults(simsheaf_index_options_init) };
    invalid(accelerator.try_index(8, Cosine as u32, &options), &["options.storage", "BITS", "cosine"]);
    let (index, bits) = (accelerator.index(L1, 8, &[]), Bits.array(&[1.0; 8], 8, Layout::default()));
    invalid(index.add(&bits.raw), &["rows.dtype", "BITS", "l1"]);
    invalid(index.try_search(&bits.raw, 1, 0, Default::default()), &["queries.dtype", "BITS"]);
}

fn memory(target: &Target) {
    let (accelerator, rows) = (target.open(), vec![1.0; 1024 * 128]);
    for (storage, kib) in STORED_TYPES.into_iter().zip([512, 256, 256, 128, 128, 16]) {
        let info = accelerator.typed_index(Hamming, 128, storage, &rows).info();
        assert_eq!((info.storage, info.memory_bytes), (storage as u32, kib << 10));
    }
}

fn the_accelerators_default(target: &Target) {
    let accelerator = target.open_with(|options| options.storage = BF16 as u32);
    assert_eq!(accelerator.try_index(1, Dot as u32, null()).unwrap().info().storage, BF16 as u32);
    for storage in [I8, U8, Bits, F64] {
        let outcome = target.try_open(|options| options.storage = storage as u32);
        refused(outcome, SIMSHEAF_ERROR_UNSUPPORTED, &["options.storage", "BF16"]);
    }
}
