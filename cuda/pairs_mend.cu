// Replaces each doubted score of all pairs by a direct sum in f64, which neither cancels nor leaves its range.
// A block looks through a tile that has doubts, a warp to a query, and a whole warp computes each. L2 limits it.
#include "pairs_terms.cuh"

constexpr u32 AHEAD = 4;

// Loads every 32nd value from `first`, with zeros past the end.
inline void load_spread(float (&to)[AHEAD], const Job &job, const Side &side, u32 vector, u32 first) {
    with_stored(side.stored, side.values + u64(vector) * side.row_bytes, [&](auto *values) {
        for (u32 i = 0; i < AHEAD; ++i) to[i] = load_one(values + min(first + 32 * i, job.dim - 1));
    });
    for (u32 i = 0; i < AHEAD; ++i) to[i] = first + 32 * i < job.dim ? to[i] : 0;
}

// Only Bray-Curtis and the distances that are products are ever doubted.
inline float score_again(const Job &job, u32 query, u32 row) {
    const bool normalised = job.metric == Metric::Angular || job.metric == Metric::Hellinger;
    const double query_scale = normalised ? job.queries.scales[query] : 1, row_scale = normalised ? job.rows.scales[row] : 1;
    double apart = 0, together = 0;
#pragma unroll 1
    for (u32 first = threadIdx.x % 32; first < job.dim; first += 32 * AHEAD) {
        float q[AHEAD], x[AHEAD];
        load_spread(q, job, job.queries, query, first), load_spread(x, job, job.rows, row, first);
        for (u32 i = 0; i < AHEAD; ++i) {
            // Fusing a product into the difference would part equal vectors.
            double u = __dmul_rn(q[i], query_scale), v = __dmul_rn(x[i], row_scale);
            if (job.metric == Metric::Hellinger) u = quick_sqrt(float(u)), v = quick_sqrt(float(v));
            if (job.metric == Metric::BrayCurtis) apart += fabs(u - v), together += fabs(u + v);
            else apart = fma(u - v, u - v, apart), together = fma(u + v, u + v, together);
        }
    }
    for (u32 step = 16; step > 0; step /= 2)
        apart += __shfl_xor_sync(FULL_WARP, apart, step), together += __shfl_xor_sync(FULL_WARP, together, step);
    if (job.metric == Metric::BrayCurtis) return apart / together;
    if (job.metric == Metric::Angular) return angle_of(apart, together);
    return job.metric == Metric::SqL2 ? apart : sqrt(job.metric == Metric::Hellinger ? 0.5 * apart : apart);
}

extern "C" __global__ void __launch_bounds__(256) mend(Job job) {
    const u32 row_tiles = tiles_of(job.rows), lane = threadIdx.x % 32;
    for (u32 tile = blockIdx.x; tile < tiles_of(job.queries) * row_tiles; tile += gridDim.x) {
        const u32 top = tile / row_tiles * TILE, left = tile % row_tiles * TILE;
        if (*doubts_of(job, top, left) == 0) continue;
        for (u32 query = top + threadIdx.x / 32; query < min(top + TILE, job.queries.count); query += blockDim.x / 32) {
            float *scores = job.scores + query * job.query_step;
            // A bit for each of this thread's rows.
            u32 doubted = 0;
            for (u32 i = 0; i < TILE / 32; ++i) {
                const u32 row = left + 32 * i + lane;
                doubted |= u32(is_doubt(row < job.rows.count ? scores[row * job.row_step] : 0)) << i;
            }
            while (const u32 owners = __ballot_sync(FULL_WARP, doubted)) {
                const u32 owner = __ffs(owners) - 1, row = __shfl_sync(FULL_WARP, left + 32 * (__ffs(doubted) - 1) + lane, owner);
                const float score = score_again(job, query, row);
                if (lane == owner) scores[row * job.row_step] = score, doubted &= doubted - 1;
            }
        }
    }
}
