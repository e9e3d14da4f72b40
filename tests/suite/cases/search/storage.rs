//! Indexes that store their rows as f16, and the presets.

use std::ptr::{null, null_mut};

use simsheaf::ffi::*;

use crate::support::abi::{Accelerator, call, host, invalid, refused};
use crate::support::fenced::{Fenced, Layout};
use crate::support::index::Index;
use crate::support::random::Distribution::*;
use crate::support::search_reference::Metric::{Dot, L2, SqL2};
use crate::support::search_reference::{METRICS, Metric};
use crate::support::target::Target;
use crate::support::typed::Type::F16;

cases!("storage":
    sums_pass_the_range_of_f16, every_value_and_tie, overflow_is_refused, each_kind_of_data, every_dimension,
    split_adds, several_segments, any_layout, half_the_memory, screen_of_short_rows, bounded_scratch,
    the_accelerators_default, presets,
);

const MIB: u64 = 1 << 20;
const LARGEST: f32 = 65_504.0;

fn f16_index(accelerator: &Accelerator, metric: Metric, dim: usize, rows: &[f32]) -> Index {
    accelerator.typed_index(metric, dim, F16, rows)
}

/// The rows are rounded, and the queries are not.
#[track_caller]
fn check(index: &Index, metric: Metric, rows: &[f32], queries: &[f32], k: usize) {
    index.check(metric, &F16.rounded(rows), queries, k);
}

fn sums_pass_the_range_of_f16(target: &Target) {
    let accelerator = target.open();
    assert_eq!(f16_index(&accelerator, SqL2, 1, &[300.0]).search(&[0.0], 1).scores, [90_000.0]);
    assert_eq!(f16_index(&accelerator, L2, 1, &[0.0]).search(&[70_000.0], 1).scores, [70_000.0]);
}

fn every_value_and_tie(target: &Target) {
    let (mut rows, mut value) = (vec![LARGEST, 65_520f32.next_down(), f32::from_bits(1)], 0.0);
    while value < LARGEST {
        let tie = value + F16.spacing(value) / 2.0;
        rows.extend([value, tie.next_down(), tie, tie.next_up()]);
        value += F16.spacing(value);
    }
    rows.extend(rows.clone().iter().map(|value| -value));
    check(&f16_index(&target.open(), Dot, 1, &rows), Dot, &rows, &[1.0], rows.len());
}

fn overflow_is_refused(target: &Target) {
    let accelerator = target.open_with(|options| options.max_buffer_bytes = MIB);
    let empty = f16_index(&accelerator, L2, 1, &[]);
    invalid(empty.add(&host(&[70_000f32], 1)), &["row 0 ", "F16"]);
    assert_eq!((empty.info().count, empty.info().memory_bytes), (0, 0));

    let (dim, rows) = (21, target.random().gaussians(60_000 * 21));
    let (kept, queries) = (&rows[..500 * dim], &rows[59_998 * dim..]);
    let index = f16_index(&accelerator, L2, dim, kept);
    let before = index.info().memory_bytes;
    for (row, column, value) in
        [(0, 0, 65_520.0), (13_000, 7, -70_000.0), (30_000, 1, f32::NAN), (9, 2, f32::INFINITY), (59_999, 20, f32::MAX)]
    {
        let mut spoilt = rows.clone();
        (spoilt[rows.len() - 1], spoilt[row * dim + column]) = (1e5, value);
        invalid(index.add(&host(&spoilt, dim)), &[&format!("row {row} "), &format!("column {column};")]);
        assert_eq!((index.info().count, index.info().memory_bytes), (500, before));
        check(&index, L2, kept, queries, 5);
    }
}

fn each_kind_of_data(target: &Target) {
    let (accelerator, mut random, dim) = (target.open(), target.random(), 36);
    for distribution in [Gaussian, Clustered, Offset, HeavyTailed, Duplicated, Integers, MixedRows, MixedValues] {
        let mut rows = random.rows(distribution, 10_005, dim);
        rows.iter_mut().for_each(|value| *value = value.clamp(-LARGEST, LARGEST));
        let queries = rows.split_off(10_000 * dim);
        for metric in METRICS {
            check(&f16_index(&accelerator, metric, dim, &rows), metric, &rows, &queries, 10);
        }
    }
}

