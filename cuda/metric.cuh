// The metrics, as src/core/metric describes them.
#pragma once
#include "common.cuh"

enum class Metric : u32 {
    Cosine, Dot, Pearson, L2, SqL2, L1, Chebyshev, Minkowski, Angular, Canberra, BrayCurtis, JensenShannon, Hellinger,
    Hamming, Jaccard
};

inline bool is_distance(Metric metric) { return metric >= Metric::L2; }
inline bool takes_distributions(Metric metric) { return metric == Metric::JensenShannon || metric == Metric::Hellinger; }
inline bool has_unit_norm(Metric metric) {
    return metric == Metric::Cosine || metric == Metric::Pearson || metric == Metric::Angular;
}

struct Prepared {
    double shift, factor, square;

    // `total` is the canonical sum of the values, if the metric needs it.
    void take_total(Metric metric, double total, u32 dim) {
        const double quotient = metric == Metric::Pearson ? total / dim : 1 / total;
        if (metric == Metric::Pearson) shift = quotient;
        else if (total > 0) factor = quotient;
    }

    void take_square(double sum) { square = sum, factor = sum > 0 ? 1 / sqrt(sum) : 1; }

    double normalised(Metric metric, double value) const {
        const double scaled = __dmul_rn(value - shift, factor);
        return metric == Metric::Hellinger ? sqrt(scaled) : scaled;
    }
};

inline Prepared as_it_is() { return {0, 1, 0}; }
