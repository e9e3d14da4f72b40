//! A caller's matrix, checked: its shape fits in its place, and no product of its sizes overflows.

use std::sync::Arc;

use super::accelerator::Accelerator;
use super::buffer::Buffer;
use crate::backend::Ptr;
use crate::core::dtype::Dtype;
use crate::core::error::{Result, ensure, error};
use crate::core::stored::Stored;

#[derive(Clone)]
pub enum Place {
    Host(usize),
    Cuda(usize),
    Buffer(Arc<Buffer>),
}

/// Runs of bytes: `rows` of `width` each, `stride` apart.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub rows: usize,
    pub width: usize,
    pub stride: usize,
}

impl Layout {
    pub fn packed(bytes: usize) -> Self {
        Self { rows: 1, width: bytes, stride: bytes }
    }

    pub fn is_packed(self) -> bool {
        self.rows <= 1 || self.stride == self.width
    }

    pub fn bytes(self) -> usize {
        self.rows * self.width
    }

    /// From the first byte to the last, gaps included.
    pub fn span(self) -> usize {
        if self.bytes() == 0 { 0 } else { (self.rows - 1) * self.stride + self.width }
    }
}

#[derive(Clone)]
pub struct Array {
    name: &'static str,
    pub(super) place: Place,
    pub(super) offset: usize,
    pub(super) layout: Layout,
    dtype: Dtype,
    cols: usize,
}

