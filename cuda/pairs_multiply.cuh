// Adds a chunk's products to a tile's sums, by warps or, on sm_90a, by the block's one warpgroup.
//
// Tensor cores truncate what they add, always towards zero. So they sum only one chunk, from zero and with the small
// products first, and an ordinary addition takes that in. src/backend/cuda/pairs/plan.rs derives the bound.
// A step is 16 values; a split chunk has two of high parts and two of low.
#pragma once
#include "pairs_tile.cuh"

constexpr u32 STEPS = PIECES / 2;

// Calls `multiply(query_step, row_step, adding)` for each product of a chunk.
template <bool SPLIT, class Multiply>
inline void for_steps(Multiply multiply) {
    if (SPLIT) multiply(0, 2, false), multiply(1, 3, true), multiply(2, 0, true), multiply(3, 1, true);
    for (u32 step = 0; step < (SPLIT ? STEPS / 2 : STEPS); ++step) multiply(step, step, SPLIT || step > 0);
}

#if __CUDA_ARCH__ >= 900
#include "hopper.cuh"

template <bool SPLIT>
struct Multiplier : Shape<128, 4, 1, false> {
    // The even groups of queries go first and then the odd, which leaves each warp with four adjacent ones.
    template <class Fetch>
    static void add(const Job &, u32, Registers &sums, const u8 *query_groups, const u8 *row_groups, Fetch fetch_part) {
        const u32 queries = shared_address(query_groups) - query_group() * GROUP_BYTES;
        const u64 rows = describe_operand(shared_address(row_groups), MATRIX_BYTES, GROUP_BYTES);
        constexpr u32 STEP = 2 * MATRIX_BYTES / 16;
#pragma unroll
        for (u32 odd = 0; odd < 2; ++odd) {
            const u64 own = describe_operand(queries + odd * GROUP_BYTES, MATRIX_BYTES, 2 * GROUP_BYTES);
            float parts[64];
            open_products();
            for_steps<SPLIT>([&](u32 query_step, u32 row_step, bool adding) {
                start_products(parts, own + query_step * STEP, rows + row_step * STEP, adding);
            });
            commit_products();
#pragma unroll
            for (u32 part = 0; part < COPIES / 2; ++part) fetch_part(odd * COPIES / 2 + part);
            wait_products(parts);
#pragma unroll
            for (u32 i = 0; i < 64; ++i) sums[(i & 2) + odd][i / 4 * 2 + i % 2].first += parts[i];
        }
    }
};
#else
template <bool SPLIT>
struct Multiplier : Shape<128, 2, 2, false> {
    static constexpr u32 BANDS = QUERY_GROUPS / 2;
    static_assert(COPIES == ROW_GROUPS);

    // The queries' fragments stay in registers while the rows' stream past.
    template <class Fetch>
    static void add(const Job &, u32, Registers &sums, const u8 *query_groups, const u8 *row_groups, Fetch fetch_part) {
        u32 queries[STEPS][BANDS][4], rows[2][STEPS / 2][4];
        const u32 lane = threadIdx.x % 32;
        const auto load_rows = [&](u32 n) {
            for (u32 half = 0; half < 2; ++half)
                load_matrices(rows[n % 2][half], row_groups + lane * PIECE_BYTES + n * GROUP_BYTES + half * GROUP_BYTES / 2);
        };
        const u8 *line = query_groups + lane / 8 % 2 * GROUP_BYTES + lane / 16 * MATRIX_BYTES + lane % 8 * PIECE_BYTES;
        load_rows(0);
#pragma unroll
        for (u32 step = 0; step < STEPS; ++step)
            for (u32 m = 0; m < BANDS; ++m) load_matrices(queries[step][m], line + 2 * (m * GROUP_BYTES + step * MATRIX_BYTES));

#pragma unroll
        for (u32 n = 0; n < ROW_GROUPS; ++n) {
            if (n + 1 < ROW_GROUPS) load_rows(n + 1);
            fetch_part(n);
            float parts[BANDS][4] = {};
            for_steps<SPLIT>([&](u32 query_step, u32 row_step, bool) {
                const u32 *row = &rows[n % 2][row_step / 2][row_step % 2 * 2];
                for (u32 m = 0; m < BANDS; ++m) multiply_halves(parts[m], queries[query_step][m], row[0], row[1]);
            });
            for (u32 m = 0; m < BANDS; ++m)
                for (u32 i = 0; i < 4; ++i) sums[2 * m + i / 2][2 * n + i % 2].first += parts[m][i];
        }
    }
};
#endif
