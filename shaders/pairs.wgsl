// What the kernels of all pairs share: the parameters, and each metric's term and finish.
//
// A value travels as the bits of an f32, and only integers decide whether it is finite, zero or subnormal. The bounds
// take sums and products as rounded to nearest, and of /, sqrt, log2 and exp2 no more than WGSL promises.

struct Params {
    first_group: u32,
    dim: u32,
    // A cell is four values, or 128 bits. This many make a vector.
    cells: u32,
    // The threads that share a vector or a pair: a power of two.
    team: u32,
    // For each side: its first byte, its count and type, and where its frames and prepared cells are in the scratch.
    query_at: u32,
    query_count: u32,
    query_stored: u32,
    query_frames: u32,
    query_cells: u32,
    row_at: u32,
    row_count: u32,
    row_stored: u32,
    row_frames: u32,
    row_cells: u32,
    scores_at: u32,
    score_stride: u32,
    // Whether the scores are computed by tiles.
    tiled: u32,
    power: f32,
    // Zero, which the compiler cannot know.
    zero: u32,
}
var<immediate> p: Params;

const THREADS = 256u;

// `Metric` in src/core/metric/mod.rs.
const COSINE = 0u;
const DOT = 1u;
const PEARSON = 2u;
const L2 = 3u;
const SQL2 = 4u;
const L1 = 5u;
const CHEBYSHEV = 6u;
const MINKOWSKI = 7u;
const ANGULAR = 8u;
const CANBERRA = 9u;
const BRAYCURTIS = 10u;
const JENSENSHANNON = 11u;
const HELLINGER = 12u;
const HAMMING = 13u;
const JACCARD = 14u;

const IS_SIMILARITY = METRIC <= PEARSON;
const IS_COUNT = METRIC >= HAMMING;
const TAKES_DISTRIBUTIONS = METRIC == JENSENSHANNON || METRIC == HELLINGER;
// Whether each vector is scaled by itself, so that no magnitude troubles the terms.
const IS_FRAMED = IS_SIMILARITY || TAKES_DISTRIBUTIONS || METRIC == ANGULAR;

const MAGNITUDE = 0x7fffffffu;
const INFINITY = 0x7f800000u;
const NAN = 0x7fc00000u;
// −1: a distance that a tile leaves to the direct kernel.
const UNSURE = 0xbf800000u;
const TINY = 0x1p-120f;
// In half precision each vector has this norm, so that no sum of products overflows f16.
const HALF_NORM = 240.0;

// A vector has a value outside the domain; above 2⁴⁰; or so small, though not zero, that a term may be flushed.
const INVALID = 0x100u;
const HUGE = 0x200u;
const FINE = 0x400u;

// What is known of a vector as a whole. The floats are in units of 2^(top − 127).
struct Frame {
    // The square of its norm, or the sum of a distribution.
    size: f32,
    // For Pearson, the mean is the sum of these.
    mean: f32,
    rest: f32,
    // The biased exponent of its largest value, at least 1.
    top: u32,
    flags: u32,
}

fn frame_of(cell: vec4u) -> Frame {
    let floats = bitcast<vec4f>(cell);
    return Frame(floats.x, floats.y, floats.z, cell.w & 0xffu, cell.w & ~0xffu);
}

// `value`, as something that the compiler can neither fuse nor reorder with what follows.
fn opaque(value: vec4f) -> vec4f {
    return bitcast<vec4f>(bitcast<vec4u>(value) ^ vec4(p.zero));
}

fn root(value: f32) -> f32 {
    return select(0.0, sqrt(max(value, 0x1p-126f)), value >= 0x1p-126f);
}

// The bits of `value` × 2^`exponent`, where a subnormal becomes 0.
fn scaled_bits(value: f32, exponent: i32) -> u32 {
    let bits = bitcast<u32>(value);
    let old = i32((bits & INFINITY) >> 23u);
    let moved = (bits & ~INFINITY) | (u32(old + exponent) << 23u);
    return select(select(moved, (bits & ~MAGNITUDE) | INFINITY, old + exponent >= 255), 0u, min(old, old + exponent) <= 0);
}

fn is_set(bits: vec4u) -> vec4<bool> {
    return (bits & vec4(MAGNITUDE)) != vec4(0u);
}

fn differs(q: vec4u, x: vec4u) -> vec4<bool> {
    return (q != x) & is_set(q | x);
}

