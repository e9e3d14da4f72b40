// Applies shared dense maps, or their transposes, to tiles of vectors: a matrix product in f32.
//
// A block makes WIDTH values of each of a tile's outputs. It takes DEPTH values of the inputs at a time, and the map's
// entries for them, through one half of shared memory while it loads the next for the other. A thread holds 8 outputs
// by WIDTH / 16 values, each summed in the order of the inputs' values. The f32 units are the limit. Loads are single
// words, as nothing is aligned: they are 8 beside 512 multiplications.

#include "edges.cuh"
#include "graph_values.cuh"

constexpr u32 TILE_IMAGES = 128;
constexpr u32 THREADS = 256;
constexpr u32 DEPTH = 8;
// A block's threads are a square, and each takes 4 neighbours out of every SPAN, both ways.
constexpr u32 SPAN = 64;
// The vectors, or lines of the map, that the block loads at once.
constexpr u32 LOADED = THREADS / DEPTH;
// With this a warp's stores to DEPTH lines of shared memory miss each other's banks.
constexpr u32 PADDING = 4;

static_assert(SPAN * SPAN == 16 * THREADS && TILE_IMAGES % SPAN == 0 && SPAN % LOADED == 0, "the threads cover a tile");

struct Tile {
    u32 first;
    u32 count;
    u32 place;
    Shape shape;
};

struct Product {
    const Tile* tiles;
    const float* table;
    const u32* starts;
    float* vectors;
    float* images;
    u32 count;
    u32 rows;
    u32 cols;
    u32 transposed;
    Mode mode;
};

static_assert(sizeof(Tile) == 24 && sizeof(Product) == 64, "as in graph_ops");

// One thread's share of loading LINES lines, DEPTH values of each at a time.
template <u32 LINES>
struct Loader {
    static constexpr u32 EACH = LINES / LOADED;
    using Stage = float[DEPTH][LINES + PADDING];

    // The first of its lines, and which of the DEPTH values it takes.
    u32 line, depth;
    const float* from;
    u32 offsets[EACH];
    float held[EACH];

    // `left` values of each line remain, and zeros follow them. The next DEPTH are `step` words on.
    __device__ __forceinline__ void load(i32 left, u32 step) {
#pragma unroll
        for (u32 i = 0; i < EACH; i++) held[i] = i32(depth) < left ? __ldg(from + offsets[i]) : 0.0f;
        from += step;
    }

    __device__ __forceinline__ void store(Stage& stage) const {
#pragma unroll
        for (u32 i = 0; i < EACH; i++) stage[depth][line + i * LOADED] = held[i];
    }
};

