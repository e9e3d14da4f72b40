// The screen for many queries on sm_90a.
//
// A block keeps two tiles of queries for its whole life and walks over row tiles, in step with the blocks that have the
// other queries, so a row tile comes from DRAM once. One thread keeps a ring of chunks full by bulk copies. Four
// warpgroups each multiply half of the row tile by one query tile, and filter the products. As many of the queries'
// chunks as fit stay in shared memory, because L2 cannot feed both operands at the tensor cores' rate.
// Long vectors are limited by the tensor cores, and short ones by the filter.
#include "hopper.cuh"
#include "suspects.cuh"

constexpr u32 BLOCK_QUERIES = 2 * TILE_ROWS, MULTIPLIERS = 4 * WARPGROUP, MAX_STAGES = 16;

struct HopperScreen {
    Screen screen;
    // `walkers` blocks have the same queries. Each steps `row_stride` tiles at a time.
    u32 walkers, row_stride, row_tiles;
    // Shared memory holds `stages` chunks of rows, and then slots for chunks of queries: one for each of the first
    // `kept` chunks and, if there are more chunks, one for each stage.
    u32 chunks, stages, kept, slot_bytes;
};

struct Barriers { Barrier full[MAX_STAGES], empty[MAX_STAGES]; };

// Tells the compiler that a value is the same in every lane, so that it need not take one of each thread's registers.
inline u32 uniform(u32 value) { return __shfl_sync(FULL_WARP, value, 0); }

// A block's place among the row tiles.
struct Visits {
    u32 visit, tile;

    explicit Visits(const HopperScreen &op)
        : visit(uniform(op.screen.start + blockIdx.x % op.walkers)),
          tile(uniform(u64(visit) * op.screen.step % op.row_tiles)) {}

    void advance(const HopperScreen &op) {
        visit += op.walkers, tile += op.row_stride;
        if (tile >= op.row_tiles) tile -= op.row_tiles;
    }
};

// A thread's place in the ring.
struct Turn {
    u32 stage = 0, parity = 0;

    void advance(const HopperScreen &op) {
        if (++stage == op.stages) stage = 0, parity ^= 1;
    }

    u32 rows() const { return stage * CHUNK_BYTES; }
    u32 queries(const HopperScreen &op, u32 chunk) const {
        return op.stages * CHUNK_BYTES + (chunk < op.kept ? chunk : op.kept + stage) * op.slot_bytes;
    }
};

inline void supply(const HopperScreen &op, Visits visits, u32 first_query, u32 query_tiles, u8 *ring, Barriers &barriers) {
    const Screen &screen = op.screen;
    const Format &format = screen.batch.format;
    const i8 *queries = screen.batch.codes + code_offset(first_query, 0, op.chunks * CHUNK_CODES);
    Turn turn;
    for (u32 present = 0; visits.visit < screen.end; visits.advance(op), present = op.kept) {
        const i8 *rows = screen.segment.codes + code_offset(visits.tile * TILE_ROWS, 0, format.code_dim);
        prefetch_bulk(screen.segment.terms + visits.tile * TILE_ROWS, TILE_ROWS * sizeof(RowTerms));
#pragma unroll 1
        for (u32 chunk = 0; chunk < op.chunks; ++chunk, turn.advance(op)) {
            const u32 wanted = chunk < present ? 0 : query_tiles, row_bytes = row_runs(format, chunk) * RUN_BYTES;
            Barrier &full = barriers.full[turn.stage];
            barriers.empty[turn.stage].wait(turn.parity ^ 1);
            full.arrive_expecting(row_bytes + wanted * CHUNK_BYTES);
            copy_bulk(ring + turn.rows(), rows + chunk * CHUNK_BYTES, row_bytes, full);
#pragma unroll 1
            for (u32 tile = 0; tile < wanted; ++tile)
                copy_bulk(ring + turn.queries(op, chunk) + tile * CHUNK_BYTES,
                          queries + (tile * op.chunks + chunk) * CHUNK_BYTES, CHUNK_BYTES, full);
        }
    }
}

