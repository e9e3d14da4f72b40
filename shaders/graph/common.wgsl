// What every kernel for graphs uses. `src/backend/graph_ops` defines the operations and their records.

const THREADS = 256u;
// The offset of a null place.
const NONE = 0xffffffffu;

// A compiler may assume that there are no infinities or NaNs, so floats are tested by their bits.
const SIGN = 0x80000000u;
const INFINITY = 0x7f800000u;
const NAN = 0x7fc00000u;
const REMOVED = SIGN;

const IDENTITY = 0u;
const DIAGONAL = 1u;
const DENSE = 2u;
const PROJECTION = 3u;
const PLACE_WORDS = 4u;

const LAPLACIAN = 1u;
const BOUND = 2u;

fn is_nan(bits: u32) -> bool {
    return (bits & ~SIGN) > INFINITY;
}

// Where an energy stands among others, from 0 for the worst: NaNs, then the greatest.
fn standing(bits: u32) -> u32 {
    return select(NAN - (bits & ~SIGN), 0u, is_nan(bits));
}

// Whether a pair of a standing and an index comes before another.
fn precedes(a: vec2u, b: vec2u) -> bool {
    return a.x < b.x || (a.x == b.x && a.y < b.y);
}

// A factor of 0 makes 0 even of a NaN. It goes by the bits, as a compiler may assume that there are no NaNs.
fn times(factor: f32, value: f32) -> f32 {
    return factor * bitcast<f32>(select(bitcast<u32>(value), 0u, (bitcast<u32>(factor) << 1u) == 0u));
}
