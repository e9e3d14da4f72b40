// All pairs of a product on tensor cores, which limit it. pairs_tile.cuh says how the work is shared out.
//
// Tensor cores truncate what they add, always towards zero. So they sum only one chunk, from zero and with the small
// products first, and an ordinary addition takes that in. src/backend/cuda/pairs/plan.rs derives the bound.
#include "pairs_tile.cuh"

// A distance by the expanded form, in units of the larger vector's power of two.
struct Expanded {
    i32 exponent;
    float squares, square;

    Expanded(float product, const Summary &q, const Summary &x) : exponent(max(q.exponent, x.exponent)) {
        const float a = power_of_two(max(q.exponent - exponent, -60)), b = power_of_two(max(x.exponent - exponent, -60));
        squares = a * a * q.square + b * b * x.square;
        square = fmaf(-2 * a * b, product, squares);
    }

    bool cancels(const Job &job) const { return square < job.least_share * squares; }
};

template <bool SPLIT>
struct Products : Shape<128, 2, 2, false> {
    static constexpr u32 BANDS = QUERY_GROUPS / 2, STEPS = PIECES / 2;
    static_assert(COPIES == ROW_GROUPS);

    static Term term(const Job &) { return Term::Product; }

    // The queries' fragments stay in registers while the rows' stream past. A step is 16 values; a split chunk has two
    // of high parts and two of low.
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
            const auto multiply_step = [&](u32 query_step, u32 row_step) {
                const u32 *row = &rows[n % 2][row_step / 2][row_step % 2 * 2];
                for (u32 m = 0; m < BANDS; ++m) multiply_halves(parts[m], queries[query_step][m], row[0], row[1]);
            };
            if (SPLIT) multiply_step(0, 2), multiply_step(1, 3), multiply_step(2, 0), multiply_step(3, 1);
            for (u32 step = 0; step < (SPLIT ? STEPS / 2 : STEPS); ++step) multiply_step(step, step);
            for (u32 m = 0; m < BANDS; ++m)
                for (u32 i = 0; i < 4; ++i) sums[2 * m + i / 2][2 * n + i % 2].first += parts[m][i];
        }
    }

    static void finish(const Job &job, Pending<4> &pending) {
        using Of = const Summary &;
        if (job.metric == Metric::Dot) {
            pending.finish([](Sums sums, Of q, Of x) { return dot_of(sums.first, q, x); });
        } else if (job.metric == Metric::Cosine || job.metric == Metric::Pearson) {
            pending.finish([](Sums sums, Of q, Of x) { return cosine_of(sums.first, q, x); });
        } else if (job.metric == Metric::Angular) {
            pending.finish([&](Sums sums, Of q, Of x) {
                // The chord to the opposite vector is by the parallelogram law, and cancels near a half turn.
                const Expanded chord(sums.first, q, x);
                const float near = times_power(chord.square, 2 * chord.exponent), far = 2 * (q.factor + x.factor) - near;
                const bool opposed = far < job.least_share * times_power(chord.squares, 2 * chord.exponent);
                return chord.cancels(job) || opposed ? doubt() : angle_of(near, far);
            });
        } else {
            const bool rooted = job.metric != Metric::SqL2;
            const float factor = job.metric == Metric::Hellinger ? 0.5f : 1;
            pending.finish([&](Sums sums, Of q, Of x) {
                const Expanded distance(sums.first, q, x);
                const float root = quick_sqrt(factor * distance.square);
                const float score = times_power(rooted ? root : distance.square, distance.exponent * (rooted ? 1 : 2));
                return distance.cancels(job) ? doubt() : score;
            });
        }
    }
};

extern "C" __global__ void __launch_bounds__(128, 2) multiply_split(Job job) { score_tiles<Products<true>>(job); }
extern "C" __global__ void __launch_bounds__(128, 2) multiply_whole(Job job) { score_tiles<Products<false>>(job); }
