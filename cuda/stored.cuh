// The types that kernels read vectors in, as src/core/stored.rs describes them.
#pragma once
#include "common.cuh"

enum class Stored : u32 { F32, F16, BF16, I8, U8, Bits };

// For a type of number.
inline u32 value_bytes(Stored stored) { return stored == Stored::F32 ? 4 : stored <= Stored::BF16 ? 2 : 1; }
inline u32 row_bytes(Stored stored, u32 dim) { return stored == Stored::Bits ? (dim + 7) / 8 : dim * value_bytes(stored); }

struct Allowed {
    float least, most;
    bool whole;

    bool has(float value) const { return value >= least && value <= most && (!whole || rintf(value) == value); }
};

struct Half { unsigned short bits; };
struct Bfloat { unsigned short bits; };

inline float widen(Bfloat value) { return __uint_as_float(u32(value.bits) << 16); }

inline float widen(Half value) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
}

// To nearest even. What is too large becomes an infinity.
inline Half narrow_to_half(float value) {
    Half narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(value));
    return narrow;
}

// Likewise. A NaN stays one.
inline Bfloat narrow_to_bfloat(float value) {
    const u32 bits = __float_as_uint(value);
    return {static_cast<unsigned short>(value == value ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff)};
}

inline float load_one(const float *value) { return __ldg(value); }
inline float load_one(const Half *value) { return widen(Half{__ldg(&value->bits)}); }
inline float load_one(const Bfloat *value) { return widen(Bfloat{__ldg(&value->bits)}); }
inline float load_one(const i8 *value) { return __ldg(value); }
inline float load_one(const u8 *value) { return __ldg(value); }
inline float load_bit(const u8 *row, u64 index) { return __ldg(row + index / 8) >> (7 - index % 8) & 1; }

// The address is aligned to all four.
inline float4 load_four(const float *values) { return __ldg(reinterpret_cast<const float4 *>(values)); }
inline float4 load_four(const Half *values) {
    const ushort4 bits = __ldg(reinterpret_cast<const ushort4 *>(values));
    return {widen(Half{bits.x}), widen(Half{bits.y}), widen(Half{bits.z}), widen(Half{bits.w})};
}
inline float4 load_four(const Bfloat *values) {
    const uint2 pairs = __ldg(reinterpret_cast<const uint2 *>(values));
    return {__uint_as_float(pairs.x << 16), __uint_as_float(pairs.x & 0xffff0000), __uint_as_float(pairs.y << 16),
            __uint_as_float(pairs.y & 0xffff0000)};
}
inline float4 load_four(const i8 *values) {
    const i32 word = __ldg(reinterpret_cast<const i32 *>(values));
    return {float(i8(word)), float(i8(word >> 8)), float(i8(word >> 16)), float(word >> 24)};
}
inline float4 load_four(const u8 *values) {
    const u32 word = __ldg(reinterpret_cast<const u32 *>(values));
    return {float(u8(word)), float(u8(word >> 8)), float(u8(word >> 16)), float(word >> 24)};
}

// Calls `body` with `values`, which are numbers, as a pointer to their type. That is five copies of it, so keep it small.
template <class Body>
inline auto with_stored(Stored stored, const void *values, Body body) {
    if (stored == Stored::F32) return body(static_cast<const float *>(values));
    if (stored == Stored::F16) return body(static_cast<const Half *>(values));
    if (stored == Stored::BF16) return body(static_cast<const Bfloat *>(values));
    if (stored == Stored::I8) return body(static_cast<const i8 *>(values));
    return body(static_cast<const u8 *>(values));
}

// A vector of any type, which is looked up at each load, so that the code around the loads is compiled once.
struct AnyVector {
    const u8 *bytes;
    Stored stored;

    float operator[](u64 index) const {
        if (stored == Stored::Bits) return load_bit(bytes, index);
        return with_stored(stored, bytes, [&](auto *values) { return load_one(values + index); });
    }
};

inline AnyVector any_row(Stored stored, const void *rows, u64 row, u32 dim) {
    return {static_cast<const u8 *>(rows) + row * row_bytes(stored, dim), stored};
}
