// The hotspots: a radix select of a few more keys than are wanted, and a merge sort of those.
//
// Each round of the select counts one digit of the keys that share the digits found so far, and its last block finds
// the bin that holds key k. Once few enough keys reach that bin, the remaining rounds return at once, so the launches
// never depend on the data. Memory bandwidth is the limit. Keys are distinct, so the order of the atomics never shows.

#include "graph.cuh"

constexpr u32 THREADS = 256;
constexpr u32 IN_FLIGHT = 8;
constexpr u32 DIGIT_BITS = 11;
constexpr u32 BINS = 1 << DIGIT_BITS;
constexpr u32 KEY_BITS = 63;
constexpr u32 SORT_THREADS = 1024;
constexpr u32 SORT_KEYS = 4096;

// It starts as zeros.
struct Selection {
    // The digits found so far, and how many keys are above all that share them.
    u64 cut;
    u32 above;
    u32 is_settled;
    u32 blocks_done;
    u32 kept;
    u32 bins[BINS];
};

struct Top {
    const float* values;
    const double* total;
    Selection* selection;
    i64* indices;
    float* energies;
    float* shares;
    u64* found;
    u32 count;
    u32 k;
    float threshold;
};

struct TopPass {
    Top op;
    // Each has room for `room` keys. Only a merge uses `merged`.
    u64* keys;
    u64* merged;
    u64 room;
    // For a round, the bits below its digit. For a merge, the log of the length of a sorted run.
    u32 bits;
};

static_assert(sizeof(Top) == 72 && sizeof(Selection) <= 16 << 10, "as in graph_ops, and graph/top.rs");

// Shares the candidates' keys out among the grid.
template <class Visit>
__device__ __forceinline__ void each_key(const Top& op, Visit visit) {
#pragma unroll 1
    for (u64 start = u64(blockIdx.x) * THREADS * IN_FLIGHT + threadIdx.x; start < op.count;
         start += grid_threads() * IN_FLIGHT) {
        const u32 left = op.count - start;
        float values[IN_FLIGHT];
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) {
            values[i] = i * THREADS < left ? __ldg(op.values + start + i * THREADS) : __uint_as_float(REMOVED);
        }
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) {
            const bool is_candidate = __float_as_uint(values[i]) != REMOVED && !(values[i] <= op.threshold);
            if (is_candidate) visit(hot_key(values[i], start + i * THREADS));
        }
    }
}

