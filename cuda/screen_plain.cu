// The screen with no tensor cores: each thread makes the same products by dp4a, which limits it for many queries.
#include "screen.cuh"

struct PackedDots {
    template <u32 QUERIES, u32 M, u32 J, class Meanwhile>
    static void add(i32 (&products)[M][J], const i8 *query_codes, const i8 *row_codes, Meanwhile meanwhile) {
        meanwhile();
#pragma unroll 1
        for (u32 run = 0; run < CHUNK_RUNS; ++run) {
            const auto load = [&](const i8 *codes, u32 vectors, u32 vector) {
                return *reinterpret_cast<const int4 *>(codes + (run * vectors + vector) * RUN_CODES);
            };
#pragma unroll
            for (u32 j = 0; j < J; ++j)
#pragma unroll
                for (u32 m = 0; m < M; ++m) {
                    const int4 q = load(query_codes, QUERIES, query_of(m)), x = load(row_codes, TILE_ROWS, row_of(j));
                    products[m][j] = __dp4a(q.x, x.x, __dp4a(q.y, x.y, __dp4a(q.z, x.z, __dp4a(q.w, x.w, products[m][j]))));
                }
        }
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) screen_dense(Screen op) { screen<32, 1, true, PackedDots>(op); }
extern "C" __global__ void __launch_bounds__(THREADS) screen_narrow(Screen op) { screen<32, 1, false, PackedDots>(op); }
