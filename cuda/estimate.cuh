// Products in f64 as a matrix product, and the narrow interval that each puts a canonical score in.
//
// A product of two f32 values is exact in f64, and nothing here can overflow or underflow. So with u = 2^-53, a sum of n
// of them in any order is within n u of the sum of their magnitudes, and a canonical sum is within (n / 32 + 8) u. Taking
// both, a dot product errs by under 1.1 (n + 16) u |q||x|, a cosine by 2.1 (n + 16) u, and half a square distance, from its
// expanded form, by 1.1 (n + 16) u (|q|^2 + |x|^2). The margin below is 1.8 times that or more. Rounding is monotone, so
// where both ends round to the same f32, that is the canonical score.
#pragma once
#include "feed.cuh"

// A vector's part in its estimates.
struct Factors {
    double scale, bias, norm;

    static Factors of(Metric metric, double square) {
        const double norm = sqrt(square);
        if (metric == Metric::Cosine) return square > 0 ? Factors{1 / norm, 0, 1} : Factors{};
        return {1, is_distance(metric) ? -0.5 * square : 0, norm};
    }
};

struct Merits { float least, most; };

// Of a similarity, or of minus half a square distance.
struct Estimate {
    double middle, margin;

    // A similarity with no negative term is the sum of its terms' magnitudes. Sparse rows that miss a query then tie at 0.
    Estimate(double product, const Factors &query, const Factors &row, u32 dim, bool is_positive_sum) {
        const double biases = query.bias + row.bias;
        middle = fma(product, query.scale * row.scale, biases);
        margin = (dim + 16) * 0x1p-51 * (is_positive_sum ? middle : fma(query.norm, row.norm, -biases));
    }

    // The merits at the interval's two ends.
    Merits merits(Metric metric) const {
        double score = middle, reach = margin;
        if (is_distance(metric)) score *= -2, reach *= -2;
        if (metric == Metric::L2) {
            // The root of s moves by at most d / sqrt(s) when s moves by d. The margin's spare part covers these roundings.
            score = fmax(score, 0x1p-1000);
            const double inverse = rsqrt(score);
            score *= inverse, reach *= inverse;
        }
        const auto at = [&](double end) {
            const float merit = merit_of(metric, end);
            if (metric == Metric::Cosine) return fminf(fmaxf(merit, -1.0f), 1.0f);
            return is_distance(metric) && merit > 0 ? -0.0f : merit;
        };
        return {at(score - reach), at(score + reach)};
    }
};

// A warp's products of 32 rows with up to 32 queries, each side in four eights. Thread t loads vector t / 4 of each
// eight.
struct Products {
    static constexpr u32 EIGHTS = 4;
    // `sums[n][m][j]` is for query 8 n + 2 (t % 4) + j and row 8 m + t / 4.
    double sums[EIGHTS][EIGHTS][2] = {};
    // Of the values that this thread loaded.
    double squares[EIGHTS] = {};

    // Rows after `last` repeat it. `query_starts` count values from `batch.queries`. `room` is for the feed.
    template <u32 QUERY_EIGHTS>
    void add(const Batch &batch, const u32 (&query_starts)[EIGHTS], const u8 *rows, u32 last, void *room) {
        const u32 dim = batch.format.dim, lane = threadIdx.x % 32;
        u32 row_starts[EIGHTS];
        for (u32 m = 0; m < EIGHTS; ++m) row_starts[m] = min(8 * m + lane / 4, last) * dim;
        u32 first = 0;
        // The usual case has a loop with no tests.
        if (batch.format.stored == Stored::F32 && dim % 4 == 0) {
            const float *values = reinterpret_cast<const float *>(rows);
            Feed<EIGHTS, QUERY_EIGHTS> feed;
            for (u32 m = 0; m < EIGHTS; ++m) feed.rows[m] = values + (row_starts[m] + lane % 4 * 4);
            for (u32 n = 0; n < QUERY_EIGHTS; ++n) feed.queries[n] = batch.queries + (query_starts[n] + lane % 4 * 4);
            feed.run(dim, room, [&](const auto &x, const auto &q) { add_sixteen(x, q); });
            first = dim / 16 * 16;
        }
#pragma unroll 1
        for (; first < dim; first += 16) {
            float4 x[EIGHTS], q[QUERY_EIGHTS];
            if (batch.format.stored == Stored::F16) load(x, reinterpret_cast<const Half *>(rows), row_starts, first, dim);
            else load(x, reinterpret_cast<const float *>(rows), row_starts, first, dim);
            load(q, batch.queries, query_starts, first, dim);
            add_sixteen(x, q);
        }
    }

