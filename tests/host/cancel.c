/* A thread that is cancelled while the library reads and writes files ends after the call, which succeeds. */
#include "host.h"

#include <pthread.h>

static simsheaf_index *saved;
static simsheaf_status status = SIMSHEAF_ERROR_INTERNAL;

static void *save(void *path) {
  CHECK(pthread_cancel(pthread_self()) == 0);
  status = lib.index_save(saved, path, NULL, NULL, NULL);
  pthread_testcancel();
  return NULL;
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  load(argv[1]);
  saved = sample_index();
  pthread_t thread;
  void *ending;
  CHECK(pthread_create(&thread, NULL, save, argv[2]) == 0 && pthread_join(thread, &ending) == 0);
  CHECK(ending == PTHREAD_CANCELED && status == SIMSHEAF_OK);
  simsheaf_index *loaded;
  CHECK(lib.index_load(open_accelerator(), argv[2], NULL, &loaded, NULL) == SIMSHEAF_OK);
  search_sample(loaded);
  return 0;
}
