/* A resident object under steady traffic from a thread of its own. */
#ifndef RESIDENT_H
#define RESIDENT_H

#include "host.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { RESIDENT_ROWS = 100 };

typedef struct {
  simsheaf_accelerator *accelerator;
  simsheaf_resident *resident;
  simsheaf_index *index;
  useconds_t pause_us;
  atomic_long answered;
  atomic_bool finished;
} Traffic;

static inline void *send_tasks(void *argument) {
  Traffic *traffic = argument;
  while (!traffic->finished) {
    int64_t row = traffic->answered % RESIDENT_ROWS, id = -2;
    const simsheaf_array *query = SIMSHEAF_F32(sample_rows() + row * DIM, 1, DIM), *ids = SIMSHEAF_I64(&id, 1, 1);
    CHECK(lib.resident_search(traffic->resident, traffic->index, query, NULL, NULL, ids, SIMSHEAF_FOREVER, NULL) == SIMSHEAF_OK);
    CHECK(id == row);
    traffic->answered++;
    if (traffic->pause_us) usleep(traffic->pause_us);
  }
  return NULL;
}

static inline void await_answers(const Traffic *traffic) {
  for (long goal = traffic->answered + 3; traffic->answered < goal;) usleep(100);
}

/* Only the run timeout can make this kernel leave. */
static inline simsheaf_resident_options tireless(uint64_t run_timeout_ns) {
  simsheaf_resident_options options;
  CHECK(lib.resident_options_init(&options, sizeof options) == SIMSHEAF_OK);
  options.task_limit = UINT64_MAX;
  options.idle_timeout_ns = SIMSHEAF_FOREVER;
  options.run_timeout_ns = run_timeout_ns;
  return options;
}

static inline pthread_t start_traffic(Traffic *traffic, simsheaf_resident_options options) {
  traffic->accelerator = open_accelerator();
  CHECK(lib.index_create(traffic->accelerator, DIM, SIMSHEAF_METRIC_L2, NULL, &traffic->index) == SIMSHEAF_OK);
  CHECK(lib.index_add(traffic->index, SIMSHEAF_F32(sample_rows(), RESIDENT_ROWS, DIM), NULL, NULL) == SIMSHEAF_OK);
  CHECK(lib.resident_create(traffic->accelerator, &options, &traffic->resident) == SIMSHEAF_OK);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, send_tasks, traffic) == 0);
  await_answers(traffic);
  return thread;
}

static inline void end_traffic(Traffic *traffic, pthread_t thread) {
  traffic->finished = 1;
  CHECK(pthread_join(thread, NULL) == 0);
}

#endif
