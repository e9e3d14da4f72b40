// All pairs for a few queries, in any metric. The rows are read where they lie, so memory limits it.
//
// A team takes a row and as many queries as it has threads. It sums a segment for each query in turn, and the thread of
// that query keeps the total in f64. Neighbouring blocks take the same rows with other queries, and find them in L2.
#include "pairs_read.cuh"
#include "pairs_terms.cuh"

template <Term TERM>
inline Sums sum_segment(const Job &job, const float *query, const float (&row)[HELD]) {
    Sums sums = no_sums(TERM);
#pragma unroll
    for (u32 i = 0; i < HELD; i += 4)
        add_terms<TERM>(sums, load_four(query + i * job.lanes), {row[i], row[i + 1], row[i + 2], row[i + 3]}, job.power);
#pragma unroll 1
    for (u32 step = job.lanes / 2; step > 0; step /= 2) {
        const auto other = [&](float sum) { return __shfl_xor_sync(FULL_WARP, sum, step); };
        combine(TERM, sums, {other(sums.first), has_second(TERM) ? other(sums.second) : 0});
    }
    return sums;
}

extern "C" __global__ void __launch_bounds__(128, 6) score_few(Job job) {
    const u32 passes = (job.queries.count + job.lanes - 1) / job.lanes, first_query = blockIdx.x % passes * job.lanes;
    const u32 queries = min(job.queries.count - first_query, job.lanes);
    const u32 row = (blockIdx.x / passes * blockDim.x + threadIdx.x) / job.lanes;
    Source source(job, job.rows, row);
    const u32 lane = source.reader.lane();
    const float *packed = reinterpret_cast<const float *>(job.queries.packed) + u64(first_query) * job.padded + 4 * lane;

    SumsOf<double> total = {0, no_sums(job.term).second};
#pragma unroll 1
    for (u32 first = 0; first < job.words; first += source.reader.segment()) {
        float values[HELD];
        source.read(job, values, first);
        Sums own = no_sums(job.term);
        with_term<Term::Product, Term::PresenceBits>(job.term, [&](auto known) {
            const float *query = packed + first;
#pragma unroll 1
            for (u32 i = 0; i < queries; ++i, query += job.padded) {
                const Sums sums = sum_segment<known.TERM>(job, query, values);
                if (i == lane) own = sums;
            }
        });
        combine(job.term, total, own);
    }

    // To doubt the few sums that are near 0 costs less than to look for tiny values.
    source.summary.flags = source.reader.flags_of_team(source.summary.flags) | TINY;
    if (lane >= queries || row >= job.rows.count) return;
    const u32 query = first_query + lane;
    Pending<1> pending{job.queries.summaries[query], {source.summary}, {{float(total.first), float(total.second)}}};
    finish_direct<Term::Product, Term::PresenceBits>(job, pending);
    job.scores[query * job.query_step + row * job.row_step] = pending.scores[0];
    if (is_doubt(pending.scores[0])) atomicAdd(doubts_of(job, query, row), 1);
}
