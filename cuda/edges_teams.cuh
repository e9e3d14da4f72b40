// The energies of edges that are wide enough to share among threads.
//
// A block loads its chunk's records, a thread an edge, into shared memory. Then teams of 1 to 32 neighbouring threads
// take the edges in turn. A team's lanes run over the residual's rows, so loads are contiguous and only the squared
// norm is summed across lanes. Memory bandwidth is the limit, so each thread keeps about 128 bytes of loads in flight.
#pragma once

#include "edges_maps.cuh"

struct TeamPass {
    EdgePass op;
    // A team has 2^team_bits threads.
    u32 team_bits;
};

// Where an edge's states and shared maps are.
struct alignas(16) Record {
    u32 ends[2];
    u32 places[2];
};

// One edge, as one lane of its team sees it.
struct Share {
    u32 edge;
    Record record;
};

__device__ __forceinline__ Operand uniform_operand(const EdgePass& op, const Share& share, u32 which) {
    const Side& side = op.group.sides[which];
    const u64 start = side.places ? u64(share.record.places[which]) * PLACE_WORDS : share.edge * side.words;
    return {side.shape, side.maps + start, op.states + share.record.ends[which], !side.places};
}

// Each of the next four adds one lane's part of the squared norms of EDGES edges to `sums`.

// Identities with no biases.
template <u32 N>
struct Plain {
    static constexpr u32 EDGES = 4;

    static __device__ __forceinline__ void add(const EdgePass& op, const Share* shares, u32 lane, u32 lanes,
                                               float* sums) {
#pragma unroll 1
        for (u32 row = lane * N; row < op.group.rows; row += lanes * N) {
            Values<N> x[2 * EDGES];
#pragma unroll
            for (u32 i = 0; i < 2 * EDGES; i++) {
                x[i] = load_values<N>(op.states + row + shares[i / 2].record.ends[i % 2], false);
            }
#pragma unroll
            for (u32 e = 0; e < EDGES; e++) sums[e] = add_squares(sums[e], x[2 * e], x[2 * e + 1]);
        }
    }
};

// Identity and diagonal maps.
template <u32 N>
struct Scaled {
    static constexpr u32 EDGES = 2;

    template <bool ONCE>
    static __device__ __forceinline__ void add_rows(const EdgePass& op, const Share* shares, u32 row, float* sums) {
        Values<N> x[2 * EDGES], scale[2 * EDGES];
#pragma unroll
        for (u32 i = 0; i < 2 * EDGES; i++) {
            const Operand side = uniform_operand(op, shares[i / 2], i % 2);
            const bool diagonal = side.shape.kind == MapKind::Diagonal;
            x[i] = load_values<N>(side.state + row, false);
            scale[i] = diagonal ? load_values<N>(side.map + side.shape.biases + row, ONCE) : splat<N>(1.0f);
        }
#pragma unroll
        for (u32 i = 0; i < 2 * EDGES; i++) {
            const Operand side = uniform_operand(op, shares[i / 2], i % 2);
            const Values<N> bias = side.shape.biases ? load_values<N>(side.map + row, ONCE) : splat<N>(0.0f);
            x[i] = multiply_add(scale[i], x[i], bias);
        }
#pragma unroll
        for (u32 e = 0; e < EDGES; e++) sums[e] = add_squares(sums[e], x[2 * e], x[2 * e + 1]);
    }

    static __device__ __forceinline__ void add(const EdgePass& op, const Share* shares, u32 lane, u32 lanes,
                                               float* sums) {
#pragma unroll 1
        for (u32 row = lane * N; row < op.group.rows; row += lanes * N) {
            if (op.group.sides[0].places || op.group.sides[1].places) {
                add_rows<false>(op, shares, row, sums);
            } else {
                add_rows<true>(op, shares, row, sums);
            }
        }
    }
};

// A dense map on at least one side.
template <u32 N>
struct Products {
    static constexpr u32 EDGES = 1;

    static __device__ __forceinline__ void add(const EdgePass& op, const Share* shares, u32 lane, u32 lanes,
                                               float* sums) {
        const u32 rows = op.group.rows;
        const Operand source = uniform_operand(op, shares[0], 0), target = uniform_operand(op, shares[0], 1);
#pragma unroll 1
        for (u32 row = lane * N; row < rows; row += lanes * N) {
            sums[0] = add_squares(sums[0], apply_regular<N>(source, rows, row), apply_regular<N>(target, rows, row));
        }
    }
};

// Any edge, by its descriptor.
struct Described {
    static constexpr u32 EDGES = 1;

    static __device__ __forceinline__ void add(const EdgePass& op, const Share* shares, u32 lane, u32 lanes,
                                               float* sums) {
        const Descriptor edge = op.group.descriptors[shares[0].edge];
        Operand sides[2];
#pragma unroll
        for (u32 which = 0; which < 2; which++) {
            const float* map = op.group.sides[which].maps + u64(edge.places[which]) * PLACE_WORDS;
            sides[which] = {which ? edge.target : edge.source, map, op.states + shares[0].record.ends[which], false};
        }
#pragma unroll 1
        for (u32 row = lane; row < edge.rows; row += lanes) {
            sums[0] = add_squares(sums[0], apply_any(sides[0], edge.rows, row), apply_any(sides[1], edge.rows, row));
        }
    }
};

template <class Squares>
__device__ __forceinline__ void team_pass(const TeamPass& pass) {
    constexpr u32 EDGES = Squares::EDGES;
    __shared__ Record records[EDGE_THREADS];
    __shared__ float squares[EDGE_THREADS];

    const EdgePass& op = pass.op;
    const Chunk chunk = own_chunk(op.group);
    const Reporter reporter(op, chunk);
    if (reporter.live) {
        const u32 edge = chunk.start + threadIdx.x;
        const uint2 ends = __ldcs(op.group.ends + edge);
        const u32 *sources = op.group.sides[0].places, *targets = op.group.sides[1].places;
        records[threadIdx.x] = {{ends.x, ends.y},
                                {sources ? __ldcs(sources + edge) : 0u, targets ? __ldcs(targets + edge) : 0u}};
    }
    __syncthreads();

    const u32 lanes = 1u << pass.team_bits;
    const u32 lane = threadIdx.x & (lanes - 1);
    const u32 team = threadIdx.x >> pass.team_bits;
    // Every thread goes round as often as any other, as the shuffles need whole warps.
#pragma unroll 1
    for (u32 done = 0; done < chunk.count; done += (EDGE_THREADS >> pass.team_bits) * EDGES) {
        const u32 slot = done + team * EDGES;
        float sums[EDGES] = {};
        if (slot < chunk.count) {
            Share shares[EDGES];
#pragma unroll
            for (u32 e = 0; e < EDGES; e++) {
                // Past the end, the last edge is computed again and dropped, so that no load needs a test.
                const u32 held = min(slot + e, chunk.count - 1);
                shares[e] = {chunk.start + held, records[held]};
            }
            Squares::add(op, shares, lane, lanes, sums);
        }
#pragma unroll 1
        for (u32 distance = lanes / 2; distance > 0; distance /= 2) {
#pragma unroll
            for (u32 e = 0; e < EDGES; e++) sums[e] += __shfl_xor_sync(FULL_WARP, sums[e], distance);
        }
#pragma unroll
        for (u32 e = 0; e < EDGES; e++) {
            if (lane == 0 && slot + e < chunk.count) squares[slot + e] = sums[e];
        }
    }
    __syncthreads();
    reporter.report(op, reporter.live ? squares[threadIdx.x] : 0.0f);
}
