// All pairs by each metric's own terms, with no tensor cores. pairs_tile.cuh says how the work is shared out.
// Arithmetic limits it, and a chunk takes so long that the other block hides a plain copy: one build serves every GPU.
#include "pairs_tile.cuh"

template <class Base, Term FIRST, Term LAST>
struct Direct : Base {
    static_assert(!ASYNC);

    static Term term(const Job &job) { return Term(min(max(u32(job.term), u32(FIRST)), u32(LAST))); }

    template <class Fetch>
    static void add(const Job &job, u32 chunk, typename Base::Registers &sums, const u8 *query_groups, const u8 *row_groups, Fetch) {
        const u32 lane = threadIdx.x % 32, pieces = min((job.words + 3) / 4 - chunk * PIECES, PIECES);
        const auto load = [](const u8 *piece) { return *reinterpret_cast<const float4 *>(piece); };
        with_term<FIRST, LAST>(job.term, [&](auto known) {
            const u8 *query = query_groups + lane / 4 * PIECE_BYTES, *row = row_groups + lane % 4 * 2 * PIECE_BYTES;
#pragma unroll 1
            for (u32 piece = 0; piece < pieces; ++piece, query += MATRIX_BYTES, row += MATRIX_BYTES) {
                float4 queries[Base::QUERY_GROUPS];
#pragma unroll
                for (u32 m = 0; m < Base::QUERY_GROUPS; ++m) queries[m] = load(query + m * GROUP_BYTES);
#pragma unroll
                for (u32 j = 0; j < 2 * Base::ROW_GROUPS; ++j) {
                    const float4 x = load(row + j / 2 * GROUP_BYTES + j % 2 * PIECE_BYTES);
#pragma unroll
                    for (u32 m = 0; m < Base::QUERY_GROUPS; ++m) add_terms<known.TERM>(sums[m][j], queries[m], x, job.power);
                }
            }
        });
    }

    static void finish(const Job &job, Pending<4> &pending) { finish_direct<FIRST, LAST>(job, pending); }
};

// A thread has 8 x 8 pairs where a term is an instruction or two, and otherwise 4 x 4.
using Light = Direct<Shape<128, 2, 4, false>, Term::Product, Term::Peak>;
using Heavy = Direct<Shape<64, 2, 4, true>, Term::Chords, Term::PresenceBits>;

extern "C" __global__ void __launch_bounds__(Light::THREADS, 2) add_light(Job job) { score_tiles<Light>(job); }
extern "C" __global__ void __launch_bounds__(Heavy::THREADS, 2) add_heavy(Job job) { score_tiles<Heavy>(job); }
