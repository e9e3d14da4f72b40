// From squares to energies in the caller's order, and from those to totals. A block takes a chunk, a window or a piece,
// and issues all of its loads before it uses any. The limit is memory bandwidth or, for the few wide values, latency.

#include "edges.cuh"

constexpr u32 THREADS = 256;
constexpr u32 SUM_THREADS = 1024;
constexpr u32 PIECE = 1024;
constexpr u32 WINDOW = 4096;
constexpr u32 WINDOW_THREADS = 512;

struct Report {
    EdgeGroup group;
    const float* squares;
    const u32* chunks;
    float* energies;
    float* norms;
    double* partials;
    u32 count;
};

struct Permute {
    u32* values;
    const unsigned short* places;
    u32 count;
};

struct Sum {
    const double* values;
    u64 count;
    double* wide;
    double* real;
};

struct SumPieces {
    const double* values;
    const u32* pieces;
    double* sums;
    u32 len;
    u32 count;
};

static_assert(sizeof(Report) == 184, "as in graph_ops");

extern "C" __global__ void __launch_bounds__(EDGE_THREADS) report(const Report op) {
    const EdgePass pass{op.group, nullptr, op.energies, op.partials};
    const Chunk chunk(op.group, op.chunks ? __ldg(op.chunks + blockIdx.x) : blockIdx.x);
    const Reporter reporter(op.group, chunk, op.energies || op.norms);
    const float square = reporter.live ? __ldcs(op.squares + chunk.start + threadIdx.x) : 0.0f;
    const float norm = reporter.weight < 0.0f ? __uint_as_float(REMOVED) : square;
    if (reporter.live && op.norms) op.norms[reporter.index] = norm;
    reporter.report(pass, square);
}

extern "C" __global__ void __launch_bounds__(WINDOW_THREADS, 2) permute(const Permute op) {
    constexpr u32 EACH = WINDOW / WINDOW_THREADS;
    __shared__ u32 window[WINDOW];
    const u32 start = blockIdx.x * WINDOW, count = min(WINDOW, op.count - start);
    u32* values = op.values + start + threadIdx.x;
    const unsigned short* places = op.places + start + threadIdx.x;
    u32 value[EACH], place[EACH];
#pragma unroll
    for (u32 i = 0; i < EACH; i++) {
        const u32 at = i * WINDOW_THREADS + threadIdx.x;
        value[i] = at < count ? values[i * WINDOW_THREADS] : 0;
        place[i] = at < count ? __ldcs(places + i * WINDOW_THREADS) : at;
    }
#pragma unroll
    for (u32 i = 0; i < EACH; i++) window[place[i]] = value[i];
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < EACH; i++) {
        const u32 at = i * WINDOW_THREADS + threadIdx.x;
        if (at < count) values[i * WINDOW_THREADS] = window[at];
    }
}

// In thread 0. Thread t adds values t, t + BLOCK and so on, and a fixed tree adds the threads.
template <u32 BLOCK, u32 IN_FLIGHT>
__device__ __forceinline__ double sum_values(const double* values, u64 count) {
    double sum = 0.0;
#pragma unroll 1
    for (u64 start = threadIdx.x; start < count; start += IN_FLIGHT * BLOCK) {
        double loaded[IN_FLIGHT];
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) loaded[i] = start + i * BLOCK < count ? values[start + i * BLOCK] : 0.0;
#pragma unroll
        for (double value : loaded) sum += value;
    }
    return sum_over_block<BLOCK>(sum);
}

extern "C" __global__ void __launch_bounds__(SUM_THREADS) sum_all(const Sum op) {
    const double sum = sum_values<SUM_THREADS, 8>(op.values, op.count);
    if (threadIdx.x == 0 && op.wide) *op.wide = sum;
    if (threadIdx.x == 0 && op.real) *op.real = sum;
}

extern "C" __global__ void __launch_bounds__(THREADS) sum_pieces(const SumPieces op) {
    const u32 piece = op.pieces ? __ldg(op.pieces + blockIdx.x) : blockIdx.x, start = piece * PIECE;
    const double sum = sum_values<THREADS, PIECE / THREADS>(op.values + start, min(PIECE, op.len - start));
    if (threadIdx.x == 0) op.sums[piece] = sum;
}
