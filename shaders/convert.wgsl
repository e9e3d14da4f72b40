// Converts values from `SOURCE` (or f64, with `DOUBLES`) to `TARGET`, rounding in integers to the nearest, ties to
// even. A thread writes one word at a time. Memory limits it.

struct Params {
    first_group: u32,
    // In bytes.
    source_at: u32,
    sink_at: u32,
    sink_bytes: u32,
    cols: u32,
}
var<immediate> p: Params;
var<storage, read> source: array<u32>;
var<storage, read_write> sink: array<u32>;

const THREADS = 256u;
const ROUNDS = 4u;

// `value / 2^shift`, rounded. The shift is 1 or more, and the value is under 2^31.
fn shift_rounded(value: u32, shift: u32) -> u32 {
    if shift >= 32u {
        return 0u;
    }
    return (value + (1u << (shift - 1u)) - 1u + ((value >> shift) & 1u)) >> shift;
}

fn narrow_f64(low: u32, high: u32) -> u32 {
    let exponent = i32((high >> 20u) & 0x7ffu) - (1023 - 127);
    // The leading 31 bits, the last of which stands for all the rest.
    let digits = 0x40000000u | ((high & 0xfffffu) << 10u) | (low >> 22u) | u32((low & 0x3fffffu) != 0u);
    var magnitude = (u32(max(exponent, 1) - 1) << 23u) + shift_rounded(digits, u32(8 - min(exponent, 1)));
    if exponent >= 255 {
        let is_nan = (high & 0x7ff00000u) == 0x7ff00000u && digits != 0x40000000u;
        magnitude = select(INFINITE_BITS, 0x7fc00000u, is_nan);
    }
    return magnitude | (high & SIGN_BIT);
}

fn narrow_f16(magnitude: u32) -> u32 {
    let exponent = i32(magnitude >> 23u) - (127 - 15);
    let digits = 0x800000u | (magnitude & 0x7fffffu);
    let rounded = (u32(max(exponent, 1) - 1) << 10u) + shift_rounded(digits, u32(14 - min(exponent, 1)));
    return select(min(rounded, 0x7c00u), 0x7e00u, magnitude > INFINITE_BITS);
}

// A number of type `TARGET`, in the low bits.
fn narrow(bits: u32) -> u32 {
    let magnitude = bits & ~SIGN_BIT;
    let sign = (bits & SIGN_BIT) >> 16u;
    switch TARGET {
        case STORED_F32: { return bits; }
        case STORED_F16: { return sign | narrow_f16(magnitude); }
        case STORED_BF16: { return sign | select(shift_rounded(magnitude, 16u), 0x7fc0u, magnitude > INFINITE_BITS); }
        default: { return bitcast<u32>(i32(bitcast<f32>(bits))) & 0xffu; }
    }
}

// The bits of a value as an f32.
fn load(row: u32, column: u32) -> u32 {
#if DOUBLES
    let at = p.source_at / 4u + 2u * (row * p.cols + column);
    return narrow_f64(source[at], source[at + 1u]);
#else
    let shift = packing(SOURCE);
    if SOURCE == STORED_BITS {
        let byte = p.source_at + row * ((p.cols + 7u) / 8u) + column / 8u;
        return widen(SOURCE, source[byte / 4u], 8u * (byte % 4u) + column % 8u);
    }
    let index = (p.source_at >> (2u - min(shift, 2u))) + row * p.cols + column;
    return widen(SOURCE, source[index >> shift], index);
#endif
}

// The sink's element `index`, or for bits its byte.
fn element(index: u32) -> u32 {
    if TARGET != STORED_BITS {
        return narrow(load(index / p.cols, index % p.cols));
    }
    let row_bytes = (p.cols + 7u) / 8u;
    let first = index % row_bytes * 8u;
    var byte = 0u;
    for (var column = first; column < min(first + 8u, p.cols); column++) {
        byte |= u32((load(index / row_bytes, column) & ~SIGN_BIT) != 0u) << (7u - column % 8u);
    }
    return byte;
}

@compute @workgroup_size(THREADS)
fn convert(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let size = 4u >> min(packing(TARGET), 2u);
    for (var round = 0u; round < ROUNDS; round++) {
        let at = p.sink_at / 4u + ((p.first_group + group.x) * ROUNDS + round) * THREADS + thread;
        var word = 0u;
        var mask = 0u;
        for (var byte = 0u; byte < 4u; byte += size) {
            // It wraps for what lies before the sink.
            let offset = 4u * at + byte - p.sink_at;
            if offset < p.sink_bytes {
                word |= element(offset / size) << (8u * byte);
                mask |= (0xffffffffu >> (32u - 8u * size)) << (8u * byte);
            }
        }
        if mask == 0xffffffffu {
            sink[at] = word;
        } else if mask != 0u {
            sink[at] = word | (sink[at] & ~mask);
        }
    }
}
