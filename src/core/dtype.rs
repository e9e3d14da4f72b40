//! Element types of the caller's arrays.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dtype {
    F16,
    F32,
    F64,
    I32,
    I64,
    U32,
    U64,
}

impl Dtype {
    pub const INTEGERS: &[Self] = &[Self::I32, Self::I64, Self::U32, Self::U64];

    pub fn bytes(self) -> usize {
        match self {
            Self::F16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }
}
