// How threads share the canonical sums of a row.
// Eight threads take a row, each with four adjacent lanes, so that a row of f32 is read 128 bytes at a time.
#pragma once
#include "search.cuh"

constexpr u32 ROW_THREADS = 8;

// The lanes are added, unless it is their largest that is wanted.
inline double combine(double a, double b, bool largest) { return largest ? fmax(a, b) : __dadd_rn(a, b); }

inline double fold_lanes(double (&lanes)[4], bool largest = false) {
    for (u32 step = ROW_THREADS / 2; step > 0; step /= 2)
        for (double &lane : lanes) lane = combine(lane, __shfl_xor_sync(FULL_WARP, lane, step), largest);
    return combine(combine(lanes[0], lanes[2], largest), combine(lanes[1], lanes[3], largest), largest);
}

// The one rounding of a score, negated for a distance.
inline float merit_of(Metric metric, double score) {
    const float rounded = __fadd_rn(__double2float_rn(score), 0.0f);
    return is_distance(metric) ? -rounded : rounded;
}

inline double cosine_of(double product, double squares) {
    return squares == 0 ? 0 : fmin(fmax(__ddiv_rn(product, __dsqrt_rn(squares)), -1.0), 1.0);
}
