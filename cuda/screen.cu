// The portable screen on tensor cores. screen.cuh says how the work is shared out.
#include "screen.cuh"

struct TensorCores {
    // Loads a group's four runs from a chunk of VECTORS vectors. Thread t gets 4 codes of vector t / 4 from each.
    template <u32 VECTORS>
    static void load_group(u32 (&fragment)[4], const i8 *group) {
        load_matrices(fragment, group + (threadIdx.x % 32 / 8 * VECTORS + threadIdx.x % 8) * RUN_CODES);
    }

    // `meanwhile` runs while the fragments are on their way from shared memory.
    template <u32 QUERIES, u32 M, u32 J, class Meanwhile>
    static void add(i32 (&products)[M][J], const i8 *query_codes, const i8 *row_codes, Meanwhile meanwhile) {
        u32 rows[J / 2][4], queries[M][4];
#pragma unroll
        for (u32 n = 0; n < J / 2; ++n) load_group<TILE_ROWS>(rows[n], row_codes + n * GROUP_BYTES);
#pragma unroll
        for (u32 m = 0; m < M; ++m) load_group<QUERIES>(queries[m], query_codes + m * GROUP_BYTES);
        meanwhile();
#pragma unroll
        for (u32 run = 0; run < CHUNK_RUNS; run += 2)
#pragma unroll
            for (u32 m = 0; m < M; m += 2)
#pragma unroll
                for (u32 n = 0; n < J / 2; ++n)
                    multiply(&products[m][2 * n], &products[m + 1][2 * n], queries[m], queries[m + 1], rows[n], run);
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) screen_dense(Screen op) { screen<32, 1, true, TensorCores>(op); }
extern "C" __global__ void __launch_bounds__(THREADS) screen_narrow(Screen op) { screen<32, 1, false, TensorCores>(op); }
extern "C" __global__ void __launch_bounds__(THREADS, 2) screen_wide(Screen op) { screen<128, 2, false, TensorCores>(op); }
