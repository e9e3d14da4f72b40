// Scores a tile of packed queries against a tile of packed rows, for any way of adding up a chunk.
//
// A block runs a ring of chunks through shared memory and keeps its sums in registers. After a slab of chunks the sums
// take the ring's place, from where they join totals in f64 or, after the last, leave as whole lines of scores. Two
// blocks share a multiprocessor, so one adds while the other fills its ring or writes.
#pragma once
#include "pairs_terms.cuh"

constexpr bool ASYNC = __CUDA_ARCH__ >= 800;
constexpr u32 STAGES = ASYNC ? 3 : 2;
// Blocks go down a band of this many queries before they move along the rows, so that L2 holds what they share.
constexpr u32 BAND = 2048;

// A square tile with QUERY_WARPS x ROW_WARPS warps over it. Of each group of 8 queries in its warp's part, thread t has
// query t / 4, and of each group of 8 rows, 2 (t % 4) and the next.
template <u32 SIDE_, u32 QUERY_WARPS, u32 ROW_WARPS, bool SECOND_>
struct Shape {
    static constexpr bool SECOND = SECOND_;
    static constexpr u32 SIDE = SIDE_, WARPS = QUERY_WARPS * ROW_WARPS, THREADS = 32 * WARPS;
    static constexpr u32 QUERY_GROUPS = SIDE / QUERY_WARPS / 8, ROW_GROUPS = SIDE / ROW_WARPS / 8;
    static constexpr u32 SIDE_BYTES = SIDE / 8 * GROUP_BYTES, STAGE_BYTES = 2 * SIDE_BYTES;
    // How many pieces of each side a thread copies for a chunk.
    static constexpr u32 COPIES = SIDE_BYTES / PIECE_BYTES / THREADS;
    static_assert(TILE % SIDE == 0 && SIDE / WARPS <= 32 && SIDE * SIDE * (SECOND ? 8 : 4) <= STAGES * STAGE_BYTES);

    using Registers = Sums[QUERY_GROUPS][2 * ROW_GROUPS];

    static u32 query_group() { return threadIdx.x / 32 % QUERY_WARPS * QUERY_GROUPS; }
    static u32 row_group() { return threadIdx.x / 32 / QUERY_WARPS * ROW_GROUPS; }
    // Where a first sum is staged, clear of bank conflicts. The second is a whole tile on.
    static u32 staged(u32 query, u32 row) { return query * SIDE + (row ^ query % 4 * 8); }
};

// Adds up `count` chunks from `first`, and stages the sums.
template <class Tile>
inline void add_slab(const Job &job, u32 query, u32 row, u32 first, u32 count, u8 *ring) {
    // A warp copies one run, so that its addresses differ by constants small enough for the instructions to hold.
    const u32 lane = threadIdx.x % 32, own = (threadIdx.x / 32 * Tile::COPIES * 32 + lane) * PIECE_BYTES;
    const u64 offset = u64(first) * CHUNK_BYTES + own;
    const u8 *queries = packed_start(job, job.queries, query) + offset, *rows = packed_start(job, job.rows, row) + offset;
    u32 fetched = 0, filling = 0;
    const auto fetch_part = [&](u32 part) {
        const u32 at = part * 32 * PIECE_BYTES;
        u8 *to = ring + filling + own + at;
        if (fetched < count) copy_async(to, queries + at), copy_async(to + Tile::SIDE_BYTES, rows + at);
    };
    const auto fetch = [&] {
#pragma unroll
        for (u32 part = 0; part < Tile::COPIES; ++part) fetch_part(part);
    };
    const auto after = [](u32 stage) { return stage == (STAGES - 1) * Tile::STAGE_BYTES ? 0 : stage + Tile::STAGE_BYTES; };
    const auto advance = [&] {
        commit_copies();
        queries += CHUNK_BYTES, rows += CHUNK_BYTES, ++fetched, filling = after(filling);
    };
#pragma unroll 1
    while (fetched < STAGES - 1) fetch(), advance();

    typename Tile::Registers sums;
    for (auto &line : sums)
        for (Sums &each : line) each = no_sums(Tile::term(job));
#pragma unroll 1
    for (u32 chunk = first; chunk < first + count; ++chunk) {
        wait_copies<STAGES - 2>();
        publish_shared();
        __syncthreads();
        // Every warp is past the stage before this one, so it can be filled again.
        if (!ASYNC) fetch();
        const u8 *stage = ring + after(filling);
        Tile::add(job, chunk, sums, stage + Tile::query_group() * GROUP_BYTES,
                  stage + Tile::SIDE_BYTES + Tile::row_group() * GROUP_BYTES, [&](u32 part) { if (ASYNC) fetch_part(part); });
        advance();
    }

    __syncthreads();
#pragma unroll
    for (u32 n = 0; n < Tile::ROW_GROUPS; ++n) {
        float *to = reinterpret_cast<float *>(ring) +
                    Tile::staged(8 * Tile::query_group() + lane / 4, 8 * (Tile::row_group() + n) + lane % 4 * 2);
#pragma unroll
        for (u32 m = 0; m < Tile::QUERY_GROUPS; ++m, to += 8 * Tile::SIDE) {
            const Sums left = sums[m][2 * n], right = sums[m][2 * n + 1];
            *reinterpret_cast<float2 *>(to) = {left.first, right.first};
            if (Tile::SECOND) *reinterpret_cast<float2 *>(to + Tile::SIDE * Tile::SIDE) = {left.second, right.second};
        }
    }
    __syncthreads();
}

