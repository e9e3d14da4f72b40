// The screen's error bound. It is derived in src/core/bound.rs, whose functions these repeat.
#pragma once
#include "search.cuh"

constexpr double LEVELS = 127;
constexpr double F32_MARGIN = 0x1p-20, F64_MARGIN = 0x1p-34;
constexpr double TINY = 0x1p-100, HUGE_NORM = 0x1p50, UNDERFLOW_MARGIN = 0x1p-120;

inline float upper_bound(QueryTerms query, RowTerms row, i32 product) {
    return row.scale * float(product) + query.bias_factor * row.bias + query.norm_factor * row.norm +
           query.error_factor * row.error;
}

inline float row_scale(double peak) { return __double2float_ru(fmax(peak / LEVELS, TINY)); }

inline RowTerms row_terms(Metric metric, float scale, double square, double error_square, double along) {
    if (square > HUGE_NORM * HUGE_NORM) return {0, 0, infinity(), 0};
    const double bias = is_distance(metric) ? -0.5 * square * (1 - F32_MARGIN) : along;
    return {scale, __double2float_ru(bias), __double2float_ru(fmax(sqrt(square), TINY)),
            __double2float_ru(fmax(sqrt(error_square), TINY))};
}

inline double query_scale(Metric metric, double peak, double alpha) {
    return fmax(fmax(peak / LEVELS, is_distance(metric) ? 0x1p-60 : fabs(alpha) * 0x1p-20), 0x1p-200);
}

inline QueryTerms query_terms(Metric metric, double scale, double alpha, double code_square, double error_square) {
    const double bias_factor = alpha / scale, code_norm = sqrt(code_square);
    const double rounding = F32_MARGIN * (1 + code_norm + (is_distance(metric) ? 0 : fabs(bias_factor)));
    return {float(bias_factor), __double2float_ru((sqrt(error_square) + rounding) * (1 + F32_MARGIN)),
            __double2float_ru(code_norm * (1 + 2 * F32_MARGIN)), -infinity()};
}

inline double query_offset(Metric metric, double alpha, double rest_square, double centre_norm) {
    if (is_distance(metric)) return -0.5 * rest_square * (1 - F64_MARGIN);
    const double normalising = metric == Metric::Dot ? 0 : 1;
    return alpha * centre_norm + F64_MARGIN * ((fabs(alpha) + sqrt(rest_square)) * centre_norm + normalising);
}

inline double apart(double distance) {
    const double most = distance * (1 + F64_MARGIN) + F64_MARGIN;
    return -0.5 * most * most;
}

inline double chord(double angle) {
    const double square = 0.25 * angle * angle;
    return angle * (1 - square * (1.0 / 6) * (1 - square * (1.0 / 20) * (1 - square * (1.0 / 42) * (1 - square * (1.0 / 72)))));
}

inline float floor_of(Metric metric, QueryFrame frame, Key threshold) {
    if (threshold == EMPTY) return -infinity();
    const double losing = nextafterf(key_merit(threshold), -infinity());
    const double merit = metric == Metric::L2          ? -0.5 * losing * losing * (1 + F64_MARGIN)
                         : metric == Metric::SqL2      ? 0.5 * losing * (1 + F64_MARGIN)
                         : metric == Metric::Angular   ? apart(chord(-losing))
                         : metric == Metric::Hellinger ? apart(-1.4142135623730951 * losing)
                                                       : losing;
    const double exact = fmin((merit - frame.offset) / frame.scale, 1 / UNDERFLOW_MARGIN);
    const double lowered = exact - fabs(exact) * F32_MARGIN - UNDERFLOW_MARGIN;
    return lowered < -1 / UNDERFLOW_MARGIN ? -infinity() : __double2float_rd(lowered);
}

inline float bound_of_quick_score(float score) { return score < infinity() ? -score : infinity(); }

inline float floor_past(Metric metric, u32 dim, QueryFrame frame, Key threshold) {
    if (threshold == EMPTY) return -infinity();
    const double score = -key_merit(threshold), share = 1.0 / dim;
    if (score == 0) return infinity();
    const double gap = metric < Metric::Hamming ? 0 : metric == Metric::Jaccard && score < 1 ? share * share : share;
    return floor_of(metric, frame, pack_key(-__double2float_ru(score * (1 + F32_MARGIN) - gap), 0));
}
