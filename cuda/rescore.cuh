// The kernels that rescore the screen's candidates, for a module that has first defined `Scorer`. A block takes a
// query, or a share of one. Scoring is limited by reading the rows, and the rest by the latency of barriers.
#pragma once
#include "scan.cuh"
#include "standing.cuh"

// With few rows in all, each is a chain of waits for DRAM unless the block first sends for the whole of it.
inline void prefetch_rows(const Rescore &op, const u32 *rows, u32 count) {
    constexpr u64 MOST_BYTES = 24 << 20;
    const u32 width = row_bytes(op.batch.format.stored, op.batch.format.dim);
    if (u64(width) * count * gridDim.x > MOST_BYTES) return;
    for (u32 i = threadIdx.x / ROW_THREADS; i < count; i += blockDim.x / ROW_THREADS)
        prefetch(static_cast<const u8 *>(op.segment.rows) + u64(rows[i]) * width, width, ROW_THREADS);
}

// Scores the candidates that reach `cut`, and blanks them. They are gathered first, so that every warp has work.
inline void score_candidates(const Rescore &op, BestList &best, Key *candidates, u32 count, Key cut) {
    constexpr u32 ENOUGH = 512;
    __shared__ u32 rows[ENOUGH + KEYS_AHEAD * MAX_THREADS], gathered;
    for (u32 start = 0; start < count;) {
        if (threadIdx.x == 0) gathered = 0;
        __syncthreads();
        for (bool full = false; !full && start < count; start += KEYS_AHEAD * blockDim.x) {
            Key loaded[KEYS_AHEAD];
            for (u32 j = 0; j < KEYS_AHEAD; ++j) {
                const u32 i = start + j * blockDim.x + threadIdx.x;
                loaded[j] = i < count ? candidates[i] : EMPTY;
            }
            for (u32 j = 0; j < KEYS_AHEAD; ++j) {
                if (loaded[j] < cut) continue;
                const u32 slot = atomicAdd(&gathered, 1);
                rows[slot] = key_row(loaded[j]), full |= slot >= ENOUGH;
                candidates[start + j * blockDim.x + threadIdx.x] = EMPTY;
            }
            full = __syncthreads_or(full);
        }
        prefetch_rows(op, rows, gathered);
        score_rows(op.batch, op.segment, blockIdx.x, best, gathered, [&](u32 i) { return rows[i]; });
        __syncthreads();
    }
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, Scorer::RESIDENT_THREADS / MAX_THREADS)
rescore(const __grid_constant__ Rescore op) {
    Standing query(op);
    if (!query.goes_on()) return;
    Key cut = query.likeliest();
#pragma unroll 1
    for (u32 round = 0; round < 1 + op.settle && query.count > 0; ++round, cut = EMPTY) {
        if (round > 0 && query.count > op.batch.most_rescored) {
            query.drop_under_floor();
            if (query.count > op.batch.most_rescored) return query.give_up();
        }
        score_candidates(op, query.best, query.candidates, query.count, max(cut, query.floor_key()));
        query.tighten();
        if (cut == EMPTY) query.count = 0;
    }
    query.store();
}

// Replaces each chosen key by its exact one, or by EMPTY if that misses the threshold. The grid has the same number of
// blocks for each query.
extern "C" __global__ void __launch_bounds__(256, Scorer::RESIDENT_THREADS / 256) score_chosen(Rescore op) {
    const Batch &batch = op.batch;
    const u32 team = gridDim.x / batch.count, query = blockIdx.x / team, place = threadIdx.x % 32 / ROW_THREADS;
    const QueryState &state = batch.states[query];
    if (state.mode != Mode::Screening) return;
    const Chosen chosen(op, query);
    const Scorer scorer(batch, query);
    const u32 first = (blockIdx.x % team * blockDim.x + threadIdx.x) / ROW_THREADS;
    for (u32 i = first; i - place < chosen.count; i += team * blockDim.x / ROW_THREADS) {
        const u32 row = key_row(chosen.keys[min(i, chosen.count - 1)]);
        const Key key = pack_key(scorer.merit(batch.format, op.segment.rows, row), op.segment.first_row + row);
        __syncwarp();
        if (i < chosen.count && threadIdx.x % ROW_THREADS == 0)
            chosen.keys[i] = batch.roster.reaches(key, state.threshold) ? key : EMPTY;
    }
}
