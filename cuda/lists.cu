// The kernels of a search that only move keys, a block to a query: either side of `score_chosen`, after a scan, and to
// sort the results. They are limited by the latency of barriers.
#include "bin_sort.cuh"
#include "slices.cuh"
#include "sort.cuh"
#include "standing.cuh"

// Moves the likeliest candidates to the end of the best list.
extern "C" __global__ void __launch_bounds__(MAX_THREADS) choose(const __grid_constant__ Rescore op) {
    __shared__ u32 chosen;
    if (threadIdx.x == 0) chosen = 0;
    Standing query(op);
    if (!query.goes_on()) return;
    const Key cut = max(query.likeliest(), query.floor_key());
    for_keys(query.candidates, query.count, [&](Key key, u32 place) {
        if (key >= cut) query.best.keys[query.best.count + atomicAdd(&chosen, 1)] = key, query.candidates[place] = EMPTY;
    });
    __syncthreads();
    if (threadIdx.x == 0) query.stored.chosen = chosen;
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS) admit_chosen(const __grid_constant__ Rescore op) {
    const Chosen chosen(op, blockIdx.x);
    Standing query(op);
    if (!query.goes_on()) return;
    const u32 reaching = keep_from(chosen.keys, chosen.count, EMPTY + 1);
    if (op.settle) query.best.admit_all(reaching, [&](u32 i) { return chosen.keys[i]; }), query.count = 0;
    else query.best.count += reaching;
    query.tighten();
    query.store();
}

// A cut that a few more than k of the keys are likely to reach, from the first of them. All of a tie is on one side of it.
inline Key guess_cut(const Key *keys, u32 count, u32 k) {
    const u32 sample = min(count, max(count / 8, 1024u));
    const float expected = float(k) * sample / count;
    const u32 want = min(k, u32(expected + 4 * sqrtf(expected) + 4));
    return find_cut(keys, sample, want, want / 8) >> 32 << 32;
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS) merge_slices(const __grid_constant__ SlicedScan sliced) {
    const Scan &op = sliced.scan;
    const Slices slices(sliced);
    const u32 place = blockIdx.x, kept = slices.kept;
    if (place >= slices.queries) return;
    const u32 query = slices.query(place);
    QueryState &stored = op.batch.states[query];
    if (stored.mode == Mode::Invalid) return;
    BestList best{op.batch.roster, op.batch.best + query * op.batch.best_room, op.batch.k, stored.best, stored.threshold};
    // This is at most the segment's count, and a key more for each slice.
    const u32 total = slices.per_query * kept;
    const Key *first = slices.keys(place, 0);
    // Slices of up to k rows have dropped none and leave no gaps, so a cut spares several trims.
    const bool whole = slices.room == kept;
    const Key cut = whole && total > 2ull * best.k ? guess_cut(first, total, best.k) : EMPTY;
    // The keys under the cut get a second round if it proves too high.
#pragma unroll 1
    for (u32 round = 0; round < 2 && (round == 0 || best.threshold < cut); ++round) {
        best.admit_all(total, [&](u32 i) {
            const Key key = whole ? first[i] : slices.keys(place, i / kept)[i % kept];
            return (key < cut) == round ? key : EMPTY;
        });
        best.trim();
    }
    if (threadIdx.x == 0) stored.best = best.count, stored.threshold = best.threshold;
}

// Gives the place of the sorted keys. It works in shared memory if the launch gave some, and otherwise in place.
inline SortSpace sort_list(Key *list, u32 count, const Roster &roster) {
    extern __shared__ Key shared_keys[];
    u32 shared_bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared_bytes));
    const u64 padded = 1ull << (32 - __clz(max(count, SortSpace::LEAST) - 1));
    if (padded >= BinSpace::LEAST && padded * BinSpace::BYTES_EACH <= shared_bytes) {
        const BinSpace bins{shared_keys, reinterpret_cast<u32 *>(shared_keys + padded), u32(padded)};
        if (bins.sort(list, count, roster)) return {list, 0};
    }
    const SortSpace keys = shared_bytes ? SortSpace{shared_keys, 15} : SortSpace{list, 0};
    for (u64 i = threadIdx.x; i < padded; i += blockDim.x) keys[i] = i < count ? list[i] : EMPTY;
    __syncthreads();
    if (roster.shuffled) keys.sort(padded, [&](Key a, Key b) { return roster.reaches(a, b); });
    else keys.sort(padded, [](Key a, Key b) { return a >= b; });
    return keys;
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS) select_best(const __grid_constant__ Select op) {
    __shared__ u32 left_out;
    if (threadIdx.x == 0) left_out = ~0u;
    const Roster &roster = op.batch.roster;
    const u32 query = blockIdx.x, count = op.batch.states[query].best;
    const SortSpace keys = sort_list(op.batch.best + query * op.batch.best_room, count, roster);
    if (op.excluded) {
        for (u64 i = threadIdx.x; i < count; i += blockDim.x)
            if (roster.id(key_row(keys[i])) == op.excluded[query]) left_out = i;
        __syncthreads();
    }
    for (u64 slot = threadIdx.x; slot < op.slots; slot += blockDim.x) {
        const u64 place = slot + (slot >= left_out);
        const float merit = place < count ? key_merit(keys[place]) : -infinity();
        if (op.scores) op.scores[query * op.slots + slot] = is_distance(op.batch.format.metric) ? -merit : merit;
        if (op.ids) op.ids[query * op.slots + slot] = place < count ? roster.id(key_row(keys[place])) : -1;
    }
}
