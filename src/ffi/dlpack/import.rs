//! Reads another library's tensor as an array.

use std::ffi::c_void;

use super::abi::{self, Deleter, Form, Legacy, Managed, Tensor};
use crate::backend::{Backend, DeviceInfo};
use crate::core::dtype::Dtype;
use crate::core::error::{Error, Result, ensure, error};
use crate::core::inside::call_host;
use crate::runtime::{Array, Place};

/// NumPy's limit, and past any other library's.
const MAX_DIMENSIONS: i32 = 64;

/// A managed tensor that has been taken over. Dropping this gives it back to its producer.
pub(super) struct Claim {
    managed: usize,
    deleter: Deleter,
}

impl Claim {
    /// # Safety
    /// `deleter` is that of `managed`, and nobody else will call it.
    pub unsafe fn new(managed: *mut c_void, deleter: Deleter) -> Self {
        Self { managed: managed as usize, deleter }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // SAFETY: the promise made to `new`.
        call_host(|| unsafe { (self.deleter)(self.managed as *mut c_void) });
    }
}

/// The tensor as `device` sees it, and its deleter.
///
/// # Safety
/// `pointer` is null or a tensor of that form, whose memory stays valid while the array is used.
pub(super) unsafe fn read(
    device: &DeviceInfo,
    pointer: *const c_void,
    form: Form,
    writable: bool,
) -> Result<(Array, Option<Deleter>)> {
    ensure!(!pointer.is_null(), InvalidArgument, "tensor is NULL; expected a DLPack tensor");
    // SAFETY: the caller's promise.
    let (tensor, deleter) = unsafe {
        match form {
            Form::Versioned => read_versioned(pointer.cast(), writable)?,
            Form::Legacy => (*pointer.cast(), (*pointer.cast::<Legacy>()).deleter),
            Form::Plain => (*pointer.cast(), None),
        }
    };
    let (place, dtype) = (place(&tensor, device)?, dtype(&tensor)?);
    // SAFETY: the caller's promise.
    let (shape, stride) = matrix(&unsafe { axes(&tensor) }?)?;
    let stride = stride.map(|stride| stride.checked_mul(dtype.bytes()).ok_or_else(too_large)).transpose()?;
    // SAFETY: the caller's promise.
    Ok((unsafe { Array::new("tensor", place, tensor.byte_offset as usize, dtype, shape, stride) }?, deleter))
}

/// # Safety
/// `pointer` is a versioned tensor, of any version.
unsafe fn read_versioned(pointer: *const Managed, writable: bool) -> Result<(Tensor, Option<Deleter>)> {
    // SAFETY: every version starts with its number. Another major version may differ after that.
    let [major, minor] = unsafe { *pointer.cast::<[u32; 2]>() };
    ensure!(major == abi::MAJOR_VERSION, Unsupported, "tensor.version is {major}.{minor}; expected 1.x");
    // SAFETY: the version has this layout.
    let &Managed { flags, tensor, deleter, .. } = unsafe { &*pointer };
    let known = abi::KNOWN_FLAGS;
    ensure!(flags & !known == 0, Unsupported, "tensor.flags is {flags:#x}; expected no bits outside {known:#x}");
    let allowed = !writable || flags & abi::FLAG_READ_ONLY == 0;
    ensure!(allowed, InvalidArgument, "tensor is read-only; expected one that may be written");
    Ok((tensor, deleter))
}

fn place(&Tensor { data, device_type, device_id, .. }: &Tensor, device: &DeviceInfo) -> Result<Place> {
    let (address, on_cuda) = (data as usize, device.backend == Backend::Cuda);
    match device_type {
        abi::DEVICE_CUDA_MANAGED if on_cuda => Ok(Place::Cuda(address)),
        abi::DEVICE_CPU | abi::DEVICE_CUDA_HOST | abi::DEVICE_ROCM_HOST | abi::DEVICE_CUDA_MANAGED => {
            Ok(Place::Host(address))
        }
        abi::DEVICE_CUDA if on_cuda && device_id == device.ordinal as i32 => Ok(Place::Cuda(address)),
        abi::DEVICE_CUDA => Err(error!(
            InvalidArgument,
            "tensor is on CUDA device {device_id}; expected host memory or the accelerator's, on {} device {}",
            device.backend.name(),
            device.ordinal
        )),
        _ => Err(error!(Unsupported, "tensor.device.device_type is {device_type}; expected host or CUDA memory")),
    }
}

