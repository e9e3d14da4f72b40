// The count and the positions, in order, of the values within a range. Each warp of the grid has a run of the values.
// It counts its matches, learns how many come before them, and passes over the run again to post their positions.
#pragma once
#include "words.cuh"

// As src/backend/resident_ops.rs describes it.
struct ScanTask {
    // Volatile, as the buffer may be written between tasks, and a multiprocessor's own cache would not learn of it.
    const volatile float *values;
    u32 count, room;
    float least, most;
    u64 epoch;
};

// The sum of one number from each warp: over the warps before this one, and over all.
inline uint2 sum_warps(u32 own) {
    __shared__ u32 of_warp[32];
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = own;
    __syncthreads();
    uint2 sums{0, 0};
#pragma unroll 1
    for (u32 warp = 0; warp < blockDim.x / 32; ++warp) sums.x += warp < threadIdx.x / 32 ? of_warp[warp] : 0, sums.y += of_warp[warp];
    __syncthreads();
    return sums;
}

// Adds to `total` what the first `blocks` blocks have posted, and says whether they did in time.
inline bool sum_blocks(const WordPair *posts, u32 blocks, u32 tag, u64 *space, u32 &total) {
    if (!gather(posts, blocks, tag, space)) return false;
    u32 sum = 0;
#pragma unroll 1
    for (u32 i = threadIdx.x; i < blocks; i += blockDim.x) sum += space[i];
    for (u32 step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(FULL_WARP, sum, step);
    total += sum_warps(sum).y;
    return true;
}

// Posts the count at `answer`, and the first `room` positions after it. `space` is shared memory for a value a block.
// Says whether the other blocks kept up.
__noinline__ bool scan_values(ScanTask task, WordPair *lists, u32 tag, Word *answer, u64 *space) {
    constexpr u32 AHEAD = 8, STEP = AHEAD * 32;
    const u32 lane = threadIdx.x % 32, warps = gridDim.x * blockDim.x / 32, warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    const u32 run = (task.count / warps / 32 + 1) * 32, first = warp * run, end = min(first + run, task.count);
    // Calls `visit(position, lanes that match)` for each 32 values from `start`.
    const auto step = [&](u32 start, auto visit) {
        float values[AHEAD];
#pragma unroll
        for (u32 j = 0; j < AHEAD; ++j) values[j] = task.values[min(start + 32 * j + lane, end - 1)];
#pragma unroll
        for (u32 j = 0; j < AHEAD; ++j) {
            const u32 position = start + 32 * j + lane;
            visit(position, __ballot_sync(FULL_WARP, position < end && values[j] >= task.least && values[j] <= task.most));
        }
    };

    u32 found = 0;
#pragma unroll 1
    for (u32 start = first; start < end; start += STEP) step(start, [&](u32, u32 lanes) { found += __popc(lanes); });
    const uint2 sums = sum_warps(found);
    u32 next = sums.x, in_block = sums.y;
    if (task.room > 0) {
        if (threadIdx.x == 0) post(lists + blockIdx.x, in_block, tag);
        if (!sum_blocks(lists, blockIdx.x, tag, space, next)) return false;
        const u32 stop = min(next + found, task.room);
        const bool posts = next < stop;
#pragma unroll 1
        for (u32 start = first; start < end && next < stop; start += STEP)
            step(start, [&](u32 position, u32 lanes) {
                const u32 place = next + __popc(lanes & ((1u << lane) - 1));
                if (lanes >> lane & 1 && place < stop) post(answer + 1 + place, position, tag);
                next += __popc(lanes);
            });
        // No position may still be on its way when the host sees the count and gives the answer's words to another task.
        if (posts) __threadfence_system();
        __syncthreads();
    }

    WordPair *finished = lists + gridDim.x;
    if (threadIdx.x == 0) post(finished + blockIdx.x, in_block, tag);
    if (blockIdx.x != 0) return true;
    u32 total = 0;
    if (!sum_blocks(finished, gridDim.x, tag, space, total)) return false;
    if (threadIdx.x == 0) post(answer, total, tag);
    return true;
}
