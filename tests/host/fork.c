/* A child forked before first use works normally. One forked after it gets FORKED, whatever locks were held. */
#include "host.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static simsheaf_index *parent_index;
static atomic_int finished;

static void in_child(void (*body)(void)) {
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(120); /* A child that hangs must not outlive the test. */
    body();
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
  if (WEXITSTATUS(status) != 0) exit(WEXITSTATUS(status));
}

static void works(void) { search_sample(sample_index()); }

static void is_refused(void) {
  int64_t id = 7;
  uint64_t count;
  simsheaf_accelerator *accelerator = (simsheaf_accelerator *)&count;
  const simsheaf_array *row = SIMSHEAF_F32(sample_rows(), 1, DIM);
  CHECK(lib.index_search(parent_index, row, NULL, NULL, SIMSHEAF_I64(&id, 1, 1), NULL) == SIMSHEAF_ERROR_FORKED);
  CHECK(id == 7 && strstr(lib.last_error(), "fork"));
  CHECK(lib.index_add(parent_index, row, NULL, NULL) == SIMSHEAF_ERROR_FORKED);
  CHECK(lib.index_destroy(parent_index) == SIMSHEAF_ERROR_FORKED);
  CHECK(lib.accelerator_create(NULL, &accelerator) == SIMSHEAF_ERROR_FORKED && !accelerator);
  CHECK(lib.device_count(SIMSHEAF_BACKEND_CPU, &count) == SIMSHEAF_ERROR_FORKED);
  CHECK(lib.set_log_callback(SIMSHEAF_LOG_INFO, NULL, NULL) == SIMSHEAF_ERROR_FORKED);
}

static void *keep_searching(void *unused) {
  while (!finished) search_sample(parent_index);
  return unused;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  load(argv[1]);
  /* Filling a struct is not a use. */
  simsheaf_accelerator_options options;
  CHECK(lib.accelerator_options_init(&options, sizeof options) == SIMSHEAF_OK);
  in_child(works);

  parent_index = sample_index();
  search_sample(parent_index);
  pthread_t searcher;
  CHECK(pthread_create(&searcher, NULL, keep_searching, NULL) == 0);
  for (int round = 0; round < 20; round++) in_child(is_refused);
  finished = 1;
  CHECK(pthread_join(searcher, NULL) == 0);
  search_sample(parent_index);
  CHECK(lib.index_destroy(parent_index) == SIMSHEAF_OK);
  return 0;
}
