// The entry points for a graph's energy. src/backend/cuda/graph/edges.rs chooses among them.

#include "edges_teams.cuh"
#include "edges_tiny.cuh"

// Left to itself the assembler saves registers by issuing loads one by one. A number of blocks for each SM gives it
// a budget to spend instead.
#define EDGE_KERNEL(BLOCKS) extern "C" __global__ void __launch_bounds__(EDGE_THREADS, BLOCKS)

EDGE_KERNEL(4) edges_plain_1(const SquarePass pass) { team_pass<Plain<1>>(pass); }
EDGE_KERNEL(4) edges_plain_4(const SquarePass pass) { team_pass<Plain<4>>(pass); }
EDGE_KERNEL(4) edges_scaled_1(const SquarePass pass) { team_pass<Scaled<1>>(pass); }
EDGE_KERNEL(3) edges_scaled_4(const SquarePass pass) { team_pass<Scaled<4>>(pass); }
EDGE_KERNEL(4) edges_dense_1(const SquarePass pass) { team_pass<Products<1>>(pass); }
EDGE_KERNEL(4) edges_dense_4(const SquarePass pass) { team_pass<Products<4>>(pass); }
EDGE_KERNEL(4) edges_mixed(const SquarePass pass) { team_pass<Described>(pass); }

EDGE_KERNEL(4) edges_tiny_1(const SquarePass pass) { tiny_pass<1>(pass); }
EDGE_KERNEL(4) edges_tiny_2(const SquarePass pass) { tiny_pass<2>(pass); }
EDGE_KERNEL(4) edges_tiny_3(const SquarePass pass) { tiny_pass<3>(pass); }
EDGE_KERNEL(4) edges_tiny_4(const SquarePass pass) { tiny_pass<4>(pass); }
