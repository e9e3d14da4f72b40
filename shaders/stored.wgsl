// The types of `Stored`, read from the words that hold them. Only integers are used, so subnormals and NaN survive.

const STORED_F32 = 0u;
const STORED_F16 = 1u;
const STORED_BF16 = 2u;
const STORED_I8 = 3u;
const STORED_U8 = 4u;
const STORED_BITS = 5u;

const SIGN_BIT = 0x80000000u;
const INFINITE_BITS = 0x7f800000u;

// The base-2 logarithm of the elements in a word.
fn packing(stored: u32) -> u32 {
    switch stored {
        case STORED_F32: { return 0u; }
        case STORED_F16, STORED_BF16: { return 1u; }
        case STORED_I8, STORED_U8: { return 2u; }
        default: { return 5u; }
    }
}

fn widen_f16(half: u32) -> u32 {
    let magnitude = half & 0x7fffu;
    let normal = (magnitude << 13u) + select(0x38000000u, 0x70000000u, magnitude >= 0x7c00u);
    let subnormal = bitcast<u32>(f32(magnitude) * 0x1p-24f);
    return select(normal, subnormal, magnitude < 0x400u) | ((half & 0x8000u) << 16u);
}

// The bits, as an f32, of an array's element `index`, given its word `index >> packing(stored)`.
fn widen(stored: u32, word: u32, index: u32) -> u32 {
    switch stored {
        case STORED_F32: { return word; }
        case STORED_F16: { return widen_f16(word >> (16u * (index % 2u))); }
        case STORED_BF16: { return (word >> (16u * (index % 2u))) << 16u; }
        case STORED_I8: { return bitcast<u32>(f32(bitcast<i32>(word << (24u - 8u * (index % 4u))) >> 24u)); }
        case STORED_U8: { return bitcast<u32>(f32((word >> (8u * (index % 4u))) & 0xffu)); }
        default: { return bitcast<u32>(f32((word >> ((index % 32u) ^ 7u)) & 1u)); }
    }
}

// An integer that orders as the f32 with these bits does, with -0 just under +0.
fn ordered(bits: u32) -> u32 {
    return select(bits | SIGN_BIT, ~bits, bits >= SIGN_BIT);
}
