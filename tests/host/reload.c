/* Loading starts nothing, the CPU loads no driver, and rounds of load, search and unload leave no threads behind. */
#include "host.h"

#include <unistd.h>

/* The kernel lists a thread for a moment after it has been joined. */
static int threads_fall_to(int most) {
  for (int tries = 0; tries < 20000 && thread_count() > most; tries++) usleep(1000);
  return thread_count() <= most;
}

static int has_a_driver(void) {
  return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) || dlopen("libvulkan.so.1", RTLD_LAZY | RTLD_NOLOAD);
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  int rounds = atoi(argv[2]), threads = thread_count();
  CHECK(rounds > 1);
  for (int round = 0; round < rounds; round++) {
    load(argv[1]);
    if (round == 0) CHECK(thread_count() == threads && !has_a_driver());
    simsheaf_index *index = sample_index();
    search_sample(index);
    CHECK(lib.index_destroy(index) == SIMSHEAF_OK);
    unload();
    /* A GPU's driver starts threads of its own, once. */
    const char *backend = getenv("SIMSHEAF_BACKEND");
    if (backend && strcmp(backend, "cpu") == 0) CHECK(!has_a_driver());
    else if (round == 0) threads = thread_count();
    CHECK(threads_fall_to(threads));
  }
  return 0;
}
