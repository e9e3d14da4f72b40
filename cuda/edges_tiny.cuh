// The energies of edges with at most 4 rows and columns.
//
// A thread takes an edge, wholly in registers. Private maps are interleaved by a warp's worth of edges, so each of
// their loads is one full line, and all are under way before the states' addresses arrive. The limits are memory
// bandwidth and the rate at which the caches serve the scattered reads of the states.
#pragma once

#include "edges_maps.cuh"

template <u32 ROWS>
struct TinyMap {
    Shape shape;
    Values<ROWS> bias;
    // A diagonal is held in column 0, and so are an identity's ones.
    Values<ROWS> columns[TINY_DIM];

    template <bool PRIVATE>
    __device__ __forceinline__ void read(const float* map) {
        constexpr u32 STEP = PRIVATE ? TINY_BUNDLE : 1;
        const u32 stored = shape.kind == MapKind::Dense ? shape.cols : shape.kind == MapKind::Diagonal ? 1 : 0;
        const float* body = map + shape.biases * STEP;
#pragma unroll
        for (u32 row = 0; row < ROWS; row++) {
            bias.at[row] = shape.biases ? load_values<1>(map + row * STEP, PRIVATE).at[0] : 0.0f;
#pragma unroll
            for (u32 col = 0; col < TINY_DIM; col++) {
                const float* word = body + (col * ROWS + row) * STEP;
                columns[col].at[row] = col < stored ? load_values<1>(word, PRIVATE).at[0] : 1.0f;
            }
        }
    }

    __device__ __forceinline__ TinyMap(const Side& side, u32 edge) : shape(side.shape) {
        if (side.places) {
            read<false>(side.maps + u64(__ldcs(side.places + edge)) * PLACE_WORDS);
        } else {
            const u32 within = edge % TINY_BUNDLE;
            read<true>(side.maps + (edge - within) * side.words + within);
        }
    }

    __device__ __forceinline__ Values<ROWS> apply(const Values<TINY_DIM>& x) const {
        Values<ROWS> sum = bias;
        if (shape.kind == MapKind::Dense) {
#pragma unroll
            for (u32 col = 0; col < TINY_DIM; col++) {
                if (col < shape.cols) sum = multiply_add(columns[col], splat<ROWS>(x.at[col]), sum);
            }
        } else {
#pragma unroll
            for (u32 row = 0; row < ROWS; row++) sum.at[row] = fmaf(columns[0].at[row], x.at[row], sum.at[row]);
        }
        return sum;
    }
};

__device__ __forceinline__ Values<TINY_DIM> tiny_state(const float* state, u32 dim) {
    Values<TINY_DIM> x;
#pragma unroll
    for (u32 i = 0; i < TINY_DIM; i++) x.at[i] = i < dim ? __ldg(state + i) : 0.0f;
    return x;
}

template <u32 ROWS>
__device__ __forceinline__ void tiny_pass(const SquarePass& pass) {
    static_assert(ROWS <= TINY_DIM && EDGE_THREADS % TINY_BUNDLE == 0, "a warp takes one bundle");
    const EdgePass& op = pass.op;
    const Chunk chunk(op.group, blockIdx.x);
    const u32 edge = pass.slot(chunk);
    const uint2 ends = __ldcs(op.group.ends + edge);
    const Reporter reporter(op.group, chunk, op.energies);
    const TinyMap<ROWS> source(op.group.sides[0], edge), target(op.group.sides[1], edge);
    const Values<TINY_DIM> x = tiny_state(op.states + ends.x, source.shape.cols);
    const Values<TINY_DIM> y = tiny_state(op.states + ends.y, target.shape.cols);
    const float square = add_squares(0.0f, source.apply(x), target.apply(y));
    if (reporter.live && pass.squares) pass.squares[edge] = square;
    reporter.report(op, square);
}
