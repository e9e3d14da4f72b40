// Finds the first value that is not allowed. Threads take a word at a time, and memory limits them.

struct Params {
    first_group: u32,
    // The index of the first value in its block.
    values_at: u32,
    count: u32,
    least: u32,
    most: u32,
    whole: u32,
    first_at: u32,
    base_low: u32,
    base_high: u32,
}
var<immediate> p: Params;
var<storage, read> values: array<u32>;
// Starts as `NONE`.
var<storage, read_write> found: atomic<u32>;
var<storage, read_write> first: array<u32>;

const THREADS = 256u;
const ROUNDS = 8u;
const NONE = 0xffffffffu;

fn rank(bits: u32) -> u32 {
    return ordered(select(bits, 0u, bits == SIGN_BIT));
}

fn is_allowed(bits: u32) -> bool {
    let magnitude = bits & ~SIGN_BIT;
    let exponent = magnitude >> 23u;
    let whole = magnitude == 0u || exponent >= 150u || (exponent >= 127u && magnitude << (exponent - 118u) == 0u);
    return rank(bits) >= rank(p.least) && rank(bits) <= rank(p.most) && (whole || p.whole == 0u);
}

@compute @workgroup_size(THREADS)
fn find_outside(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let shift = packing(STORED);
    var least = NONE;
    for (var round = 0u; round < ROUNDS; round++) {
        let at = (p.values_at >> shift) + ((p.first_group + group.x) * ROUNDS + round) * THREADS + thread;
        let word = values[min(at, (p.values_at + p.count - 1u) >> shift)];
        for (var part = 0u; part < (1u << shift); part++) {
            // It wraps for what lies before the values.
            let index = (at << shift) + part - p.values_at;
            if index < p.count && !is_allowed(widen(STORED, word, part)) {
                least = min(least, index);
            }
        }
    }
    if least != NONE {
        atomicMin(&found, least);
    }
}

// Lowers the u64 `first` to the base plus what was found.
@compute @workgroup_size(1)
fn report_outside() {
    let index = atomicLoad(&found);
    let low = p.base_low + index;
    let high = p.base_high + u32(low < index);
    let old_high = first[p.first_at + 1u];
    if index != NONE && (high < old_high || (high == old_high && low < first[p.first_at])) {
        first[p.first_at] = low;
        first[p.first_at + 1u] = high;
    }
}
