// Keeping the best k of a stream of keys, by a whole block. The keys stay in global memory, so k has no cap.
// Every function here is called by all of the block's threads with the same arguments, and ends at a barrier.
#pragma once
#include "search.cuh"

constexpr u32 MAX_THREADS = 512;
constexpr u32 BINS = 256;
// Keys that a thread loads at once.
constexpr u32 KEYS_AHEAD = 4;

struct Range { Key low, high; };

// The least and greatest of the keys that are not EMPTY. With none, low is above high.
__noinline__ Range key_range(const Key *keys, u32 count) {
    __shared__ Range of_warp[MAX_THREADS / 32];
    Range range{~0ull, 0};
#pragma unroll KEYS_AHEAD
    for (u32 i = threadIdx.x; i < count; i += blockDim.x) {
        const Key key = keys[i];
        range = {key == EMPTY ? range.low : min(range.low, key), max(range.high, key)};
    }
    for (u32 step = 16; step > 0; step /= 2)
        range = {min(range.low, __shfl_xor_sync(FULL_WARP, range.low, step)),
                 max(range.high, __shfl_xor_sync(FULL_WARP, range.high, step))};
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = range;
    __syncthreads();
#pragma unroll 4
    for (u32 warp = 0; warp < blockDim.x / 32; ++warp)
        range = {min(range.low, of_warp[warp].low), max(range.high, of_warp[warp].high)};
    __syncthreads();
    return range;
}

// A cut that between `want` and `want + slack` keys reach, or all of them if there are fewer. The keys are distinct
// or EMPTY. Each round counts them into bins and narrows the range to the bin that holds the cut.
__noinline__ Key find_cut(const Key *keys, u32 count, u32 want, u32 slack) {
    __shared__ u32 bins[BINS];
    __shared__ struct { u32 bin, above, within; } found;
    auto [low, high] = key_range(keys, count);
    while (low < high) {
        const u32 shift = max(56 - __clzll(high - low), 0);
        for (u32 bin = threadIdx.x; bin < BINS; bin += blockDim.x) bins[bin] = 0;
        __syncthreads();
#pragma unroll KEYS_AHEAD
        for (u32 i = threadIdx.x; i < count; i += blockDim.x) {
            const Key key = keys[i];
            if (key >= low && key <= high) atomicAdd(&bins[(key - low) >> shift], 1);
        }
        __syncthreads();
        if (threadIdx.x < 32) {
            const u32 top = BINS - 1 - threadIdx.x * (BINS / 32);
            u32 own = 0;
            for (u32 i = 0; i < BINS / 32; ++i) own += bins[top - i];
            u32 above = own;
            for (u32 step = 1; step < 32; step *= 2) {
                const u32 earlier = __shfl_up_sync(FULL_WARP, above, step);
                if (threadIdx.x >= step) above += earlier;
            }
            above -= own;
            for (u32 i = 0; i < BINS / 32; ++i) {
                const u32 bin = top - i, within = bins[bin];
                if (above < want && (above + within >= want || bin == 0)) found = {bin, above, within};
                above += within;
            }
        }
        __syncthreads();
        low += Key(found.bin) << shift;
        want -= found.above;
        if (found.within <= u64(want) + slack) break;
        high = low + min(high - low, (Key(1) << shift) - 1);
    }
    __syncthreads();
    return low;
}

// Moves the keys that reach `cut`, which is above EMPTY, to the front, and returns how many there are.
__noinline__ u32 keep_from(Key *keys, u32 count, Key cut) {
    __shared__ u32 kept;
    if (threadIdx.x == 0) kept = 0;
    __syncthreads();
    for (u64 start = 0; start < count; start += KEYS_AHEAD * blockDim.x) {
        Key loaded[KEYS_AHEAD];
        for (u32 j = 0; j < KEYS_AHEAD; ++j) {
            const u64 i = start + j * blockDim.x + threadIdx.x;
            loaded[j] = i < count ? keys[i] : EMPTY;
        }
        // The writes land among keys that have been read.
        __syncthreads();
        for (Key key : loaded)
            if (key >= cut) keys[atomicAdd(&kept, 1)] = key;
    }
    __syncthreads();
    const u32 total = kept;
    __syncthreads();
    return total;
}

// Each thread holds the same copy.
struct BestList {
    Key *keys;
    u32 k, count;
    Key threshold;

    void trim() {
        if (count > k) count = keep_from(keys, count, find_cut(keys, count, k, 0));
        if (count == k) threshold = key_range(keys, count).low;
    }

    // Runs `produce(offer)`, in which the threads together call `offer(key)` at most BEST_SPARE times.
    template <class Produce>
    void admit(Produce produce) {
        __shared__ u32 added;
        if (count > 2ull * k) trim();
        if (threadIdx.x == 0) added = 0;
        __syncthreads();
        produce([&](Key key) {
            if (key != EMPTY && key >= threshold) keys[count + atomicAdd(&added, 1)] = key;
        });
        __syncthreads();
        count += added;
        __syncthreads();
    }
};
