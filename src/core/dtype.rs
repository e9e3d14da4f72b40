//! Element types of the caller's arrays.

use super::error::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dtype {
    F32,
    F64,
    I32,
    I64,
    U32,
    U64,
}

impl Dtype {
    pub const INTEGERS: &[Self] = &[Self::I32, Self::I64, Self::U32, Self::U64];

    /// Refuses a type that an index cannot keep its rows in.
    pub fn check_storage(self) -> Result<()> {
        ensure!(self == Self::F32, Unsupported, "rows cannot be stored as {self:?}; expected F32");
        Ok(())
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }
}
