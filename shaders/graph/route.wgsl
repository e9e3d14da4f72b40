// Gives tokens their lanes. A thread takes ROUNDS tokens, a workgroup apart. The scattered reads are the limit.

struct Params {
    first_group: u32,
    tokens_at: u32,
    energies_at: u32,
    lanes_at: u32,
    counts_at: u32,
    fault_at: u32,
    count: u32,
    nodes: u32,
    token_words: u32,
    // The bits of the least energy in lanes 1, 2 and 3.
    low: u32,
    middle: u32,
    high: u32,
}
var<immediate> p: Params;
var<storage, read> tokens: array<u32>;
var<storage, read> energies: array<u32>;
var<storage, read_write> lanes: array<u32>;
var<storage, read_write> counts: array<atomic<u32>>;
var<storage, read_write> fault: array<atomic<u32>>;

const LANES = 4u;

var<workgroup> of_lane: array<atomic<u32>, LANES>;

fn lane_of(token: u32) -> u32 {
    let at = p.tokens_at + token * p.token_words;
    let node = tokens[at];
    if node >= p.nodes || (p.token_words == 2u && tokens[at + 1u] != 0u) {
        atomicMin(&fault[p.fault_at], token);
        return LANES - 1u;
    }
    // A NaN's bits are over infinity's.
    let energy = energies[p.energies_at + node] & ~SIGN;
    return u32(energy >= p.low) + u32(energy >= p.middle) + u32(energy >= p.high);
}

@compute @workgroup_size(THREADS)
fn route(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    if thread < LANES {
        atomicStore(&of_lane[thread], 0u);
    }
    workgroupBarrier();
    var own = vec4u();
    for (var turn = 0u; turn < ROUNDS; turn++) {
        let token = ((p.first_group + id.x) * ROUNDS + turn) * THREADS + thread;
        if token < p.count {
            let lane = lane_of(token);
            own += vec4u(vec4u(0u, 1u, 2u, 3u) == vec4u(lane));
            if p.lanes_at != NONE {
                lanes[p.lanes_at + token] = lane;
            }
        }
    }
    for (var lane = 0u; lane < LANES; lane++) {
        atomicAdd(&of_lane[lane], own[lane]);
    }
    workgroupBarrier();
    if thread < LANES && p.counts_at != NONE {
        atomicAdd(&counts[p.counts_at + 2u * thread], atomicLoad(&of_lane[thread]));
    }
}
