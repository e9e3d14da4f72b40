// The runs of src/backend/graph_ops/lists.rs.
#pragma once

#include "graph_values.cuh"

constexpr u32 MAX_RUN = 64;
constexpr u32 RUN_THREADS = 128;

struct Run {
    u32 first;
    u32 count;
    u32 to;
    u32 tag;
};

template <class Entry, class Result>
struct Runs {
    const uint4* runs;
    const Entry* entries;
    Result* out;
    Result* spill;
    u32 count;
    u32 direct;
    u32 merge;

    // Past the last there are empty runs.
    __device__ __forceinline__ Run run(u64 number) const {
        const uint4 run = number < count ? __ldcs(runs + number) : make_uint4(0, 0, 0, 0);
        return {run.x, run.y, run.z, run.w};
    }

    __device__ __forceinline__ Result* result(u64 number, Run run) const {
        return (number < direct ? out : spill) + run.to;
    }

    __device__ __forceinline__ bool merges(u64 number) const { return merge && number < direct; }
};

template <u32 N>
__device__ __forceinline__ void write_sum(float* to, Values<N> sum, bool merges) {
    write_values(to, merges ? multiply_add(splat<N>(1.0f), sum, read_values<N>(to)) : sum);
}

// As in edges.cu, a number of blocks for each SM is a budget of registers.
#define RUN_KERNEL(BLOCKS) extern "C" __global__ void __launch_bounds__(RUN_THREADS, BLOCKS)