fn every_dimension(target: &Target) {
    let (accelerator, values) = (target.open(), target.random().gaussians(400_000));
    for dim in (1..=35).chain([63, 64, 65, 100, 127, 128, 129, 132, 260, 769, 4097]) {
        let (queries, rows) = values[..(values.len() / dim).min(2_600) * dim].split_at(3 * dim);
        for metric in METRICS {
            check(&f16_index(&accelerator, metric, dim, rows), metric, rows, queries, 5);
        }
    }
}

fn split_adds(target: &Target) {
    let (accelerator, dim, values) = (target.open(), 19, target.random().gaussians(9_003 * 19));
    let (queries, rows) = values.split_at(3 * dim);
    for metric in METRICS {
        let index = f16_index(&accelerator, metric, dim, &[]);
        for range in [0, 1, 2, 3, 4, 127, 128, 129, 1_000, 1_001, 1_002, 9_000].windows(2) {
            index.add(&host(&rows[range[0] * dim..range[1] * dim], dim)).unwrap();
            check(&index, metric, &rows[..range[1] * dim], queries, 10);
        }
    }
}

fn several_segments(target: &Target) {
    let accelerator = target.open_with(|options| options.max_buffer_bytes = MIB);
    for (count, dim) in [(30_000, 47), (2_000, 700)] {
        let values = target.random().gaussians((count + 3) * dim);
        let (queries, rows) = values.split_at(3 * dim);
        for metric in METRICS {
            let index = f16_index(&accelerator, metric, dim, &rows[..count / 3 * dim]);
            index.add(&host(&rows[count / 3 * dim..], dim)).unwrap();
            check(&index, metric, rows, queries, 10);
        }
    }
}

fn any_layout(target: &Target) {
    let (accelerator, dim) = (target.open_with(|options| options.max_buffer_bytes = 2 * MIB), 13);
    let rows = target.random().gaussians(3_000 * dim);
    for layout in Layout::all(&accelerator) {
        let (fenced, index) = (Fenced::input(&rows, dim, layout), f16_index(&accelerator, L2, dim, &[]));
        index.add(&fenced.raw).unwrap();
        assert!(fenced.read() == rows, "the rows were changed");
        check(&index, L2, &rows, &rows[2_998 * dim..], 7);
    }
}

fn half_the_memory(target: &Target) {
    let (accelerator, rows) = (target.open(), target.random().uniforms(8_192 * 128));
    let bytes = |storage, screen| {
        let index = accelerator.index_with(Dot, 128, storage, screen, &[]);
        index.add(&host(&rows, 128)).unwrap();
        index.info().memory_bytes
    };
    let (f32, f16) = (SIMSHEAF_DTYPE_F32, SIMSHEAF_DTYPE_F16);
    assert_eq!([bytes(f32, SIMSHEAF_SCREEN_NONE), bytes(f16, SIMSHEAF_SCREEN_NONE)], [4 * MIB, 2 * MIB]);
    assert_eq!(bytes(f32, SIMSHEAF_SCREEN_INT8) - bytes(f16, SIMSHEAF_SCREEN_INT8), 2 * MIB);
}

/// Between them the dimensions leave each number of runs in the last chunk of a CUDA screen, after none and after one.
fn screen_of_short_rows(target: &Target) {
    let (accelerator, count) = (target.open(), 4_096);
    let align = if target.backend.number == SIMSHEAF_BACKEND_CUDA { 16 } else { 4 };
    for dim in [3usize, 17, 48, 50, 65, 96, 100, 113] {
        let rows = target.random().uniforms(count * dim);
        let index = accelerator.screened_index(L2, dim, SIMSHEAF_SCREEN_INT8, &rows);
        let screen = index.info().memory_bytes as usize - size_of_val(&rows[..]);
        assert_eq!(screen / count, dim.next_multiple_of(align) + 16, "dim {dim}");
        // A few queries with a smaller k would skip the screen.
        for (queries, k) in [(3, 129), (130, 5)] {
            index.check(L2, &rows, &rows[(count - queries) * dim..], k);
        }
    }
}

