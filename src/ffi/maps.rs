//! The description of a set of restriction maps.

use super::array::{self, simsheaf_array};
use super::status::simsheaf_status;
use super::structs::{self, Versioned, check_flags, decode};
use crate::coherence::{MapForm, MapSet};
use crate::core::error::Result;

/// A x = x. `rows` equals `cols`. It is of use with a bias.
pub const SIMSHEAF_MAP_IDENTITY: u32 = 0;
/// `(A x)[i] = values[i] * x[i]`. `rows` equals `cols`; `values` has count * rows.
pub const SIMSHEAF_MAP_DIAGONAL: u32 = 1;
/// `(A x)[i] = x[columns[i]]`. `columns` has count * rows.
pub const SIMSHEAF_MAP_PROJECTION: u32 = 2;
/// A row-major matrix. `values` has count * rows * cols.
pub const SIMSHEAF_MAP_DENSE: u32 = 3;
/// Compressed sparse rows, the maps stacked one on another. `offsets` has count * rows + 1, rising from 0 to the number
/// of entries; `columns` and `values` have one for each entry. Repeated entries add.
pub const SIMSHEAF_MAP_CSR: u32 = 4;
/// Coordinates in any order. `row_indices` (within the entry's own map), `columns` and `values` have one for each
/// entry. `offsets` has count + 1, and says where each map's entries start; it may be NULL for one map. Repeated
/// entries add.
pub const SIMSHEAF_MAP_COO: u32 = 5;

const FORMS: [(u32, MapForm); 6] = [
    (SIMSHEAF_MAP_IDENTITY, MapForm::Identity),
    (SIMSHEAF_MAP_DIAGONAL, MapForm::Diagonal),
    (SIMSHEAF_MAP_PROJECTION, MapForm::Projection),
    (SIMSHEAF_MAP_DENSE, MapForm::Dense),
    (SIMSHEAF_MAP_CSR, MapForm::Csr),
    (SIMSHEAF_MAP_COO, MapForm::Coo),
];

/// A set of affine maps A x + b of one kind and shape, one after another in flat arrays.
///
/// An array that the kind does not use must be NULL. Values and biases must be finite.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct simsheaf_maps {
    /// The size of this struct in bytes.
    pub struct_size: u64,
    /// A `SIMSHEAF_MAP_*`, which says what the arrays hold. Default DENSE.
    pub kind: u32,
    /// No flags are defined: 0.
    pub flags: u32,
    /// The number of maps in the set. Default 1.
    pub count: u64,
    /// The dimension of the space that the maps lead into.
    pub rows: u64,
    /// The dimension of the nodes that they apply to.
    pub cols: u64,
    /// The coefficients, f32.
    pub values: *const simsheaf_array,
    /// Integers: indices into a node's state.
    pub columns: *const simsheaf_array,
    /// Integers: the rows of COO entries.
    pub row_indices: *const simsheaf_array,
    /// Integers: where the entries of each CSR row, or of each COO map, start.
    pub offsets: *const simsheaf_array,
    /// The count * rows biases, f32, or NULL for none.
    pub biases: *const simsheaf_array,
}

// SAFETY: repr(C), led by its size, made of integers and pointers in groups of 8 bytes.
unsafe impl Versioned for simsheaf_maps {
    // SAFETY: zero is valid for every field.
    const DEFAULT: Self = Self { kind: SIMSHEAF_MAP_DENSE, count: 1, ..unsafe { std::mem::zeroed() } };
}

/// # Safety
/// `pointer` is null or a struct whose arrays stay valid while the result is used.
pub(super) unsafe fn read_set(pointer: *const simsheaf_maps) -> Result<MapSet> {
    // SAFETY: the caller's promise.
    unsafe {
        let raw = structs::read("maps", pointer)?;
        check_flags("flags", raw.flags.into(), 0)?;
        Ok(MapSet {
            form: decode("kind", raw.kind, "MAP", &FORMS)?,
            count: raw.count as usize,
            rows: raw.rows as usize,
            cols: raw.cols as usize,
            values: array::optional("values", raw.values)?,
            columns: array::optional("columns", raw.columns)?,
            row_indices: array::optional("row_indices", raw.row_indices)?,
            offsets: array::optional("offsets", raw.offsets)?,
            biases: array::optional("biases", raw.biases)?,
        })
    }
}

/// Fills `maps`, of `size` bytes, with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simsheaf_maps_init(maps: *mut simsheaf_maps, size: u64) -> simsheaf_status {
    // SAFETY: the C contract.
    unsafe { structs::init("maps", maps, size) }
}
