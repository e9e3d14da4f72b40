// Applies a stored map to a state, N neighbouring rows at a time. With N = 4 every load is 16 bytes, and aligned.
#pragma once

#include "edges.cuh"
#include "graph_values.cuh"

// One side of one edge.
struct Operand {
    Shape shape;
    const float* map;
    const float* state;
    bool is_private;
};

// Where the map at `place` starts. A private map's place is its edge's slot.
__device__ __forceinline__ const float* map_at(const Side& side, u32 place) {
    return side.maps + place * (side.places ? PLACE_WORDS : side.words);
}

__device__ __forceinline__ u32 place_of(const Side& side, u32 slot) {
    return side.places ? __ldcs(side.places + slot) : slot;
}

// One side of an edge of a mixed group.
__device__ __forceinline__ Operand described_operand(const EdgeGroup& group, const Descriptor& edge, u32 which,
                                                     const float* state) {
    const float* map = group.sides[which].maps + u64(edge.places[which]) * PLACE_WORDS;
    return {which ? edge.target : edge.source, map, state, false};
}

// Rows `row` to `row + N` of an identity's or a diagonal's matrix.
template <u32 N>
__device__ __forceinline__ Values<N> load_scales(Shape shape, const float* map, u32 row, bool once) {
    return shape.kind == MapKind::Diagonal ? load_values<N>(map + shape.biases + row, once) : splat<N>(1.0f);
}

// Adds the products of N rows of a dense map, which start at `column` in its first column, to `sum`.
template <u32 N, bool ONCE>
__device__ __forceinline__ Values<N> add_dense(Values<N> sum, const float* column, const float* state, u32 rows,
                                               u32 cols) {
    constexpr u32 IN_FLIGHT = 8;
    u32 col = 0;
#pragma unroll 1
    for (; col + IN_FLIGHT <= cols; col += IN_FLIGHT) {
        Values<N> x[IN_FLIGHT / N], a[IN_FLIGHT];
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT / N; i++) x[i] = load_values<N>(state + col + i * N, false);
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++, column += rows) a[i] = load_values<N>(column, ONCE);
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) sum = multiply_add(a[i], splat<N>(x[i / N].at[i % N]), sum);
    }
#pragma unroll 2
    for (; col < cols; col++, column += rows) {
        sum = multiply_add(load_values<N>(column, ONCE), splat<N>(__ldg(state + col)), sum);
    }
    return sum;
}

// Rows `row` to `row + N` of A x + b, for an identity, diagonal or dense map.
template <u32 N>
__device__ __forceinline__ Values<N> apply_regular(const Operand& side, u32 rows, u32 row) {
    const Shape shape = side.shape;
    const float* body = side.map + shape.biases + row;
    const Values<N> bias = shape.biases ? load_values<N>(side.map + row, false) : splat<N>(0.0f);
    if (shape.kind == MapKind::Dense) {
        return side.is_private ? add_dense<N, true>(bias, body, side.state, rows, shape.cols)
                               : add_dense<N, false>(bias, body, side.state, rows, shape.cols);
    }
    return multiply_add(load_scales<N>(shape, side.map, row, false), load_values<N>(side.state + row, false), bias);
}

// One row of A x + b, for a map of any kind.
__device__ __forceinline__ Values<1> apply_any(const Operand& side, u32 rows, u32 row) {
    const Shape shape = side.shape;
    if (shape.kind != MapKind::Projection && shape.kind != MapKind::Sparse) return apply_regular<1>(side, rows, row);

    const u32* body = reinterpret_cast<const u32*>(side.map) + shape.biases;
    float sum = shape.biases ? __ldg(side.map + row) : 0.0f;
    if (shape.kind == MapKind::Projection) return {{sum + __ldg(side.state + __ldg(body + row))}};

    const u32* entries = body + rows + 1;
    const u32* end = entries + 2 * u64(__ldg(body + row + 1));
#pragma unroll 2
    for (const u32* entry = entries + 2 * u64(__ldg(body + row)); entry < end; entry += 2) {
        sum = fmaf(__uint_as_float(__ldg(entry + 1)), __ldg(side.state + __ldg(entry)), sum);
    }
    return {{sum}};
}
