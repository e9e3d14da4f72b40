// Scores pairs one to a team, from the vectors as they lie, at any magnitude and dimension. It serves a side of few
// vectors, where memory limits it, and after the tiles it settles the scores that they were unsure of.

var<storage, read> scratch: array<vec4u>;
var<storage, read_write> scores: array<u32>;

var<workgroup> unsure_rows: array<u32, THREADS>;
var<workgroup> unsure_found: atomic<u32>;
var<workgroup> unsure_count: u32;

const SIGN = vec4(~MAGNITUDE);

// The values in units of 2^(top − 127), but zeros where they are not `wanted`, and so may be above the top.
fn rescaled(bits: vec4u, top: vec4u, wanted: vec4<bool>) -> vec4u {
    return bitcast<vec4u>(shifted(select(vec4(0u), bits, wanted), top));
}

// The top is that of the places where the vectors differ, so the largest difference is 2⁻²⁴ at least.
fn rescaled_gaps(q: vec4u, x: vec4u, top: u32) -> vec4f {
    return gaps(rescaled(q, vec4(top), differs(q, x)), rescaled(x, vec4(top), differs(q, x)));
}

fn unframed_terms(q: vec4u, x: vec4u, tops: vec4u, per_peak: f32) -> Terms {
    if IS_COUNT {
        return terms(q, x, vec4(0.0));
    } else if METRIC == CANBERRA {
        let top = max(exponents(q), exponents(x));
        return terms(rescaled(q, top, vec4(true)), rescaled(x, top, vec4(true)), vec4(0.0));
    } else if METRIC == BRAYCURTIS {
        return Terms(rescaled_gaps(q, x, tops.y), rescaled_gaps(q, x ^ SIGN, tops.z));
    }
    return terms(bitcast<vec4u>(rescaled_gaps(q, x, tops.y)), vec4(0u), vec4(per_peak));
}

fn score_unframed(thread: u32, query: Vector, row: Vector) -> u32 {
    let member = thread & (p.team - 1u);
    // The largest magnitude of all, where the vectors differ, and where they are not opposite.
    var found = vec4(0u);
#if !BITS
    for (var cell = member; cell < p.cells; cell += p.team) {
        let q = cell_of(query, cell);
        let x = cell_of(row, cell);
        let magnitudes = max(q & ~SIGN, x & ~SIGN);
        let differing = largest(select(vec4(0u), magnitudes, q != x));
        let unopposed = largest(select(vec4(0u), magnitudes, q != (x ^ SIGN)));
        found = max(found, vec4(largest(magnitudes), differing, unopposed, 0u));
    }
    found = team_largest(thread, found);
#endif
    let tops = exponents(found);
    var peak = 0u;
    if METRIC == CHEBYSHEV || METRIC == MINKOWSKI {
        for (var cell = member; cell < p.cells; cell += p.team) {
            peak = max(peak, largest(bitcast<vec4u>(rescaled_gaps(cell_of(query, cell), cell_of(row, cell), tops.y))));
        }
        peak = team_largest(thread, vec4(peak)).x;
    }
    var totals = vec2(bitcast<f32>(peak));
    if METRIC != CHEBYSHEV {
        let per_peak = 1.0 / max(totals.y, TINY);
        var sums = Sums();
        for (var cell = member; cell < p.cells; cell += p.team) {
            let added = unframed_terms(cell_of(query, cell), cell_of(row, cell), tops, per_peak);
            sums = add_terms(sums, added.first, added.second);
        }
        totals = select(team_sums(thread, sums), totals, vec2(false, METRIC == MINKOWSKI));
    }
    let exponent = select(i32(tops.y) - select(127, i32(tops.z), METRIC == BRAYCURTIS), 0, IS_COUNT || METRIC == CANBERRA);
    return select(finish(totals.x, totals.y, exponent, Frame(), Frame()), NAN, found.x >= INFINITY);
}

fn score_pair(thread: u32, query_number: u32, row_number: u32) -> u32 {
    let query = query_vector(query_number);
    let row = row_vector(row_number);
    if !IS_FRAMED {
        return score_unframed(thread, query, row);
    }
    let of_query = frame_of(scratch[p.query_frames + query_number]);
    let of_row = frame_of(scratch[p.row_frames + row_number]);
    var sums = Sums();
    for (var cell = thread & (p.team - 1u); cell < p.cells; cell += p.team) {
        let added = terms(framed(query, cell, of_query), framed(row, cell, of_row), vec4(0.0));
        sums = add_terms(sums, added.first, added.second);
    }
    let totals = team_sums(thread, sums);
    return finish(totals.x, totals.y, 0, of_query, of_row);
}

// A workgroup has one query, and a row for each team or, after the tiles, a row for each thread to look at.
@compute @workgroup_size(THREADS)
fn direct(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let teams = THREADS / p.team;
    let query = (p.first_group + group.x) % p.query_count;
    let first = (p.first_group + group.x) / p.query_count * select(teams, THREADS, p.tiled != 0u);
    let scores_at = p.scores_at + query * p.score_stride;
    var count = min(teams, p.row_count - first);
    if p.tiled != 0u {
        if thread == 0u {
            atomicStore(&unsure_found, 0u);
        }
        workgroupBarrier();
        if first + thread < p.row_count && scores[scores_at + first + thread] == UNSURE {
            unsure_rows[atomicAdd(&unsure_found, 1u)] = thread;
        }
        storageBarrier();
        workgroupBarrier();
        if thread == 0u {
            unsure_count = atomicLoad(&unsure_found);
        }
        count = workgroupUniformLoad(&unsure_count);
    }
    for (var done = 0u; done < count; done += teams) {
        // A team with no pair repeats the last, as it must meet the barriers.
        let place = done + thread / p.team;
        var row = min(place, count - 1u);
        if p.tiled != 0u {
            row = unsure_rows[row];
        }
        let score = score_pair(thread, query, first + row);
        if place < count && (thread & (p.team - 1u)) == 0u {
            scores[scores_at + first + row] = score;
        }
    }
}
