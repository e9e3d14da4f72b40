// The screen's epilogue: turns a warp's products into candidates, without writing the products anywhere.
//
// Products are laid out as the tensor cores leave them: `products[m][j]` of thread t is for query 8 m + t / 4 and row
// 8 (j / 2) + 2 (t % 4) + j % 2 of the warp's part of the tile.
#pragma once
#include "bound.cuh"

// A warp's part of a tile. The terms are in shared memory.
struct Part {
    const QueryTerms *query_terms;
    const RowTerms *row_terms;
    u32 first_query, first_row;
};

inline u32 query_of(u32 m) { return 8 * m + threadIdx.x % 32 / 4; }
inline u32 row_of(u32 j) { return j / 2 * 8 + threadIdx.x % 4 * 2 + j % 2; }

// Candidates wait here, a queue for each warp, so that the round trips to their queries' counters overlap.
struct Outbox {
    static constexpr u32 ROUNDS = 4, ROOM = 32 * ROUNDS;
    Key keys[ROOM];
    u32 queries[ROOM];

    void flush(const Screen &op, u32 &count) {
        const Batch &batch = op.batch;
        __syncwarp();
        u32 slots[ROUNDS];
        for (u32 round = 0; round < ROUNDS; ++round) {
            const u32 i = 32 * round + threadIdx.x % 32;
            const bool shown = i < count && !batch.roster.hides(op.segment.first_row + key_row(keys[i]));
            slots[round] = shown ? atomicAdd(&batch.states[queries[i]].candidates, 1) : ~0u;
        }
        for (u32 round = 0; round < ROUNDS; ++round) {
            const u32 i = 32 * round + threadIdx.x % 32;
            if (slots[round] < batch.candidate_room) batch.candidates[queries[i] * batch.candidate_room + slots[round]] = keys[i];
            // The query is lost to the scan, so later tiles need not queue at its counter.
            if (slots[round] == batch.most_candidates) batch.terms[queries[i]].floor = infinity();
        }
        count = 0;
        __syncwarp();
    }

    void post(const Screen &op, u32 &count, bool posting, u32 query, Key key) {
        const u32 posters = __ballot_sync(FULL_WARP, posting);
        const u32 slot = count + __popc(posters & ((1u << threadIdx.x % 32) - 1));
        if (posting) keys[slot] = key, queries[slot] = query;
        count += __popc(posters);
        if (count > ROOM - 32) flush(op, count);
    }
};

// `values[index]`, by a tree of selects: registers cannot be indexed.
template <u32 COUNT>
inline i32 pick(const i32 *values, u32 index) {
    if constexpr (COUNT == 1) {
        return values[0];
    } else {
        const i32 low = pick<COUNT / 2>(values, index), high = pick<COUNT / 2>(values + COUNT / 2, index);
        return index & COUNT / 2 ? high : low;
    }
}

// The first test costs four instructions a product. It takes the largest norm and error among the thread's rows, and
// leaves a bit for each product that might reach the floor; the few that do get their own bound. Terms past the
// counts are arbitrary, but can only add bits: the largest of more values is no less, and NaN has no sign here.
template <u32 M, u32 J>
inline void filter(const Screen &op, const Part &part, const i32 (&products)[M][J], Outbox &outbox, u32 &waiting) {
    static_assert(J < 32);
    float scales[J], biases[J], norm = 0, error = 0;
#pragma unroll
    for (u32 j = 0; j < J; ++j) {
        const RowTerms terms = part.row_terms[row_of(j)];
        scales[j] = terms.scale, biases[j] = terms.bias, norm = fmaxf(norm, terms.norm), error = fmaxf(error, terms.error);
    }
#pragma unroll
    for (u32 m = 0; m < M; ++m) {
        const u32 query = part.first_query + query_of(m);
        const QueryTerms terms = part.query_terms[query_of(m)];
        const float base = fmaf(terms.norm_factor, norm, fmaf(terms.error_factor, error, -terms.floor));
        u32 misses = ~0u;
#pragma unroll
        for (u32 j = J; j-- > 0;) {
            const float excess = fmaf(scales[j], float(products[m][j]), fmaf(terms.bias_factor, biases[j], base));
            misses = __funnelshift_l(__float_as_uint(excess), misses, 1);
        }
        for (u32 hits = query < op.batch.count ? ~misses : 0; __any_sync(FULL_WARP, hits); hits &= hits - 1) {
            const u32 j = (__ffs(hits) - 1) % J, row = part.first_row + row_of(j);
            const float upper = upper_bound(terms, part.row_terms[row_of(j)], pick<J>(products[m], j));
            outbox.post(op, waiting, hits && row < op.segment.count && upper >= terms.floor, query, pack_key(upper, row));
        }
    }
}

// With no threshold yet every row is a candidate, so each goes to a fixed slot, from `first_slot` on.
template <u32 M, u32 J>
inline void keep_all(const Screen &op, const Part &part, const i32 (&products)[M][J], u32 first_slot) {
#pragma unroll
    for (u32 m = 0; m < M; ++m) {
        const u32 query = part.first_query + query_of(m);
        if (query >= op.batch.count) continue;
        const auto key = [&](u32 j) {
            const u32 row = part.first_row + row_of(j);
            const float upper = upper_bound(part.query_terms[query_of(m)], part.row_terms[row_of(j)], products[m][j]);
            return row < op.segment.count ? pack_key(upper, row) : EMPTY;
        };
        Key *slots = op.batch.candidates + query * op.batch.candidate_room + first_slot;
#pragma unroll
        for (u32 j = 0; j < J; j += 2) *reinterpret_cast<ulonglong2 *>(slots + row_of(j)) = {key(j), key(j + 1)};
        if (first_slot + row_of(0) == 0) op.batch.states[query].candidates = (op.end - op.start) * TILE_ROWS;
    }
}
