// All pairs of a product on tensor cores, which limit it. pairs_tile.cuh says how the work is shared out.
#include "pairs_multiply.cuh"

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
struct Products : Multiplier<SPLIT> {
    static Term term(const Job &) { return Term::Product; }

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
