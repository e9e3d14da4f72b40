// The types that an index keeps its rows in, as src/core/stored.rs describes them.
#pragma once
#include "common.cuh"

enum class Stored : u32 { F32, F16 };

inline u32 value_bytes(Stored stored) { return stored == Stored::F16 ? 2 : 4; }

struct Half { unsigned short bits; };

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

inline float load_one(const float *value) { return __ldg(value); }
inline float load_one(const Half *value) { return widen({__ldg(&value->bits)}); }

// The address is aligned to all four.
inline float4 load_four(const float *values) { return __ldg(reinterpret_cast<const float4 *>(values)); }
inline float4 load_four(const Half *values) {
    const ushort4 bits = __ldg(reinterpret_cast<const ushort4 *>(values));
    return {widen({bits.x}), widen({bits.y}), widen({bits.z}), widen({bits.w})};
}

// Calls `body` with `values` as a pointer to their type.
template <class Body>
inline auto with_stored(Stored stored, const void *values, Body body) {
    if (stored == Stored::F16) return body(static_cast<const Half *>(values));
    return body(static_cast<const float *>(values));
}
