// How a team of threads reads vectors of any type and alignment, and combines what its members found.

var<storage, read> queries: array<vec4u>;
var<storage, read> rows: array<vec4u>;

struct Vector {
    is_row: bool,
    at: u32,
    stored: u32,
}

fn bytes_of(stored: u32) -> u32 {
    return select(p.dim * (4u >> packing(stored)), (p.dim + 7u) / 8u, BITS != 0u);
}

fn query_vector(number: u32) -> Vector {
    return Vector(false, p.query_at + number * bytes_of(p.query_stored), p.query_stored);
}

fn row_vector(number: u32) -> Vector {
    return Vector(true, p.row_at + number * bytes_of(p.row_stored), p.row_stored);
}

// A block is a whole number of these, so reading one that holds any wanted byte is safe.
fn sixteen_bytes(vector: Vector, index: u32) -> vec4u {
    if vector.is_row {
        return rows[index];
    }
    return queries[index];
}

// The vector's bytes from `start`. Only the first `wanted` of the 16 mean anything.
fn bytes_at(vector: Vector, start: u32, wanted: u32) -> vec4u {
    let at = vector.at + start;
    let skip = at % 16u;
    var low = sixteen_bytes(vector, at / 16u);
    if skip == 0u {
        return low;
    }
    var high = vec4(0u);
    if skip + wanted > 16u {
        high = sixteen_bytes(vector, at / 16u + 1u);
    }
    low = select(low, vec4(low.zw, high.xy), skip >= 8u);
    high = select(high, high.zwzw, skip >= 8u);
    low = select(low, vec4(low.yzw, high.x), (skip & 4u) != 0u);
    let next = vec4(low.yzw, select(high.x, high.y, (skip & 4u) != 0u));
    let shift = 8u * (skip % 4u);
    return (low >> vec4(shift)) | ((next << vec4(1u)) << vec4(31u - shift));
}

fn exists(cell: u32) -> vec4<bool> {
    return 4u * cell + vec4(0u, 1u, 2u, 3u) < vec4(p.dim);
}

// The cell's values as the bits of f32, or its packed bits. Past the vector's end they are zero.
fn cell_of(vector: Vector, cell: u32) -> vec4u {
#if BITS
    let wanted = min(16u, bytes_of(vector.stored) - 16u * cell);
    let kept = vec4u(clamp(vec4(i32(wanted)) - vec4(0, 4, 8, 12), vec4(0), vec4(4)));
    return bytes_at(vector, 16u * cell, wanted) & ~((vec4(~0u) << (4u * kept)) << (4u * kept));
#else
    let stored = vector.stored;
    let size = 4u >> packing(stored);
    var bits = bytes_at(vector, 4u * size * cell, size * min(4u, p.dim - 4u * cell));
    if stored != STORED_F32 {
        let later = select(bits.x, bits.y, size == 2u);
        let low = vec2(widen(stored, bits.x, 0u), widen(stored, bits.x, 1u));
        bits = vec4(low, widen(stored, later, 2u), widen(stored, later, 3u));
    }
    return select(vec4(0u), bits, exists(cell));
#endif
}

// The exponent fields, where a subnormal's counts as 1.
fn exponents(bits: vec4u) -> vec4u {
    return max((bits & vec4(INFINITY)) >> vec4(23u), vec4(1u));
}

// The values in units of 2^(top − 127). This is exact, for subnormals too, but what falls under 2⁻¹⁰³ is lost.
fn shifted(bits: vec4u, top: vec4u) -> vec4f {
    let whole = (bits & vec4(0x7fffffu)) | min(bits & vec4(INFINITY), vec4(1u << 23u));
    let exponent = vec4u(max(vec4i(exponents(bits)) - vec4i(top) + 104, vec4(0)));
    return vec4f(whole) * bitcast<vec4f>((bits & vec4(~MAGNITUDE)) | (exponent << vec4(23u)));
}

// The cell in the frame's units, less the mean.
fn centred(vector: Vector, cell: u32, frame: Frame) -> vec4f {
    let values = shifted(cell_of(vector, cell), vec4(frame.top));
    if METRIC == PEARSON {
        return select(vec4(0.0), opaque(values - frame.mean) - frame.rest, exists(cell));
    }
    return values;
}

// The cell as a framed metric's terms take it. Equal vectors give equal bits.
fn framed(vector: Vector, cell: u32, frame: Frame) -> vec4u {
    var values = centred(vector, cell, frame);
    if METRIC == ANGULAR {
        values *= inverseSqrt(max(frame.size, TINY));
    } else if TAKES_DISTRIBUTIONS {
        values *= 1.0 / max(frame.size, TINY);
    }
    if METRIC == HELLINGER {
        values = vec4(root(values.x), root(values.y), root(values.z), root(values.w));
    }
    return bitcast<vec4u>(opaque(values));
}

fn largest(values: vec4u) -> u32 {
    return max(max(values.x, values.y), max(values.z, values.w));
}

// Two sums in `xy`, and in `zw` what rounding has lost of each. So the error does not grow with the dimension, and a
// sum of products of bytes is exact.
alias Sums = vec4f;

fn add_terms(sums: Sums, first: vec4f, second: vec4f) -> Sums {
    let pairs = vec4(first.xy + first.zw, second.xy + second.zw);
    let part = opaque(sums.zwzw + (pairs.xzxz + pairs.ywyw));
    let total = opaque(sums.xyxy + part);
    return Sums(total.xy, (part - opaque(total - sums.xyxy)).xy);
}

// Knuth's two-sum.
fn merge_sums(a: Sums, b: Sums) -> Sums {
    let total = opaque(a + b);
    let from_b = opaque(total - a);
    let lost = opaque(a - opaque(total - from_b)) + opaque(b - from_b);
    return Sums(total.xy, total.zw + lost.xy);
}

var<workgroup> findings: array<vec4u, THREADS>;

// Gives every member the team's merged `Sums`, or else the largest of each word. The whole workgroup calls it.
fn share(thread: u32, own: vec4u, are_sums: bool) -> vec4u {
    var merged = own;
    findings[thread] = own;
    workgroupBarrier();
    for (var half = p.team / 2u; half > 0u; half /= 2u) {
        if (thread & (p.team - 1u)) < half {
            let other = findings[thread + half];
            let sums = bitcast<vec4u>(merge_sums(bitcast<vec4f>(merged), bitcast<vec4f>(other)));
            merged = select(max(merged, other), sums, are_sums);
            findings[thread] = merged;
        }
        workgroupBarrier();
    }
    merged = findings[thread & ~(p.team - 1u)];
    workgroupBarrier();
    return merged;
}

fn team_largest(thread: u32, own: vec4u) -> vec4u {
    return share(thread, own, false);
}

fn team_sums(thread: u32, own: Sums) -> vec2f {
    let sums = bitcast<vec4f>(share(thread, bitcast<vec4u>(own), true));
    return sums.xy + sums.zw;
}
