//! DLPack tensors, in and out.

use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use simsheaf::ffi::{
    SIMSHEAF_ACCESS_READ as READ, SIMSHEAF_ACCESS_READ_WRITE as WRITE, SIMSHEAF_DLPACK_LEGACY as LEGACY,
    SIMSHEAF_DLPACK_PLAIN as PLAIN, SIMSHEAF_DLPACK_VERSIONED as VERSIONED, SIMSHEAF_ERROR_UNSUPPORTED as UNSUPPORTED,
    *,
};

use crate::support::abi::{Accelerator, Outcome, call, defaults, host, invalid, refused};
use crate::support::dlpack::{CPU, Produced, READ_ONLY, Received, Tensor, Versioned};
use crate::support::fenced::{Fenced, Layout};
use crate::support::hold::Hold;
use crate::support::sync::FencePool;
use crate::support::target::{Target, skip};

cases!("dlpack": layouts, layouts_refused, types, devices, versions_and_flags, arrays_out, buffers_out,
    buffers_own_their_tensors, queued_work_keeps_the_tensor, a_deleter_calls_back_in, a_deleter_stops_a_resident,
    read_only_buffers, shared_memory_overlaps);

fn counting() -> Vec<f32> {
    (0..64).map(|value| value as f32).collect()
}

fn dots(accelerator: &Accelerator, queries: &simsheaf_array, rows: &simsheaf_array, to: &simsheaf_array) -> Outcome {
    call!(simsheaf_similarity(accelerator.raw(), queries, rows, SIMSHEAF_METRIC_DOT, null(), to, null()))
}

/// The values that the library finds in `array`, row by row: its products with the unit vectors.
fn values_of(accelerator: &Accelerator, array: &simsheaf_array) -> Vec<f32> {
    let cols = array.cols as usize;
    let units: Vec<f32> = (0..cols * cols).map(|place| f32::from(place % (cols + 1) == 0)).collect();
    let mut found = vec![f32::NAN; array.rows as usize * cols];
    let output = simsheaf_array { data: found.as_mut_ptr().cast(), ..host(&found, cols) };
    dots(accelerator, array, &host(&units, cols), &output).unwrap();
    found.iter().map(|value| value.round()).collect()
}

fn view(accelerator: &Accelerator, tensor: Tensor) -> Outcome<simsheaf_array> {
    accelerator.view((&raw const tensor).cast(), PLAIN, READ)
}

/// An accelerator whose memory DLPack can name, and 8 x 8 counting values there, as another library's tensor.
fn on_device(target: &Target) -> (Accelerator, Received, Produced) {
    if target.backend.number == SIMSHEAF_BACKEND_WGPU {
        skip("wgpu's memory cannot be shared");
    }
    let accelerator = target.open();
    let buffer = accelerator.buffer(256).unwrap();
    buffer.upload(0, bytemuck::cast_slice(&counting())).unwrap();
    let memory = accelerator.export(&buffer.floats(8, 8), VERSIONED, WRITE).unwrap();
    let produced = Produced::new(memory.tensor());
    (accelerator, memory, produced)
}

fn layouts(target: &Target) {
    let (accelerator, values) = (target.open(), counting());
    let of = |shape, strides| Tensor::of(&values, shape, strides);
    let tensors: [(Tensor, u64, &[u8]); 11] = [
        (of(&[2, 3], &[]), 3, &[0, 1, 2, 3, 4, 5]),
        (of(&[2, 3], &[3, 1]), 3, &[0, 1, 2, 3, 4, 5]),
        (Tensor { byte_offset: 8, ..of(&[2, 3], &[10, 1]) }, 3, &[2, 3, 4, 12, 13, 14]),
        (of(&[3], &[1]), 3, &[0, 1, 2]),
        (of(&[3], &[7]), 1, &[0, 7, 14]),
        (Tensor { byte_offset: 20, shape: null(), ..of(&[], &[]) }, 1, &[5]),
        (of(&[2, 2, 2], &[10, 5, 1]), 2, &[0, 1, 5, 6, 10, 11, 15, 16]),
        (of(&[1, 2, 1, 2], &[-9, 4, 0, 1]), 2, &[0, 1, 4, 5]),
        (of(&[2, 1], &[3, 99]), 1, &[0, 3]),
        (Tensor { lanes: 2, ..of(&[2], &[]) }, 2, &[0, 1, 2, 3]),
        (Tensor { lanes: 2, ..of(&[2], &[3]) }, 2, &[0, 1, 6, 7]),
    ];
    for (tensor, cols, expected) in tensors {
        let produced = Produced::new(tensor);
        let arrays = [VERSIONED, LEGACY, PLAIN].map(|form| accelerator.view(produced.raw(form), form, WRITE).unwrap());
        let described = arrays.map(|array| (array.data, array.rows, array.cols, array.row_stride));
        assert_eq!((described, arrays[0].cols, produced.deleted()), ([described[0]; 3], cols, 0));
        assert_eq!(values_of(&accelerator, &arrays[0]), expected.iter().map(|&it| f32::from(it)).collect::<Vec<_>>());
    }
    let empty = view(&accelerator, Tensor { data: null_mut(), ..of(&[0, 5], &[0, 0]) }).unwrap();
    assert_eq!((empty.rows, empty.cols), (0, 5));
}

