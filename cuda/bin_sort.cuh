// A sort by a whole block that takes a few steps for each key, if their merits are spread out. The keys are dealt into
// as many bins of equal width, and a key's place in its bin is the count of those that beat it.
#pragma once
#include "best.cuh"

struct BinSpace {
    // For fewer keys a bitonic sort is as quick. It gives each of a block's threads a bin.
    static constexpr u32 LEAST = MAX_THREADS;
    static constexpr u32 BYTES_EACH = sizeof(Key) + sizeof(u32);
    // Both are in shared memory. `size` is a power of two, and at least LEAST.
    Key *dealt;
    u32 *cursors, size;

    // Sorts up to `size` keys in place, unless a bin is too crowded, and says whether it did. It ends at a barrier.
    bool sort(Key *keys, u32 count, const Roster &roster) const {
        for (u32 bin = threadIdx.x; bin < size; bin += blockDim.x) cursors[bin] = 0;
        const Range range = key_range(keys, count);
        const float top = key_merit(range.high), scale = size / (top - key_merit(range.low));
        // Rounding is monotone, and a NaN converts to 0. Only the top merit can give one, unless the scale is 0 or NaN.
        const auto bin_of = [&](Key key) { return min(__float2uint_rz((top - key_merit(key)) * scale), size - 1); };
        bool crowded = false;
        for_keys(keys, count, [&](Key key, u32) { crowded |= atomicAdd(&cursors[bin_of(key)], 1) >= MOST_IN_A_BIN; });
        if (__syncthreads_or(crowded)) return false;
        counts_to_starts();
        for_keys(keys, count, [&](Key key, u32) { dealt[atomicAdd(&cursors[bin_of(key)], 1)] = key; });
        __syncthreads();
        for (u32 i = threadIdx.x; i < count; i += blockDim.x) {
            const Key key = dealt[i];
            const u32 bin = bin_of(key), start = bin ? cursors[bin - 1] : 0, end = cursors[bin];
            u32 place = start;
            for (u32 j = start; j < end; ++j) place += !roster.reaches(key, dealt[j]);
            keys[place] = key;
        }
        __syncthreads();
        return true;
    }

  private:
    static constexpr u32 MOST_IN_A_BIN = 64;

    // Each warp takes an equal run of the bins. It ends at a barrier.
    void counts_to_starts() const {
        __shared__ u32 of_warp[MAX_THREADS / 32];
        const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32, share = size / (blockDim.x / 32);
        u32 *own = cursors + warp * share, before = 0;
        for (u32 i = lane; i < share; i += 32) before += own[i];
        before = running_sum(before);
        if (lane == 31) of_warp[warp] = before;
        __syncthreads();
        before = __shfl_sync(FULL_WARP, running_sum(lane < warp ? of_warp[lane] : 0), 31);
        for (u32 i = lane; i < share; i += 32) {
            const u32 within = own[i], end = before + running_sum(within);
            own[i] = end - within;
            before = __shfl_sync(FULL_WARP, end, 31);
        }
        __syncthreads();
    }
};
