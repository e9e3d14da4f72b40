// The parts of each metric in f32: its terms, how their sums combine, and the finish. u is 2^-24.
#pragma once
#include "pairs.cuh"
#include "ptx.cuh"

template <class Real>
struct SumsOf { Real first, second; };
using Sums = SumsOf<float>;

constexpr bool has_second(Term term) {
    return term == Term::Chords || term == Term::Gaps || term == Term::Power || term == Term::Presence || term == Term::PresenceBits;
}

// A sum of powers is first × 2^second, with a whole `second`, so that no exponent overflows it or empties it.
inline Sums no_sums(Term term) { return {0, term == Term::Power ? -1e30f : 0}; }

template <class Real>
inline void combine(Term term, SumsOf<Real> &sums, Sums more) {
    if (term == Term::Peak) {
        sums.first = fmaxf(sums.first, more.first);
    } else if (term == Term::Power) {
        const float old = sums.second, top = fmaxf(old, more.second);
        sums = {sums.first * quick_exp2(old - top) + more.first * quick_exp2(more.second - top), top};
    } else {
        sums.first += more.first, sums.second += more.second;
    }
}

// |q - x| / (|q| + |x|), scaled so that the divisor and its reciprocal are normal.
inline float share(float q, float x) {
    const float scale = fabsf(q) + fabsf(x) > 1 ? 0x1p-24f : 0x1p24f, scaled = x * scale;
    return fabsf(fmaf(q, scale, -scaled)) * quick_reciprocal(fmaxf(fmaf(fabsf(q), scale, fabsf(scaled)), 0x1p-126f));
}

// p ln(p / m) + q ln(q / m), with m their mean. The logarithms lose 14 u m, which is under 220 u of the term where they
// are used. Nearer, it is a series in (p - q) / (p + q).
inline float divergence(float p, float q) {
    const float mean = 0.5f * (p + q), inverse = quick_reciprocal(fmaxf(mean, 0x1p-126f));
    const float gap = 0.5f * (p - q) * inverse, square = gap * gap;
    const float near = mean * square * (1 + square * (1 / 6.0f + square * (1 / 15.0f + square * (1 / 28.0f))));
    const auto part = [&](float value) { return value * quick_normal_log2(fmaf(value, inverse, 0x1p-126f)); };
    const float far = 0.693147181f * (part(p) + part(q));
    return square < 1 / 16.0f ? near : far;
}

template <Term TERM>
inline void add_term(Sums &sums, float q, float x) {
    if (TERM == Term::Product) sums.first = fmaf(q, x, sums.first);
    if (TERM == Term::Square || TERM == Term::Chords) sums.first = fmaf(q - x, q - x, sums.first);
    if (TERM == Term::Chords) sums.second = fmaf(q + x, q + x, sums.second);
    if (TERM == Term::Gap || TERM == Term::Gaps) sums.first += fabsf(q - x);
    if (TERM == Term::Gaps) sums.second += fabsf(q + x);
    if (TERM == Term::Peak) sums.first = fmaxf(sums.first, fabsf(q - x));
    if (TERM == Term::Shares) sums.first += share(q, x);
    if (TERM == Term::Divergence) sums.first += divergence(q, x);
    if (TERM == Term::Unequal) sums.first += q != x ? 1.0f : 0.0f;
    if (TERM == Term::Presence) {
        const float in_query = q != 0 ? 1.0f : 0.0f, in_row = x != 0 ? 1.0f : 0.0f;
        sums.first += fabsf(in_query - in_row), sums.second += fmaxf(in_query, in_row);
    }
}

