// N neighbouring values of a vector, in one thread's registers. With N = 4 every access is 16 bytes, and aligned.
#pragma once

#include "graph.cuh"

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

// For shared memory, and for what the kernel also writes.
template <u32 N>
__device__ __forceinline__ Values<N> read_values(const float* from) {
    if constexpr (N == 4) {
        const float4 value = *reinterpret_cast<const float4*>(from);
        return {{value.x, value.y, value.z, value.w}};
    } else {
        return {{*from}};
    }
}

template <u32 N>
__device__ __forceinline__ void write_values(float* to, Values<N> values) {
    if constexpr (N == 4) {
        *reinterpret_cast<float4*>(to) = make_float4(values.at[0], values.at[1], values.at[2], values.at[3]);
    } else {
        *to = values.at[0];
    }
}

// a x + b, element by element.
template <u32 N>
__device__ __forceinline__ Values<N> multiply_add(Values<N> a, Values<N> x, Values<N> b) {
#pragma unroll
    for (u32 i = 0; i < N; i++) b.at[i] = fmaf(a.at[i], x.at[i], b.at[i]);
    return b;
}

// Never fused with what made its operands, so that a residual has the same bits in every kernel.
template <u32 N>
__device__ __forceinline__ Values<N> subtract(Values<N> a, Values<N> b) {
#pragma unroll
    for (u32 i = 0; i < N; i++) a.at[i] = __fsub_rn(a.at[i], b.at[i]);
    return a;
}

template <u32 N>
__device__ __forceinline__ float add_products(float sum, Values<N> a, Values<N> b) {
#pragma unroll
    for (u32 i = 0; i < N; i++) sum = fmaf(a.at[i], b.at[i], sum);
    return sum;
}

// sum + |source - target|^2.
template <u32 N>
__device__ __forceinline__ float add_squares(float sum, Values<N> source, Values<N> target) {
    const Values<N> residual = subtract(source, target);
    return add_products(sum, residual, residual);
}
