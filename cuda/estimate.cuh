// Products in f64 as a matrix product, and the narrow interval that each puts a canonical score in.
//
// A product of two f32 values is exact in f64, and nothing here can overflow or underflow. So with u = 2^-53, a sum of n
// of them in any order is within n u of the sum of their magnitudes, and a canonical sum is within (n / 32 + 8) u. Taking
// both, a dot product errs by under 1.1 (n + 16) u |q||x|, a cosine by 2.1 (n + 16) u, and half a square distance, from its
// expanded form, by 1.1 (n + 16) u (|q|^2 + |x|^2). The margin below is 1.8 times that or more. Rounding is monotone, so
// where both ends round to the same f32, that is the canonical score.
#pragma once
#include "lanes.cuh"

// A vector's part in its estimates.
struct Factors {
    double scale, bias, norm;

    static Factors of(Metric metric, double square) {
        const double norm = sqrt(square);
        if (metric == Metric::Cosine) return square > 0 ? Factors{1 / norm, 0, 1} : Factors{};
        return {1, is_distance(metric) ? -0.5 * square : 0, norm};
    }
};

// Of a similarity, or of minus half a square distance.
struct Estimate {
    double middle, margin;

    // A similarity with no negative term is the sum of its terms' magnitudes. Sparse rows that miss a query then tie at 0.
    Estimate(double product, const Factors &query, const Factors &row, u32 dim, bool is_positive_sum) {
        const double biases = query.bias + row.bias;
        middle = fma(product, query.scale * row.scale, biases);
        margin = (dim + 16) * 0x1p-51 * (is_positive_sum ? middle : fma(query.norm, row.norm, -biases));
    }

    static float merit_at(Metric metric, double value) {
        if (metric == Metric::Cosine) value = fmin(fmax(value, -1.0), 1.0);
        if (is_distance(metric)) value = fmax(-2 * value, 0.0);
        return merit_of(metric, metric == Metric::L2 ? __dsqrt_rn(value) : value);
    }
};

// A warp's products of 32 rows with up to 32 queries, each side in four eights. Thread t loads vector t / 4 of each
// eight, straight from global memory.
struct Products {
    static constexpr u32 EIGHTS = 4;
    // `sums[n][m][j]` is for query 8 n + 2 (t % 4) + j and row 8 m + t / 4.
    double sums[EIGHTS][EIGHTS][2] = {};
    // Of the values that this thread loaded.
    double squares[EIGHTS] = {};

    // Rows after `last` repeat it. `query_starts` count values from `batch.queries`.
    template <u32 QUERY_EIGHTS>
    void add(const Batch &batch, const u32 (&query_starts)[EIGHTS], const u8 *rows, u32 last) {
        const u32 dim = batch.format.dim, lane = threadIdx.x % 32;
        u32 row_starts[EIGHTS];
        for (u32 m = 0; m < EIGHTS; ++m) row_starts[m] = min(8 * m + lane / 4, last) * dim;
#pragma unroll 1
        for (u32 first = 0; first < dim; first += 16) {
            float x[4][EIGHTS], q[4][QUERY_EIGHTS];
            if (batch.format.stored == Stored::F16) load(x, reinterpret_cast<const Half *>(rows), row_starts, first, dim);
            else load(x, reinterpret_cast<const float *>(rows), row_starts, first, dim);
            load(q, batch.queries, query_starts, first, dim);
#pragma unroll
            for (u32 step = 0; step < 4; ++step) {
                double wide_rows[EIGHTS], wide_queries[QUERY_EIGHTS];
                for (u32 m = 0; m < EIGHTS; ++m) {
                    wide_rows[m] = widened(x[step][m]);
                    squares[m] = fma(wide_rows[m], wide_rows[m], squares[m]);
                }
                for (u32 n = 0; n < QUERY_EIGHTS; ++n) wide_queries[n] = widened(q[step][n]);
                multiply(wide_rows, wide_queries);
            }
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

    double widened(float value) { return signs |= __float_as_uint(value), value; }

    // The four threads of a vector share its 16 values from `first`. Zeros follow its end.
    template <class Value, u32 COUNT>
    static void load(float (&to)[4][COUNT], const Value *values, const u32 (&starts)[EIGHTS], u32 first, u32 dim) {
        if (dim % 4 == 0) {
            const u32 at = first + threadIdx.x % 4 * 4;
            for (u32 i = 0; i < COUNT; ++i) {
                const float4 four = at < dim ? load_four(values + (starts[i] + at)) : float4{};
                to[0][i] = four.x, to[1][i] = four.y, to[2][i] = four.z, to[3][i] = four.w;
            }
        } else {
            for (u32 step = 0, at = first + threadIdx.x % 4; step < 4; ++step, at += 4)
                for (u32 i = 0; i < COUNT; ++i) to[step][i] = at < dim ? load_one(values + (starts[i] + at)) : 0;
        }
    }

    // Adds the products of four values of each vector. Tensor cores round them as `fma` does.
    template <u32 QUERY_EIGHTS>
    void multiply(const double (&rows)[EIGHTS], const double (&queries)[QUERY_EIGHTS]) {
#if __CUDA_ARCH__ >= 900
        for (u32 n = 0; n < QUERY_EIGHTS; ++n)
            for (u32 m = 0; m < EIGHTS; m += 2)
                asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                    : "+d"(sums[n][m][0]), "+d"(sums[n][m][1]), "+d"(sums[n][m + 1][0]), "+d"(sums[n][m + 1][1])
                    : "d"(rows[m]), "d"(rows[m + 1]), "d"(queries[n]));
#elif __CUDA_ARCH__ >= 800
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
};
