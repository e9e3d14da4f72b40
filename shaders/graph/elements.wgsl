// The solver's arithmetic, element by element. A thread takes ROUNDS values, a workgroup apart. Memory limits it.

struct Params {
    first_group: u32,
    count: u32,
    out_at: u32,
    y_at: u32,
    x_at: u32,
    scales_at: u32,
    numerator_at: u32,
    denominator_at: u32,
    // For `invert`, what a value under the range gives.
    factor: u32,
    floor_low: u32,
    floor_high: u32,
}
var<immediate> p: Params;
// All are writable, so that one pipeline serves whichever of them share a block.
var<storage, read_write> results: array<f32>;
var<storage, read_write> y: array<f32>;
var<storage, read_write> x: array<f32>;
var<storage, read_write> scales: array<f32>;
var<storage, read_write> ratio: array<vec2u>;

fn item_of(group: u32, turn: u32, thread: u32) -> u32 {
    return ((p.first_group + group) * ROUNDS + turn) * THREADS + thread;
}

// The limit is finite and not negative.
fn is_over(stored: vec2u, limit: vec2u) -> bool {
    return precedes(limit.yx, stored.yx) && !precedes(vec2u(WIDE_INFINITY, 0u), stored.yx);
}

fn coefficient() -> f32 {
    if p.numerator_at == NONE {
        return bitcast<f32>(p.factor);
    }
    let over = ratio[p.numerator_at];
    let under = ratio[p.denominator_at];
    if is_over(over, vec2u(p.floor_low, p.floor_high)) && is_over(under, vec2u()) {
        return bitcast<f32>(quotient(pack(widen(p.factor)), over, under));
    }
    return 0.0;
}

@compute @workgroup_size(THREADS)
fn combine(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    // Every load comes before the first store, which might otherwise be thought to change them.
    var loaded = array<vec3f, ROUNDS>();
    for (var turn = 0u; turn < ROUNDS; turn++) {
        let item = min(item_of(id.x, turn, thread), p.count - 1u);
        loaded[turn] = vec3f(0.0, y[p.y_at + item], 1.0);
        if p.x_at != NONE {
            loaded[turn].x = x[p.x_at + item];
        }
        if p.scales_at != NONE {
            loaded[turn].z = scales[p.scales_at + item];
        }
    }
    let c = coefficient();
    for (var turn = 0u; turn < ROUNDS; turn++) {
        let item = item_of(id.x, turn, thread);
        if item < p.count {
            results[p.out_at + item] = fma(c, times(loaded[turn].z, loaded[turn].y), loaded[turn].x);
        }
    }
}

@compute @workgroup_size(THREADS)
fn invert(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    for (var turn = 0u; turn < ROUNDS; turn++) {
        let item = item_of(id.x, turn, thread);
        if item < p.count {
            let bits = min(bitcast<u32>(y[p.y_at + item]) & 0x7fffffffu, bitcast<u32>(0x1p126f));
            let in_range = bits >= bitcast<u32>(0x1p-126f);
            results[p.out_at + item] = select(bitcast<f32>(p.factor), 1.0 / bitcast<f32>(bits), in_range);
        }
    }
}
