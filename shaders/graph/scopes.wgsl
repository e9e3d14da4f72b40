// Unpacks tallies, a thread each.

struct Params {
    first_group: u32,
    tallies_at: u32,
    sums_at: u32,
    counts_at: u32,
    worst_at: u32,
    count: u32,
}
var<immediate> p: Params;
var<storage, read> tallies: array<vec2u>;
var<storage, read_write> sums: array<vec2u>;
var<storage, read_write> counts: array<vec2u>;
var<storage, read_write> worst: array<vec2u>;

@compute @workgroup_size(THREADS)
fn scopes(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let scope = (p.first_group + id.x) * THREADS + thread;
    if scope >= p.count {
        return;
    }
    let edges = tallies[p.tallies_at + 2u * scope + 1u];
    if p.sums_at != NONE {
        sums[p.sums_at + scope] = tallies[p.tallies_at + 2u * scope];
    }
    if p.counts_at != NONE {
        counts[p.counts_at + scope] = vec2u(edges.x, 0u);
    }
    if p.worst_at != NONE {
        worst[p.worst_at + scope] = select(vec2u(edges.y, 0u), vec2u(NONE), edges.x == 0u);
    }
}
