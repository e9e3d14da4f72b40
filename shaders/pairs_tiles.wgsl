// Scores a tile of 64 queries and 128 rows from their prepared cells, 16 values at a step. A thread keeps the sums of 4
// queries and 8 rows in registers, so 3 vector loads from workgroup memory feed 32 terms. Arithmetic limits it.
//
// A sum takes 64 terms, then joins a total that carries what rounding lost, so its error is 4e-6 at any dimension.
// Distances are sums of differences, which cannot cancel, except in half precision.

var<storage, read> scratch: array<vec4u>;
var<storage, read_write> scores: array<u32>;

// A quad is one value of each of four vectors. Quad `i` of a side with `n` has vectors i, n + i, 2n + i and 3n + i, so
// that neighbouring threads write neighbouring scores.
const QUERY_QUADS = 16u;
const ROW_QUADS = 32u;
const QUADS = QUERY_QUADS + ROW_QUADS;
const STEP_CELLS = 4u;
const STEPS_IN_A_PART = 4u;
// A sum this large has lost nothing that matters to flushed terms.
const SOLID = 0x1p-60f;
// Rounding to f16 and five f16 operations leave a squared distance within 3.6e-3 of ‖q‖² + ‖x‖².
const HALF_TRUSTED = 0.2;

#if HALF
#if SHADER_F16
alias Quad = vec4<f16>;
#else
alias Quad = vec4f;
#endif
fn to_quad(bits: vec4u) -> Quad {
    return Quad(bitcast<vec4f>(bits));
}
#else
alias Quad = vec4u;
fn to_quad(bits: vec4u) -> Quad {
    return bits;
}
#endif

// Each cell's quads start two further round the banks, so that its stagers do not collide.
const CELL_STRIDE = 4u * QUADS + 2u;
var<workgroup> staged: array<Quad, STEP_CELLS * CELL_STRIDE>;

// The sums of four queries, a column each, against four rows.
struct Block {
    first: mat4x4f,
    second: mat4x4f,
}

// A thread's two blocks.
struct Blocks {
    left: Block,
    right: Block,
}

fn add_value(sums: Block, q: vec4u, x: vec4u, per_peak: mat4x4f, peaks: bool) -> Block {
    let old = sums.first;
    if peaks {
        let low = mat2x4f(max(old[0], gaps(q.xxxx, x)), max(old[1], gaps(q.yyyy, x)));
        return Block(mat4x4f(low[0], low[1], max(old[2], gaps(q.zzzz, x)), max(old[3], gaps(q.wwww, x))), sums.second);
    }
    let a = terms(q.xxxx, x, per_peak[0]);
    let b = terms(q.yyyy, x, per_peak[1]);
    let c = terms(q.zzzz, x, per_peak[2]);
    let d = terms(q.wwww, x, per_peak[3]);
    let first = old + mat4x4f(a.first, b.first, c.first, d.first);
    return Block(first, sums.second + mat4x4f(a.second, b.second, c.second, d.second));
}

// Adds the terms of one staged cell, whose first query quad is at `q` and first row quad at `x`.
fn add_cell(sums: Block, q: u32, x: u32, per_peak: mat4x4f, peaks: bool) -> Block {
#if HALF
    let queries = mat4x4(staged[q], staged[q + QUADS], staged[q + 2u * QUADS], staged[q + 3u * QUADS]);
    let rows = mat4x4(staged[x], staged[x + QUADS], staged[x + 2u * QUADS], staged[x + 3u * QUADS]);
    let products = rows * transpose(queries);
    let widened = mat4x4f(vec4f(products[0]), vec4f(products[1]), vec4f(products[2]), vec4f(products[3]));
    return Block(sums.first + widened, sums.second);
#else
    var block = add_value(sums, staged[q], staged[x], per_peak, peaks);
    block = add_value(block, staged[q + QUADS], staged[x + QUADS], per_peak, peaks);
    block = add_value(block, staged[q + 2u * QUADS], staged[x + 2u * QUADS], per_peak, peaks);
    return add_value(block, staged[q + 3u * QUADS], staged[x + 3u * QUADS], per_peak, peaks);
#endif
}

fn opaque_matrix(m: mat4x4f) -> mat4x4f {
    return mat4x4f(opaque(m[0]), opaque(m[1]), opaque(m[2]), opaque(m[3]));
}

// Moves `part` into `total`, and leaves in it what rounding lost.
fn carry(total: ptr<function, Block>, part: ptr<function, Block>) {
    let old = *total;
    *total = Block(opaque_matrix(old.first + (*part).first), opaque_matrix(old.second + (*part).second));
    let taken = Block(opaque_matrix((*total).first - old.first), opaque_matrix((*total).second - old.second));
    *part = Block((*part).first - taken.first, (*part).second - taken.second);
}

// A cell of each of four vectors, which start at `starts`.
fn fetch(starts: vec4u, cell: u32) -> array<vec4u, 4> {
    if cell >= p.cells {
        return array<vec4u, 4>();
    }
    return array(scratch[starts.x + cell], scratch[starts.y + cell], scratch[starts.z + cell], scratch[starts.w + cell]);
}

