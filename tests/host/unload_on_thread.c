/* Nothing of an unloaded library runs later: not a thread's destructor, a fork handler, a worker or an exit handler. */
#include "host.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void *fail_once(void *path) {
  load(path);
  CHECK(lib.index_destroy(NULL) == SIMSHEAF_ERROR_INVALID_HANDLE);
  CHECK(strstr(lib.last_error(), "NULL"));
  unload();
  return NULL;
}

static void *leave_an_index(void *path) {
  load(path);
  search_sample(sample_index());
  unload();
  return NULL;
}

static void on_thread(void *(*body)(void *), char *path) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, path) == 0 && pthread_join(thread, NULL) == 0);
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  for (int round = 0; round < 10; round++) on_thread(fail_once, argv[1]);
  pid_t child = fork();
  if (child == 0) _exit(0);
  int status;
  CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
  for (int round = 0; round < 3; round++) on_thread(leave_an_index, argv[1]);
  return 0;
}
