// Counting the bits of packed rows, 16 bytes at a time.
#pragma once
#include "metric.cuh"

// The bytes from `offset`, a multiple of 16, of a row of `width`, with zeros past its end. The row is one of a packed
// array that starts aligned.
inline uint4 load_sixteen(const u8 *row, u32 offset, u32 width) {
    if (width % 16 == 0) return __ldg(reinterpret_cast<const uint4 *>(row + offset));
    u32 words[4] = {};
    if (width % 4 == 0) {
#pragma unroll
        for (u32 i = 0; i < 4; ++i)
            if (offset + 4 * i < width) words[i] = __ldg(reinterpret_cast<const u32 *>(row + offset) + i);
    } else {
#pragma unroll
        for (u32 i = 0; i < 16; ++i)
            if (offset + i < width) words[i / 4] |= u32(__ldg(row + offset + i)) << 8 * (i % 4);
    }
    return {words[0], words[1], words[2], words[3]};
}

inline u32 ones_in(uint4 bits) { return __popc(bits.x) + __popc(bits.y) + __popc(bits.z) + __popc(bits.w); }
inline u32 differing_in(uint4 a, uint4 b) { return ones_in({a.x ^ b.x, a.y ^ b.y, a.z ^ b.z, a.w ^ b.w}); }

// What the differing bits are a share of. `ones` counts those of both vectors.
inline float places_of(Metric metric, u32 dim, u32 differing, u32 ones) {
    return metric == Metric::Jaccard ? max((ones + differing) / 2, 1u) : dim;
}

// Both counts are exact in f32, and a quotient of two f32 rounds the same directly as by way of f64.
inline float merit_of_bits(u32 differing, float places) { return -__fdiv_rn(differing, places); }
