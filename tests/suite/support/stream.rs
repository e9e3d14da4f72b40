//! Streams, the calls queued on them, and pinned memory, over the C ABI.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use simsheaf::ffi::*;

use super::abi::{Accelerator, Buffer, Element, Handle, Outcome, call, defaults};
use super::graph::Graph;
use super::index::Index;
use super::sync::{Event, Fence, read};

pub type Stream = Handle<simsheaf_stream>;
pub type Pinned = Handle<simsheaf_pinned>;

/// Makes calls with one launch. The arrays that they name must outlive the work.
pub struct Queued(pub simsheaf_launch);

impl Accelerator {
    pub fn stream(&self) -> Stream {
        Handle::new(simsheaf_stream_destroy, |out| call!(simsheaf_stream_create(self.raw(), out))).unwrap()
    }

    pub fn pinned(&self, bytes: usize) -> Outcome<Pinned> {
        Handle::new(simsheaf_pinned_destroy, |out| call!(simsheaf_pinned_create(self.raw(), bytes as u64, out)))
    }

    pub fn synchronize(&self, timeout: u64) -> Outcome {
        call!(simsheaf_accelerator_synchronize(self.raw(), timeout))
    }
}

impl Stream {
    pub fn queue(&self) -> Queued {
        Queued(simsheaf_launch { stream: self.raw(), ..defaults(simsheaf_launch_init) })
    }

    pub fn queue_with(&self, fence: &Fence) -> Queued {
        Queued(simsheaf_launch { fence: fence.raw(), ..self.queue().0 })
    }

    pub fn synchronize(&self, timeout: u64) -> Outcome {
        call!(simsheaf_stream_synchronize(self.raw(), timeout))
    }

    #[track_caller]
    pub fn finish(&self) {
        self.synchronize(SIMSHEAF_FOREVER).unwrap();
    }

    pub fn record(&self, event: &Event) {
        call!(simsheaf_stream_record_event(self.raw(), event.raw())).unwrap();
    }

    pub fn wait_for(&self, event: &Event) -> Outcome {
        call!(simsheaf_stream_wait_event(self.raw(), event.raw()))
    }
}

/// The start and the size of a packed host array of f32.
fn extent(array: &simsheaf_array) -> (*mut c_void, u64) {
    assert!(array.dtype == SIMSHEAF_DTYPE_F32 && array.row_stride == SIMSHEAF_PACKED);
    (array.data.wrapping_byte_add(array.offset as usize), array.rows * array.cols * 4)
}

impl Queued {
    pub fn upload(&self, from: &simsheaf_array, to: &Buffer) -> Outcome {
        let (data, bytes) = extent(from);
        call!(simsheaf_buffer_upload(to.raw(), 0, bytes, data, &self.0))
    }

    pub fn download(&self, from: &Buffer, to: &simsheaf_array) -> Outcome {
        let (data, bytes) = extent(to);
        call!(simsheaf_buffer_download(from.raw(), 0, bytes, data, &self.0))
    }

    pub fn copy(&self, from: &Buffer, bytes: u64, to: &Buffer) -> Outcome {
        call!(simsheaf_buffer_copy(from.raw(), 0, bytes, to.raw(), 0, &self.0))
    }

    pub fn add(&self, index: &Index, rows: &simsheaf_array) -> Outcome {
        call!(simsheaf_index_add(index.raw(), rows, null(), &self.0))
    }

    pub fn search(&self, index: &Index, queries: &simsheaf_array, [scores, ids]: [simsheaf_array; 2]) -> Outcome {
        call!(simsheaf_index_search(index.raw(), queries, null(), &scores, &ids, &self.0))
    }

    pub fn evaluate(&self, graph: &Graph, states: *const simsheaf_array, outputs: [simsheaf_array; 2]) -> Outcome {
        let [total, edge_energies] = outputs.each_ref().map(std::ptr::from_ref);
        let outputs = simsheaf_graph_outputs { total, edge_energies, ..defaults(simsheaf_graph_outputs_init) };
        call!(simsheaf_graph_evaluate(graph.raw(), states, &outputs, &self.0))
    }
}

impl Pinned {
    pub fn data(&self) -> *mut c_void {
        let mut data = null_mut();
        call!(simsheaf_pinned_get_data(self.raw(), &mut data)).unwrap();
        data
    }

    pub fn size(&self) -> usize {
        read(simsheaf_pinned_get_size, self.raw()).unwrap() as usize
    }

    /// All of the memory, as rows of `cols`.
    pub fn array<T: Element>(&self, cols: usize) -> simsheaf_array {
        let rows = (self.size() / size_of::<T>() / cols) as u64;
        simsheaf_array { dtype: T::DTYPE, data: self.data(), rows, cols: cols as u64, ..defaults(simsheaf_array_init) }
    }

    pub fn fill(&self, values: &[f32]) {
        assert_eq!(size_of_val(values), self.size());
        // SAFETY: the memory has that size, and is aligned.
        unsafe { self.data().cast::<f32>().copy_from_nonoverlapping(values.as_ptr(), values.len()) };
    }

    pub fn values<T: Element>(&self) -> Vec<T> {
        // SAFETY: the memory has that size, and is aligned and initialised.
        unsafe { std::slice::from_raw_parts(self.data().cast(), self.size() / size_of::<T>()) }.to_vec()
    }
}