template <u32 WIDTH>
__device__ __forceinline__ void product(const Product& op) {
    constexpr u32 DOWN = TILE_IMAGES / SPAN, ACROSS = WIDTH / SPAN;
    __shared__ __align__(16) typename Loader<TILE_IMAGES>::Stage input_stages[2];
    __shared__ __align__(16) typename Loader<WIDTH>::Stage map_stages[2];

    // The blocks of one tile are neighbours, so that its inputs are read from memory once.
    const bool back = op.transposed;
    const u32 blocks = ((back ? op.cols : op.rows) + WIDTH - 1) / WIDTH;
    const Tile tile = op.tiles[blockIdx.x / blocks];
    const u32 first = blockIdx.x % blocks * WIDTH;
    const u32 input_dim = back ? op.rows : tile.shape.cols, output_dim = back ? tile.shape.cols : op.rows;
    if (first >= output_dim) return;
    const u32 width = min(WIDTH, output_dim - first);

    const float* inputs = back ? op.images : op.vectors;
    float* outputs = (back ? op.vectors : op.images) + first;
    const auto start = [&](u32 member, bool of_vector) {
        return of_vector ? __ldg(op.starts + tile.first + member) : (tile.first + member) * op.rows;
    };
    if (tile.shape.kind == MapKind::Identity) {
#pragma unroll 1
        for (u32 member = threadIdx.x / 32; member < tile.count; member += THREADS / 32) {
            const u32 from = start(member, !back) + first, to = start(member, back);
#pragma unroll
            for (u32 at = 0; at < WIDTH; at += 32) {
                const u32 own = at + threadIdx.x % 32;
                if (own < width) outputs[to + own] = __ldg(inputs + from + own);
            }
        }
        return;
    }

    // Neighbouring threads load neighbouring words. Lines past the last repeat it, and their results are dropped.
    const float* map = op.table + u64(tile.place) * PLACE_WORDS;
    const u32 line_step = back ? op.rows : 1, depth_step = back ? 1 : op.rows;
    Loader<TILE_IMAGES> input{threadIdx.x / DEPTH, threadIdx.x % DEPTH, inputs + threadIdx.x % DEPTH};
    Loader<WIDTH> entries{back ? input.line : threadIdx.x % LOADED, back ? input.depth : threadIdx.x / LOADED};
    entries.from = map + tile.shape.biases + u64(first) * line_step + entries.depth * depth_step;
#pragma unroll
    for (u32 i = 0; i < input.EACH; i++) input.offsets[i] = start(min(input.line + i * LOADED, tile.count - 1), !back);
#pragma unroll
    for (u32 i = 0; i < entries.EACH; i++) entries.offsets[i] = min(entries.line + i * LOADED, width - 1) * line_step;

    // A warp is 8 threads across and 4 down, so that it reads each operand from shared memory in one pass.
    const u32 warp = threadIdx.x / 32;
    const u32 x = (warp % 2 * 8 + threadIdx.x % 8) * 4, y = (warp / 2 * 4 + threadIdx.x % 32 / 8) * 4;
    Values<4> sums[DOWN * 4][ACROSS] = {};
    input.load(input_dim, DEPTH);
    entries.load(input_dim, DEPTH * depth_step);
    u32 half = 0;
#pragma unroll 1
    for (i32 left = input_dim; left > 0; left -= DEPTH, half ^= 1) {
        if (back && op.mode == Mode::Bound) {
#pragma unroll
            for (float& entry : entries.held) entry = float(tile.shape.cols) * entry * entry;
        }
        input.store(input_stages[half]);
        entries.store(map_stages[half]);
        input.load(left - i32(DEPTH), DEPTH);
        entries.load(left - i32(DEPTH), DEPTH * depth_step);
        __syncthreads();
#pragma unroll
        for (u32 depth = 0; depth < DEPTH; depth++) {
            Values<4> values[DOWN], factors[ACROSS];
#pragma unroll
            for (u32 i = 0; i < DOWN; i++) values[i] = read_values<4>(&input_stages[half][depth][y + i * SPAN]);
#pragma unroll
            for (u32 j = 0; j < ACROSS; j++) factors[j] = read_values<4>(&map_stages[half][depth][x + j * SPAN]);
#pragma unroll
            for (u32 i = 0; i < DOWN * 4; i++) {
#pragma unroll
                for (u32 j = 0; j < ACROSS; j++) {
                    sums[i][j] = multiply_add(factors[j], splat<4>(values[i / 4].at[i % 4]), sums[i][j]);
                }
            }
        }
    }

    if (!back && tile.shape.biases && op.mode != Mode::Laplacian) {
#pragma unroll
        for (u32 j = 0; j < ACROSS * 4; j++) {
            const float bias = __ldg(map + first + min(x + j / 4 * SPAN + j % 4, width - 1));
#pragma unroll
            for (u32 i = 0; i < DOWN * 4; i++) sums[i][j / 4].at[j % 4] += bias;
        }
    }
#pragma unroll
    for (u32 i = 0; i < DOWN * 4; i++) {
        const u32 member = y + i / 4 * SPAN + i % 4;
        if (member >= tile.count) break;
        float* to = outputs + start(member, back) + x;
        const bool by_quads = u64(to) % 16 == 0 && width % 4 == 0;
#pragma unroll
        for (u32 j = 0; j < ACROSS; j++) {
            if (by_quads) {
                if (x + j * SPAN < width) write_values(to + j * SPAN, sums[i][j]);
            } else {
#pragma unroll
                for (u32 k = 0; k < 4; k++) {
                    if (x + j * SPAN + k < width) to[j * SPAN + k] = sums[i][j].at[k];
                }
            }
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) product_narrow(const Product op) { product<SPAN>(op); }
extern "C" __global__ void __launch_bounds__(THREADS, 2) product_wide(const Product op) { product<2 * SPAN>(op); }
