// The portable screen: multiplies int8 queries by int8 rows, and filters the products in registers.
//
// Blocks are persistent. Each walks over pairs of a query tile and a row tile, with a ring of chunks in shared memory
// that runs ahead across pairs. Neighbouring blocks share a row tile, so it comes from DRAM once. A few queries are
// limited by DRAM, and many by the tensor cores or, at small dimensions, the filter.
#pragma once
#include "filter.cuh"
#include "ptx.cuh"

constexpr u32 STAGES = __CUDA_ARCH__ >= 800 ? 4 : 2;
constexpr u32 WARPS = 4, THREADS = 32 * WARPS;

template <u32 QUERIES>
struct Stage {
    i8 queries[QUERIES * CHUNK_CODES], rows[CHUNK_BYTES];
    // Filled with a pair's last chunk only.
    QueryTerms query_terms[QUERIES];
    RowTerms row_terms[TILE_ROWS];
};

// A block's place in the list of pairs, which it strides through without dividing.
struct Walk {
    u32 query_tiles, row_tiles, query_stride, visit_stride, row_stride;
    u32 query_tile, visit, row_tile;

    Walk(const Screen &op, u32 tile_queries) {
        query_tiles = (op.batch.count + tile_queries - 1) / tile_queries;
        row_tiles = (op.segment.count + TILE_ROWS - 1) / TILE_ROWS;
        query_stride = gridDim.x % query_tiles, visit_stride = gridDim.x / query_tiles;
        row_stride = u64(visit_stride) * op.step % row_tiles;
        query_tile = blockIdx.x % query_tiles, visit = op.start + blockIdx.x / query_tiles;
        row_tile = u64(visit) * op.step % row_tiles;
    }

    void advance(const Screen &op) {
        query_tile += query_stride, visit += visit_stride, row_tile += row_stride;
        if (row_tile >= row_tiles) row_tile -= row_tiles;
        if (query_tile >= query_tiles) query_tile -= query_tiles, visit += 1, row_tile += op.step;
        if (row_tile >= row_tiles) row_tile -= row_tiles;
    }
};

template <u32 BYTES>
inline void fetch_terms(void *shared, const void *global) {
    static_assert(BYTES <= 16 * THREADS);
    const u32 offset = 16 * threadIdx.x;
    if (BYTES == 16 * THREADS || offset < BYTES)
        copy_async(static_cast<u8 *>(shared) + offset, static_cast<const u8 *>(global) + offset);
}

// Packs the first `runs` of a chunk, for VECTORS vectors.
template <u32 VECTORS>
inline void fetch_codes(i8 *shared, const i8 *global, u32 runs) {
    static_assert(THREADS % VECTORS == 0 && CHUNK_RUNS * VECTORS % THREADS == 0);
#pragma unroll
    for (u32 first = 0; first < CHUNK_RUNS; first += THREADS / VECTORS) {
        const u32 run = first + (VECTORS == THREADS ? 0 : threadIdx.x / VECTORS), vector = threadIdx.x % VECTORS;
        if (runs == CHUNK_RUNS || run < runs)
            copy_async(shared + (run * VECTORS + vector) * RUN_CODES, global + run * RUN_BYTES + vector * RUN_CODES);
    }
}

// The warps form QUERY_WARPS rows over a tile of QUERIES x TILE_ROWS. A Multiplier adds a chunk to a warp's products.
template <u32 QUERIES, u32 QUERY_WARPS, bool DENSE, class Multiplier>
inline void screen(const Screen &op) {
    constexpr u32 QUERY_GROUPS = QUERIES / QUERY_WARPS / 8, ROW_GROUPS = TILE_ROWS * QUERY_WARPS / WARPS / 8;
    static_assert(TILE_ROWS % QUERIES == 0 && QUERY_GROUPS % 2 == 0);
    extern __shared__ uint4 dynamic_shared[];
    __shared__ Outbox outboxes[DENSE ? 1 : WARPS];
    Stage<QUERIES> *ring = reinterpret_cast<Stage<QUERIES> *>(dynamic_shared);
    const Format &format = op.batch.format;
    const u32 chunks = query_code_dim(format) / CHUNK_CODES, warp = threadIdx.x / 32;
    const u32 query_group = warp % QUERY_WARPS * QUERY_GROUPS, row_group = warp / QUERY_WARPS * ROW_GROUPS;

    Walk walk(op, QUERIES), ahead = walk;
    u32 ahead_chunk = 0;
    const auto fetch_next = [&](Stage<QUERIES> &stage) {
        if (ahead.visit < op.end) {
            const u32 query = ahead.query_tile * QUERIES, row = ahead.row_tile * TILE_ROWS, element = ahead_chunk * CHUNK_CODES;
            fetch_codes<QUERIES>(stage.queries, op.batch.codes + code_offset(query, element, query_code_dim(format)), CHUNK_RUNS);
            fetch_codes<TILE_ROWS>(stage.rows, op.segment.codes + code_offset(row, element, format.code_dim),
                                   row_runs(format, ahead_chunk));
            if (++ahead_chunk == chunks) {
                fetch_terms<sizeof stage.query_terms>(stage.query_terms, op.batch.terms + query);
                fetch_terms<sizeof stage.row_terms>(stage.row_terms, op.segment.terms + row);
                ahead_chunk = 0, ahead.advance(op);
            }
        }
        commit_copies();
    };
#pragma unroll 1
    for (u32 stage = 0; stage < STAGES - 1; ++stage) fetch_next(ring[stage]);

    u32 last = STAGES - 1, waiting = 0;
    for (; walk.visit < op.end; walk.advance(op)) {
        i32 products[QUERY_GROUPS][2 * ROW_GROUPS] = {};
#pragma unroll 1
        for (u32 chunk = 0; chunk < chunks; ++chunk) {
            wait_copies<STAGES - 2>();
            __syncthreads();
            const Stage<QUERIES> &stage = ring[(last + 1) % STAGES];
            // Every warp is past the stage before this one, so it can be filled again.
            Multiplier::template add<QUERIES>(products, stage.queries + query_group * GROUP_BYTES,
                                              stage.rows + row_group * GROUP_BYTES, [&] { fetch_next(ring[last]); });
            last = (last + 1) % STAGES;
        }
        const Part part{ring[last].query_terms + 8 * query_group, ring[last].row_terms + 8 * row_group,
                        walk.query_tile * QUERIES + 8 * query_group, walk.row_tile * TILE_ROWS + 8 * row_group};
        if constexpr (DENSE) keep_all(op, part, products, (walk.visit - op.start) * TILE_ROWS + 8 * row_group);
        else filter(op, part, products, outboxes[warp], waiting);
    }
    if constexpr (!DENSE) outboxes[warp].flush(op, waiting);
}
