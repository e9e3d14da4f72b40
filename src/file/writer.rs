//! Writes a file's tensors side by side, each through a small buffer, and its header last.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use bytemuck::NoUninit;
use crc32fast::Hasher;
use safetensors::tensor::TensorInfo;

use super::header::Header;
use super::replace::Replacement;
use super::{Element, PIECE_BYTES, refused};
use crate::core::alloc;
use crate::core::error::{Result, ensure};

/// Dropping it before [`Self::commit`] leaves the folder as it was.
pub struct Writer {
    replacement: Replacement,
    header: Header,
}

/// Takes one tensor's values, in order.
pub struct Sink<'a> {
    file: &'a File,
    /// Where the buffer goes in the file.
    place: usize,
    buffer: Vec<u8>,
    hasher: Hasher,
}

fn write_at(mut file: &File, place: usize, bytes: &[u8]) -> Result<()> {
    file.seek(SeekFrom::Start(place as u64)).and_then(|_| file.write_all(bytes)).map_err(refused("write"))
}

impl Writer {
    /// Writes a new file beside `path`. `fill` gets a sink for each of `tensors`, and must give each all its values.
    pub fn write<const N: usize>(
        path: &Path,
        kind: &str,
        fields: &[(&str, String)],
        tensors: [(&str, Element, &[usize]); N],
        fill: impl FnOnce(&mut [Sink; N]) -> Result<()>,
    ) -> Result<Self> {
        let (replacement, mut header) = (Replacement::begin(path)?, Header::new(kind, fields));
        // The widest come first, so that each is aligned.
        let mut in_order = tensors;
        in_order.sort_by_key(|(_, dtype, _)| std::cmp::Reverse(dtype.bitsize()));
        for (name, dtype, shape) in in_order {
            let start = header.data_bytes();
            let data_offsets = (start, start + shape.iter().product::<usize>() * (dtype.bitsize() / 8));
            header.tensors.insert(name.into(), TensorInfo { dtype, shape: shape.into(), data_offsets });
            header.set_checksum(name, 0);
        }
        let (file, base) = (replacement.file(), header.encode().len());
        let spans = tensors.map(|(name, ..)| header.tensors[name].data_offsets);
        let mut sinks =
            spans.map(|span| Sink { file, place: base + span.0, buffer: Vec::new(), hasher: Hasher::new() });
        fill(&mut sinks)?;
        for ((mut sink, (name, ..)), span) in sinks.into_iter().zip(tensors).zip(spans) {
            sink.flush()?;
            ensure!(sink.place == base + span.1, Internal, "tensor {name:?} was not given the values of its shape");
            header.set_checksum(name, sink.hasher.finalize());
        }
        Ok(Self { replacement, header })
    }

    /// Puts the file in place, durably.
    pub fn commit(mut self) -> Result<()> {
        write_at(self.replacement.file(), 0, &self.header.encode())?;
        self.replacement.commit()
    }
}

impl Sink<'_> {
    pub fn put<T: NoUninit>(&mut self, values: &[T]) -> Result<()> {
        for piece in bytemuck::cast_slice::<T, u8>(values).chunks(PIECE_BYTES) {
            if self.buffer.len() + piece.len() > PIECE_BYTES {
                self.flush()?;
            }
            alloc::reserve(&mut self.buffer, piece.len())?;
            self.buffer.extend_from_slice(piece);
        }
        Ok(())
    }

    pub fn put_each<T: NoUninit>(&mut self, values: impl IntoIterator<Item = T>) -> Result<()> {
        values.into_iter().try_for_each(|value| self.put(&[value]))
    }

    fn flush(&mut self) -> Result<()> {
        write_at(self.file, self.place, &self.buffer)?;
        self.hasher.update(&self.buffer);
        self.place += self.buffer.len();
        self.buffer.clear();
        Ok(())
    }
}