// One row tile's products. `rows` and `queries` are the ring's address, plus this warpgroup's offset within a chunk.
inline void multiply_tile(const HopperScreen &op, i32 (&products)[64], u32 rows, u32 queries, Turn &turn, Barriers &barriers) {
    u32 chunk = 0;
#pragma unroll 1
    do {
        const u64 first = describe_operand(rows + turn.rows(), RUN_BYTES, GROUP_BYTES);
        const u64 second = describe_operand(queries + turn.queries(op, chunk), RUN_BYTES, GROUP_BYTES);
        barriers.full[turn.stage].wait(turn.parity);
        open_products();
        start_products(products, first, second, chunk > 0);
        start_products(products, first + 2 * RUN_BYTES / 16, second + 2 * RUN_BYTES / 16, true);
        commit_products();
        // The other warpgroups keep the tensor cores busy meanwhile.
        wait_products(products);
        if (threadIdx.x % 32 == 0) barriers.empty[turn.stage].arrive();
        turn.advance(op);
    } while (++chunk < op.chunks);
}

extern "C" __global__ void __launch_bounds__(MULTIPLIERS + WARPGROUP, 1)
screen_hopper(const __grid_constant__ HopperScreen op) {
    extern __shared__ __align__(128) u8 ring[];
    __shared__ Barriers barriers;
    __shared__ QueryTable<BLOCK_QUERIES> table;
    __shared__ Suspects queues[MULTIPLIERS / 32];
    const Screen &screen = op.screen;
    const u32 first_query = uniform(blockIdx.x / op.walkers) * BLOCK_QUERIES;
    const u32 query_tiles = screen.batch.count - first_query > TILE_ROWS ? 2 : 1;
    table.fill(screen.batch, first_query);
    // Each of the eight warps that have a query tile gives every stage back.
    if (threadIdx.x < op.stages) barriers.full[threadIdx.x].start(1), barriers.empty[threadIdx.x].start(8 * query_tiles);
    __syncthreads();

    Visits visits(op);
    const u32 warp = uniform(threadIdx.x / 32), lane = threadIdx.x % 32;
    if (warp >= MULTIPLIERS / 32) {
        // With the 112 of the others, this makes up the 96 that each thread starts with.
        shrink_registers<32>();
        if (threadIdx.x == MULTIPLIERS) supply(op, visits, first_query, query_tiles, ring, barriers);
    } else {
        grow_registers<112>();
        const u32 group = warp / 4, tile = group / 2, query = tile * TILE_ROWS + lane % 4 * 2;
        if (tile >= query_tiles) return;
        const FirstTest test(table.terms + query, table.brief + query);
        Suspects &queue = queues[warp];
        Turn turn;
        u32 waiting = 0;
        const auto settle = [&] {
            queue.settle(screen, table.terms + tile * TILE_ROWS, first_query + tile * TILE_ROWS, waiting), waiting = 0;
        };
        i32 products[64] = {};
        for (; visits.visit < screen.end; visits.advance(op)) {
            const u32 row = visits.tile * TILE_ROWS + warp % 8 * 16 + lane / 4;
            const RowTerms row_terms[2] = {screen.segment.terms[row], screen.segment.terms[row + ROW_GAP]};
            multiply_tile(op, products, shared_address(ring) + group % 2 * RUN_BYTES / 2,
                          shared_address(ring) + tile * CHUNK_BYTES, turn, barriers);
            u32 bundles = test.suspects(row_terms, products);
            for (u32 adders; (adders = __ballot_sync(FULL_WARP, bundles)); bundles &= bundles - 1) {
                if (waiting + __popc(adders) > 32) settle();
                queue.add(waiting + __popc(adders & ((1u << lane) - 1)), products, bundles, row);
                waiting += __popc(adders);
            }
        }
        settle();
    }
}
