//! Arrays with guard values before, after and between their rows, on the host or in a buffer.

use std::marker::PhantomData;

use simsheaf::ffi::*;

use super::abi::{Accelerator, Buffer, Element, defaults};

const GUARD_BYTES: usize = 256;
/// Around an input: NaN as a float, so a read past a row spoils the result.
const INPUT_GUARD: u8 = 0xff;
const OUTPUT_GUARD: u8 = 0xa5;
/// Within an output: negative in every type, and not the -1 of an empty slot.
const POISON: u8 = 0xfe;

#[derive(Clone, Copy, Default)]
pub struct Layout<'a> {
    /// Where the buffer is, or `None` for the host.
    pub device: Option<&'a Accelerator>,
    /// Bytes from an aligned address to the first row.
    pub offset: usize,
    /// Bytes between rows.
    pub gap: usize,
}

impl<'a> Layout<'a> {
    /// Packed, strided and unaligned, on the host and in a buffer.
    pub fn all(accelerator: &'a Accelerator) -> Vec<Self> {
        let shapes = [(0, 0), (4, 0), (0, 16), (8, 24), (1, 0), (0, 3), (7, 5)];
        let on = |device| shapes.map(|(offset, gap)| Self { device, offset, gap });
        [on(None), on(Some(accelerator))].concat()
    }
}

pub struct Fenced<T> {
    pub raw: simsheaf_array,
    bytes: Vec<u8>,
    buffer: Option<Buffer>,
    guard: u8,
    gap: usize,
    element: PhantomData<T>,
}

impl<T: Element> Fenced<T> {
    pub fn input(values: &[T], cols: usize, layout: Layout) -> Self {
        Self::new(bytemuck::cast_slice(values), (values.len() / cols, cols), layout, INPUT_GUARD)
    }

    pub fn output(rows: usize, cols: usize, layout: Layout) -> Self {
        Self::new(&vec![POISON; rows * cols * size_of::<T>()], (rows, cols), layout, OUTPUT_GUARD)
    }

    fn new(packed: &[u8], (rows, cols): (usize, usize), layout: Layout, guard: u8) -> Self {
        let (width, start) = (cols * size_of::<T>(), GUARD_BYTES + layout.offset);
        let stride = width + layout.gap;
        let mut bytes = vec![guard; start + rows * stride + GUARD_BYTES];
        for row in 0..rows {
            bytes[start + row * stride..][..width].copy_from_slice(&packed[row * width..][..width]);
        }
        let mut raw = defaults(simsheaf_array_init);
        (raw.dtype, raw.offset, raw.rows, raw.cols) = (T::DTYPE, start as u64, rows as u64, cols as u64);
        if layout.gap > 0 {
            raw.row_stride = stride as u64;
        }
        let buffer = layout.device.map(|accelerator| accelerator.buffer(bytes.len() as u64).unwrap());
        match &buffer {
            Some(buffer) => {
                buffer.upload(0, &bytes).unwrap();
                (raw.location, raw.buffer) = (SIMSHEAF_LOCATION_BUFFER, buffer.raw());
            }
            None => raw.data = bytes.as_mut_ptr().cast(),
        }
        Self { raw, bytes, buffer, guard, gap: layout.gap, element: PhantomData }
    }

    /// The values as they are now. It asserts that every guard is intact.
    pub fn read(&self) -> Vec<T> {
        let downloaded = self.buffer.as_ref().map(|buffer| buffer.download(0, self.bytes.len()).unwrap());
        let (before, mut rest) = downloaded.as_ref().unwrap_or(&self.bytes).split_at(self.raw.offset as usize);
        let intact = |bytes: &[u8]| bytes.iter().all(|&byte| byte == self.guard);
        assert!(intact(before), "a write landed before the array");
        let mut values = Vec::new();
        for row in 0..self.raw.rows {
            let bytes = rest.split_off(..self.raw.cols as usize * size_of::<T>()).unwrap();
            values.extend(bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
            assert!(intact(rest.split_off(..self.gap).unwrap()), "a write landed after row {row}");
        }
        assert!(intact(rest), "a write landed after the array");
        values
    }

    pub fn is_unwritten(&self) -> bool {
        bytemuck::cast_slice::<T, u8>(&self.read()).iter().all(|&byte| byte == POISON)
    }
}
