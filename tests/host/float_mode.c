/* A host that flushes subnormals to zero and rounds toward zero gets the same bits, and keeps its mode. */
#include "host.h"

#include <fenv.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
static const uint64_t ODD_MODE = 0x8000 | 0x6000 | 0x40;
/* The low six bits record past exceptions, and are no part of the mode. */
static uint64_t get_mode(void) { return _mm_getcsr() & ~0x3fu; }
static void set_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#elif defined(__aarch64__)
static const uint64_t ODD_MODE = 1 << 24 | 3 << 22;
static uint64_t get_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static void set_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
static const uint64_t ODD_MODE = 0;
static uint64_t get_mode(void) { skip("this processor's floating-point mode is not known here"); }
static void set_mode(uint64_t mode) { (void)mode; }
#endif

enum { K = 4, METRICS = 4 };

struct results {
  double total;
  int64_t ids[METRICS][QUERIES * K];
  float scores[METRICS][QUERIES * K];
  float energies[ROWS];
  float solved[ROWS * DIM];
};

/* The rows are subnormal, and so are the energies of the first half of the edges. The rest show the rounding. */
static float rows[ROWS * DIM], states[ROWS * DIM];
static int32_t edges[ROWS][2];

static uint64_t callback_mode;

static int32_t change_mode(uint64_t iterations, double residual, void *calls) {
  (void)iterations, (void)residual;
  ++*(int *)calls;
  /* On x86-64 this sets the x87 unit's mode too. */
  if (callback_mode) fesetround(FE_UPWARD);
  set_mode(get_mode() | callback_mode);
  return 0;
}

static void solve(const simsheaf_graph *graph, float *solved) {
  simsheaf_solver_options options;
  simsheaf_solver_report report;
  int calls = 0;
  CHECK(lib.solver_options_init(&options, sizeof options) == SIMSHEAF_OK);
  CHECK(lib.solver_report_init(&report, sizeof report) == SIMSHEAF_OK);
  options.max_iterations = 40;
  options.progress = change_mode;
  options.user_data = &calls;
  CHECK(lib.graph_solve(graph, NULL, &options, SIMSHEAF_F32(solved, ROWS, DIM), &report, NULL) == SIMSHEAF_OK);
  CHECK(calls > 1);
}

static void compute(struct results *out) {
  simsheaf_accelerator *accelerator = open_accelerator();
  for (uint32_t metric = 0; metric < METRICS; metric++) {
    simsheaf_index *index;
    CHECK(lib.index_create(accelerator, DIM, metric, NULL, &index) == SIMSHEAF_OK);
    CHECK(lib.index_add(index, SIMSHEAF_F32(rows, ROWS, DIM), NULL, NULL) == SIMSHEAF_OK);
    CHECK(lib.index_search(index, SIMSHEAF_F32(rows, QUERIES, DIM), NULL, SIMSHEAF_F32(out->scores[metric], QUERIES, K),
                           SIMSHEAF_I64(out->ids[metric], QUERIES, K), NULL) == SIMSHEAF_OK);
    CHECK(lib.index_destroy(index) == SIMSHEAF_OK);
  }
  simsheaf_graph_desc desc;
  simsheaf_graph_outputs outputs;
  simsheaf_graph *graph;
  CHECK(lib.graph_desc_init(&desc, sizeof desc) == SIMSHEAF_OK);
  CHECK(lib.graph_outputs_init(&outputs, sizeof outputs) == SIMSHEAF_OK);
  desc.states = SIMSHEAF_F32(states, ROWS, DIM);
  desc.edges = SIMSHEAF_I32(edges[0], ROWS, 2);
  outputs.total = SIMSHEAF_F64(&out->total, 1, 1);
  outputs.edge_energies = SIMSHEAF_F32(out->energies, ROWS, 1);
  CHECK(lib.graph_create(accelerator, &desc, NULL, &graph, NULL) == SIMSHEAF_OK);
  CHECK(lib.graph_evaluate(graph, NULL, &outputs, NULL) == SIMSHEAF_OK);
  solve(graph, out->solved);
  CHECK(lib.graph_destroy(graph) == SIMSHEAF_OK && lib.accelerator_destroy(accelerator) == SIMSHEAF_OK);
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  load(argv[1]);
  for (int i = 0; i < ROWS * DIM; i++) {
    rows[i] = sample_rows()[i] * 1e-42f;
    states[i] = sample_rows()[i] * (i < ROWS * DIM / 2 ? 1e-23f : 0.1f);
  }
  for (int edge = 0; edge < ROWS; edge++) {
    edges[edge][0] = edge;
    edges[edge][1] = (edge + 1) % ROWS;
  }
  static struct results usual, odd;
  compute(&usual);
  float second_nearest = usual.scores[SIMSHEAF_METRIC_L2][1];
  CHECK(second_nearest > 0 && second_nearest < 1e-38f);
  /* A shader cannot ask its GPU to keep subnormals. */
  const char *backend = getenv("SIMSHEAF_BACKEND");
  int may_flush = backend && strcmp(backend, "wgpu") == 0;
  CHECK((usual.energies[0] > 0 || may_flush) && usual.energies[0] < 1e-38f && usual.energies[ROWS - 1] > 1);

  uint64_t mode = get_mode() | ODD_MODE;
  set_mode(mode);
  int rounding = fegetround();
  callback_mode = ODD_MODE;
  compute(&odd);
  CHECK(get_mode() == mode && fegetround() == rounding);
  CHECK(lib.index_destroy(NULL) == SIMSHEAF_ERROR_INVALID_HANDLE && get_mode() == mode);
  CHECK(memcmp(&usual, &odd, sizeof usual) == 0);
  return 0;
}
