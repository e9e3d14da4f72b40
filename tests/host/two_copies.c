/* With two copies of the library in a process, as a wheel's beside the system's, neither takes the other's handles. */
#include "host.h"

int main(int argc, char **argv) {
  CHECK(argc == 3);
  load(argv[1]);
  simsheaf_index *first = sample_index();
  __typeof__(lib) first_copy = lib;
  load(argv[2]);
  simsheaf_index *second = sample_index();
  CHECK(lib.index_destroy(first) == SIMSHEAF_ERROR_INVALID_HANDLE);
  CHECK(first_copy.index_destroy(second) == SIMSHEAF_ERROR_INVALID_HANDLE);
  search_sample(second);
  lib = first_copy;
  search_sample(first);
  return 0;
}