// The thread's sums over the whole dimension or, with `peaks`, its largest differences. `corner` has the tile's first
// query and row.
fn sweep(thread: u32, corner: vec2u, per_peak: Blocks, peaks: bool) -> Blocks {
    // The first threads each stage one cell of one quad. Vectors past the end repeat the last.
    let quad = thread / STEP_CELLS;
    let queries = min(corner.x + quad + QUERY_QUADS * vec4(0u, 1u, 2u, 3u), vec4(p.query_count - 1u));
    let rows = min(corner.y + quad - QUERY_QUADS + ROW_QUADS * vec4(0u, 1u, 2u, 3u), vec4(p.row_count - 1u));
    let starts = select(p.row_cells + rows * p.cells, p.query_cells + queries * p.cells, quad < QUERY_QUADS);
    let own_cell = select(p.cells, thread % STEP_CELLS, quad < QUADS);
    let to = thread % STEP_CELLS * CELL_STRIDE + quad;

    var next = fetch(starts, own_cell);
    var left = Block();
    var right = Block();
    var left_total = Block();
    var right_total = Block();
    for (var step = 1u; (step - 1u) * STEP_CELLS < p.cells; step++) {
        if quad < QUADS {
            staged[to] = to_quad(vec4(next[0].x, next[1].x, next[2].x, next[3].x));
            staged[to + QUADS] = to_quad(vec4(next[0].y, next[1].y, next[2].y, next[3].y));
            staged[to + 2u * QUADS] = to_quad(vec4(next[0].z, next[1].z, next[2].z, next[3].z));
            staged[to + 3u * QUADS] = to_quad(vec4(next[0].w, next[1].w, next[2].w, next[3].w));
        }
        workgroupBarrier();
        next = fetch(starts, own_cell + step * STEP_CELLS);
        for (var cell = 0u; cell < STEP_CELLS; cell++) {
            let q = cell * CELL_STRIDE + thread / 16u;
            let x = cell * CELL_STRIDE + QUERY_QUADS + thread % 16u;
            left = add_cell(left, q, x, per_peak.left.first, peaks);
            right = add_cell(right, q, x + 16u, per_peak.right.first, peaks);
        }
        if !peaks && step % STEPS_IN_A_PART == 0u {
            carry(&left_total, &left);
            carry(&right_total, &right);
        }
        workgroupBarrier();
    }
    carry(&left_total, &left);
    carry(&right_total, &right);
    return Blocks(left_total, right_total);
}

fn inverses(peaks: Block) -> Block {
    let m = peaks.first;
    let tiny = vec4(TINY);
    return Block(mat4x4f(1.0 / max(m[0], tiny), 1.0 / max(m[1], tiny), 1.0 / max(m[2], tiny), 1.0 / max(m[3], tiny)), m);
}

// The score's bits, or UNSURE if the sums may have overflowed, vanished or cancelled.
fn judge(first_sum: f32, second_sum: f32, query: Frame, row: Frame) -> u32 {
    var first = first_sum;
    var second = second_sum;
    let flags = query.flags | row.flags;
    var sure = true;
    if HALF != 0u {
        first *= root(query.size) * root(row.size) * (1.0 / (HALF_NORM * HALF_NORM));
        if !IS_FRAMED {
            first = query.size + row.size - 2.0 * first;
            sure = (flags & HUGE) == 0u && first >= max(HALF_TRUSTED * (query.size + row.size), SOLID);
        }
    } else if METRIC == ANGULAR {
        // That holds for unit vectors only, and cancels near a straight angle.
        second = 4.0 - first;
        sure = first < 3.9 && min(query.size, row.size) > 0.0;
    } else if !IS_FRAMED && !IS_COUNT {
        let solid = METRIC != CANBERRA && select(first, second, METRIC == MINKOWSKI) >= SOLID;
        sure = (flags & HUGE) == 0u && (solid || (flags & FINE) == 0u) && (METRIC != BRAYCURTIS || second >= SOLID);
    }
    return select(UNSURE, finish(first, second, 0, query, row), sure || (flags & INVALID) != 0u);
}

// Writes the scores of a block whose first query and row are at `corner`.
fn write_block(sums: Block, corner: vec2u) {
    var first = transpose(sums.first);
    var second = transpose(sums.second);
    let queries = corner.x + QUERY_QUADS * vec4(0u, 1u, 2u, 3u);
    let frames = p.query_frames + min(queries, vec4(p.query_count - 1u));
    let of_queries = array(scratch[frames.x], scratch[frames.y], scratch[frames.z], scratch[frames.w]);
    for (var row = corner.y; row < min(p.row_count, corner.y + 4u * ROW_QUADS); row += ROW_QUADS) {
        let of_row = frame_of(scratch[p.row_frames + row]);
        for (var place = 0u; place < 4u; place++) {
            if queries[place] < p.query_count {
                let score = judge(first[0][place], second[0][place], frame_of(of_queries[place]), of_row);
                scores[p.scores_at + queries[place] * p.score_stride + row] = score;
            }
        }
        // Moving the columns up, rather than indexing them, keeps them in registers.
        first = mat4x4f(first[1], first[2], first[3], first[3]);
        second = mat4x4f(second[1], second[2], second[3], second[3]);
    }
}

@compute @workgroup_size(THREADS)
fn tiles(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let query_tiles = (p.query_count - 1u) / (4u * QUERY_QUADS) + 1u;
    let tile = p.first_group + group.x;
    let corner = 4u * vec2(tile % query_tiles * QUERY_QUADS, tile / query_tiles * ROW_QUADS);
    var sums = sweep(thread, corner, Blocks(), METRIC == CHEBYSHEV || METRIC == MINKOWSKI);
    if METRIC == MINKOWSKI {
        let powers = sweep(thread, corner, Blocks(inverses(sums.left), inverses(sums.right)), false);
        sums = Blocks(Block(powers.left.first, sums.left.first), Block(powers.right.first, sums.right.first));
    }
    write_block(sums.left, corner + vec2(thread / 16u, thread % 16u));
    write_block(sums.right, corner + vec2(thread / 16u, thread % 16u + 16u));
}
