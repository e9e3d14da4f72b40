// Applies a stored map to a state, N neighbouring rows at a time. With N = 4 every load is 16 bytes, and aligned.
#pragma once

#include "edges.cuh"

template <u32 N>
struct Values {
    float at[N];
};

template <u32 N>
__device__ __forceinline__ Values<N> splat(float value) {
    Values<N> result;
#pragma unroll
    for (u32 i = 0; i < N; i++) result.at[i] = value;
    return result;
}

// What is read only `once` is marked to leave the caches first, so that states and shared maps stay.
template <u32 N>
__device__ __forceinline__ Values<N> load_values(const float* from, bool once) {
    static_assert(N == 1 || N == 4, "a float or a float4");
    if constexpr (N == 4) {
        const float4* quad = reinterpret_cast<const float4*>(from);
        const float4 value = once ? __ldcs(quad) : __ldg(quad);
        return {{value.x, value.y, value.z, value.w}};
    } else {
        return {{once ? __ldcs(from) : __ldg(from)}};
    }
}

// a x + b, element by element.
template <u32 N>
__device__ __forceinline__ Values<N> multiply_add(Values<N> a, Values<N> x, Values<N> b) {
#pragma unroll
    for (u32 i = 0; i < N; i++) b.at[i] = fmaf(a.at[i], x.at[i], b.at[i]);
    return b;
}

// sum + |source - target|^2.
template <u32 N>
__device__ __forceinline__ float add_squares(float sum, Values<N> source, Values<N> target) {
#pragma unroll
    for (u32 i = 0; i < N; i++) {
        const float residual = __fsub_rn(source.at[i], target.at[i]);
        sum = fmaf(residual, residual, sum);
    }
    return sum;
}

// One side of one edge.
struct Operand {
    Shape shape;
    const float* map;
    const float* state;
    bool is_private;
};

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
    const Values<N> scale = shape.kind == MapKind::Diagonal ? load_values<N>(body, false) : splat<N>(1.0f);
    return multiply_add(scale, load_values<N>(side.state + row, false), bias);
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