fn dtype(&Tensor { code, bits, .. }: &Tensor) -> Result<Dtype> {
    let found = abi::CODES.iter().find(|entry| entry.0 == code && entry.1.bytes() * 8 == bits as usize);
    found.map(|entry| entry.1).ok_or_else(|| {
        error!(
            Unsupported,
            "tensor.dtype is code {code} with {bits} bits; expected a float of 16, 32 or 64 bits, bfloat16, bool, or \
             an integer of 8, 32 or 64 bits"
        )
    })
}

#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    /// In scalars. With none, the tensor is packed.
    stride: Option<i64>,
}

fn too_large() -> Error {
    error!(InvalidArgument, "tensor has a shape or strides whose size overflows")
}

/// The tensor's dimensions, and its lanes as one more.
///
/// # Safety
/// Its `shape` and `strides` are null or have `ndim` values.
unsafe fn axes(&Tensor { ndim, lanes, shape, strides, .. }: &Tensor) -> Result<Vec<Axis>> {
    let sane = (0..=MAX_DIMENSIONS).contains(&ndim);
    ensure!(sane, InvalidArgument, "tensor.ndim is {ndim}; expected 0 to {MAX_DIMENSIONS}");
    ensure!(ndim == 0 || !shape.is_null(), InvalidArgument, "tensor.shape is NULL; expected {ndim} sizes");
    ensure!(lanes > 0, InvalidArgument, "tensor.dtype.lanes is 0; expected at least 1");
    let axis = |axis: usize| {
        // SAFETY: the caller's promise.
        let (len, stride) = unsafe { (*shape.add(axis), (!strides.is_null()).then(|| *strides.add(axis))) };
        ensure!(len >= 0, InvalidArgument, "tensor.shape[{axis}] is {len}; expected at least 0");
        Ok(Axis { len: len as usize, stride: stride.map(|stride| stride.saturating_mul(lanes.into())) })
    };
    let lanes = (lanes > 1).then_some(Ok(Axis { len: lanes.into(), stride: None }));
    (0..ndim as usize).map(axis).chain(lanes).collect()
}

/// The rows and columns, and the scalars from one row to the next unless they are packed.
fn matrix(axes: &[Axis]) -> Result<((usize, usize), Option<usize>)> {
    let Some((&last, leading)) = axes.split_last() else { return Ok(((1, 1), None)) };
    if leading.is_empty() && last.len > 1 && last.stride.is_some_and(|stride| stride > 1) {
        return matrix(&[last, Axis { len: 1, stride: None }]);
    }
    let rows = leading.iter().try_fold(1, |rows: usize, axis| rows.checked_mul(axis.len)).ok_or_else(too_large)?;
    if rows == 0 || last.len == 0 {
        return Ok(((rows, last.len), None));
    }
    let refuse = |axis: usize, stride: i64, expected: String| {
        error!(Unsupported, "tensor.strides[{axis}] is {stride}; expected {expected}: make a row-major copy")
    };
    // An axis of one element is never stepped along, and producers give it any stride.
    let stepped = |axis: &Axis| axis.stride.filter(|_| axis.len > 1);
    if let Some(stride) = stepped(&last).filter(|&stride| stride != 1) {
        return Err(refuse(leading.len(), stride, "1".into()));
    }
    let (mut row_stride, mut inner_span) = (None, None::<i64>);
    for (number, axis) in leading.iter().enumerate().rev() {
        let Some(stride) = stepped(axis) else { continue };
        match inner_span {
            None if stride < last.len as i64 => return Err(refuse(number, stride, format!("at least {}", last.len))),
            None => row_stride = Some(stride as usize),
            Some(span) if stride != span => return Err(refuse(number, stride, span.to_string())),
            Some(_) => {}
        }
        inner_span = Some(stride.checked_mul(axis.len as i64).ok_or_else(too_large)?);
    }
    Ok(((rows, last.len), row_stride))
}
