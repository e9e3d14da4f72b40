// Applies shared maps, or their transposes, to many vectors as matrix products.
//
// A workgroup takes a tile's 128 images and 64 values of each result, 16 values of each input at a time through
// workgroup memory. A thread keeps 4 values of 8 results, for 32 products from every three 16-byte reads of that
// memory, whose bandwidth is the limit. Every result is one chain of multiply-adds in the inputs' order.

struct Params {
    first_group: u32,
    zero: u32,
    tiles_at: u32,
    starts_at: u32,
    vectors_at: u32,
    rows: u32,
    // The workgroups of a tile.
    slices: u32,
    transposed: u32,
    mode: u32,
}
var<immediate> p: Params;
var<storage, read> tiles: array<u32>;
var<storage, read> table: array<f32>;
var<storage, read> starts: array<u32>;
var<storage, read> inputs: array<f32>;
var<storage, read_write> outputs: array<f32>;

const TILE_WORDS = 6u;
const IMAGES = 128u;
const DEPTH = 16u;
// The quads in a line of each operand, of which the last only moves the next line to other banks.
const IMAGE_LINE = IMAGES / 4u + 1u;
const MAP_LINE = WIDTH / 4u + 1u;

struct Tile {
    first: u32,
    count: u32,
    map: u32,
    kind: u32,
    biases: u32,
    cols: u32,
    // The values in each input, and in each result.
    depth: u32,
    width: u32,
}

var<workgroup> image_lines: array<vec4f, DEPTH * IMAGE_LINE>;
var<workgroup> map_lines: array<vec4f, DEPTH * MAP_LINE>;

fn tile_at(number: u32) -> Tile {
    let at = p.tiles_at + TILE_WORDS * number;
    let cols = tiles[at + 5u];
    let sizes = select(vec2u(cols, p.rows), vec2u(p.rows, cols), p.transposed != 0u);
    let map = tiles[at + 2u] * PLACE_WORDS;
    return Tile(tiles[at], tiles[at + 1u], map, tiles[at + 3u], tiles[at + 4u], cols, sizes.x, sizes.y);
}

// Where the tile's image `number` starts, or its vector. Past the tile's end it is the last one's.
fn start_of(tile: Tile, number: u32, of_vector: bool) -> u32 {
    let image = tile.first + min(number, tile.count - 1u);
    if of_vector {
        return p.vectors_at + starts[p.starts_at + image];
    }
    return image * p.rows;
}

// What input value `inner` is multiplied by for result value `outer`.
fn entry(tile: Tile, inner: u32, outer: u32) -> f32 {
    var a = 0.0;
    if inner < tile.depth && outer < tile.width {
        a = table[tile.map + tile.biases + select(inner * p.rows + outer, outer * p.rows + inner, p.transposed != 0u)];
    }
    return select(a, a * a * f32(tile.cols), p.transposed != 0u && p.mode == BOUND);
}

fn copy(tile: Tile, first: u32, thread: u32) {
    let item = first + thread % WIDTH;
    for (var number = thread / WIDTH; number < tile.count && item < tile.width; number += THREADS / WIDTH) {
        let value = inputs[start_of(tile, number, p.transposed == 0u) + item];
        outputs[start_of(tile, number, p.transposed != 0u) + item] = value;
    }
}

fn multiply(tile: Tile, first: u32, thread: u32) {
    // A thread loads one value of 8 images, and keeps 4 values of their results.
    let low = thread % DEPTH;
    let high = thread / DEPTH;
    // It loads a quad of the map too, chosen so that neighbouring threads read neighbouring words.
    let own = select(vec2u(high, low), vec2u(low, high), p.transposed != 0u);

    var bias = vec4f();
    for (var i = 0u; i < 4u; i++) {
        if p.transposed == 0u && p.mode != LAPLACIAN && first + 4u * low + i < tile.biases {
            bias[i] = table[tile.map + first + 4u * low + i];
        }
    }
    var sums = array<vec4f, 8>();
    var input_at = array<u32, 8>();
    for (var i = 0u; i < 8u; i++) {
        sums[i] = bias;
        input_at[i] = start_of(tile, 8u * high + i, p.transposed == 0u) + low;
    }

    for (var done = 0u; done < tile.depth; done += DEPTH) {
        var x = array<vec4f, 2>();
        var a = vec4f();
        for (var i = 0u; i < 4u; i++) {
            if done + low < tile.depth {
                x[0][i] = inputs[input_at[i] + done];
                x[1][i] = inputs[input_at[4u + i] + done];
            }
            a[i] = entry(tile, done + own.x, first + 4u * own.y + i);
        }
        workgroupBarrier();
        image_lines[low * IMAGE_LINE + 2u * high] = x[0];
        image_lines[low * IMAGE_LINE + 2u * high + 1u] = x[1];
        map_lines[own.x * MAP_LINE + own.y] = a;
        workgroupBarrier();
        if 8u * high < tile.count {
            for (var inner = 0u; inner < DEPTH; inner++) {
                let column = map_lines[inner * MAP_LINE + low];
                let near = image_lines[inner * IMAGE_LINE + 2u * high];
                let far = image_lines[inner * IMAGE_LINE + 2u * high + 1u];
                for (var i = 0u; i < 4u; i++) {
                    sums[i] = fma(column, vec4f(near[i]), sums[i]);
                    sums[4u + i] = fma(column, vec4f(far[i]), sums[4u + i]);
                }
            }
        }
    }

    for (var i = 0u; i < 8u; i++) {
        let at = start_of(tile, 8u * high + i, p.transposed != 0u);
        for (var j = 0u; j < 4u; j++) {
            let item = first + 4u * low + j;
            if 8u * high + i < tile.count && item < tile.width {
                outputs[at + item] = sums[i][j];
            }
        }
    }
}

const_assert WIDTH == 4u * DEPTH && IMAGES == 8u * THREADS / DEPTH && THREADS == DEPTH * DEPTH;

@compute @workgroup_size(THREADS)
fn product(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let number = p.first_group + id.x;
    let tile = tile_at(number / p.slices);
    let first = number % p.slices * WIDTH;
    if tile.kind == IDENTITY {
        copy(tile, first, thread);
    } else if first < tile.width {
        multiply(tile, first, thread);
    }
    check_loops();
}
