// Sums the vectors that each run names. A team takes a run, with its lanes over the values, and four entries at once.
// With PADDED a lane's quad is read as one. The scattered reads are the limit.

struct Params {
    first_group: u32,
    zero: u32,
    lane_bits: u32,
    runs_at: u32,
    entries_at: u32,
    out_at: u32,
    count: u32,
    direct: u32,
    merge: u32,
    values_at: u32,
    labels_at: u32,
    factors_at: u32,
}
var<immediate> p: Params;
#if PADDED
var<storage, read> values: array<vec4u>;
#else
var<storage, read> values: array<u32>;
#endif
var<storage, read> factors: array<u32>;

// The quad at `first` of an entry's vector, which has `len` values.
fn value_quad(entry: u32, first: u32, len: u32) -> vec4f {
    let at = p.values_at + lists[p.entries_at + entry];
#if PADDED
    return bitcast<vec4f>(values[(at + first) / 4u]);
#else
    var quad = vec4u();
    for (var i = 0u; i < 4u; i++) {
        if first + i * spread() < len {
            quad[i] = values[at + first + i * spread()];
        }
    }
    return bitcast<vec4f>(quad);
#endif
}

// Its bits.
fn factor_of(entry: u32) -> u32 {
    if p.labels_at == NONE {
        return bitcast<u32>(1.0f);
    }
    return factors[p.factors_at + lists[p.labels_at + entry]];
}

@compute @workgroup_size(THREADS)
fn gather(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = (p.first_group + id.x) * (THREADS >> p.lane_bits) + (thread >> p.lane_bits);
    if number < p.count {
        let run = run_at(number);
        for (var first = quad_start(thread & (lanes() - 1u)); first < run.tag; first += window_size()) {
            var sum = vec4f();
            for (var done = 0u; done < run.count; done += 4u) {
                var quads = array<vec4f, 4>();
                var scales = vec4u();
                for (var i = 0u; i < 4u; i++) {
                    // Past the end, the last entry is read again and dropped, so that no load needs a test.
                    let entry = run.first + min(done + i, run.count - 1u);
                    quads[i] = value_quad(entry, first, run.tag);
                    scales[i] = factor_of(entry);
                }
                for (var i = 0u; i < 4u; i++) {
                    let added = pinned_quad(fma(vec4f(bitcast<f32>(scales[i])), quads[i], sum));
                    sum = select(sum, added, done + i < run.count && (scales[i] & ~SIGN) != 0u);
                }
            }
            deliver_sum(run, first, run.tag, sum);
        }
    }
    check_loops();
}

#if !PADDED
// The least word that each run names, a thread a run.
@compute @workgroup_size(THREADS)
fn gather_least(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = (p.first_group + id.x) * THREADS + thread;
    if number < p.count {
        let run = run_at(number);
        var least = 0xffffffffu;
        if merges(run) {
            least = held_at(run.to);
        }
        for (var entry = run.first; entry < run.first + run.count; entry++) {
            least = min(least, values[p.values_at + lists[p.entries_at + entry]]);
        }
        deliver(run, run.to, least);
    }
}
#endif
