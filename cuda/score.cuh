// The canonical score: the sequence of operations that src/core/metric.rs defines, bit for bit.
// Eight threads take a row, each with four adjacent lanes, so that a row is read 128 bytes at a time.
#pragma once
#include "search.cuh"

constexpr u32 ROW_THREADS = 8;

// A product of two f32 values is exact in f64, so fusing it changes nothing. A squared difference is not, so it is
// never fused.
template <Metric METRIC>
struct Lanes {
    double sums[4] = {}, squares[4] = {};

    void add(u32 lane, double q, double x) {
        if (METRIC == Metric::SqL2) {
            sums[lane] = __dadd_rn(sums[lane], __dmul_rn(q - x, q - x));
        } else {
            sums[lane] = fma(q, x, sums[lane]);
            if (METRIC == Metric::Cosine) squares[lane] = fma(x, x, squares[lane]);
        }
    }
};

inline double fold_lanes(double (&lanes)[4]) {
    for (u32 step = ROW_THREADS / 2; step > 0; step /= 2)
        for (double &lane : lanes) lane = __dadd_rn(lane, __shfl_xor_sync(FULL_WARP, lane, step));
    return __dadd_rn(__dadd_rn(lanes[0], lanes[2]), __dadd_rn(lanes[1], lanes[3]));
}

template <Metric METRIC, class Value>
inline void add_terms(Lanes<METRIC> &lanes, const float *query, const Value *row, u32 dim) {
    constexpr u32 AHEAD = 4;
    u32 first = threadIdx.x % ROW_THREADS * 4;
    if (dim % 4 == 0) {
        // Several loads go out before the first is used, as the row comes from DRAM.
        for (; first + (AHEAD - 1) * 32 < dim; first += AHEAD * 32) {
            float4 x[AHEAD];
            for (u32 i = 0; i < AHEAD; ++i) x[i] = load_four(row + first + i * 32);
            for (u32 i = 0; i < AHEAD; ++i) {
                const float4 q = load_four(query + first + i * 32);
                lanes.add(0, q.x, x[i].x), lanes.add(1, q.y, x[i].y), lanes.add(2, q.z, x[i].z), lanes.add(3, q.w, x[i].w);
            }
        }
    }
#pragma unroll 2
    for (; first < dim; first += 32)
        for (u32 lane = 0; lane < 4; ++lane) {
            const bool within = first + lane < dim;
            lanes.add(lane, within ? __ldg(query + first + lane) : 0.0f, within ? load_one(row + first + lane) : 0.0f);
        }
}

// The sum of the metric's terms, and for cosine the row's square norm.
template <Metric METRIC>
inline double2 sum_terms(Format format, const float *query, const void *rows, u32 row) {
    Lanes<METRIC> lanes;
    const void *start = static_cast<const u8 *>(rows) + u64(row) * (format.dim * value_bytes(format.stored));
    with_stored(format.stored, start, [&](auto *values) { add_terms(lanes, query, values, format.dim); });
    return {fold_lanes(lanes.sums), METRIC == Metric::Cosine ? fold_lanes(lanes.squares) : 0};
}

// The score, negated for a distance. Whole warps call it, each eight threads with the same row.
inline float exact_merit(Format format, const float *query, double query_square, const void *rows, u32 row) {
    double score;
    if (format.metric == Metric::Cosine) {
        const double2 sums = sum_terms<Metric::Cosine>(format, query, rows, row);
        const double squares = __dmul_rn(query_square, sums.y);
        score = squares == 0 ? 0 : fmin(fmax(__ddiv_rn(sums.x, __dsqrt_rn(squares)), -1.0), 1.0);
    } else if (format.metric == Metric::Dot) {
        score = sum_terms<Metric::Dot>(format, query, rows, row).x;
    } else {
        score = sum_terms<Metric::SqL2>(format, query, rows, row).x;
        if (format.metric == Metric::L2) score = __dsqrt_rn(score);
    }
    const float rounded = __fadd_rn(__double2float_rn(score), 0.0f);
    return is_distance(format.metric) ? -rounded : rounded;
}
