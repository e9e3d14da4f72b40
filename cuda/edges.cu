// The entry points for a graph's energy. src/backend/cuda/edges.rs chooses among them.

#include "edges_teams.cuh"
#include "edges_tiny.cuh"

// Left to itself the assembler saves registers by issuing loads one by one. A number of blocks for each SM gives it
// a budget to spend instead.
#define EDGE_KERNEL(BLOCKS) extern "C" __global__ void __launch_bounds__(EDGE_THREADS, BLOCKS)

EDGE_KERNEL(4) edges_plain_1(const TeamPass pass) { team_pass<Plain<1>>(pass); }
EDGE_KERNEL(4) edges_plain_4(const TeamPass pass) { team_pass<Plain<4>>(pass); }
EDGE_KERNEL(4) edges_scaled_1(const TeamPass pass) { team_pass<Scaled<1>>(pass); }
EDGE_KERNEL(3) edges_scaled_4(const TeamPass pass) { team_pass<Scaled<4>>(pass); }
EDGE_KERNEL(4) edges_dense_1(const TeamPass pass) { team_pass<Products<1>>(pass); }
EDGE_KERNEL(4) edges_dense_4(const TeamPass pass) { team_pass<Products<4>>(pass); }
EDGE_KERNEL(4) edges_mixed(const TeamPass pass) { team_pass<Described>(pass); }

EDGE_KERNEL(4) edges_tiny_1(const EdgePass op) { tiny_pass<1>(op); }
EDGE_KERNEL(4) edges_tiny_2(const EdgePass op) { tiny_pass<2>(op); }
EDGE_KERNEL(4) edges_tiny_3(const EdgePass op) { tiny_pass<3>(op); }
EDGE_KERNEL(4) edges_tiny_4(const EdgePass op) { tiny_pass<4>(op); }

constexpr u32 SUM_THREADS = 1024;

struct Sum {
    const double* values;
    u64 count;
    double* total;
};

// The sum of the chunks' partial sums, in one block: thread t adds values t, t + 1024 and so on, and a fixed tree adds
// the threads. There are few values, so the latency of L2 is the limit.
extern "C" __global__ void __launch_bounds__(SUM_THREADS) edges_sum(const Sum op) {
    constexpr u32 IN_FLIGHT = 8;
    double sum = 0.0;
#pragma unroll 1
    for (u64 start = threadIdx.x; start < op.count; start += IN_FLIGHT * SUM_THREADS) {
        double values[IN_FLIGHT];
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) {
            const u64 at = start + i * SUM_THREADS;
            values[i] = at < op.count ? op.values[at] : 0.0;
        }
#pragma unroll
        for (u32 i = 0; i < IN_FLIGHT; i++) sum += values[i];
    }
    sum = sum_over_block<SUM_THREADS>(sum);
    if (threadIdx.x == 0) *op.total = sum;
}
