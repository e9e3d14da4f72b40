// The entry points for a graph's energy. src/backend/cuda/edges.rs chooses among them.

#include "edges_teams.cuh"
#include "edges_tiny.cuh"

#define EDGE_KERNEL extern "C" __global__ void __launch_bounds__(EDGE_THREADS)

EDGE_KERNEL edges_plain_1(const TeamPass pass) { team_pass<Elementwise<1, false>>(pass); }
EDGE_KERNEL edges_plain_4(const TeamPass pass) { team_pass<Elementwise<4, false>>(pass); }
EDGE_KERNEL edges_scaled_1(const TeamPass pass) { team_pass<Elementwise<1, true>>(pass); }
EDGE_KERNEL edges_scaled_4(const TeamPass pass) { team_pass<Elementwise<4, true>>(pass); }
EDGE_KERNEL edges_dense_1(const TeamPass pass) { team_pass<Products<1>>(pass); }
EDGE_KERNEL edges_dense_4(const TeamPass pass) { team_pass<Products<4>>(pass); }
EDGE_KERNEL edges_mixed(const TeamPass pass) { team_pass<Described>(pass); }

EDGE_KERNEL edges_tiny_1(const EdgePass op) { tiny_pass<1>(op); }
EDGE_KERNEL edges_tiny_2(const EdgePass op) { tiny_pass<2>(op); }
EDGE_KERNEL edges_tiny_3(const EdgePass op) { tiny_pass<3>(op); }
EDGE_KERNEL edges_tiny_4(const EdgePass op) { tiny_pass<4>(op); }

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
