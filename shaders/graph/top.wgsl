// The first k candidates, in order. Reading the values, once for each digit that matters, is the limit.
//
// A candidate's key is its standing and then its index, so no two are equal. A radix select finds the k-th key, a byte
// at a time from the top. The keys up to it are collected in any order and sorted: in tiles, and then by merges.

struct Params {
    first_group: u32,
    // The digit's number, or the length of the sorted runs to merge.
    stage: u32,
    // Where the keys are, and where a merge puts them.
    keys_at: u32,
    merged_at: u32,
    values_at: u32,
    count: u32,
    k: u32,
    // The bits of the least candidate.
    least: u32,
    // A key has the index shifted left by this, so that small indices take few digits.
    index_shift: u32,
    total_at: u32,
    indices_at: u32,
    energies_at: u32,
    shares_at: u32,
    found_at: u32,
}
var<immediate> p: Params;
var<storage, read> values: array<u32>;
var<storage, read> total: array<vec2u>;
// Both are the scratch. The state starts as zeros.
var<storage, read_write> state: State;
var<storage, read_write> keys: array<vec2u>;
var<storage, read_write> indices: array<vec2u>;
var<storage, read_write> energies: array<u32>;
var<storage, read_write> shares: array<u32>;
var<storage, read_write> found: array<vec2u>;

struct State {
    // A digit has a value for each thread.
    bins: array<atomic<u32>, THREADS>,
    // The digits chosen so far, and how many keys are known to come before all that start with them.
    prefix: vec2u,
    before: u32,
    // How many digits are enough to tell which keys are wanted, or 0 while that is not known.
    enough: u32,
    candidates: u32,
    collected: atomic<u32>,
}

var<workgroup> bins: array<atomic<u32>, THREADS>;
var<workgroup> tile: array<vec2u, THREADS>;

// Its standing is NONE unless it is a candidate's.
fn key_of(index: u32) -> vec2u {
    let bits = values[p.values_at + min(index, p.count - 1u)];
    let candidate = index < p.count && bits != REMOVED && (bits & ~SIGN) >= p.least;
    return vec2u(select(NONE, standing(bits), candidate), index << p.index_shift);
}

// A key with zeros after its first `digits`.
fn leading(key: vec2u, digits: u32) -> vec2u {
    let bits = 8u * vec2u(min(digits, 4u), max(digits, 4u) - 4u);
    return key & select(~(vec2u(NONE) >> (bits & vec2u(31u))), vec2u(NONE), bits == vec2u(32u));
}

fn digit_shift() -> u32 {
    return 24u - 8u * (p.stage % 4u);
}

fn index_of(group: u32, turn: u32, thread: u32) -> u32 {
    return ((p.first_group + group) * ROUNDS + turn) * THREADS + thread;
}

fn taken() -> u32 {
    return min(p.k, state.candidates);
}

@compute @workgroup_size(THREADS)
fn count_digits(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    atomicStore(&bins[thread], 0u);
    workgroupBarrier();
    if state.enough == 0u {
        let prefix = state.prefix;
        for (var turn = 0u; turn < ROUNDS; turn++) {
            let key = key_of(index_of(id.x, turn, thread));
            if key.x != NONE && all(leading(key, p.stage) == prefix) {
                atomicAdd(&bins[(key[p.stage / 4u] >> digit_shift()) & 0xffu], 1u);
            }
        }
    }
    workgroupBarrier();
    let own = atomicLoad(&bins[thread]);
    if own != 0u {
        atomicAdd(&state.bins[thread], own);
    }
}

// One workgroup, a thread a bin. It leaves the bins as zeros.
@compute @workgroup_size(THREADS)
fn choose_digit(@builtin(local_invocation_index) thread: u32) {
    let own = atomicExchange(&state.bins[thread], 0u);
    var before = state.before;
    let earlier = state.candidates;
    tile[thread].x = own;
    workgroupBarrier();
    storageBarrier();
    var every = 0u;
    for (var bin = 0u; bin < THREADS; bin++) {
        every += tile[bin].x;
        before += select(0u, tile[bin].x, bin < thread);
    }
    if p.stage == 0u && thread == 0u {
        state.candidates = every;
        if p.found_at != NONE {
            found[p.found_at] = vec2u(every, 0u);
        }
    }
    let wanted = min(p.k, select(earlier, every, p.stage == 0u));
    if before < wanted && wanted <= before + own {
        let digit = thread << digit_shift();
        state.prefix |= select(vec2u(digit, 0u), vec2u(0u, digit), p.stage >= 4u);
        state.before = before;
        state.enough = select(0u, p.stage + 1u, wanted == before + own);
    }
}

@compute @workgroup_size(THREADS)
fn collect(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let prefix = state.prefix;
    let digits = state.enough;
    for (var turn = 0u; turn < ROUNDS; turn++) {
        let key = key_of(index_of(id.x, turn, thread));
        if key.x != NONE && !precedes(prefix, leading(key, digits)) {
            keys[p.keys_at + atomicAdd(&state.collected, 1u)] = key;
        }
    }
}

// A thread finds its key's place by counting those that precede it.
@compute @workgroup_size(THREADS)
fn sort_tiles(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first = (p.first_group + id.x) * THREADS;
    let count = min(max(taken(), first) - first, THREADS);
    if thread < count {
        tile[thread] = keys[p.keys_at + first + thread];
    }
    workgroupBarrier();
    if thread < count {
        let key = tile[thread];
        var place = first;
        for (var other = 0u; other < count; other++) {
            place += u32(precedes(tile[other], key));
        }
        keys[p.merged_at + place] = key;
    }
}

// A thread finds its key's place by a binary search of the other run.
@compute @workgroup_size(THREADS)
fn merge_runs(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = (p.first_group + id.x) * THREADS + thread;
    let count = taken();
    if item >= count {
        return;
    }
    let key = keys[p.keys_at + item];
    let other = min((item ^ p.stage) & ~(p.stage - 1u), count);
    var low = other;
    var high = min(other + p.stage, count);
    while low < high {
        let middle = (low + high) / 2u;
        if precedes(keys[p.keys_at + middle], key) {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    keys[p.merged_at + (item & ~p.stage) + low - other] = key;
}

@compute @workgroup_size(THREADS)
fn write_top(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let item = (p.first_group + id.x) * THREADS + thread;
    if item >= p.k {
        return;
    }
    var index = vec2u(NONE);
    var energy = 0u;
    var share = 0u;
    if item < taken() {
        index = vec2u(keys[p.keys_at + item].y >> p.index_shift, 0u);
        energy = values[p.values_at + index.x];
        if p.total_at != NONE && field_of(total[p.total_at]) != 0u {
            share = quotient(WIDE_ONE, pack(widen(energy)), total[p.total_at]);
        }
    }
    if p.indices_at != NONE {
        indices[p.indices_at + item] = index;
    }
    if p.energies_at != NONE {
        energies[p.energies_at + item] = energy;
    }
    if p.shares_at != NONE {
        shares[p.shares_at + item] = share;
    }
}
