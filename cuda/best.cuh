// Keeping the best k of a stream of keys, by a whole block. The keys stay in global memory, so k has no cap.
// Every function of keys here is called by all of the block's threads with the same arguments, and ends at a barrier.
#pragma once
#include "search.cuh"

constexpr u32 MAX_THREADS = 512;
constexpr u32 BINS = 256;
// Keys that a thread loads at once.
constexpr u32 KEYS_AHEAD = 4;

// Calls `visit(key, place)` for each key. A thread loads several before it uses one, which the compiler would not do
// past a store or an atomic.
template <class Visit>
inline void for_keys(const Key *keys, u32 count, Visit visit) {
    u32 place = threadIdx.x;
#pragma unroll 1
    for (; u64(place) + (KEYS_AHEAD - 1) * blockDim.x < count; place += KEYS_AHEAD * blockDim.x) {
        Key loaded[KEYS_AHEAD];
        for (u32 j = 0; j < KEYS_AHEAD; ++j) loaded[j] = keys[place + j * blockDim.x];
        for (u32 j = 0; j < KEYS_AHEAD; ++j) visit(loaded[j], place + j * blockDim.x);
    }
#pragma unroll 1
    for (; place < count; place += blockDim.x) visit(keys[place], place);
}

// The sum of `value` over a warp's threads, up to and with this one.
inline u32 running_sum(u32 value) {
    for (u32 step = 1; step < 32; step *= 2) {
        const u32 earlier = __shfl_up_sync(FULL_WARP, value, step);
        if (threadIdx.x % 32 >= step) value += earlier;
    }
    return value;
}

struct Range { Key low, high; };

// The functions below go by each key's rank, which is usually the key itself.
struct ByValue {
    Key operator()(Key key) const { return key; }
};

// Without ids, a key under the pivot is EMPTY. With them, one of less merit than the pivot is, those of its merit rank
// by id, and those of more rank above them all.
struct AroundPivot {
    Key pivot;
    const i64 *ids;

    Key operator()(Key key) const {
        constexpr Key MIDDLE = 1ull << 63;
        if (ids && same_merit(key, pivot)) return MIDDLE - __ldg(ids + key_row(key));
        return key < pivot ? EMPTY : ids ? MIDDLE + u32(key) : key;
    }
};

// The least and greatest of the ranks that are not EMPTY. With none, low is above high.
template <class Rank = ByValue>
__noinline__ Range key_range(const Key *keys, u32 count, Rank rank = {}) {
    __shared__ Range of_warp[MAX_THREADS / 32];
    Range range{~0ull, 0};
    for_keys(keys, count, [&](Key key, u32) {
        key = rank(key);
        range = {key == EMPTY ? range.low : min(range.low, key), max(range.high, key)};
    });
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

// A cut that between `want` and `want + slack` keys reach, or all of them if there are fewer. The ranks are distinct
// or EMPTY. Each round counts them into bins and narrows the range to the bin that holds the cut.
template <class Rank = ByValue>
__noinline__ Key find_cut(const Key *keys, u32 count, u32 want, u32 slack, Rank rank = {}) {
    __shared__ u32 bins[BINS];
    // Aligned, or it is read by one wide load that takes in a bin too, which looks like a race.
    __shared__ struct alignas(16) { u32 bin, above, within; } found;
    const Range range = key_range(keys, count, rank);
    Key low = range.low, high = range.high;
    while (low < high) {
        const u32 shift = max(56 - __clzll(high - low), 0);
        for (u32 bin = threadIdx.x; bin < BINS; bin += blockDim.x) bins[bin] = 0;
        __syncthreads();
        for_keys(keys, count, [&](Key key, u32) {
            key = rank(key);
            if (key >= low && key <= high) atomicAdd(&bins[(key - low) >> shift], 1);
        });
        __syncthreads();
        if (threadIdx.x < 32) {
            const u32 top = BINS - 1 - threadIdx.x * (BINS / 32);
            u32 own = 0;
            for (u32 i = 0; i < BINS / 32; ++i) own += bins[top - i];
            u32 above = running_sum(own) - own;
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
template <class Rank = ByValue>
__noinline__ u32 keep_from(Key *keys, u32 count, Key cut, Rank rank = {}) {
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
            if (rank(key) >= cut) keys[atomicAdd(&kept, 1)] = key;
    }
    __syncthreads();
    const u32 total = kept;
    __syncthreads();
    return total;
}

// Moves the best k of at least as many exact keys to the front, ties going by id, and returns the worst of them.
__noinline__ Key keep_best_by_id(Key *keys, u32 count, u32 k, const i64 *ids) {
    __shared__ Key worst;
    const Key cut = count > k ? find_cut(keys, count, k, 0) : EMPTY;
    const Key pivot = key_range(keys, count, AroundPivot{cut, nullptr}).low;
    bool tied = false;
    for (u32 i = threadIdx.x; i < count; i += blockDim.x) tied |= keys[i] != pivot && same_merit(keys[i], pivot);
    if (!__syncthreads_or(tied)) {
        if (count > k) keep_from(keys, count, pivot);
        return pivot;
    }
    const AroundPivot rank{pivot, ids};
    if (count > k) keep_from(keys, count, find_cut(keys, count, k, 0, rank), rank);
    const Key least = key_range(keys, k, rank).low;
    for (u32 i = threadIdx.x; i < k; i += blockDim.x)
        if (rank(keys[i]) == least) worst = keys[i];
    __syncthreads();
    const Key found = worst;
    __syncthreads();
    return found;
}

// Each thread holds the same copy.
struct BestList {
    const Roster &roster;
    Key *keys;
    u32 k, count;
    Key threshold;

    void trim() {
        if (roster.shuffled) {
            if (count >= k) threshold = keep_best_by_id(keys, count, k, roster.ids), count = k;
            return;
        }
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
            if (key != EMPTY && roster.reaches(key, threshold)) keys[count + atomicAdd(&added, 1)] = key;
        });
        __syncthreads();
        count += added;
        __syncthreads();
    }

    // Offers `key_at(i)` for each i under `total`.
    template <class KeyAt>
    void admit_all(u32 total, KeyAt key_at) {
        for (u64 start = 0; start < total; start += BEST_SPARE)
            admit([&](auto offer) {
                const u32 count = min(total - start, u64(BEST_SPARE));
#pragma unroll 1
                for (u32 first = threadIdx.x; first < count; first += KEYS_AHEAD * blockDim.x) {
                    Key loaded[KEYS_AHEAD];
                    for (u32 j = 0, i = first; j < KEYS_AHEAD; ++j, i += blockDim.x) loaded[j] = i < count ? key_at(u32(start + i)) : EMPTY;
                    for (Key key : loaded) offer(key);
                }
            });
    }
};
