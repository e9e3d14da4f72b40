// Squares with residuals, or with TERMS, with both sides' terms. Memory bandwidth is the limit.
//
// A term needs every lane's rows, so a team shares each window of `y` through workgroup memory. Its lanes then run
// over the map's columns, which the caches should still hold, and each adds only to its own quads of the term. With
// PADDED those quads are aligned, and may be written whole.

struct Params {
    first_group: u32,
    zero: u32,
    lane_bits: u32,
    mode: u32,
    squares_at: u32,
    positions_at: u32,
    vectors_at: u32,
    @align(16) group: Group,
}
var<immediate> p: Params;
var<storage, read> positions: array<u32>;
var<storage, read_write> squares: array<u32>;
#if PADDED
var<storage, read_write> vectors: array<vec4f>;
#else
var<storage, read_write> vectors: array<f32>;
#endif

var<workgroup> ys: array<vec4f, THREADS>;
var<workgroup> most_rows: atomic<u32>;

fn vector_at(number: u32) -> u32 {
    return p.vectors_at + positions[p.positions_at + number];
}

// Writes the quad at `first` of the vector of `len` values at `at`, or adds to it.
fn put(at: u32, first: u32, len: u32, values: vec4f, adds: bool) {
    var quad = values;
#if PADDED
    if adds {
        quad += vectors[(at + first) / 4u];
    }
    vectors[(at + first) / 4u] = quad;
#else
    for (var i = 0u; i < 4u; i++) {
        let item = first + i * spread();
        if item < len {
            if adds {
                quad[i] += vectors[at + item];
            }
            vectors[at + item] = quad[i];
        }
    }
#endif
}

fn put_dense_term(o: Operand, at: u32, window: u32, thread: u32, direction: f32) {
    let lane = thread & (lanes() - 1u);
    for (var col = quad_start(lane); col < o.cols; col += window_size()) {
        var sums = vec4f();
        for (var other = 0u; other < lanes() && window + quad_start(other) < o.rows; other++) {
            let y = ys[thread - lane + other];
            for (var i = 0u; i < 4u; i++) {
                let a = column_quad(o, col + i * spread(), window + quad_start(other));
                sums[i] += dot(contribution(a, y, o.cols), vec4f(1.0));
            }
        }
        put(at, col, o.cols, direction * sums, window > 0u);
    }
}

#if MIXED
// Entries may share a column, so every lane reads them all, in order, and takes those of its own columns.
fn put_sparse_term(o: Operand, at: u32, window: u32, thread: u32, direction: f32) {
    let lane = thread & (lanes() - 1u);
    for (var col = lane; window == 0u && col < o.cols; col += window_size()) {
        put(at, col, o.cols, vec4f(), false);
    }
    for (var row = 0u; row < min(window_size(), o.rows - window); row++) {
        let y = direction * ys[thread - lane + (row & (lanes() - 1u))][row >> p.lane_bits];
        let range = entries_of(o, window + row);
        for (var number = range.x; number < range.y; number++) {
            let entry = entry_of(o, number);
            if (entry.col & (lanes() - 1u)) == lane {
                vectors[at + entry.col] += contribution(vec4f(entry.value), vec4f(y), range.y - range.x).x;
            }
        }
    }
}
#endif

// What one window of `y` gives to one side's term.
fn put_term(o: Operand, slot: u32, window: u32, thread: u32) {
    let at = vector_at(2u * slot + o.side);
    let direction = select(1.0, -1.0, o.side == 1u && p.mode != BOUND);
    let row = window + quad_start(thread & (lanes() - 1u));
    if o.kind == DENSE {
        put_dense_term(o, at, window, thread, direction);
#if MIXED
    } else if o.kind > DENSE {
        put_sparse_term(o, at, window, thread, direction);
#endif
    } else if row < o.rows {
        put(at, row, o.rows, direction * contribution(scale_quad(o, row), ys[thread], 1u), false);
    }
}

// The most rows of any edge in the chunk. Every thread calls it, with the slot of one.
fn rows_of_chunk(thread: u32, slot: u32) -> u32 {
#if MIXED
    if thread == 0u {
        atomicStore(&most_rows, 0u);
    }
    workgroupBarrier();
    atomicMax(&most_rows, operand(0u, slot, 0u).rows);
    return workgroupUniformLoad(&most_rows);
#else
    return p.group.rows;
#endif
}

@compute @workgroup_size(THREADS)
fn detail_pass(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first = (p.first_group + id.x) * p.group.chunk;
    let count = min(p.group.chunk, p.group.count - first);
    let own_slot = first + min(thread, count - 1u);
    load_ends(thread, own_slot);
    let rows = rows_of_chunk(thread, own_slot);

    let lane = thread & (lanes() - 1u);
    // Every thread goes round as often as any other, for the barriers' sake.
    for (var done = 0u; done < count; done += teams()) {
        let live = done + (thread >> p.lane_bits) < count;
        let number = min(done + (thread >> p.lane_bits), count - 1u);
        let slot = first + number;
        let edge = edge_at(number, slot);
        let weight = weight_of(slot);
        var sum = 0.0;
        for (var window = 0u; window < rows; window += window_size()) {
            let row = window + quad_start(lane);
            var quad = vec4f();
            if live && row < edge.source.rows && p.mode != BOUND {
                quad = residual(edge, row);
                sum = add_squares(sum, quad);
#if !TERMS
                put(vector_at(slot), row, edge.source.rows, select(quad, vec4f(), weight >= SIGN), false);
#endif
            }
#if TERMS
            ys[thread] = weighted(quad, weight);
            workgroupBarrier();
            if live && window < edge.source.rows {
                put_term(edge.source, slot, window, thread);
                put_term(edge.sink, slot, window, thread);
            }
            workgroupBarrier();
#endif
        }
        if live {
            parts[part_at(number, lane)] = sum;
        }
    }

    if p.squares_at != NONE {
        let square = own_square(thread, count);
        if thread < count {
            squares[p.squares_at + own_slot] = square;
        }
    }
    check_loops();
}
