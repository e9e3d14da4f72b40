//! Checks a whole file in a small buffer, and only then lets its tensors be read.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;
use std::time::SystemTime;

use bytemuck::Pod;
use crc32fast::Hasher;

use super::header::{self, Header, LENGTH_BYTES};
use super::{Element, PIECE_BYTES, refused};
use crate::core::alloc;
use crate::core::error::{Result, ensure, error};
use crate::sync::Deadline;

pub struct Reader {
    file: File,
    header: Header,
    /// Where the tensors start.
    base: usize,
}

/// One tensor of a file.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    file: &'a File,
    name: &'static str,
    start: usize,
    bytes: usize,
    /// The first number of its shape.
    pub rows: usize,
}

#[cfg(unix)]
fn read_exact_at(file: &File, place: u64, to: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, to, place)
}

#[cfg(windows)]
fn read_exact_at(file: &File, mut place: u64, mut to: &mut [u8]) -> io::Result<()> {
    while !to.is_empty() {
        match std::os::windows::fs::FileExt::seek_read(file, to, place)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => (place, to) = (place + count as u64, &mut to[count..]),
        }
    }
    Ok(())
}

fn read_at(file: &File, place: usize, to: &mut [u8]) -> Result<()> {
    read_exact_at(file, place as u64, to).map_err(|cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => error!(FileTruncated, "it was cut short while it was being read"),
        _ => refused("read")(cause),
    })
}

/// The file's size, and when it was last written.
fn stamp(file: &File) -> Result<(usize, Option<SystemTime>)> {
    file.metadata().map(|metadata| (metadata.len() as usize, metadata.modified().ok())).map_err(refused("read"))
}

impl Reader {
    /// Checks that the file at `path` is a whole one of this `kind`, and gives what `load` makes of it.
    pub fn read<T>(
        path: &Path,
        kind: &str,
        deadline: Option<Deadline>,
        load: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        // Opening a pipe would wait for its other end.
        ensure!(fs::metadata(path).map_err(refused("open it"))?.is_file(), Io, "it is not a regular file");
        let file = File::open(path).map_err(refused("open it"))?;
        let before = stamp(&file)?;
        let reader = Self::open(file, before.0, kind)?;
        let loaded = reader.check_tensors(deadline).and_then(|()| load(&reader));
        // A save replaces the file and leaves this one alone, but another program may write over it.
        ensure!(stamp(&reader.file)? == before, FileCorrupt, "it was written to while it was being read");
        loaded
    }

    fn open(file: File, size: usize, kind: &str) -> Result<Self> {
        let need = |bytes: usize| {
            ensure!(size >= bytes, FileTruncated, "it is truncated: it has {size} bytes; expected at least {bytes}");
            Ok(())
        };
        let mut start = [0; LENGTH_BYTES + 1];
        need(start.len()).and_then(|()| read_at(&file, 0, &mut start))?;
        let [length @ .., first] = start;
        let length = u64::from_le_bytes(length) as usize;
        ensure!(length <= header::MAX_BYTES && first == b'{', WrongFile, "it does not start as simsheaf's files do");
        let (base, mut text) = (LENGTH_BYTES + length, alloc::filled(0, length)?);
        need(base).and_then(|()| read_at(&file, LENGTH_BYTES, &mut text))?;
        let header = Header::parse(&text, kind)?;
        let end = base.saturating_add(header.data_bytes());
        need(end)?;
        ensure!(size == end, FileCorrupt, "it has {size} bytes; expected the {end} that its header describes");
        Ok(Self { file, header, base })
    }

    fn check_tensors(&self, deadline: Option<Deadline>) -> Result<()> {
        let mut buffer = alloc::filled(0, PIECE_BYTES.min(self.header.data_bytes()))?;
        self.header.tensors.iter().try_for_each(|(name, info)| {
            let (mut hasher, (start, end)) = (Hasher::new(), info.data_offsets);
            for start in (start..end).step_by(PIECE_BYTES) {
                let late = deadline.is_some_and(Deadline::has_passed);
                ensure!(!late, Timeout, "the accelerator's operation timeout passed before it had been read");
                let piece = &mut buffer[..PIECE_BYTES.min(end - start)];
                read_at(&self.file, self.base + start, piece)?;
                hasher.update(piece);
            }
            self.header.check_tensor(name, hasher.finalize())
        })
    }

    /// The field as `meaning` takes it.
    pub fn field<T>(&self, key: &str, meaning: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let text = self.header.field(key)?;
        meaning(text).ok_or_else(|| error!(FileCorrupt, "its field {key:?} is {text:?}, which is not valid"))
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Result<T> {
        self.field(key, |text| text.parse().ok())
    }

    /// A tensor that must have this type and shape, where `None` is any size.
    pub fn tensor(&self, name: &'static str, dtype: Element, shape: &[Option<usize>]) -> Result<Source<'_>> {
        let info = self.header.tensors.get(name).ok_or_else(|| error!(FileCorrupt, "it has no tensor {name:?}"))?;
        let fits = |(&found, wanted): (&usize, &Option<usize>)| wanted.is_none_or(|wanted| wanted == found);
        if info.dtype != dtype || info.shape.len() != shape.len() || !info.shape.iter().zip(shape).all(fits) {
            let shape: Vec<_> = shape.iter().map(|size| size.map_or("any".into(), |size| size.to_string())).collect();
            let (found, shape) = (format!("{} {:?}", info.dtype, info.shape), shape.join(", "));
            return Err(error!(FileCorrupt, "tensor {name:?} is {found}; expected {dtype} [{shape}]"));
        }
        let (start, end) = info.data_offsets;
        Ok(Source { file: &self.file, name, start: self.base + start, bytes: end - start, rows: info.shape[0] })
    }
}

impl Source<'_> {
    /// These places of the tensor, taken as a flat list of `T`.
    pub fn get<T: Pod>(&self, places: Range<usize>) -> Result<Vec<T>> {
        let (name, len) = (self.name, self.bytes / size_of::<T>());
        ensure!(places.end <= len, FileCorrupt, "tensor {name:?} has {len} values; expected at least {}", places.end);
        let mut values = alloc::filled(T::zeroed(), places.len())?;
        let start = self.start + places.start * size_of::<T>();
        read_at(self.file, start, bytemuck::cast_slice_mut(&mut values)).map(|()| values)
    }

    /// The numbers of its rows, in runs of about `bytes`.
    pub fn pieces(&self, bytes: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let (rows, step) = (self.rows, (bytes / (self.bytes / self.rows.max(1)).max(1)).max(1));
        (0..rows).step_by(step).map(move |start| start..rows.min(start + step))
    }

    /// Checks that the other tensors account for all of a flat one.
    pub fn expect_len(&self, len: usize) -> Result<()> {
        ensure!(self.rows == len, FileCorrupt, "tensor {:?} has {} values; expected {len}", self.name, self.rows);
        Ok(())
    }
}
