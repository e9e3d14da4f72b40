// The structs of src/backend/graph_ops/edges.rs, which documents them, and what every edge kernel begins and ends with.
#pragma once

#include "graph.cuh"

constexpr u32 PLACE_WORDS = 4;
constexpr u32 TINY_DIM = 4;
constexpr u32 TINY_BUNDLE = 32;
constexpr u32 NARROW_DIM = 16;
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
    u32 number;
    u32 start;
    u32 count;

    __device__ __forceinline__ Chunk(const EdgeGroup& group, u32 number)
        : number(number), start(number * group.chunk), count(min(group.chunk, group.count - start)) {}
};

// An EdgePass, or a Detail that writes only squares.
struct SquarePass {
    // With `slots`, its group's count is theirs.
    EdgePass op;
    const u32* slots;
    float* squares;
    // A team has 2^team_bits threads.
    u32 team_bits;

    // The slot of the thread's edge, or of the chunk's last. A load from it must come before any other: waiting for
    // the slot means waiting for every load under way, even where there are no `slots`.
    __device__ __forceinline__ u32 slot(Chunk chunk) const {
        const u32 position = chunk.start + min(threadIdx.x, chunk.count - 1);
        return slots ? __ldg(slots + position) : position;
    }
};

// Thread t reports the chunk's edge t. It loads what that needs at the start, so that the wait is hidden.
struct Reporter {
    u32 chunk_number;
    bool live;
    float weight;
    u32 index;

    __device__ __forceinline__ Reporter(const EdgeGroup& group, Chunk chunk, bool by_index)
        : chunk_number(chunk.number) {
        const u32 edge = chunk.start + threadIdx.x;
        live = threadIdx.x < chunk.count;
        weight = live && group.weights ? __ldcs(group.weights + edge) : 1.0f;
        index = live && group.indices && by_index ? __ldcs(group.indices + edge) : group.first + edge;
    }

    // Every thread calls it. `square` is the squared norm of its edge's residual, if it has an edge.
    __device__ __forceinline__ void report(const EdgePass& op, float square) const {
        // An edge of no weight counts for nothing, even if its square overflowed.
        const bool counts = live && !(weight == 0.0f && isinf(square));
        // A negative weight marks a removed edge.
        const float energy = weight < 0.0f ? __uint_as_float(REMOVED) : counts ? __fmul_rn(weight, square) : 0.0f;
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
            if (threadIdx.x == 0) op.partials[chunk_number] = sum;
        }
    }
};
