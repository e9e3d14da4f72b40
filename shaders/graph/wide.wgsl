// Wide values, in integer arithmetic. In memory one has the bits of an f64, low word first.

// (high 2^32 + low) 2^(exponent - 1083), with a two's complement significand of at most 2^61 in magnitude. A sum is
// truncated by under 2^-59 of its largest partial sum.
struct Wide {
    low: u32,
    high: i32,
    exponent: u32,
    // Bit 0 for +infinity, bit 1 for -infinity, and so both for NaN.
    special: u32,
}

const WIDE_INFINITY = 0x7ff00000u;
const WIDE_ONE = vec2u(0u, 0x3ff00000u);

fn negated_if(value: Wide, negative: bool) -> Wide {
    let high = select(value.high, ~value.high + i32(value.low == 0u), negative);
    return Wide(select(value.low, 0u - value.low, negative), high, value.exponent, value.special);
}

fn special_of(is_special: bool, fraction: u32, negative: bool) -> u32 {
    return select(0u, select(1u + u32(negative), 3u, fraction != 0u), is_special);
}

// From an f32's bits.
fn widen(bits: u32) -> Wide {
    let field = (bits >> 23u) & 0xffu;
    let fraction = bits & 0x7fffffu;
    let high = (fraction | (min(field, 1u) << 23u)) << 5u;
    let special = special_of(field == 0xffu, fraction, bits >= SIGN);
    return negated_if(Wide(0u, i32(high), max(field, 1u) + 896u, special), bits >= SIGN);
}

fn field_of(stored: vec2u) -> u32 {
    return (stored.y >> 20u) & 0x7ffu;
}

fn unpack(stored: vec2u) -> Wide {
    let field = field_of(stored);
    let fraction = stored.y & 0xfffffu;
    let high = ((fraction | (min(field, 1u) << 20u)) << 8u) | (stored.x >> 24u);
    let special = special_of(field == 0x7ffu, fraction | stored.x, stored.y >= SIGN);
    return negated_if(Wide(stored.x << 8u, i32(high), field, special), stored.y >= SIGN);
}

// Rounds to nearest. No sum of f32 values is outside the normal range.
fn pack(value: Wide) -> vec2u {
    if value.special != 0u {
        return vec2u(0u, WIDE_INFINITY | select(select(0u, SIGN, value.special == 2u), 0x80000u, value.special == 3u));
    }
    let size = negated_if(value, value.high < 0);
    let short = size.high == 0;
    let words = select(vec2u(size.low, u32(size.high)), vec2u(0u, size.low), short);
    if words.y == 0u {
        return vec2u();
    }
    let zeros = countLeadingZeros(words.y);
    let high = (words.y << zeros) | ((words.x >> 1u) >> (31u - zeros));
    let low = words.x << zeros;
    let field = value.exponent + 3u - zeros - 32u * u32(short);
    let cut = (high << 21u) | (low >> 11u);
    let rounded = cut + ((low >> 10u) & 1u);
    let top = (field << 20u) + ((high >> 11u) & 0xfffffu) + u32(rounded < cut);
    return vec2u(rounded, top | select(0u, SIGN, value.high < 0));
}

// The same value, but for what is cut off, with an exponent that is no less.
fn aligned(value: Wide, exponent: u32) -> Wide {
    let distance = min(exponent - value.exponent, 63u);
    let bits = distance & 31u;
    let high = value.high >> bits;
    let low = (value.low >> bits) | ((u32(value.high) << 1u) << (31u - bits));
    let far = distance >= 32u;
    return Wide(select(low, u32(high), far), select(high, high >> 31u, far), exponent, value.special);
}

fn add(one: Wide, other: Wide) -> Wide {
    let exponent = max(one.exponent, other.exponent);
    let a = aligned(one, exponent);
    let b = aligned(other, exponent);
    let low = a.low + b.low;
    let sum = Wide(low, a.high + b.high + i32(low < a.low), exponent, a.special | b.special);
    return aligned(sum, exponent + u32(u32(sum.high + (1 << 29u)) >= (1u << 30u)));
}

var<workgroup> tree: array<Wide, THREADS>;

// The workgroup's sum, by a fixed tree, in thread 0. Every thread calls it, once in a kernel.
fn sum_over_group(thread: u32, own: Wide) -> Wide {
    var sum = own;
    for (var half = THREADS / 2u; half > 0u; half /= 2u) {
        if thread >= half && thread < 2u * half {
            tree[thread] = sum;
        }
        workgroupBarrier();
        if thread < half {
            sum = add(sum, tree[thread + half]);
        }
    }
    return sum;
}

// From 1 to 2.
fn significand(stored: vec2u) -> f32 {
    return bitcast<f32>(0x3f800000u + (((stored.y & 0xfffffu) << 3u) | (stored.x >> 29u)) + ((stored.x >> 28u) & 1u));
}

// The f32 bits of factor × over / under. The factor is finite, `over` is not negative and `under` is not 0 or less.
fn quotient(factor: vec2u, over: vec2u, under: vec2u) -> u32 {
    let sign_bit = factor.y & SIGN;
    let top = unpack(over).special;
    let bottom = unpack(under).special;
    if (top | bottom) == 3u || (top != 0u && (bottom != 0u || field_of(factor) == 0u)) {
        return NAN;
    }
    if bottom != 0u || field_of(over) == 0u || field_of(factor) == 0u {
        return sign_bit;
    }
    let bits = bitcast<u32>(significand(factor) * significand(over) / significand(under));
    let field = i32((bits >> 23u) + field_of(factor) + field_of(over)) - i32(field_of(under)) - 1023;
    if top != 0u || field >= 0xff {
        return sign_bit | INFINITY;
    }
    let digits = (bits & 0x7fffffu) | 0x800000u;
    return sign_bit | ((u32(max(field - 1, 0)) << 23u) + (digits >> u32(clamp(1 - field, 0, 31))));
}