fn layouts_refused(target: &Target) {
    let (accelerator, values) = (target.open(), counting());
    let of = |shape, strides| Tensor::of(&values, shape, strides);
    for (tensor, words) in [
        (of(&[2, 3], &[1, 2]), "strides[1] is 2; expected 1"),
        (of(&[3], &[-1]), "strides[0] is -1"),
        (of(&[3], &[0]), "strides[0] is 0"),
        (of(&[2, 3], &[-3, 1]), "strides[0] is -3; expected at least 3"),
        (of(&[2, 3], &[2, 1]), "strides[0] is 2; expected at least 3"),
        (of(&[2, 2, 2], &[5, 2, 1]), "strides[0] is 5; expected 4"),
    ] {
        refused(view(&accelerator, tensor), UNSUPPORTED, &[words, "copy"]);
    }
    for (tensor, words) in [
        (of(&[2, -3], &[]), "shape[1] is -3"),
        (Tensor { ndim: -1, ..of(&[2], &[]) }, "ndim is -1"),
        (Tensor { ndim: 65, ..of(&[2], &[]) }, "ndim is 65"),
        (Tensor { shape: null(), ..of(&[2], &[]) }, "shape is NULL"),
        (Tensor { lanes: 0, ..of(&[2], &[]) }, "lanes is 0"),
        (Tensor { data: null_mut(), ..of(&[2], &[]) }, "NULL"),
        (Tensor { byte_offset: u64::MAX, ..of(&[2], &[]) }, "overflows"),
        (of(&[1 << 40, 1 << 40, 2], &[]), "overflows"),
        (of(&[1 << 40, 1 << 40], &[]), "overflows"),
        (of(&[2, 2], &[i64::MAX, 1]), "overflows"),
    ] {
        invalid(view(&accelerator, tensor), &[words]);
    }
}

fn types(target: &Target) {
    let (accelerator, values) = (target.open(), [0u64; 8]);
    let typed = |dtype| Tensor { dtype, data: values.as_ptr().cast_mut().cast(), ..Tensor::of(&[], &[2, 2], &[3, 1]) };
    // In the order of the header's numbers.
    let codes = [[2, 32], [2, 64], [0, 32], [0, 64], [1, 32], [1, 64], [2, 16], [4, 16], [0, 8], [1, 8]];
    for (dtype, code) in codes.into_iter().enumerate() {
        let array = view(&accelerator, typed(code)).unwrap();
        assert_eq!((array.dtype, array.row_stride), (dtype as u32, 3 * u64::from(code[1]) / 8));
        assert_eq!(accelerator.export(&array, LEGACY, WRITE).unwrap().tensor().dtype, code);
    }
    assert_eq!(view(&accelerator, typed([6, 8])).unwrap().dtype, SIMSHEAF_DTYPE_U8);
    for code in [[0, 16], [5, 64], [1, 1], [10, 8], [2, 8]] {
        refused(view(&accelerator, typed(code)), UNSUPPORTED, &[&format!("code {} with {} bits", code[0], code[1])]);
    }
}