// The sums of all the slabs so far. They are touched seldom, and live in local memory.
template <class Tile>
struct Totals {
    static constexpr u32 AREA = Tile::SIDE * Tile::SIDE, EACH = AREA / Tile::THREADS, BATCH = Tile::SECOND ? 2 : 16;
    double totals[Tile::SECOND ? 2 * EACH : EACH];

    // Takes in the staged sums, and stages the totals in their place.
    void add(Term term, bool fresh, float *staged) {
#pragma unroll 1
        for (u32 start = 0; start < EACH; start += BATCH) {
            SumsOf<double> batch[BATCH];
            for (u32 i = 0; i < BATCH; ++i) {
                batch[i] = {0, no_sums(term).second};
                if (!fresh) batch[i] = {totals[start + i], Tile::SECOND ? totals[EACH + start + i] : 0};
            }
            for (u32 i = 0; i < BATCH; ++i) {
                float *sum = staged + (start + i) * Tile::THREADS + threadIdx.x;
                combine(term, batch[i], {sum[0], Tile::SECOND ? sum[AREA] : 0});
                sum[0] = totals[start + i] = batch[i].first;
                if (Tile::SECOND) sum[AREA] = totals[EACH + start + i] = batch[i].second;
            }
        }
        __syncthreads();
    }
};

// A warp takes a run of queries, and a thread four adjacent rows.
template <class Tile>
inline void write_scores(const Job &job, u32 query, u32 row, const float *staged) {
    constexpr u32 QUERIES = Tile::SIDE / Tile::WARPS, LANES = Tile::SIDE / 4;
    const u32 lane = threadIdx.x % 32, first = threadIdx.x / 32 * QUERIES, column = lane % LANES * 4;
    const u32 width = min(job.rows.count - min(row + column, job.rows.count), 4);
    const bool whole = width == 4 && (u64(job.scores) / 4 | job.query_step) % 4 == 0;
    const Summary held = job.queries.summaries[query + first + lane % QUERIES];
    Pending<4> pending;
    for (u32 j = 0; j < 4; ++j) pending.rows[j] = job.rows.summaries[row + column + j];

    u32 doubts = 0;
#pragma unroll 1
    for (u32 i = lane / LANES; i < QUERIES; i += 32 / LANES) {
        const auto pick = [&](auto field) { return __shfl_sync(FULL_WARP, field, i); };
        pending.query = {pick(held.square), pick(held.factor), pick(held.exponent), pick(held.flags)};
        const float4 *from = reinterpret_cast<const float4 *>(staged + Tile::staged(first + i, column));
        const float4 a = from[0], b = Tile::SECOND ? from[Tile::SIDE * Tile::SIDE / 4] : float4{};
        pending.sums[0] = {a.x, b.x}, pending.sums[1] = {a.y, b.y}, pending.sums[2] = {a.z, b.z}, pending.sums[3] = {a.w, b.w};
        Tile::finish(job, pending);
        if (query + first + i >= job.queries.count) continue;

        // The scores stream past L2, which is for the vectors.
        const float *scores = pending.scores;
        float *to = job.scores + (query + first + i) * job.query_step + row + column;
        if (whole) __stcs(reinterpret_cast<float4 *>(to), float4{scores[0], scores[1], scores[2], scores[3]});
        for (u32 j = 0; j < 4; ++j) {
            if (!whole && j < width) __stcs(to + j, scores[j]);
            doubts += j < width && is_doubt(scores[j]);
        }
    }
    if (!__any_sync(FULL_WARP, doubts)) return;
    for (u32 step = 16; step > 0; step /= 2) doubts += __shfl_xor_sync(FULL_WARP, doubts, step);
    if (lane == 0 && atomicAdd(doubts_of(job, query, row), doubts) + doubts > CROWDED && !job.redo) atomicOr(job.doubts, 1);
}

// Scores every tile or, in a job that is a redo, the crowded ones.
template <class Tile>
inline void score_tiles(const Job &job) {
    extern __shared__ uint4 dynamic_shared[];
    if (job.redo && !job.doubts[0]) return;
    constexpr u32 SIDE = Tile::SIDE, BAND_TILES = BAND / SIDE;
    const u32 query_tiles = (job.queries.count + SIDE - 1) / SIDE, row_tiles = (job.rows.count + SIDE - 1) / SIDE;
    const u32 chunks = chunks_of(job, job.padded), slab = chunks_of(job, job.slab);
    float *staged = reinterpret_cast<float *>(dynamic_shared);
    Totals<Tile> totals;
    for (u32 tile = blockIdx.x; tile < query_tiles * row_tiles; tile += gridDim.x) {
        const u32 top = tile / (BAND_TILES * row_tiles) * BAND_TILES, height = min(BAND_TILES, query_tiles - top);
        const u32 within = tile - top * row_tiles, query = (top + within % height) * SIDE, row = within / height * SIDE;
        // A redo adds doubts only to tiles that are crowded already.
        if (job.redo && *doubts_of(job, query, row) <= CROWDED) continue;
#pragma unroll 1
        for (u32 first = 0; first < chunks; first += slab) {
            add_slab<Tile>(job, query, row, first, min(slab, chunks - first), reinterpret_cast<u8 *>(dynamic_shared));
            if (chunks > slab) totals.add(Tile::term(job), first == 0, staged);
        }
        write_scores<Tile>(job, query, row, staged);
        __syncthreads();
    }
}
