// The PTX instructions of the screen and of all pairs, with their forms for sm_75.
#pragma once
#include "common.cuh"

inline u32 shared_address(const void *pointer) { return u32(__cvta_generic_to_shared(pointer)); }

// Starts a copy of 16 bytes. Before sm_80 it is done on return.
inline void copy_async(void *shared, const void *global) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)), "l"(global) : "memory");
#else
    *static_cast<uint4 *>(shared) = __ldg(static_cast<const uint4 *>(global));
#endif
}

inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until at most PENDING of this thread's committed groups are unfinished.
template <u32 PENDING>
inline void wait_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

// On sm_90 the copy engine and the warpgroups' products see a thread's writes to shared memory only after this.
inline void publish_shared() {
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

// Adds the products of two groups of queries with one group of rows, over the 32 codes from run `run`.
// `sums[g]` is for query t / 4 of group g, with rows 2 (t % 4) and the next.
inline void multiply(i32 *first_sums, i32 *second_sums, const u32 (&first)[4], const u32 (&second)[4],
                     const u32 (&rows)[4], u32 run) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(first_sums[0]), "+r"(first_sums[1]), "+r"(second_sums[0]), "+r"(second_sums[1])
        : "r"(first[run]), "r"(second[run]), "r"(first[run + 1]), "r"(second[run + 1]), "r"(rows[run]), "r"(rows[run + 1]));
#else
    const auto step = [](i32 *sums, u32 queries, u32 rows) {
        asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+r"(sums[0]), "+r"(sums[1])
            : "r"(queries), "r"(rows));
    };
    for (u32 i = run; i < run + 2; ++i) step(first_sums, first[i], rows[i]), step(second_sums, second[i], rows[i]);
#endif
}

// Loads four matrices of 8 lines x 16 bytes. Thread t names line t % 8 of matrix t / 8.
inline void load_matrices(u32 (&fragment)[4], const void *line) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
                 : "r"(shared_address(line))
                 : "memory");
}

// Adds the products of two groups of queries with one group of rows, over 16 f16 values. `queries` has the first 8
// values of each group, then the last 8. `sums` has two for each group, placed as for `multiply`.
inline void multiply_halves(float (&sums)[4], const u32 (&queries)[4], u32 rows_first, u32 rows_last) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(queries[0]), "r"(queries[1]), "r"(queries[2]), "r"(queries[3]), "r"(rows_first), "r"(rows_last));
#else
    for (u32 i = 0; i < 2; ++i)
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "r"(queries[2 * i]), "r"(queries[2 * i + 1]), "r"(i ? rows_last : rows_first));
#endif
}

// The special function unit's results, within 2^-22 of their value, or of 1 for a logarithm that is smaller. Those with
// "ftz" take a subnormal argument or result as 0.
#define QUICK(name, instruction)                                 \
    inline float name(float value) {                             \
        float result;                                            \
        asm(instruction " %0, %1;" : "=f"(result) : "f"(value)); \
        return result;                                           \
    }
QUICK(quick_sqrt, "sqrt.approx.f32")
QUICK(quick_reciprocal, "rcp.approx.ftz.f32")
QUICK(quick_exp2, "ex2.approx.ftz.f32")
QUICK(quick_log2, "lg2.approx.f32")
QUICK(quick_normal_log2, "lg2.approx.ftz.f32")
#undef QUICK
