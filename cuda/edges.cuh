// The structs of src/backend/graph_ops/edges.rs, which documents them, and what every edge kernel begins and ends with.
#pragma once

#include "common.cuh"

constexpr u32 PLACE_WORDS = 4;
constexpr u32 TINY_DIM = 4;
constexpr u32 TINY_BUNDLE = 32;
// A block takes one chunk, and has a thread for each edge of the largest.
constexpr u32 EDGE_THREADS = 256;

enum class MapKind : u32 { Identity, Diagonal, Dense, Projection, Sparse };

struct Shape {
    MapKind kind;
    u32 biases;
    u32 cols;
};

struct Side {
    const float* maps;
    const u32* places;
    u64 words;
    Shape shape;
};

struct Descriptor {
    u32 rows;
    Shape source;
    Shape target;
    u32 places[2];
};

struct EdgeGroup {
    const uint2* ends;
    const float* weights;
    const u32* indices;
    const Descriptor* descriptors;
    Side sides[2];
    u32 layout;
    u32 count;
    u32 first;
    u32 rows;
    u32 chunk;
    u32 cost;
};

struct EdgePass {
    EdgeGroup group;
    const float* states;
    float* energies;
    double* partials;
};

static_assert(sizeof(Side) == 40 && sizeof(Descriptor) == 36 && sizeof(EdgePass) == 160, "as in graph_ops");

// The block's edges.
struct Chunk {
    u32 start;
    u32 count;
};

__device__ __forceinline__ Chunk own_chunk(const EdgeGroup& group) {
    const u32 start = blockIdx.x * group.chunk;
    return {start, min(group.chunk, group.count - start)};
}

// The block's sum, by a fixed tree, in thread 0. Every thread calls it, once in a kernel.
template <u32 THREADS>
__device__ __forceinline__ double sum_over_block(double value) {
    constexpr u32 WARPS = THREADS / 32;
    __shared__ double of_warp[WARPS];
#pragma unroll
    for (u32 distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(FULL_WARP, value, distance);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x < 32) {
        value = of_warp[threadIdx.x % WARPS];
#pragma unroll
        for (u32 distance = WARPS / 2; distance > 0; distance /= 2) {
            value += __shfl_xor_sync(FULL_WARP, value, distance);
        }
    }
    return value;
}

// Thread t reports the chunk's edge t. It loads what that needs at the start, so that the wait is hidden.
struct Reporter {
    bool live;
    float weight;
    u32 index;

    __device__ __forceinline__ Reporter(const EdgePass& op, Chunk chunk) {
        const EdgeGroup& group = op.group;
        const u32 edge = chunk.start + threadIdx.x;
        live = threadIdx.x < chunk.count;
        weight = live && group.weights ? __ldcs(group.weights + edge) : 1.0f;
        index = live && group.indices && op.energies ? __ldcs(group.indices + edge) : group.first + edge;
    }

    // Every thread calls it. `square` is the squared norm of its edge's residual, if it has an edge.
    __device__ __forceinline__ void report(const EdgePass& op, float square) const {
        // An edge of no weight counts for nothing, even if its square overflowed.
        const bool counts = live && !(weight == 0.0f && isinf(square));
        // A negative weight marks a removed edge, whose energy is -0.
        const float energy = weight < 0.0f ? -0.0f : counts ? __fmul_rn(weight, square) : 0.0f;
        if (live && op.energies) {
            // Scattered writes should stay in L2 until their sector fills; those in order need not.
            if (op.group.indices) {
                op.energies[index] = energy;
            } else {
                __stcs(op.energies + index, energy);
            }
        }
        if (op.partials) {
            const double sum = sum_over_block<EDGE_THREADS>(energy);
            if (threadIdx.x == 0) op.partials[blockIdx.x] = sum;
        }
    }
};