fn devices(target: &Target) {
    let (accelerator, values) = (target.open(), counting());
    let at = |device| view(&accelerator, Tensor { device, ..Tensor::of(&values, &[4], &[]) }).map(|it| it.location);
    let (on_cuda, number) = (target.backend.number == SIMSHEAF_BACKEND_CUDA, accelerator.device().device as i32);
    assert_eq!([at(CPU), at([3, 0]), at([11, 0])], [const { Ok(SIMSHEAF_LOCATION_HOST) }; 3]);
    assert_eq!(at([13, 0]), Ok(if on_cuda { SIMSHEAF_LOCATION_CUDA } else { SIMSHEAF_LOCATION_HOST }));
    invalid(at([2, number + i32::from(on_cuda)]), &["CUDA device", target.backend.name]);
    refused(at([10, 0]), UNSUPPORTED, &["device_type is 10"]);
    let produced = Produced::new(Tensor::of(&values, &[4], &[]));
    if target.backend.number != SIMSHEAF_BACKEND_CPU {
        refused(accelerator.adopt(produced.raw(LEGACY), LEGACY, READ), UNSUPPORTED, &["host memory"]);
    }
    if on_cuda {
        let lie = Produced::new(Tensor { device: [2, number], ..produced.versioned.tensor });
        invalid(accelerator.adopt(lie.raw(LEGACY), LEGACY, READ), &["tensor", "CUDA allocated"]);
    }
    assert_eq!(produced.deleted(), 0);
}

fn versions_and_flags(target: &Target) {
    let (accelerator, values) = (target.open(), counting());
    let with = |version, flags, access| {
        let mut produced = Produced::new(Tensor::of(&values, &[4], &[]));
        (produced.versioned.version, produced.versioned.flags) = (version, flags);
        accelerator.view(produced.raw(VERSIONED), VERSIONED, access)
    };
    with([1, 99], 2, WRITE).unwrap();
    with([1, 0], READ_ONLY, READ).unwrap();
    invalid(with([1, 0], READ_ONLY, WRITE), &["read-only"]);
    refused(with([2, 0], 0, READ), UNSUPPORTED, &["version is 2.0"]);
    refused(with([1, 9], 8, READ), UNSUPPORTED, &["flags is 0x8"]);
    invalid(with([1, 0], 0, 2), &["access is 2"]);
    invalid(accelerator.view(null(), 3, READ), &["form is 3"]);
    invalid(accelerator.view(null(), VERSIONED, READ), &["tensor is NULL"]);
}

fn arrays_out(target: &Target) {
    let (accelerator, values) = (target.open(), counting());
    let array = simsheaf_array { offset: 8, rows: 3, row_stride: 20, ..host(&values, 2) };
    for (form, access, flags) in
        [(VERSIONED, READ, Some(READ_ONLY)), (VERSIONED, WRITE, Some(0)), (LEGACY, WRITE, None)]
    {
        let received = accelerator.export(&array, form, access).unwrap();
        assert_eq!(received.versioned().map(|it| (it.version[0], it.flags)), flags.map(|flags| (1, flags)));
        let tensor = received.tensor();
        assert_eq!((tensor.device, tensor.lanes, tensor.axes()), (CPU, 1, [vec![3, 2], vec![5, 1]]));
        assert_eq!(tensor.data.addr() + tensor.byte_offset as usize, values[2..].as_ptr().addr());
    }
    let out = |array| accelerator.export(&array, VERSIONED, READ);
    let bits = out(simsheaf_array { dtype: SIMSHEAF_DTYPE_BITS, cols: 17, ..array }).unwrap();
    assert_eq!((bits.tensor().dtype, bits.tensor().axes()), ([1, 8], [vec![3, 3], vec![20, 1]]));
    assert!(out(simsheaf_array { rows: 0, ..array }).unwrap().tensor().data.is_null());
    invalid(out(simsheaf_array { row_stride: 21, ..array }), &["stride of 21", "4 bytes"]);
    invalid(out(simsheaf_array { offset: 1, ..array }), &["4 bytes"]);
    let foreign = target.open().buffer(4).unwrap();
    invalid(out(foreign.floats(1, 1)), &["another accelerator"]);
    invalid(accelerator.export(&array, LEGACY, READ), &["LEGACY"]);
    invalid(accelerator.export(&array, PLAIN, WRITE), &["PLAIN"]);
    invalid(call!(simsheaf_array_to_dlpack(accelerator.raw(), &array, LEGACY, WRITE, null_mut())), &["tensor", "NULL"]);
}

