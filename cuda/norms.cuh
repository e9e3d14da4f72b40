// What a metric needs to know of a vector as a whole, found by a warp.
#pragma once
#include "search.cuh"

inline double warp_sum(double value) {
    for (u32 step = 16; step > 0; step /= 2) value = __dadd_rn(value, __shfl_xor_sync(FULL_WARP, value, step));
    return value;
}

template <class Vector>
struct General {
    static constexpr u32 AHEAD = 2;
    Vector values;
    Metric metric;

    float operator[](u32 i) const { return values[i]; }
    double shifted(const Prepared &prepared, u32 i) const { return values[i] - prepared.shift; }
    double normalised(const Prepared &prepared, u32 i) const { return prepared.normalised(metric, values[i]); }

    Prepared start(u32 dim) const {
        Prepared prepared = as_it_is();
        if (metric != Metric::Pearson && !takes_distributions(metric)) return prepared;
        double total = 0;
#pragma unroll AHEAD
        for (u32 i = threadIdx.x % 32; i < dim; i += 32) total += values[i];
        prepared.take_total(metric, warp_sum(total), dim);
        return prepared;
    }
};

// The first pass. A thread is a lane of the canonical sums, so `prepared` is canonical.
struct Norms {
    Prepared prepared;
    double centre_square = 0, along_centre = 0;
    // Whether all the values are among those allowed.
    bool valid = true;

    template <class Values>
    Norms(Metric metric, Values values, const float *centre, u32 dim, Allowed allowed = {})
        : prepared(values.start(dim)) {
        double square = 0;
#pragma unroll Values::AHEAD
        for (u32 i = threadIdx.x % 32; i < dim; i += 32) {
            const double value = values.shifted(prepared, i), middle = centre ? __ldg(centre + i) : 0.0f;
            square = __dadd_rn(square, __dmul_rn(value, value));
            centre_square += middle * middle, along_centre += value * middle, valid &= allowed.has(values[i]);
        }
        square = warp_sum(square), centre_square = warp_sum(centre_square), along_centre = warp_sum(along_centre);
        if (has_unit_norm(metric)) prepared.take_square(square);
        else prepared.square = square;
    }

    double inverse_centre_norm() const { return centre_square > 0 ? 1 / sqrt(centre_square) : 0; }
};

inline Allowed query_values(Format format) {
    constexpr float LARGEST = 0x1.fffffep127f;
    if (format.stored == Stored::Bits) return {0, 1, true};
    return {takes_distributions(format.metric) ? 0 : -LARGEST, LARGEST, false};
}