    bool has_negatives() const { return __any_sync(FULL_WARP, signs >> 31); }

    // The square norm of the row that has this lane's number.
    double row_square() const {
        const u32 lane = threadIdx.x % 32;
        double own = 0;
        for (u32 m = 0; m < EIGHTS; ++m) {
            double sum = squares[m];
            for (u32 step = 1; step < 4; step *= 2) sum += __shfl_xor_sync(FULL_WARP, sum, step);
            if (lane % 4 == m) own = sum;
        }
        return __shfl_sync(FULL_WARP, own, lane % 8 * 4 + lane / 8);
    }

  private:
    u32 signs = 0;

    // The four threads of a vector share its 16 values from `first`. Zeros follow its end.
    template <class Value, u32 COUNT>
    static void load(float4 (&to)[COUNT], const Value *values, const u32 (&starts)[EIGHTS], u32 first, u32 dim) {
        const u32 own = first + threadIdx.x % 4;
        for (u32 i = 0; i < COUNT; ++i) {
            const auto at = [&](u32 place) { return place < dim ? load_one(values + (starts[i] + place)) : 0; };
            to[i] = {at(own), at(own + 4), at(own + 8), at(own + 12)};
        }
    }

    double widened(float4 four, u32 step) {
        const float value = step == 0 ? four.x : step == 1 ? four.y : step == 2 ? four.z : four.w;
        signs |= __float_as_uint(value);
        return value;
    }

    // Tensor cores round products as `fma` does.
#if __CUDA_ARCH__ >= 900
    template <u32 QUERY_EIGHTS>
    void add_sixteen(const float4 (&x)[EIGHTS], const float4 (&q)[QUERY_EIGHTS]) {
#pragma unroll
        for (u32 step = 0; step < 4; step += 2) {
            double rows[EIGHTS][2];
            for (u32 m = 0; m < EIGHTS; ++m)
                for (u32 j = 0; j < 2; ++j) rows[m][j] = widened(x[m], step + j), squares[m] = fma(rows[m][j], rows[m][j], squares[m]);
#pragma unroll
            for (u32 n = 0; n < QUERY_EIGHTS; ++n) {
                const double query[2] = {widened(q[n], step), widened(q[n], step + 1)};
                for (u32 m = 0; m < EIGHTS; m += 2)
                    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                        : "+d"(sums[n][m][0]), "+d"(sums[n][m][1]), "+d"(sums[n][m + 1][0]), "+d"(sums[n][m + 1][1])
                        : "d"(rows[m][0]), "d"(rows[m + 1][0]), "d"(rows[m][1]), "d"(rows[m + 1][1]), "d"(query[0]), "d"(query[1]));
            }
        }
    }
#else
    template <u32 QUERY_EIGHTS>
    void add_sixteen(const float4 (&x)[EIGHTS], const float4 (&q)[QUERY_EIGHTS]) {
#pragma unroll
        for (u32 step = 0; step < 4; ++step) {
            double rows[EIGHTS], queries[QUERY_EIGHTS];
            for (u32 m = 0; m < EIGHTS; ++m) rows[m] = widened(x[m], step), squares[m] = fma(rows[m], rows[m], squares[m]);
            for (u32 n = 0; n < QUERY_EIGHTS; ++n) queries[n] = widened(q[n], step);
            multiply(rows, queries);
        }
    }

    // Adds the products of four values of each vector.
    template <u32 QUERY_EIGHTS>
    void multiply(const double (&rows)[EIGHTS], const double (&queries)[QUERY_EIGHTS]) {
#if __CUDA_ARCH__ >= 800
        for (u32 n = 0; n < QUERY_EIGHTS; ++n)
            for (u32 m = 0; m < EIGHTS; ++m)
                asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                    : "+d"(sums[n][m][0]), "+d"(sums[n][m][1])
                    : "d"(rows[m]), "d"(queries[n]));
#else
#pragma unroll 1
        for (u32 value = 0; value < 4; ++value) {
            double x[EIGHTS];
            for (u32 m = 0; m < EIGHTS; ++m) x[m] = __shfl_sync(FULL_WARP, rows[m], value, 4);
            for (u32 n = 0; n < QUERY_EIGHTS; ++n)
                for (u32 j = 0; j < 2; ++j) {
                    const double q = __shfl_sync(FULL_WARP, queries[n], (threadIdx.x % 4 * 2 + j) * 4 + value);
                    for (u32 m = 0; m < EIGHTS; ++m) sums[n][m][j] = fma(q, x[m], sums[n][m][j]);
                }
        }
#endif
    }
#endif
};
