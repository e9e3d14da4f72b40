// What the passes over a group's edges share.
//
// A workgroup takes a chunk. It loads the ends, a thread an edge, and then teams take the edges in turn, with their
// lanes over the residual's rows. Each lane leaves its part of the square in workgroup memory, where the edge's own
// thread adds them up. So one barrier serves the whole chunk, and the bits owe nothing to the width of a subgroup.

struct Edge {
    source: Operand,
    sink: Operand,
}

var<workgroup> ends: array<vec2u, THREADS>;
var<workgroup> parts: array<f32, PARTS + THREADS>;

fn teams() -> u32 {
    return THREADS >> p.lane_bits;
}

// Every thread calls it, with the slot of the chunk's edge `thread`, or of any edge if there is no such.
fn load_ends(thread: u32, slot: u32) {
    let at = p.group.ends_at + 2u * slot;
    ends[thread] = vec2u(records[at], records[at + 1u]);
    workgroupBarrier();
}

// The chunk's edge `number`, which is at `slot`.
fn edge_at(number: u32, slot: u32) -> Edge {
    let starts = ends[number];
    return Edge(operand(0u, slot, starts.x), operand(1u, slot, starts.y));
}

fn residual(edge: Edge, row: u32) -> vec4f {
    let source = load(edge.source, row);
    let sink = load(edge.sink, row);
    let difference = pinned_quad(image(edge.source, row, source) - image(edge.sink, row, sink));
#if QUADS
    return difference;
#else
    // A dense map's zeros past its last row may have met an infinity.
    return select(vec4f(), difference, row + vec4u(0u, 1u, 2u, 3u) * spread() < vec4u(edge.source.rows));
#endif
}

fn add_squares(before: f32, quad: vec4f) -> f32 {
    var sum = before;
    for (var i = 0u; i < 4u; i++) {
        sum = pinned(fma(quad[i], quad[i], sum));
    }
    return sum;
}

// An odd distance from edge to edge puts neighbouring threads' reads in different banks.
fn part_at(number: u32, lane: u32) -> u32 {
    return number * (lanes() | 1u) + lane;
}

// The bits of the square of the chunk's edge `thread`, if it is one of the `count`. Every thread calls it.
fn own_square(thread: u32, count: u32) -> u32 {
    workgroupBarrier();
    var sum = 0.0;
    if thread < count {
        for (var lane = 0u; lane < lanes(); lane++) {
            sum = pinned(sum + parts[part_at(thread, lane)]);
        }
    }
    return bitcast<u32>(sum);
}
