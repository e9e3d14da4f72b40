//! Readers of the public data in `SIMSHEAF_DATA`.

use std::path::Path;
use std::str::FromStr;

use super::abi::Element;
use super::target::skip;

fn read(name: &str) -> Vec<u8> {
    let Some(folder) = std::env::var_os("SIMSHEAF_DATA").filter(|folder| !folder.is_empty()) else {
        skip("SIMSHEAF_DATA is not set")
    };
    match std::fs::read(Path::new(&folder).join(name)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            skip(format!("SIMSHEAF_DATA lacks {name}").leak())
        }
        bytes => bytes.unwrap(),
    }
}

/// The values of an `.fvecs` or `.ivecs` file whose records have `dim` each.
pub fn vectors<T: Element>(name: &str, dim: usize) -> Vec<T> {
    let mut values = Vec::new();
    for record in read(name).chunks(4 + 4 * dim) {
        assert_eq!(record[..4], (dim as u32).to_le_bytes(), "{name}");
        values.extend(record[4..].chunks(4).map(bytemuck::pod_read_unaligned::<T>));
    }
    values
}

/// The numbers of a text file.
pub fn numbers<T: FromStr<Err: std::fmt::Debug>>(name: &str) -> Vec<T> {
    String::from_utf8(read(name)).unwrap().split_whitespace().map(|word| word.parse().unwrap()).collect()
}
