// Passes over plain memory. Threads stride over the data; all are limited by memory bandwidth.
#include "stored.cuh"

struct Copy2d {
    const u8 *from;
    u64 from_stride;
    u8 *to;
    u64 to_stride, width, rows;
};

struct FindNonFinite {
    const void *values;
    u64 count;
    u64 *first;
    Stored stored;
};

struct NarrowToF16 {
    const float *from;
    Half *to;
    u64 count;
};

inline u64 thread_index() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
inline u64 thread_count() { return u64(gridDim.x) * blockDim.x; }

template <class Unit>
inline void copy_units(const Copy2d &op) {
    const u64 per_row = op.width / sizeof(Unit);
    for (u64 unit = thread_index(); unit < per_row * op.rows; unit += thread_count()) {
        const u64 row = unit / per_row, column = unit - row * per_row;
        reinterpret_cast<Unit *>(op.to + row * op.to_stride)[column] =
            reinterpret_cast<const Unit *>(op.from + row * op.from_stride)[column];
    }
}

extern "C" __global__ void copy_rows(Copy2d op) {
    const u64 alignment = u64(op.from) | op.from_stride | u64(op.to) | op.to_stride | op.width;
    if (alignment % 16 == 0) copy_units<uint4>(op);
    else if (alignment % 4 == 0) copy_units<u32>(op);
    else copy_units<u8>(op);
}

extern "C" __global__ void find_non_finite(FindNonFinite op) {
    constexpr u32 EXPONENT = 0x7f800000;
    u64 first = ~0ull;
    with_stored(op.stored, op.values, [&](auto *values) {
#pragma unroll 8
        for (u64 index = thread_index(); index < op.count; index += thread_count())
            if ((__float_as_uint(load_one(values + index)) & EXPONENT) == EXPONENT) first = min(first, index);
    });
    if (first != ~0ull) atomicMin(op.first, first);
}

extern "C" __global__ void narrow_to_f16(NarrowToF16 op) {
#pragma unroll 4
    for (u64 index = thread_index(); index < op.count; index += thread_count())
        op.to[index] = narrow_to_half(__ldg(op.from + index));
}