fn buffers_out(target: &Target) {
    let accelerator = target.open();
    let buffer = accelerator.buffer(256).unwrap();
    buffer.upload(0, bytemuck::cast_slice(&counting())).unwrap();
    if target.backend.number == SIMSHEAF_BACKEND_WGPU {
        return refused(buffer.export(VERSIONED, READ), UNSUPPORTED, &["wgpu", "download"]);
    }
    let on_cuda = target.backend.number == SIMSHEAF_BACKEND_CUDA;
    let bytes = buffer.export(LEGACY, WRITE).unwrap();
    let tensor = bytes.tensor();
    assert_eq!(tensor.device, if on_cuda { [2, accelerator.device().device as i32] } else { CPU });
    assert_eq!((tensor.dtype, tensor.axes()), ([1, 8], [vec![256], vec![1]]));
    let part = accelerator.export(&simsheaf_array { offset: 40, ..buffer.floats(2, 2) }, VERSIONED, READ).unwrap();
    drop((buffer, bytes));
    assert_eq!(accelerator.stats().memory_in_use, 256);
    let array = accelerator.view(part.raw, VERSIONED, READ).unwrap();
    assert_eq!(values_of(&accelerator, &array), [10., 11., 12., 13.]);
    assert_eq!(accelerator.export(&array, VERSIONED, READ).unwrap().tensor().device, tensor.device);
    drop(part);
    assert_eq!(accelerator.stats().memory_in_use, 0);
}

fn buffers_own_their_tensors(target: &Target) {
    let (accelerator, memory, _) = on_device(target);
    let Tensor { data, device, .. } = memory.tensor();
    let tensor = Tensor { data, device, byte_offset: 4, ..Tensor::of(&[], &[2, 2], &[8, 1]) };
    for (form, deletions) in [(VERSIONED, 1), (LEGACY, 1), (PLAIN, 0)] {
        let produced = Produced::new(tensor);
        let (raw, mut handle) = (produced.raw(form), null_mut());
        let mut unready = simsheaf_array { struct_size: 0, ..defaults(simsheaf_array_init) };
        invalid(
            call!(simsheaf_buffer_from_dlpack(accelerator.raw(), raw, form, READ, null_mut(), null_mut())),
            &["NULL"],
        );
        let adopted = call!(simsheaf_buffer_from_dlpack(accelerator.raw(), raw, form, READ, &mut handle, &mut unready));
        invalid(adopted, &["array.struct_size"]);
        let (buffer, array) = accelerator.adopt(raw, form, WRITE).unwrap();
        assert_eq!(values_of(&accelerator, &array), [1., 2., 9., 10.]);
        assert_eq!(buffer.download(0, 40).unwrap(), bytemuck::cast_slice::<_, u8>(&counting()[1..11]));
        invalid(buffer.download(0, 41), &["has 40 bytes"]);
        assert_eq!((handle, produced.deleted()), (null_mut(), 0));
        drop(buffer);
        assert_eq!(produced.deleted(), deletions);
    }
    let mut produced = Produced::new(tensor);
    produced.versioned.deleter = None;
    accelerator.adopt(produced.raw(VERSIONED), VERSIONED, WRITE).unwrap().0.upload(0, &[0; 4]).unwrap();
    assert_eq!(values_of(&accelerator, &view(&accelerator, tensor).unwrap()), [0., 2., 9., 10.]);
}

fn queued_work_keeps_the_tensor(target: &Target) {
    let (accelerator, _memory, produced) = on_device(target);
    target.alone(|| {
        let (stream, copy) = (accelerator.stream(), accelerator.buffer(256).unwrap());
        let (buffer, _) = accelerator.adopt(produced.raw(VERSIONED), VERSIONED, READ).unwrap();
        let hold = Hold::new(target, &accelerator, &stream);
        stream.queue().copy(&buffer, 256, &copy).unwrap();
        drop(buffer);
        assert_eq!(produced.deleted(), 0);
        drop(hold);
        stream.finish();
        assert_eq!(produced.deleted(), 1);
        assert_eq!(copy.download(0, 256).unwrap(), bytemuck::cast_slice::<_, u8>(&counting()));
    });
}

