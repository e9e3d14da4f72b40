// The PTX instructions that only sm_90a has: barriers that count bytes, bulk copies, and products by warpgroups.
#pragma once
#include "ptx.cuh"

// Four warps that multiply together.
constexpr u32 WARPGROUP = 128;

// A barrier in shared memory. A phase ends when all its arrivals are made and all the bytes expected have landed.
struct Barrier {
    u64 state;

    void start(u32 arrivals) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
        publish_shared();
    }

    void arrive() { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory"); }

    void arrive_expecting(u32 bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes) : "memory");
    }

    // Waits for the end of the phase with this parity. Before the first phase, one of parity 1 has ended.
    void wait(u32 parity) {
        u32 ended;
        do {
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                         : "=r"(ended)
                         : "r"(shared_address(this)), "r"(parity)
                         : "memory");
        } while (!ended);
    }
};

// Starts a copy whose bytes count towards `landed`. Addresses and size are multiples of 16.
inline void copy_bulk(void *shared, const void *global, u32 bytes, Barrier &landed) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                     shared_address(shared)),
                 "l"(global), "r"(bytes), "r"(shared_address(&landed))
                 : "memory");
}

inline void prefetch_bulk(const void *global, u32 bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(global), "r"(bytes));
}

// A warpgroup hands registers back to the block, or waits to take some.
template <u32 REGISTERS>
inline void shrink_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS)); }
template <u32 REGISTERS>
inline void grow_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS)); }

// Describes an operand made of unswizzled matrices of 8 vectors x 16 bytes. The matrix with the next 16 bytes starts
// `depth_bytes` on, and the one with the next 8 vectors `group_bytes` on.
inline u64 describe_operand(u32 address, u32 depth_bytes, u32 group_bytes) {
    return u64(group_bytes / 16) << 32 | (depth_bytes / 16 << 16 | address / 16);
}

#define EIGHT(kind, i) kind(sums[i]), kind(sums[i + 1]), kind(sums[i + 2]), kind(sums[i + 3]), \
                       kind(sums[i + 4]), kind(sums[i + 5]), kind(sums[i + 6]), kind(sums[i + 7])
#define SUMS(kind) EIGHT(kind, 0), EIGHT(kind, 8), EIGHT(kind, 16), EIGHT(kind, 24), \
                   EIGHT(kind, 32), EIGHT(kind, 40), EIGHT(kind, 48), EIGHT(kind, 56)
#define PRODUCTS(form, kind, options)                                                                   \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %66, 0; wgmma.mma_async.sync.aligned." form " {"       \
                 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "               \
                 "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "     \
                 "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "     \
                 "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "    \
                 "%64, %65, p" options "; }"                                                            \
                 : SUMS(kind)                                                                           \
                 : "l"(first), "l"(second), "r"(u32(adding))                                            \
                 : "memory")

// Starts the products of 64 vectors with 128, over 32 codes. `sums[i]` of lane t in warp w is for vector
// 16 w + t / 4 + 8 (i / 2 % 2) of the first operand and 8 (i / 4) + 2 (t % 4) + i % 2 of the second.
inline void start_products(i32 (&sums)[64], u64 first, u64 second, bool adding) { PRODUCTS("m64n128k32.s32.s8.s8", "+r", ""); }

// The same over 16 f16 values, with neither operand negated or transposed.
inline void start_products(float (&sums)[64], u64 first, u64 second, bool adding) {
    PRODUCTS("m64n128k16.f32.f16.f16", "+f", ", 1, 1, 0, 0");
}

// A run of `start_products` lies between these two.
inline void open_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for the runs committed so far. Naming the sums keeps the compiler from reading them sooner.
inline void wait_products(i32 (&sums)[64]) { asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS("+r") : : "memory"); }
inline void wait_products(float (&sums)[64]) { asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS("+f") : : "memory"); }

#undef PRODUCTS
#undef SUMS
#undef EIGHT