fn gaps(q: vec4u, x: vec4u) -> vec4f {
    return abs(bitcast<vec4f>(q) - bitcast<vec4f>(x));
}

struct Terms {
    first: vec4f,
    second: vec4f,
}

// What four pairs of values add to the metric's one or two sums. Minkowski's takes 1 / the largest difference.
fn terms(q_bits: vec4u, x_bits: vec4u, per_peak: vec4f) -> Terms {
#if BITS
    return Terms(vec4f(countOneBits(q_bits ^ x_bits)), vec4f(countOneBits(q_bits | x_bits)));
#else
    let q = bitcast<vec4f>(q_bits);
    let x = bitcast<vec4f>(x_bits);
    let gap = abs(q - x);
    var result = Terms(gap, vec4(0.0));
    if IS_SIMILARITY {
        result.first = q * x;
    } else if METRIC == L2 || METRIC == SQL2 || METRIC == HELLINGER || METRIC == ANGULAR {
        result = Terms((q - x) * (q - x), (q + x) * (q + x));
    } else if METRIC == MINKOWSKI {
        result.first = exp2(max(p.power * log2(clamp(gap * per_peak, vec4(TINY), vec4(1.0))), vec4(-100.0)));
    } else if METRIC == CANBERRA {
        result.first = gap / max(abs(q) + abs(x), vec4(TINY));
    } else if METRIC == BRAYCURTIS {
        result.second = abs(q + x);
    } else if METRIC == JENSENSHANNON {
        // The form and the fit of `JensenShannon` in src/backend/cpu/pairs/terms.rs.
        let t = gap / max(q + x, vec4(TINY));
        let u = max(1.0 - t, vec4(TINY));
        let plain = 1.3862872 + u * (1.044164 + u * (0.036103506 - u * (1.3651557 + u * 0.10140422)));
        result.first = gap * t * (plain + u * log2(u) * (0.6887904 + u * (1.1390742 + u * 0.51798147)));
    } else if METRIC == HAMMING {
        result.first = vec4f(differs(q_bits, x_bits));
    } else if METRIC == JACCARD {
        result = Terms(vec4f(is_set(q_bits) != is_set(x_bits)), vec4f(is_set(q_bits | x_bits)));
    }
    return result;
#endif
}

// 2 atan2(‖u − v‖, ‖u + v‖), from the two squares. Halving the angle twice leaves a tangent under 0.42.
fn angle(apart: f32, together: f32) -> f32 {
    let tangent = root(min(apart, together)) / max(root(max(apart, together)) + root(apart + together), TINY);
    let z = tangent * tangent;
    let tail = 1.0 / 9.0 - z * (1.0 / 11.0 - z * (1.0 / 13.0));
    let acute = 4.0 * tangent * (1.0 - z * (1.0 / 3.0 - z * (1.0 / 5.0 - z * (1.0 / 7.0 - z * tail))));
    return select(3.14159265 - acute, acute, apart <= together);
}

// The score's bits. Differences were in units of 2^`exponent`. Minkowski's `second` is the largest of them.
fn finish(first: f32, second: f32, exponent: i32, query: Frame, row: Frame) -> u32 {
    var score = first;
    var shift = exponent;
    if METRIC == COSINE || METRIC == PEARSON {
        score = clamp(first / max(root(query.size * row.size), TINY), -1.0, 1.0);
    } else if METRIC == DOT {
        shift = i32(query.top + row.top) - 254;
    } else if METRIC == L2 {
        score = root(first);
    } else if METRIC == SQL2 {
        shift = 2 * exponent;
    } else if METRIC == MINKOWSKI {
        score = second * exp2(log2(max(first, 1.0)) / p.power);
    } else if METRIC == ANGULAR {
        score = angle(first, second);
    } else if METRIC == BRAYCURTIS {
        score = first / select(1.0, second, second > 0.0);
        shift = select(512, exponent, second > 0.0);
    } else if METRIC == JENSENSHANNON {
        score = root(0.25 * first);
    } else if METRIC == HELLINGER {
        score = root(0.5 * first);
    } else if IS_COUNT {
        let places = select(max(second, 1.0), f32(p.dim), METRIC == HAMMING);
        score = select(first / places, 1.0, first == places);
    }
    return select(scaled_bits(score, shift), NAN, ((query.flags | row.flags) & INVALID) != 0u);
}
