/*
 * An exit handler from after the device was opened runs between the library's and the driver's. One from before the
 * library was loaded, as a C++ static's destructor is, runs after both.
 */
#include "host.h"

#include <pthread.h>

static simsheaf_accelerator *accelerator;
static simsheaf_index *kept;

static void expect_refusal(const simsheaf_index *index, const char *reason) {
  static int64_t ids[QUERIES];
  const simsheaf_array *queries = SIMSHEAF_F32(sample_rows(), QUERIES, DIM);
  CHECK(lib.index_search(index, queries, NULL, NULL, SIMSHEAF_I64(ids, QUERIES, 1), NULL) == SIMSHEAF_ERROR_UNAVAILABLE);
  CHECK(!reason || strstr(lib.last_error(), reason));
}

static void *search_from_another_thread(void *unused) {
  expect_refusal(kept, "the thread that called exit");
  return unused;
}

static simsheaf_index *never_searched;

static void before_the_driver_ends(void) {
  pthread_t other;
  CHECK(pthread_create(&other, NULL, search_from_another_thread, NULL) == 0 && pthread_join(other, NULL) == 0);
  /* This thread's message is gone by now. */
  expect_refusal(never_searched, NULL);
  search_sample(kept);
}

static void after_the_driver_ends(void) {
  if (!kept) return;
  expect_refusal(kept, NULL);
  CHECK(lib.index_destroy(kept) == SIMSHEAF_OK && lib.index_destroy(never_searched) == SIMSHEAF_OK);
  CHECK(lib.accelerator_destroy(accelerator) == SIMSHEAF_OK);
}

int main(int argc, char **argv) {
  CHECK(argc == 2 && atexit(after_the_driver_ends) == 0);
  load(argv[1]);
  accelerator = open_accelerator();
  CHECK(atexit(before_the_driver_ends) == 0);
  CHECK(lib.index_create(accelerator, DIM, SIMSHEAF_METRIC_CANBERRA, NULL, &never_searched) == SIMSHEAF_OK);
  CHECK(lib.index_add(never_searched, SIMSHEAF_F32(sample_rows(), ROWS, DIM), NULL, NULL) == SIMSHEAF_OK);
  kept = sample_index();
  search_sample(kept);
  return 0;
}
