// Finds the frame of each of one side's vectors, given as the queries, and for tiles writes its cells as the terms take
// them. A team has a vector, and its later passes find it in the cache. Memory limits it.
//
// In half precision, distances are expanded about a centre, given as the first row.

var<storage, read_write> scratch: array<vec4u>;

const HUGE_BITS = (127u + 40u) << 23u;
// Two values above 2⁻⁴⁰ differ by 2⁻⁶³ at least, whose square is normal. Canberra takes no square.
const FINE_BITS = select(127u - 40u, 127u - 96u, METRIC == CANBERRA) << 23u;

fn without_huge(bits: vec4u) -> vec4f {
    return bitcast<vec4f>(select(bits, vec4(0u), (bits & vec4(MAGNITUDE)) > vec4(HUGE_BITS)));
}

// The cell whose squares, or sum, make the frame's size.
fn measured(vector: Vector, cell: u32, frame: Frame) -> vec4f {
    if IS_FRAMED {
        return centred(vector, cell, frame);
    }
    return opaque(without_huge(cell_of(vector, cell)) - without_huge(cell_of(row_vector(0u), cell)));
}

// What the first `cells` of the vector's mean has beyond the frame's.
fn mean_left(thread: u32, vector: Vector, cells: u32, frame: Frame) -> f32 {
    var sums = Sums();
    for (var cell = thread & (p.team - 1u); cell < cells; cell += p.team) {
        sums = add_terms(sums, centred(vector, cell, frame), vec4(0.0));
    }
    return team_sums(thread, sums).x / f32(min(4u * cells, p.dim));
}

fn describe(thread: u32, vector: Vector) -> Frame {
    let member = thread & (p.team - 1u);
    var found = vec4(0u);
    for (var cell = member; cell < p.cells; cell += p.team) {
        let bits = cell_of(vector, cell);
        let magnitudes = bits & vec4(MAGNITUDE);
        let fine = any(magnitudes - 1u < vec4(FINE_BITS));
        found = max(found, vec4(largest(magnitudes), u32(fine), largest(bits), 0u));
    }
    found = team_largest(thread, found);
    let invalid = found.x >= INFINITY || (TAKES_DISTRIBUTIONS && found.z > ~MAGNITUDE);
    let flags = select(0u, INVALID, invalid) | select(0u, HUGE, found.x > HUGE_BITS) | found.y * FINE;
    var frame = Frame(0.0, 0.0, 0.0, exponents(found).x, flags);
    if METRIC == PEARSON {
        // Starting from one of the values leaves a constant vector at exactly 0. The mean of a quarter of them is
        // close enough that the rest is found without cancelling.
        frame.mean = centred(vector, 0u, frame).x;
        frame.mean += mean_left(thread, vector, (p.cells + 3u) / 4u, frame);
        frame.rest = mean_left(thread, vector, p.cells, frame);
    }
    if HALF != 0u || (IS_FRAMED && METRIC != DOT) {
        var sums = Sums();
        for (var cell = member; cell < p.cells; cell += p.team) {
            let values = measured(vector, cell, frame);
            sums = add_terms(sums, select(values * values, values, TAKES_DISTRIBUTIONS), vec4(0.0));
        }
        frame.size = team_sums(thread, sums).x;
    }
    return frame;
}

fn prepared(vector: Vector, cell: u32, frame: Frame) -> vec4u {
    if HALF != 0u {
        // Rounded here to nearest even, as a conversion to f16 may round either way.
        let scale = select(0.0, HALF_NORM * inverseSqrt(max(frame.size, TINY)), frame.size > 0x1p-90f);
        let bits = bitcast<vec4u>(measured(vector, cell, frame) * scale);
        return (bits + 0xfffu + ((bits >> vec4(13u)) & vec4(1u))) & vec4(~0x1fffu);
    } else if IS_FRAMED {
        return framed(vector, cell, frame);
    }
    return cell_of(vector, cell);
}

@compute @workgroup_size(THREADS)
fn prepare(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = (p.first_group + group.x) * (THREADS / p.team) + thread / p.team;
    let member = thread & (p.team - 1u);
    let vector = query_vector(min(number, p.query_count - 1u));
    var frame = Frame();
#if !BITS
    frame = describe(thread, vector);
#endif
    if number >= p.query_count {
        return;
    }
    if member == 0u {
        let floats = bitcast<vec3u>(vec3(frame.size, frame.mean, frame.rest));
        scratch[p.query_frames + number] = vec4(floats, frame.top | frame.flags);
    }
    for (var cell = member; cell < p.cells * p.tiled; cell += p.team) {
        scratch[p.query_cells + number * p.cells + cell] = prepared(vector, cell, frame);
    }
}
