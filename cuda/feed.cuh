// Brings a warp's rows and queries to its registers for the scan, 16 values of each at a time. Four threads share a vector.
// A vector is read only 64 bytes at once, so each read has the second-level cache fetch what follows.
#pragma once
#include "lanes.cuh"
#include "ptx.cuh"

// The bytes of shared memory that a warp lends its feed: two steps of a thread's eight loads.
constexpr u32 FEED_BYTES = 2 * 8 * 32 * sizeof(float4);

#if __CUDA_ARCH__ >= 900
// Copies the next step to shared memory while this one is multiplied, as there are no registers to spare for it. A thread
// reads only its own copies.
template <u32 ROWS, u32 QUERIES>
struct Feed {
    static_assert(ROWS + QUERIES <= 8, "a step is half of FEED_BYTES");
    const float *rows[ROWS], *queries[QUERIES];

    // Calls `take(x, q)` for each whole 16 values of `dim`. The warp has done with `room`, and has it back on return.
    template <class Take>
    void run(u32 dim, void *room, Take take) {
        float4 *own = static_cast<float4 *>(room) + threadIdx.x % 32;
        const auto step_at = [&](u32 first) { return own + first / 16 % 2 * (8 * 32); };
        __syncwarp();
        send(step_at(0), 16 <= dim);
#pragma unroll 1
        for (u32 first = 0; first + 16 <= dim; first += 16) {
            send(step_at(first + 16), first + 32 <= dim);
            wait_copies<1>();
            float4 x[ROWS], q[QUERIES];
            for (u32 m = 0; m < ROWS; ++m) x[m] = step_at(first)[32 * m];
            for (u32 n = 0; n < QUERIES; ++n) q[n] = step_at(first)[32 * (ROWS + n)];
            take(x, q);
        }
        __syncwarp();
    }

  private:
    // Queries pass through the first-level cache, as the block's other warps read them too.
    void send(float4 *step, bool exists) {
        const u32 to = shared_address(step);
        for (u32 m = 0; exists && m < ROWS; rows[m++] += 16)
            asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16;" ::"r"(to + 512 * m), "l"(rows[m]) : "memory");
        for (u32 n = 0; exists && n < QUERIES; queries[n++] += 16)
            asm volatile("cp.async.ca.shared.global.L2::256B [%0], [%1], 16;" ::"r"(to + 512 * (ROWS + n)), "l"(queries[n]) : "memory");
        commit_copies();
    }
};
#else
// Loads each step when it is wanted.
template <u32 ROWS, u32 QUERIES>
struct Feed {
    const float *rows[ROWS], *queries[QUERIES];

    template <class Take>
    void run(u32 dim, void *, Take take) {
#pragma unroll 1
        for (u32 first = 0; first + 16 <= dim; first += 16) {
            float4 x[ROWS], q[QUERIES];
            for (u32 m = 0; m < ROWS; ++m) x[m] = load(rows[m]), rows[m] += 16;
            for (u32 n = 0; n < QUERIES; ++n) q[n] = load(queries[n]), queries[n] += 16;
            take(x, q);
        }
    }

  private:
    static float4 load(const float *values) {
#if __CUDA_ARCH__ >= 800
        float4 four;
        asm("ld.global.nc.L2::256B.v4.f32 {%0, %1, %2, %3}, [%4];" : "=f"(four.x), "=f"(four.y), "=f"(four.z), "=f"(four.w) : "l"(values));
        return four;
#else
        return load_four(values);
#endif
    }
};
#endif
