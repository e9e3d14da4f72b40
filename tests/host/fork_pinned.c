/* A pinned thread forks while another uses the group. The child's exit must not wait for a lock that was held. */
#include "host.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static __typeof__(simsheaf_group_create) *group_create;
static __typeof__(simsheaf_group_pin) *group_pin;
static simsheaf_group *group;
static atomic_int finished;

static void *keep_pinning(void *unused) {
  while (!finished) CHECK(group_pin(group, SIMSHEAF_ANY_MEMBER, NULL) == SIMSHEAF_OK);
  return unused;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  load(argv[1]);
  find(lib.handle, "simsheaf_group_create", &group_create);
  find(lib.handle, "simsheaf_group_pin", &group_pin);
  simsheaf_accelerator *accelerator = open_accelerator();
  CHECK(group_create(&accelerator, 1, &group) == SIMSHEAF_OK);
  CHECK(group_pin(group, 0, NULL) == SIMSHEAF_OK);

  pthread_t other;
  CHECK(pthread_create(&other, NULL, keep_pinning, NULL) == 0);
  for (int round = 0; round < 100; round++) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
      alarm(120); /* A child that hangs must not outlive the test. */
      CHECK(group_pin(group, 0, NULL) == SIMSHEAF_ERROR_FORKED);
      exit(0); /* Unlike _exit, it runs the thread's destructors. */
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  finished = 1;
  CHECK(pthread_join(other, NULL) == 0);
  return 0;
}
