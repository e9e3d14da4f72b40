// What every kernel on graphs shares. src/backend/graph_ops documents the operations. A wide value is a double.
#pragma once

#include "common.cuh"

constexpr u32 REMOVED = 1u << 31;

enum class Mode : u32 { Gradient, Laplacian, Bound };

__device__ __forceinline__ u64 grid_thread() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ __forceinline__ u64 grid_threads() { return u64(gridDim.x) * blockDim.x; }

// Neighbouring threads of one block that share an item of work.
struct Team {
    u64 item;
    u32 lanes;
    u32 lane;

    __device__ __forceinline__ explicit Team(u32 bits)
        : item(grid_thread() >> bits), lanes(1u << bits), lane(threadIdx.x & (lanes - 1)) {}

    // Its threads within their warp, which it must fit.
    __device__ __forceinline__ u32 mask() const { return FULL_WARP >> (32 - lanes) << (threadIdx.x % 32 - lane); }
};

// Sums each of `values` over every `lanes` neighbouring threads. The order is part of a square's bits.
template <class Number, u32 COUNT>
__device__ __forceinline__ void sum_over_lanes(Number (&values)[COUNT], u32 lanes, u32 mask = FULL_WARP) {
#pragma unroll 1
    for (u32 distance = lanes / 2; distance > 0; distance /= 2) {
#pragma unroll
        for (u32 i = 0; i < COUNT; i++) values[i] += __shfl_xor_sync(mask, values[i], distance);
    }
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

// Orders hotspots: the greater key comes first. Each is over 0 and under 2^63. The energy is not REMOVED.
__device__ __forceinline__ u64 hot_key(float energy, u32 index) {
    constexpr u32 PAST_INFINITY = 0x7f800001;
    return u64(min(__float_as_uint(energy), PAST_INFINITY)) << 32 | ~index;
}

__device__ __forceinline__ u32 hot_index(u64 key) { return ~u32(key); }
