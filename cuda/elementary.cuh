// The logarithm, exponential and angle of src/core/metric/elementary.rs, bit for bit.
#pragma once
#include "common.cuh"

// An f64 whose operations are each rounded, as the compiler would otherwise fuse them.
struct Exact {
    double value;

    Exact(double value) : value(value) {}
};

inline Exact operator+(Exact a, Exact b) { return __dadd_rn(a.value, b.value); }
inline Exact operator-(Exact a, Exact b) { return __dadd_rn(a.value, -b.value); }
inline Exact operator*(Exact a, Exact b) { return __dmul_rn(a.value, b.value); }
// The driver expands each of these to dozens of instructions, so there is one copy.
__noinline__ double quotient(double a, double b) { return __ddiv_rn(a, b); }
__noinline__ double square_root(double a) { return __dsqrt_rn(a); }
inline Exact operator/(Exact a, Exact b) { return quotient(a.value, b.value); }
inline Exact root(Exact a) { return square_root(a.value); }

template <i32 DIVISOR, i32... LATER>
inline Exact series(Exact x) {
    constexpr double RECIPROCAL = 1.0 / DIVISOR;
    if constexpr (sizeof...(LATER) == 0) return RECIPROCAL;
    else return series<LATER...>(x) * x + RECIPROCAL;
}

constexpr double LN_2 = 0x1.62e42fefa39efp-1, LOG2_E = 0x1.71547652b82fep0, INTEGER_SHIFT = 0x1.8p52;

inline Exact logarithm(Exact x) {
    constexpr u64 ONE = 0x3ff0000000000000, ROOT_HALF = 0x3fe6a09e667f3bcd;
    const u64 bits = __double_as_longlong(x.value), biased = (bits + (ONE - ROOT_HALF)) >> 52;
    const Exact m = __longlong_as_double(bits - (biased << 52) + ONE), z = (m - 1.0) / (m + 1.0);
    return Exact(i32(biased) - 1023) * LN_2 + (z + z) * series<1, 3, 5, 7, 9, 11, 13, 15, 17, 19>(z * z);
}

inline Exact exponential(Exact x) {
    x = fmax(x.value, -700.0);
    const Exact shifted = x * LOG2_E + INTEGER_SHIFT, rest = x - (shifted - INTEGER_SHIFT) * LN_2;
    return series<1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880, 3628800, 39916800, 479001600>(rest) *
           __longlong_as_double((u64(__double_as_longlong(shifted.value)) + 1023) << 52);
}

inline Exact angle(Exact y_square, Exact x_square) {
    Exact x = root(x_square);
#pragma unroll 1
    for (u32 i = 0; i < 4; ++i) x = x + root(x * x + y_square);
    const Exact tangent = x.value == 0 ? Exact(0) : root(y_square) / x;
    return 16.0 * tangent * series<1, -3, 5, -7, 9, -11, 13, -15>(tangent * tangent);
}