// By one block, once the counts are whole: takes the next digit, and clears the counts for the next round.
__device__ __forceinline__ void choose_digit(const TopPass& pass, u32* bins) {
    constexpr u32 EACH = BINS / THREADS;
    __shared__ u32 of_thread[THREADS];
    Selection& selection = *pass.op.selection;
    const u32 top = BINS - 1 - threadIdx.x * EACH;
    u32 above = selection.above, own = 0;
#pragma unroll
    for (u32 i = 0; i < EACH; i++) own += bins[top - i] = atomicExch(&selection.bins[top - i], 0);
    of_thread[threadIdx.x] = own;
    __syncthreads();
#pragma unroll 8
    for (u32 thread = 0; thread < threadIdx.x; thread++) above += of_thread[thread];
#pragma unroll 1
    for (u32 i = 0; i < EACH; i++) {
        const u32 bin = top - i, reach = above + bins[bin];
        if (above < pass.op.k && (reach >= pass.op.k || bin == 0)) {
            selection.cut |= u64(bin) << pass.bits;
            selection.above = above;
            selection.is_settled = reach <= pass.room;
        }
        above = reach;
    }
    if (threadIdx.x == THREADS - 1) {
        selection.blocks_done = 0;
        if (pass.op.found && pass.bits + DIGIT_BITS == KEY_BITS) *pass.op.found = above;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) top_count(const TopPass pass) {
    __shared__ u32 bins[BINS];
    __shared__ bool is_last;
    Selection& selection = *pass.op.selection;
    if (selection.is_settled) return;
    const u64 cut = selection.cut;
#pragma unroll
    for (u32 i = 0; i < BINS; i += THREADS) bins[i + threadIdx.x] = 0;
    __syncthreads();
    each_key(pass.op, [&](u64 key) {
        const u64 bin = (key ^ cut) >> pass.bits;
        if (bin < BINS) atomicAdd(&bins[bin], 1);
    });
    __syncthreads();
#pragma unroll 1
    for (u32 bin = threadIdx.x; bin < BINS; bin += THREADS) {
        if (bins[bin]) atomicAdd(&selection.bins[bin], bins[bin]);
    }
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        is_last = atomicAdd(&selection.blocks_done, 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (is_last) choose_digit(pass, bins);
}

extern "C" __global__ void __launch_bounds__(THREADS) top_keep(const TopPass pass) {
    Selection& selection = *pass.op.selection;
    const u64 cut = selection.cut;
    each_key(pass.op, [&](u64 key) {
        if (key >= cut) pass.keys[atomicAdd(&selection.kept, 1)] = key;
    });
}

// A block sorts SORT_KEYS keys in place, by a bitonic network no larger than they need.
extern "C" __global__ void __launch_bounds__(SORT_THREADS) top_sort(const TopPass pass) {
    __shared__ u64 sorted[SORT_KEYS];
    const u32 start = blockIdx.x * SORT_KEYS, kept = pass.op.selection->kept;
    if (start >= kept) return;
    const u32 count = min(SORT_KEYS, kept - start), size = 1u << (32 - __clz(count - 1));
    u64* keys = pass.keys + start;
#pragma unroll 1
    for (u32 at = threadIdx.x; at < size; at += SORT_THREADS) sorted[at] = at < count ? keys[at] : 0;
    __syncthreads();
#pragma unroll 1
    for (u32 length = 2; length <= size; length *= 2) {
#pragma unroll 1
        for (u32 distance = length / 2; distance > 0; distance /= 2) {
#pragma unroll 1
            for (u32 pair = threadIdx.x; pair < size / 2; pair += SORT_THREADS) {
                const u32 at = 2 * pair - (pair & (distance - 1));
                const u64 a = sorted[at], b = sorted[at + distance];
                if ((a < b) == !(at & length)) sorted[at] = b, sorted[at + distance] = a;
            }
            __syncthreads();
        }
    }
#pragma unroll 1
    for (u32 at = threadIdx.x; at < count; at += SORT_THREADS) keys[at] = sorted[at];
}

// Merges sorted runs in pairs. A key's new place is its rank in its own run plus that in the other.
extern "C" __global__ void top_merge(const TopPass pass) {
    const u64 kept = pass.op.selection->kept, length = 1ull << pass.bits;
#pragma unroll 1
    for (u64 at = grid_thread(); at < kept; at += grid_threads()) {
        const u64 key = __ldg(pass.keys + at), other = min((at & -length) ^ length, kept);
        u64 low = other, high = min(other + length, kept);
        while (low < high) {
            const u64 middle = (low + high) / 2;
            if (__ldg(pass.keys + middle) > key) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        pass.merged[(at & ~length) + (low - other)] = key;
    }
}

extern "C" __global__ void top_write(const TopPass pass) {
    const Top& op = pass.op;
    const u32 kept = op.selection->kept;
    const double total = op.shares ? *op.total : 0.0;
#pragma unroll 1
    for (u64 at = grid_thread(); at < op.k; at += grid_threads()) {
        const i64 index = at < kept ? i64(hot_index(pass.keys[at])) : -1;
        const float value = at < kept ? __ldg(op.values + index) : 0.0f;
        if (op.indices) op.indices[at] = index;
        if (op.energies) op.energies[at] = value;
        if (op.shares) op.shares[at] = at < kept && total != 0.0 ? float(value / total) : 0.0f;
    }
}