/// The rows are larger than the limit as they arrive, and unaligned, so that every backend has to copy them.
fn bounded_scratch(target: &Target) {
    let (accelerator, dim) = (target.open_with(|options| options.memory_limit = 7 * MIB), 128);
    let rows = target.random().uniforms(16_384 * dim);
    let fenced = Fenced::input(&rows, dim, Layout { device: None, offset: 1, gap: 3 });
    let [wide, narrow] = [SIMSHEAF_DTYPE_F32, SIMSHEAF_DTYPE_F16]
        .map(|storage| accelerator.index_with(L2, dim, storage, SIMSHEAF_SCREEN_NONE, &[]));
    refused(wide.add(&fenced.raw), SIMSHEAF_ERROR_OUT_OF_MEMORY, &["limit"]);
    narrow.add(&fenced.raw).unwrap();
    check(&narrow, L2, &rows, &rows[16_383 * dim..], 3);
}

fn the_accelerators_default(target: &Target) {
    let (f32, f16) = (SIMSHEAF_DTYPE_F32, SIMSHEAF_DTYPE_F16);
    assert_eq!(target.open().index(Dot, 1, &[]).info().storage, f32);
    let accelerator = target.open_with(|options| options.storage = f16);
    assert_eq!(accelerator.try_index(1, Dot as u32, null()).unwrap().info().storage, f16);
    for (asked, storage, score) in [(SIMSHEAF_STORAGE_AUTO, f16, 2048.0), (f32, f32, 2049.0)] {
        let index = accelerator.index_with(Dot, 1, asked, SIMSHEAF_SCREEN_AUTO, &[]);
        index.add(&host(&[2049f32], 1)).unwrap();
        assert_eq!((index.info().storage, index.search(&[1.0], 1).scores), (storage, vec![score]));
    }
}

fn presets(target: &Target) {
    let size = size_of::<simsheaf_accelerator_options>() as u64;
    for (preset, pool_bytes, storage) in [
        (SIMSHEAF_PRESET_DEFAULT, 512 * MIB, SIMSHEAF_DTYPE_F32),
        (SIMSHEAF_PRESET_PERFORMANCE, 1024 * MIB, SIMSHEAF_DTYPE_F32),
        (SIMSHEAF_PRESET_LOW_MEMORY, 256 * MIB, SIMSHEAF_DTYPE_F16),
    ] {
        let accelerator = target.open_with(|options| {
            options.stream_count = 0;
            call!(simsheaf_accelerator_options_preset(options, size, preset)).unwrap();
            options.backend = target.backend.number;
        });
        let mut options = target.options();
        call!(simsheaf_accelerator_get_options(accelerator.raw(), &mut options)).unwrap();
        assert_eq!((options.pool_bytes, options.storage), (pool_bytes, storage));
        assert_eq!(accelerator.index(Dot, 4, &[]).info().storage, storage);
    }

    let (mut options, preset) = (target.options(), SIMSHEAF_PRESET_LOW_MEMORY);
    invalid(call!(simsheaf_accelerator_options_preset(&mut options, size, 99)), &["preset", "99"]);
    invalid(call!(simsheaf_accelerator_options_preset(&mut options, 12, preset)), &["struct_size"]);
    invalid(call!(simsheaf_accelerator_options_preset(null_mut(), size, preset)), &["options", "NULL"]);
    let short = std::mem::offset_of!(simsheaf_accelerator_options, storage) as u64 / 8 * 8;
    call!(simsheaf_accelerator_options_preset(&mut options, short, preset)).unwrap();
    assert_eq!((options.struct_size, options.storage), (short, SIMSHEAF_DTYPE_F32));
}
