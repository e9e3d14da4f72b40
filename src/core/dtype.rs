//! Element types of the caller's arrays.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dtype {
    F16,
    BF16,
    F32,
    F64,
    I8,
    I32,
    I64,
    U8,
    U32,
    U64,
    /// Eight to a byte, the most significant first. A row is padded to whole bytes.
    Bits,
}

impl Dtype {
    pub const INTEGERS: &[Self] = &[Self::I32, Self::I64, Self::U32, Self::U64];
    /// The types that rows and queries may arrive in.
    pub const VECTORS: &[Self] = &[Self::F32, Self::F64, Self::F16, Self::BF16, Self::I8, Self::U8, Self::Bits];

    /// As the header spells it.
    pub fn name(self) -> String {
        format!("{self:?}").to_uppercase()
    }

    /// The size and alignment of an element, or for bits of the byte that holds it.
    #[inline(always)]
    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::Bits => 1,
            Self::F16 | Self::BF16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    /// The size of a row of `cols` elements. It saturates.
    #[inline(always)]
    pub fn row_bytes(self, cols: usize) -> usize {
        if self == Self::Bits { cols.div_ceil(8) } else { cols.saturating_mul(self.bytes()) }
    }
}