impl Array {
    /// With no `stride`, rows are packed.
    ///
    /// # Safety
    /// Host and CUDA memory so described stays valid, for reading or writing as it is used, while the array lives.
    pub unsafe fn new(
        name: &'static str,
        place: Place,
        offset: usize,
        dtype: Dtype,
        (rows, cols): (usize, usize),
        stride: Option<usize>,
    ) -> Result<Self> {
        let too_large =
            || error!(InvalidArgument, "{name} is {rows} x {cols} from offset {offset}; its size overflows");
        cols.checked_mul(dtype.bytes()).and(cols.checked_mul(rows)).ok_or_else(too_large)?;
        let width = dtype.row_bytes(cols);
        let stride = stride.filter(|_| rows > 1 && width > 0).unwrap_or(width);
        ensure!(
            stride >= width,
            InvalidArgument,
            "{name}.row_stride is {stride}; expected at least a row's {width} bytes"
        );
        let reach = rows.checked_mul(stride).and_then(|bytes| bytes.checked_add(offset));
        reach.filter(|&reach| isize::try_from(reach).is_ok()).ok_or_else(too_large)?;
        let layout = Layout { rows, width, stride };
        let end = offset + layout.span();
        match &place {
            Place::Host(address) | Place::Cuda(address) => {
                ensure!(*address != 0 || layout.span() == 0, InvalidArgument, "{name} has a NULL pointer for its data");
                address.checked_add(end).ok_or_else(too_large)?;
            }
            Place::Buffer(buffer) => {
                let size = buffer.len();
                ensure!(end <= size, InvalidArgument, "{name} spans bytes {offset} to {end}; its buffer has {size}");
            }
        }
        Ok(Self { name, place, offset, layout, dtype, cols })
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    pub fn rows(&self) -> usize {
        self.layout.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    pub fn len(&self) -> usize {
        self.rows() * self.cols()
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    /// Bytes from one row to the next.
    pub fn stride(&self) -> usize {
        self.layout.stride
    }

    /// Bytes from its first element to the end of its last.
    pub fn span(&self) -> usize {
        self.layout.span()
    }

    /// The address of its first element, unless that is in a buffer that has none.
    pub fn address(&self) -> Option<usize> {
        match &self.place {
            Place::Host(address) | Place::Cuda(address) => Some(address + self.offset),
            Place::Buffer(buffer) => Some(buffer.address()? + self.offset),
        }
    }

    /// Where it starts and its buffer's epoch, if it is packed and aligned there. It must be in a buffer of `accelerator`.
    pub fn packed_in_buffer(&self, accelerator: &Accelerator) -> Result<Option<(Ptr, u64)>> {
        let Place::Buffer(buffer) = &self.place else {
            return Err(error!(Unsupported, "{} is at a pointer; expected it in a buffer", self.name));
        };
        let ptr = buffer.ptr_on(accelerator, self.name)?.add(self.offset);
        Ok((self.layout.is_packed() && ptr.0.is_multiple_of(self.dtype.bytes() as u64)).then_some((ptr, buffer.epoch)))
    }

    pub fn expect_writable(&self) -> Result<()> {
        if let Place::Buffer(buffer) = &self.place { buffer.expect_writable(self.name) } else { Ok(()) }
    }

    /// Whether its rows are of this type as they stand. Bits that pad a row might not be zero.
    pub fn is_stored_as(&self, stored: Stored) -> bool {
        self.dtype == stored.dtype() && (stored != Stored::Bits || self.cols.is_multiple_of(8))
    }

    /// `count` rows from `start`.
    pub fn slice(&self, start: usize, count: usize) -> Self {
        assert!(start + count <= self.rows());
        let layout = Layout { rows: count, ..self.layout };
        Self { offset: self.offset + start * layout.stride, layout, ..self.clone() }
    }

    /// `count` columns from `start`, of any type but bits.
    pub fn columns(&self, start: usize, count: usize) -> Self {
        assert!(start + count <= self.cols && self.dtype != Dtype::Bits);
        let layout = Layout { width: self.dtype.row_bytes(count), ..self.layout };
        Self { offset: self.offset + self.dtype.row_bytes(start), layout, cols: count, ..self.clone() }
    }

    /// The same memory, with a column for each byte of a row.
    pub fn as_bytes(&self) -> Self {
        Self { dtype: Dtype::U8, cols: self.layout.width, ..self.clone() }
    }

    pub fn expect_dtype(&self, allowed: &[Dtype]) -> Result<()> {
        if allowed.contains(&self.dtype) {
            return Ok(());
        }
        let names: Vec<_> = allowed.iter().map(|dtype| dtype.name()).collect();
        Err(error!(InvalidArgument, "{}.dtype is {}; expected {}", self.name, self.dtype.name(), names.join(" or ")))
    }

    /// `why` says where the number comes from, such as "one for each edge".
    pub fn expect_len(&self, len: usize, why: &str) -> Result<()> {
        ensure!(self.len() == len, InvalidArgument, "{} has {} values; expected {len}, {why}", self.name, self.len());
        Ok(())
    }

    /// Whether any byte is in both arrays. Rows of equal stride may interleave; with unequal strides only spans count.
    fn overlaps(&self, other: &Self) -> bool {
        let start = |array: &Self| array.address().unwrap_or(array.offset);
        let same_space = match (&self.place, &other.place) {
            (Place::Buffer(one), Place::Buffer(another)) if Arc::ptr_eq(one, another) => true,
            _ => self.address().and(other.address()).is_some(),
        };
        let (low, high) = if start(self) <= start(other) { (self, other) } else { (other, self) };
        let (gap, low, high) = (start(high) - start(low), low.layout, high.layout);
        if !same_space || gap >= low.span() || high.span() == 0 {
            return false;
        }
        let phase = gap % low.stride;
        let in_step = high.rows == 1 || high.stride == low.stride;
        !(in_step && phase >= low.width && phase + high.width <= low.stride)
    }
}

/// Refuses an output that is read-only, or that shares memory with an input or with another output.
pub fn check_disjoint(inputs: &[Option<&Array>], outputs: &[Option<&Array>]) -> Result<()> {
    for (place, output) in outputs.iter().enumerate() {
        let Some(output) = output else { continue };
        output.expect_writable()?;
        if let Some(other) = inputs.iter().chain(&outputs[..place]).flatten().find(|other| output.overlaps(other)) {
            return Err(error!(InvalidArgument, "{} overlaps {}; expected separate memory", output.name, other.name));
        }
    }
    Ok(())
}
