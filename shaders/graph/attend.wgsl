// Either step of attention, a thread an edge. The scattered reads are the limit.

struct Params {
    first_group: u32,
    indices_at: u32,
    sources_at: u32,
    of_source_at: u32,
    energies_at: u32,
    weights_at: u32,
    first: u32,
    count: u32,
    beta: u32,
}
var<immediate> p: Params;
var<storage, read> indices: array<u32>;
var<storage, read> sources: array<u32>;
var<storage, read> of_source: array<u32>;
var<storage, read> energies: array<u32>;
var<storage, read_write> weights: array<u32>;

// Past this the exponential is under 2^-125, where an adapter need not get it right.
const FAR = 87.0f;

fn unnormalised(energy: u32, least: u32) -> u32 {
    if energy == REMOVED {
        return 0u;
    } else if is_nan(energy) {
        return NAN;
    } else if energy == least || p.beta == 0u {
        return bitcast<u32>(1.0f);
    }
    let distance = bitcast<f32>(p.beta) * (bitcast<f32>(energy) - bitcast<f32>(least));
    let near = energy != INFINITY && bitcast<u32>(distance) < bitcast<u32>(FAR);
    return select(0u, bitcast<u32>(exp(-distance)), near);
}

fn normalised(weight: u32, sum: u32) -> u32 {
    if weight == 0u {
        return 0u;
    } else if is_nan(weight) || is_nan(sum) {
        return NAN;
    }
    return bitcast<u32>(bitcast<f32>(weight) / bitcast<f32>(sum));
}

@compute @workgroup_size(THREADS)
fn attend(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let edge = (p.first_group + id.x) * THREADS + thread;
    if edge >= p.count {
        return;
    }
    var index = p.first + edge;
    if p.indices_at != NONE {
        index = indices[p.indices_at + edge];
    }
    let known = of_source[p.of_source_at + sources[p.sources_at + edge]];
    if p.energies_at != NONE {
        weights[p.weights_at + index] = unnormalised(energies[p.energies_at + index], known);
    } else {
        weights[p.weights_at + index] = normalised(weights[p.weights_at + index], known);
    }
}