/// As a garbage collector might, on the stream's own thread.
fn a_deleter_calls_back_in(target: &Target) {
    static STREAM: AtomicPtr<simsheaf_stream> = AtomicPtr::new(std::ptr::null_mut());
    static OUTCOMES: OnceLock<[Outcome; 2]> = OnceLock::new();
    extern "C" fn deleter(_: *mut Versioned) {
        let waited = call!(simsheaf_stream_synchronize(STREAM.load(SeqCst), SIMSHEAF_FOREVER));
        OUTCOMES.get_or_init(|| [waited, call!(simsheaf_stream_destroy(STREAM.load(SeqCst)))]);
    }
    let (accelerator, _memory, mut produced) = on_device(target);
    produced.versioned.deleter = Some(deleter);
    target.alone(|| {
        let (stream, copy, later) =
            (accelerator.stream(), accelerator.buffer(256).unwrap(), FencePool::open().acquire());
        let (buffer, _) = accelerator.adopt(produced.raw(VERSIONED), VERSIONED, READ).unwrap();
        STREAM.store(stream.raw(), SeqCst);
        let hold = Hold::new(target, &accelerator, &stream);
        stream.queue().copy(&buffer, 256, &copy).unwrap();
        stream.queue_with(&later).upload(&host(const { &[5f32] }, 1), &copy).unwrap();
        drop((buffer, hold));
        later.wait(60_000_000_000).unwrap();
        let [waited, destroyed] = OUTCOMES.get().unwrap();
        assert_eq!((waited.as_ref().unwrap_err().status, destroyed), (UNSUPPORTED, &Ok(())));
        assert_eq!(copy.download(0, 4).unwrap(), 5f32.to_le_bytes());
    });
}

/// A long task goes first, so that the one that reads the tensor outlasts the buffer's handle.
fn a_deleter_stops_a_resident(target: &Target) {
    static RESIDENT: AtomicPtr<simsheaf_resident> = AtomicPtr::new(std::ptr::null_mut());
    static STOPPED: OnceLock<Outcome> = OnceLock::new();
    extern "C" fn deleter(_: *mut Versioned) {
        STOPPED.get_or_init(|| call!(simsheaf_resident_stop(RESIDENT.load(SeqCst))));
    }
    let (accelerator, _memory, mut produced) = on_device(target);
    produced.versioned.deleter = Some(deleter);
    target.alone(|| {
        let (resident, ahead) = (accelerator.resident(), accelerator.buffer(64 << 20).unwrap());
        RESIDENT.store(resident.raw(), SeqCst);
        let (buffer, values) = accelerator.adopt(produced.raw(VERSIONED), VERSIONED, READ).unwrap();
        let counts = [(); 2].map(|()| Fenced::<i64>::output(1, 1, Layout::default()));
        let tickets = [(ahead.floats(1, 16 << 20), &counts[0]), (values, &counts[1])].map(|(values, count)| {
            let (raw, mut ticket) = (resident.raw(), 0);
            call!(simsheaf_resident_scan(raw, &values, 1.0, 9.0, &count.raw, null(), SIMSHEAF_FOREVER, &mut ticket))
                .map(|()| ticket)
        });
        drop(buffer);
        tickets.into_iter().for_each(|ticket| resident.wait(ticket.unwrap()).unwrap());
        assert_eq!((counts[1].read(), STOPPED.get()), (vec![9], Some(&Ok(()))));
    });
}

fn read_only_buffers(target: &Target) {
    let (accelerator, _memory, mut produced) = on_device(target);
    produced.versioned.flags = READ_ONLY;
    invalid(accelerator.adopt(produced.raw(VERSIONED), VERSIONED, WRITE), &["read-only"]);
    let (buffer, array) = accelerator.adopt(produced.raw(VERSIONED), VERSIONED, READ).unwrap();
    let ones = [1f32; 8];
    invalid(buffer.upload(0, &[1]), &["buffer", "read-only"]);
    invalid(accelerator.buffer(4).unwrap().copy(0, 4, &buffer, 4), &["target", "read-only"]);
    invalid(dots(&accelerator, &host(&ones, 1), &host(&ones, 1), &array), &["scores", "read-only"]);
    invalid(buffer.export(LEGACY, WRITE), &["read-only"]);
    assert_eq!(buffer.export(VERSIONED, READ).unwrap().versioned().unwrap().flags, READ_ONLY);
    assert_eq!(values_of(&accelerator, &array), counting());
}

fn shared_memory_overlaps(target: &Target) {
    let (accelerator, _memory, produced) = on_device(target);
    let [one, other] = [(); 2].map(|()| accelerator.adopt(produced.raw(PLAIN), PLAIN, WRITE).unwrap());
    let pointer = accelerator.view(produced.raw(PLAIN), PLAIN, READ).unwrap();
    invalid(one.0.copy(0, 8, &other.0, 4), &["overlap"]);
    invalid(dots(&accelerator, &one.1, &one.1, &other.1), &["overlaps"]);
    invalid(dots(&accelerator, &pointer, &pointer, &other.1), &["overlaps"]);
    one.0.copy(4, 4, &other.0, 0).unwrap();
    assert_eq!(values_of(&accelerator, &pointer)[..3], [1., 1., 2.]);
}
