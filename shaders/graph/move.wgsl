// Copies spans of words, a team a span. Memory limits it.

struct Params {
    first_group: u32,
    lane_bits: u32,
    spans_at: u32,
    source_at: u32,
    sink_at: u32,
    count: u32,
    source_step: u32,
    sink_step: u32,
}
var<immediate> p: Params;
var<storage, read> spans: array<u32>;
var<storage, read> source: array<u32>;
var<storage, read_write> sink: array<u32>;

@compute @workgroup_size(THREADS)
fn move_spans(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = (p.first_group + id.x) * (THREADS >> p.lane_bits) + (thread >> p.lane_bits);
    if number >= p.count {
        return;
    }
    let at = p.spans_at + 3u * number;
    let span = vec3u(p.source_at + spans[at], p.sink_at + spans[at + 1u], spans[at + 2u]);
    let lanes = 1u << p.lane_bits;
    for (var i = thread & (lanes - 1u); i < span.z; i += lanes) {
        sink[span.y + i * p.sink_step] = source[span.x + i * p.source_step];
    }
}
