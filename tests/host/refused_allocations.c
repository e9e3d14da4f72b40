/* Refuses each large allocation of a call in turn. The call does without it or says so, and works the next time. */
#include "host.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>

enum { LARGE_BYTES = 64 << 10, LONG_DIM = ROWS * DIM / 4 };

/* How many large allocations are granted before the one that is refused. Negative once it has been. */
static atomic_long granted = -1;

#ifdef __GLIBC__
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static int refuses(size_t bytes) { return bytes >= LARGE_BYTES && granted-- == 0; }

void *malloc(size_t bytes) { return refuses(bytes) ? NULL : __libc_malloc(bytes); }
void *calloc(size_t count, size_t each) { return refuses(count * each) ? NULL : __libc_calloc(count, each); }

/* glibc always shrinks a block. */
void *realloc(void *block, size_t bytes) {
  return bytes > malloc_usable_size(block) && refuses(bytes) ? NULL : __libc_realloc(block, bytes);
}

int posix_memalign(void **block, size_t alignment, size_t bytes) {
  *block = refuses(bytes) ? NULL : __libc_memalign(alignment, bytes);
  return *block ? 0 : ENOMEM;
}
#endif

/* Twice, as an object keeps some of what its first calls allocate, so that their turns pass over other allocations. */
#define SWEEP(call)                                                                            \
  for (int sweep = 0; sweep < 2; sweep++) {                                                    \
    long turn = 0;                                                                             \
    for (int was_refused = 1; was_refused; turn++) {                                           \
      granted = turn;                                                                          \
      simsheaf_status status = (call);                                                         \
      was_refused = atomic_exchange(&granted, -1) < 0;                                         \
      CHECK(status == SIMSHEAF_OK || (was_refused && status == SIMSHEAF_ERROR_OUT_OF_MEMORY)); \
    }                                                                                          \
    CHECK(turn > 1);                                                                           \
  }

static void sweep_index(simsheaf_accelerator *accelerator, const char *path) {
  simsheaf_index *index = sample_index(), *loaded;
  SWEEP(lib.index_save(index, path, NULL, NULL, NULL));
  SWEEP(lib.index_load(accelerator, path, NULL, &loaded, NULL));
  search_sample(loaded);
}

static void sweep_resident(simsheaf_accelerator *accelerator) {
  simsheaf_resident *resident;
  simsheaf_index *index;
  CHECK(lib.resident_create(accelerator, NULL, &resident) == SIMSHEAF_OK);
  CHECK(lib.index_create(accelerator, LONG_DIM, SIMSHEAF_METRIC_L2, NULL, &index) == SIMSHEAF_OK);
  CHECK(lib.index_add(index, SIMSHEAF_F32(sample_rows(), 4, LONG_DIM), NULL, NULL) == SIMSHEAF_OK);
  int64_t id = -2;
  const simsheaf_array *query = SIMSHEAF_F32(sample_rows() + 2 * LONG_DIM, 1, LONG_DIM), *ids = SIMSHEAF_I64(&id, 1, 1);
  SWEEP(lib.resident_search(resident, index, query, NULL, NULL, ids, SIMSHEAF_FOREVER, NULL));
  CHECK(id == 2);
}

static double energy(const simsheaf_graph *graph) {
  double total;
  simsheaf_graph_outputs outputs;
  CHECK(lib.graph_outputs_init(&outputs, sizeof outputs) == SIMSHEAF_OK);
  outputs.total = SIMSHEAF_F64(&total, 1, 1);
  CHECK(lib.graph_evaluate(graph, NULL, &outputs, NULL) == SIMSHEAF_OK);
  return total;
}

/* A ring, in which each edge has a map of its own. */
static void sweep_graph(simsheaf_accelerator *accelerator, const char *path) {
  static int32_t edges[ROWS][2], numbers[ROWS];
  for (int edge = 0; edge < ROWS; edge++) {
    edges[edge][0] = numbers[edge] = edge;
    edges[edge][1] = (edge + 1) % ROWS;
  }
  simsheaf_maps maps;
  CHECK(lib.maps_init(&maps, sizeof maps) == SIMSHEAF_OK);
  maps.kind = SIMSHEAF_MAP_DIAGONAL;
  maps.count = ROWS;
  maps.rows = maps.cols = DIM;
  maps.values = SIMSHEAF_F32(sample_rows(), ROWS, DIM);
  simsheaf_graph_desc desc;
  CHECK(lib.graph_desc_init(&desc, sizeof desc) == SIMSHEAF_OK);
  desc.states = SIMSHEAF_F32(sample_rows(), ROWS, DIM);
  desc.edges = SIMSHEAF_I32(edges[0], ROWS, 2);
  desc.source_maps = SIMSHEAF_I32(numbers, ROWS, 1);
  desc.map_sets = (const simsheaf_maps *[]){&maps};
  desc.map_set_count = 1;

  simsheaf_graph *graph, *loaded;
  SWEEP(lib.graph_create(accelerator, &desc, NULL, &graph, NULL));
  SWEEP(lib.graph_save(graph, path, NULL, NULL));
  SWEEP(lib.graph_load(accelerator, path, NULL, &loaded, NULL));
  CHECK(energy(graph) > 0 && energy(loaded) == energy(graph));
}

int main(int argc, char **argv) {
#ifndef __GLIBC__
  skip("only glibc's allocator can be made to refuse");
#endif
  CHECK(argc == 3);
  load(argv[1]);
  simsheaf_accelerator *accelerator = open_accelerator();
  sweep_index(accelerator, argv[2]);
  sweep_resident(accelerator);
  sweep_graph(accelerator, argv[2]);
  return 0;
}
