// Applies a stored map to a state, a quad of rows at a time. Without MAPS, every map is an identity with no biases.

#if QUADS
alias Stored = vec4u;
#else
alias Stored = u32;
#endif
var<storage, read> source_maps: array<Stored>;
var<storage, read> target_maps: array<Stored>;
var<storage, read> states: array<Stored>;

const DESCRIPTOR_WORDS = 9u;

// One side of one edge.
struct Operand {
    side: u32,
    rows: u32,
    kind: u32,
    biases: u32,
    cols: u32,
    // Where its map starts, and the distance between that map's words.
    map: u32,
    stride: u32,
    state: u32,
}

// For a group that is not mixed.
fn identity(state: u32) -> Operand {
    return Operand(0u, p.group.rows, IDENTITY, 0u, p.group.rows, 0u, 1u, state);
}

fn operand(side: u32, slot: u32, state: u32) -> Operand {
    let g = p.group;
#if MIXED
    let at = g.descriptors_at + DESCRIPTOR_WORDS * slot;
    let shape = at + 1u + 3u * side;
    let map = records[at + 7u + side] * PLACE_WORDS;
    return Operand(side, records[at], records[shape], records[shape + 1u], records[shape + 2u], map, 1u, state);
#else
#if MAPS
    let within = slot & (g.bundle - 1u);
    var o = Operand(side, g.rows, g.kinds[side], g.biases[side], g.cols[side], 0u, g.bundle, state);
    o.map = (slot - within) * g.words[side] + within;
    if g.places_at[side] != NONE {
        o.map = records[g.places_at[side] + slot] * PLACE_WORDS;
        o.stride = 1u;
    }
    return o;
#else
    return identity(state);
#endif
#endif
}

// What is stored at word `at` of the map.
fn of_map(o: Operand, at: u32) -> Stored {
    let index = select(o.map + at * o.stride, (o.map + at) / 4u, QUADS != 0u);
    if o.side == 0u {
        return source_maps[index];
    }
    return target_maps[index];
}

fn of_state(o: Operand, col: u32) -> Stored {
    return states[(p.group.states_at + o.state + col) / select(1u, 4u, QUADS != 0u)];
}

// The quad at `row` of the biases, diagonal or column that starts at word `at` of the map.
fn map_quad(o: Operand, at: u32, row: u32) -> vec4f {
#if QUADS
    return bitcast<vec4f>(of_map(o, at + row));
#else
    var quad = vec4u();
    for (var i = 0u; i < 4u; i++) {
        if row + i * spread() < o.rows {
            quad[i] = of_map(o, at + row + i * spread());
        }
    }
    return bitcast<vec4f>(quad);
#endif
}

// Four values of the state, `gap` apart.
fn state_quad(o: Operand, col: u32, gap: u32) -> vec4f {
#if QUADS
    return bitcast<vec4f>(of_state(o, col));
#else
    var quad = vec4u();
    for (var i = 0u; i < 4u; i++) {
        if col + i * gap < o.cols {
            quad[i] = of_state(o, col + i * gap);
        }
    }
    return bitcast<vec4f>(quad);
#endif
}

// The quad at `row` of a dense map's column, which is zeros past the last.
fn column_quad(o: Operand, col: u32, row: u32) -> vec4f {
    if QUADS != 0u || col < o.cols {
        return map_quad(o, o.biases + col * o.rows, row);
    }
    return vec4f();
}

fn bias_quad(o: Operand, row: u32) -> vec4f {
    if o.biases != 0u && p.mode != LAPLACIAN {
        return map_quad(o, 0u, row);
    }
    return vec4f();
}

// Ones unless the map is diagonal.
fn scale_quad(o: Operand, row: u32) -> vec4f {
    if o.kind == DIAGONAL {
        return map_quad(o, o.biases, row);
    }
    return vec4f(1.0);
}

fn multiply_add(a: vec4f, x: vec4f, b: vec4f) -> vec4f {
    return pinned_quad(fma(a, x, b));
}

fn add_dense(o: Operand, row: u32, bias: vec4f) -> vec4f {
    var sum = bias;
    for (var col = 0u; col < o.cols; col += 4u) {
        let x = state_quad(o, col, 1u);
        var a = array<vec4f, 4>();
        for (var i = 0u; i < 4u; i++) {
            a[i] = column_quad(o, col + i, row);
        }
        for (var i = 0u; i < 4u; i++) {
            sum = multiply_add(a[i], vec4f(x[i]), sum);
        }
    }
    return sum;
}

#if MIXED
struct Entry {
    col: u32,
    value: f32,
}

// The number of a row's first entry, and of the next row's. A projection is a sparse map with one entry in each row.
fn entries_of(o: Operand, row: u32) -> vec2u {
    if o.kind == PROJECTION {
        return vec2u(row, row + 1u);
    }
    return vec2u(of_map(o, o.biases + row), of_map(o, o.biases + row + 1u));
}

fn entry_of(o: Operand, number: u32) -> Entry {
    if o.kind == PROJECTION {
        return Entry(of_map(o, o.biases + number), 1.0);
    }
    let at = o.biases + o.rows + 1u + 2u * number;
    return Entry(of_map(o, at), bitcast<f32>(of_map(o, at + 1u)));
}

fn add_sparse(o: Operand, row: u32, bias: vec4f) -> vec4f {
    var sums = bias;
    for (var i = 0u; i < 4u && row + i * spread() < o.rows; i++) {
        let range = entries_of(o, row + i * spread());
        var sum = sums[i];
        for (var number = range.x; number < range.y; number++) {
            let entry = entry_of(o, number);
            sum = pinned(fma(entry.value, bitcast<f32>(of_state(o, entry.col)), sum));
        }
        sums[i] = sum;
    }
    return sums;
}
#endif

// What can be loaded for a quad with no loop. Both sides' is asked for before either's is used.
struct Loaded {
    scale: vec4f,
    state: vec4f,
    bias: vec4f,
}

fn load(o: Operand, row: u32) -> Loaded {
    var loaded = Loaded(scale_quad(o, row), vec4f(), bias_quad(o, row));
    if o.kind <= DIAGONAL && p.mode != BOUND {
        loaded.state = state_quad(o, row, spread());
    }
    return loaded;
}

// A x + b, for an identity or diagonal map.
fn scaled(loaded: Loaded) -> vec4f {
#if MAPS
    return multiply_add(loaded.scale, loaded.state, loaded.bias);
#else
    return loaded.state;
#endif
}

// A x + b, for any map.
fn image(o: Operand, row: u32, loaded: Loaded) -> vec4f {
#if MIXED
    if o.kind > DENSE {
        return add_sparse(o, row, loaded.bias);
    }
#endif
    if o.kind == DENSE {
        return add_dense(o, row, loaded.bias);
    }
    return scaled(loaded);
}

// The `y` of a source's term, from the edge's residual and the bits of its weight.
fn weighted(residual: vec4f, weight: u32) -> vec4f {
    let y = pinned_quad(bitcast<f32>(weight) * select(residual, vec4f(1.0), p.mode == BOUND));
    return select(vec4f(), y * select(2.0, 1.0, p.mode == LAPLACIAN), bitcast<i32>(weight) > 0);
}

// What entries `a`, in rows of `count`, add to a term. In this order a `y` of 0 gives 0 even if a² overflows.
fn contribution(a: vec4f, y: vec4f, count: u32) -> vec4f {
    if p.mode == BOUND {
        return pinned_quad(pinned_quad(a * y) * a) * f32(count);
    }
    return a * y;
}
