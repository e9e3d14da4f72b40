// The exact scan of the plain products on f32 and f16 rows, for a group of queries at once if there are that many.
//
// A warp estimates the scores of 32 rows for the whole group. Nearly every estimate either rules its row out or fixes its
// score, and the rest are scored canonically. This is limited by f64 arithmetic.
#include "bound.cuh"
#include "estimate.cuh"
#include "score.cuh"
#include "scan.cuh"

constexpr u32 GROUP_QUERIES = 8 * Products::EIGHTS;

// Each warp's products, by query and row, and before that its feed's room. The padding keeps the stores clear of bank conflicts.
__shared__ __align__(16) double staged[PASS_ROWS / 32][GROUP_QUERIES][32 + 2];
static_assert(sizeof(staged[0]) >= FEED_BYTES);

// A query of the group, and its list for the slice.
struct Member {
    Factors factors;
    // An estimate under this cannot reach the threshold. It is NaN for a place that has no valid query.
    double floor;
    Key threshold, *keys;
    u32 query, count;

    void raise(Metric metric, Key to) { threshold = to, floor = floor_of(metric, {1, 0}, to); }
};

// The merit of row `first + lane` for the lanes in `doubtful`, four at a time.
__noinline__ float settle_doubts(const Scan &op, u32 query, u32 first, u32 doubtful, float merit) {
    const Scorer scorer(op.batch, query);
    const u32 lane = threadIdx.x % 32, before = __popc(doubtful & ((1u << lane) - 1));
    const bool own = doubtful >> lane & 1;
    for (u32 done = 0, count = __popc(doubtful); done < count; done += 32 / ROW_THREADS) {
        const u32 row = first + __fns(doubtful, 0, 1 + min(done + lane / ROW_THREADS, count - 1));
        const float found = __shfl_sync(FULL_WARP, scorer.merit(op.batch.format, op.segment.rows, row), (before - done) * ROW_THREADS);
        if (own && before - done < 32 / ROW_THREADS) merit = found;
    }
    return merit;
}

// Offers `count` rows from `first` to each member, a lane to a row, and gives the length of the longest list it added to.
inline u32 offer_rows(const Scan &op, Member *members, u32 size, u32 first, u32 count, const Products &products) {
    const Batch &batch = op.batch;
    const Metric metric = batch.format.metric;
    const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32, number = op.segment.first_row + first + lane;
#pragma unroll
    for (u32 n = 0; n < Products::EIGHTS; ++n)
        for (u32 m = 0; m < Products::EIGHTS; ++m)
            for (u32 j = 0; j < 2; ++j) staged[warp][8 * n + lane % 4 * 2 + j][8 * m + lane / 4] = products.sums[n][m][j];
    __syncwarp();
    const Factors row = Factors::of(metric, products.row_square());
    const bool shown = lane < count && !batch.roster.hides(number);
    const bool positive = !products.has_negatives() && !is_distance(metric);
    const auto estimate_for = [&](u32 q) { return Estimate(staged[warp][q][lane], members[q].factors, row, batch.format.dim, positive); };
    u32 likely = 0, longest = 0;
#pragma unroll 8
    for (u32 q = 0; q < (size + 7) / 8 * 8; ++q) {
        const Estimate estimate = estimate_for(q);
        likely |= u32(__any_sync(FULL_WARP, shown && estimate.middle + estimate.margin >= members[q].floor)) << q;
    }
    for (; likely; likely &= likely - 1) {
        Member &member = members[__ffs(likely) - 1];
        const Merits ends = estimate_for(__ffs(likely) - 1).merits(metric);
        float merit = ends.most;
        const auto reaches = [&] { return batch.roster.reaches(pack_key(merit, number), member.threshold); };
        bool offered = shown && reaches();
        const u32 doubtful = __ballot_sync(FULL_WARP, offered && merit != ends.least);
        if (doubtful) merit = settle_doubts(op, member.query, first, doubtful, merit), offered = offered && reaches();
        const u32 offers = __ballot_sync(FULL_WARP, offered);
        const u32 start = __shfl_sync(FULL_WARP, lane == 0 ? atomicAdd(&member.count, __popc(offers)) : 0, 0);
        if (offered) member.keys[start + __popc(offers & ((1u << lane) - 1))] = pack_key(merit, number);
        longest = max(longest, start + __popc(offers));
    }
    return longest;
}

// Scans one slice of the rows for the group of queries from `place` on.
inline void scan_group(const Scan &op, const Slices &slices, u32 place, u32 slice) {
    __shared__ Member members[GROUP_QUERIES];
    const Batch &batch = op.batch;
    const Format &format = batch.format;
    const u32 size = min(slices.group, slices.queries - place), end = slices.first_row(slice + 1);
    if (threadIdx.x < GROUP_QUERIES) {
        Member &member = members[threadIdx.x];
        const u32 own = place + min(threadIdx.x, size - 1), query = slices.query(own);
        const QueryState &state = batch.states[query];
        member = {Factors::of(format.metric, state.prepared.square), nan(""), EMPTY, slices.keys(own, slice), query, 0};
        if (threadIdx.x < size && state.mode != Mode::Invalid) member.raise(format.metric, state.threshold);
    }
    __syncthreads();
    const auto list_of = [&](const Member &member) { return BestList{batch.roster, member.keys, batch.k, member.count, member.threshold}; };
    for (u32 start = slices.first_row(slice), left = end - start; left > 0; start += PASS_ROWS, left -= min(left, PASS_ROWS)) {
        const u32 skipped = threadIdx.x / 32 * 32, first = start + skipped;
        u32 longest = 0;
        if (skipped < left) {
            u32 starts[Products::EIGHTS];
            for (u32 n = 0; n < Products::EIGHTS; ++n) starts[n] = members[8 * n + threadIdx.x % 32 / 4].query * format.dim;
            Products products;
            const u8 *rows = any_row(format.stored, op.segment.rows, first, format.dim).bytes;
            if (size > GROUP_QUERIES / 2) products.add<Products::EIGHTS>(batch, starts, rows, end - 1 - first, staged[skipped / 32]);
            else products.add<Products::EIGHTS / 2>(batch, starts, rows, end - 1 - first, staged[skipped / 32]);
            longest = offer_rows(op, members, size, first, end - first, products);
        }
        if (!__syncthreads_or(longest > slices.full) || left <= PASS_ROWS) continue;
#pragma unroll 1
        for (u32 q = 0; q < size; ++q) {
            BestList best = list_of(members[q]);
            if (best.count <= slices.full) continue;
            best.trim();
            if (threadIdx.x == 0) members[q].count = best.count, members[q].raise(format.metric, best.threshold);
        }
        __syncthreads();
    }
#pragma unroll 1
    for (u32 q = 0; q < size; ++q) {
        BestList best = list_of(members[q]);
        slices.close(best);
    }
    __syncthreads();
}

extern "C" __global__ void __launch_bounds__(PASS_ROWS, __CUDA_ARCH__ >= 800 ? 3 : 2)
scan_slices(const __grid_constant__ SlicedScan op) {
    const Slices slices(op);
    if (slices.group > 1) slices.each([&](u32 place, u32 slice) { scan_group(op.scan, slices, place, slice); });
    else slices.each([&](u32 place, u32 slice) { scan_slice(op.scan, slices, place, slice); });
}