// Adds the terms of four values.
template <Term TERM>
inline void add_terms(Sums &sums, float4 query, float4 row, float power) {
    const float q[] = {query.x, query.y, query.z, query.w}, x[] = {row.x, row.y, row.z, row.w};
    if constexpr (TERM == Term::Power) {
        float logs[4], top = sums.second, added = 0;
        for (u32 i = 0; i < 4; ++i) logs[i] = __fmul_rn(power, quick_log2(fabsf(q[i] - x[i]))), top = fmaxf(top, logs[i]);
        top = ceilf(top);
        for (float log : logs) added += quick_exp2(log - top);
        sums = {fmaf(sums.first, quick_exp2(sums.second - top), added), top};
    } else if constexpr (TERM >= Term::UnequalBits) {
        // A count added to the bits of 2^23 makes their sum, which spares the slow unit a conversion.
        u32 unequal = 0x4b000000u, either = unequal;
        for (u32 i = 0; i < 4; ++i) {
            const u32 a = __float_as_uint(q[i]), b = __float_as_uint(x[i]);
            unequal += __popc(a ^ b), either += __popc(a | b);
        }
        sums.first += __uint_as_float(unequal) - 0x1p23f;
        if (has_second(TERM)) sums.second += __uint_as_float(either) - 0x1p23f;
    } else {
        for (u32 i = 0; i < 4; ++i) add_term<TERM>(sums, q[i], x[i]);
    }
}

template <Term VALUE>
struct Known { static constexpr Term TERM = VALUE; };

// Calls `body` with the Known of a term from FIRST to LAST.
template <Term FIRST, Term LAST, class Body>
inline void with_term(Term term, Body body) {
    constexpr Term MIDDLE = Term((u32(FIRST) + u32(LAST)) / 2);
    if constexpr (FIRST == LAST) body(Known<FIRST>{});
    else if (term <= MIDDLE) with_term<FIRST, MIDDLE>(term, body);
    else with_term<Term(u32(MIDDLE) + 1), LAST>(term, body);
}

inline float power_of_two(i32 exponent) { return __int_as_float((exponent + 127) << 23); }

// value × 2^exponent, for a value under 2^100.
inline float times_power(float value, i32 exponent) {
    exponent = min(max(exponent, -252), 254);
    return value * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
}

inline float dot_of(float product, const Summary &q, const Summary &x) { return times_power(product, q.exponent + x.exponent); }

// The factors round up, so that parallel vectors with an exact product reach 1.
inline float cosine_of(float product, const Summary &q, const Summary &x) {
    return fminf(fmaxf(product * __fmul_ru(q.factor, x.factor), -1), 1);
}

inline float angle_of(float near_square, float far_square) { return 2 * atan2f(quick_sqrt(near_square), quick_sqrt(far_square)); }

// One query's sums with N rows, on their way to scores.
template <u32 N>
struct Pending {
    Summary query, rows[N];
    Sums sums[N];
    float scores[N];

    template <class Finish>
    void finish(Finish score_of) {
#pragma unroll
        for (u32 i = 0; i < N; ++i) {
            const float score = score_of(sums[i], query, rows[i]);
            scores[i] = (query.flags | rows[i].flags) & INVALID ? __int_as_float(0x7fffffff) : score;
        }
    }
};

// Finishes sums of the metric's own terms. Those that have left the range of f32 are doubted.
template <Term FIRST, Term LAST, u32 N>
inline void finish_direct(const Job &job, Pending<N> &pending) {
    with_term<FIRST, LAST>(job.term, [&](auto known) {
        constexpr Term TERM = known.TERM;
        pending.finish([&](Sums sums, const Summary &q, const Summary &x) {
            const float sum = sums.first, second = sums.second;
            if constexpr (TERM == Term::Product) {
                return job.metric == Metric::Dot ? dot_of(sum, q, x) : cosine_of(sum, q, x);
            } else if constexpr (TERM == Term::Square) {
                // Each square that vanishes loses 2^-150 at most.
                const bool sure = is_finite(sum) && (sum > 0x1p-100f || !((q.flags | x.flags) & TINY));
                if (job.metric == Metric::Hellinger) return quick_sqrt(0.5f * sum);
                return !sure ? doubt() : job.metric == Metric::L2 ? sqrtf(sum) : sum;
            } else if constexpr (TERM == Term::Chords) {
                return angle_of(sum, second);
            } else if constexpr (TERM == Term::Power) {
                return is_finite(second) ? exp2f((second + log2f(sum)) / job.power) : second;
            } else if constexpr (TERM == Term::Divergence) {
                return quick_sqrt(0.5f * fmaxf(sum, 0));
            } else if constexpr (TERM == Term::Unequal || TERM == Term::UnequalBits) {
                return sum / job.dim;
            } else if constexpr (has_second(TERM)) {
                return sum == 0 ? 0 : is_finite(sum) && is_finite(second) ? sum / second : doubt();
            } else {
                return sum;
            }
        });
    });
}
