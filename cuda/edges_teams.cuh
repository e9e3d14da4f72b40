// The energies of edges that are wide enough to share among threads.
//
// A block loads its chunk's records, a thread an edge, into shared memory. Then teams of 1 to 32 neighbouring threads
// take the edges in turn. A team's lanes run over the residual's rows, so loads are contiguous and only the squared
// norm is summed across lanes. Memory bandwidth is the limit, so each thread keeps about 128 bytes of loads in flight.
#pragma once

#include "edges_maps.cuh"

// Where an edge's states and maps are. In a mixed group the places are the edge's slot.
struct alignas(16) Record {
    u32 ends[2];
    u32 places[2];
};

__device__ __forceinline__ Operand uniform_operand(const EdgePass& op, const Record& edge, u32 which) {
    const Side& side = op.group.sides[which];
    return {side.shape, map_at(side, edge.places[which]), op.states + edge.ends[which], !side.places};
}

// Each of the next four adds one lane's part of the squared norms of EDGES edges to `sums`.

// Identities with no biases.
template <u32 N>
struct Plain {
    static constexpr u32 EDGES = 4;

    // Sources that are `SORTED` are soon done with, and leave the cache to the targets.
    template <bool SORTED>
    static __device__ __forceinline__ void add_rows(const EdgePass& op, const Record* edges, u32 row, float* sums) {
        Values<N> x[2 * EDGES];
#pragma unroll
        for (u32 i = 0; i < 2 * EDGES; i++) {
            x[i] = load_values<N>(op.states + row + edges[i / 2].ends[i % 2], SORTED && i % 2 == 0);
        }
#pragma unroll
        for (u32 e = 0; e < EDGES; e++) sums[e] = add_squares(sums[e], x[2 * e], x[2 * e + 1]);
    }

    static __device__ __forceinline__ void add(const EdgePass& op, const Record* edges, u32 lane, u32 lanes,
                                               float* sums) {
#pragma unroll 1
        for (u32 row = lane * N; row < op.group.rows; row += lanes * N) {
            if (op.group.rows > NARROW_DIM) {
                add_rows<true>(op, edges, row, sums);
            } else {
                add_rows<false>(op, edges, row, sums);
            }
        }
    }
};

// Identity and diagonal maps.
template <u32 N>
struct Scaled {
    static constexpr u32 EDGES = 2;

    template <bool ONCE>
    static __device__ __forceinline__ void add_rows(const EdgePass& op, const Record* edges, u32 row, float* sums) {
        Values<N> x[2 * EDGES], scale[2 * EDGES];
#pragma unroll
        for (u32 i = 0; i < 2 * EDGES; i++) {
            const Operand side = uniform_operand(op, edges[i / 2], i % 2);
            x[i] = load_values<N>(side.state + row, false);
            scale[i] = load_scales<N>(side.shape, side.map, row, ONCE);
        }
#pragma unroll
        for (u32 i = 0; i < 2 * EDGES; i++) {
            const Operand side = uniform_operand(op, edges[i / 2], i % 2);
            const Values<N> bias = side.shape.biases ? load_values<N>(side.map + row, ONCE) : splat<N>(0.0f);
            x[i] = multiply_add(scale[i], x[i], bias);
        }
#pragma unroll
        for (u32 e = 0; e < EDGES; e++) sums[e] = add_squares(sums[e], x[2 * e], x[2 * e + 1]);
    }

    static __device__ __forceinline__ void add(const EdgePass& op, const Record* edges, u32 lane, u32 lanes,
                                               float* sums) {
#pragma unroll 1
        for (u32 row = lane * N; row < op.group.rows; row += lanes * N) {
            if (op.group.sides[0].places || op.group.sides[1].places) {
                add_rows<false>(op, edges, row, sums);
            } else {
                add_rows<true>(op, edges, row, sums);
            }
        }
    }
};

// A dense map on at least one side.
template <u32 N>
struct Products {
    static constexpr u32 EDGES = 1;

    static __device__ __forceinline__ void add(const EdgePass& op, const Record* edges, u32 lane, u32 lanes,
                                               float* sums) {
        const u32 rows = op.group.rows;
        const Operand source = uniform_operand(op, edges[0], 0), target = uniform_operand(op, edges[0], 1);
#pragma unroll 1
        for (u32 row = lane * N; row < rows; row += lanes * N) {
            sums[0] = add_squares(sums[0], apply_regular<N>(source, rows, row), apply_regular<N>(target, rows, row));
        }
    }
};

// Any edge, by its descriptor.
struct Described {
    static constexpr u32 EDGES = 1;

    static __device__ __forceinline__ void add(const EdgePass& op, const Record* edges, u32 lane, u32 lanes,
                                               float* sums) {
        const Descriptor edge = op.group.descriptors[edges[0].places[0]];
        const Operand sides[2] = {described_operand(op.group, edge, 0, op.states + edges[0].ends[0]),
                                  described_operand(op.group, edge, 1, op.states + edges[0].ends[1])};
#pragma unroll 1
        for (u32 row = lane; row < edge.rows; row += lanes) {
            sums[0] = add_squares(sums[0], apply_any(sides[0], edge.rows, row), apply_any(sides[1], edge.rows, row));
        }
    }
};

template <class Squares>
__device__ __forceinline__ void team_pass(const SquarePass& pass) {
    constexpr u32 EDGES = Squares::EDGES;
    __shared__ Record records[EDGE_THREADS];
    __shared__ float squares[EDGE_THREADS];

    const EdgePass& op = pass.op;
    const Chunk chunk(op.group, blockIdx.x);
    const u32 slot = pass.slot(chunk);
    const uint2 ends = __ldcs(op.group.ends + slot);
    const Record own{{ends.x, ends.y}, {place_of(op.group.sides[0], slot), place_of(op.group.sides[1], slot)}};
    const Reporter reporter(op.group, chunk, op.energies);
    records[threadIdx.x] = own;
    __syncthreads();

    const u32 lanes = 1u << pass.team_bits;
    const u32 lane = threadIdx.x & (lanes - 1);
    const u32 team = threadIdx.x >> pass.team_bits;
    // Every thread goes round as often as any other, as the shuffles need whole warps.
#pragma unroll 1
    for (u32 done = 0; done < chunk.count; done += (EDGE_THREADS >> pass.team_bits) * EDGES) {
        const u32 first = done + team * EDGES;
        float sums[EDGES] = {};
        if (first < chunk.count) {
            // Past the end, the last edge is computed again and dropped, so that no load needs a test.
            Record edges[EDGES];
#pragma unroll
            for (u32 e = 0; e < EDGES; e++) edges[e] = records[min(first + e, chunk.count - 1)];
            Squares::add(op, edges, lane, lanes, sums);
        }
        sum_over_lanes(sums, lanes);
#pragma unroll
        for (u32 e = 0; e < EDGES; e++) {
            if (lane == 0 && first + e < chunk.count) squares[first + e] = sums[e];
        }
    }
    __syncthreads();
    const float square = reporter.live ? squares[threadIdx.x] : 0.0f;
    if (reporter.live && pass.squares) pass.squares[slot] = square;
    reporter.report(op, square);
}
