// A bitonic sort by a whole block. A thread takes eight keys through up to three steps between barriers.
#pragma once
#include "search.cuh"

struct SortSpace {
    static constexpr u32 LEAST = 8;
    Key *keys;
    // 15 in shared memory, where it spreads the keys of any step over the banks. Otherwise 0.
    u32 shuffle;

    Key &operator[](u64 place) const { return keys[place ^ (place >> 3 & shuffle)]; }

    // `count` is a power of two, and at least LEAST. It ends at a barrier.
    template <class Precedes>
    void sort(u64 count, Precedes precedes) const {
        for (u64 run = 2; run <= count; run *= 2)
            for (u64 widest = run / 2; widest > 0; widest /= 8) {
                const u64 stride = max(widest / 4, 1ull);
                for (u64 eight = threadIdx.x; eight < count / 8; eight += blockDim.x) {
                    const u64 first = 8 * eight - 7 * (eight & (stride - 1));
                    // Bit i says that the run of key i goes backwards.
                    const u32 backwards = run == 2 ? 0xcc : run == 4 ? 0xf0 : first & run ? 0xff : 0;
                    Key held[8];
                    for (u32 i = 0; i < 8; ++i) held[i] = (*this)[first + i * stride];
#pragma unroll
                    for (u32 gap = 4; gap > 0; gap /= 2) {
                        if (gap > widest) continue;
#pragma unroll
                        for (u32 i = 0; i < 8; ++i) {
                            if (i & gap) continue;
                            const Key a = held[i], b = held[i + gap];
                            if (precedes(a, b) == (backwards >> i & 1)) held[i] = b, held[i + gap] = a;
                        }
                    }
                    for (u32 i = 0; i < 8; ++i) (*this)[first + i * stride] = held[i];
                }
                __syncthreads();
            }
    }
};
