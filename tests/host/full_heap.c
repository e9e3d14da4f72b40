/* With room left only for small allocations, a save and a load fail with a status, and work once there is more. */
#include "host.h"

#include <sys/resource.h>

enum { SPARE_BYTES = 100 << 10, PIECE_BYTES = 4096 };

int main(int argc, char **argv) {
  CHECK(argc == 3);
  load(argv[1]);
  simsheaf_accelerator *accelerator = open_accelerator();
  simsheaf_index *index = sample_index(), *loaded;
  CHECK(lib.index_save(index, argv[2], NULL, NULL, NULL) == SIMSHEAF_OK);

  struct rlimit usual;
  void *volatile spare = malloc(SPARE_BYTES);
  CHECK(getrlimit(RLIMIT_DATA, &usual) == 0 && setrlimit(RLIMIT_DATA, &(struct rlimit){1, usual.rlim_max}) == 0);
  for (int pieces = 0; pieces < 1 << 16; pieces++) {
    void *volatile piece = malloc(PIECE_BYTES);
    if (!piece) break;
    if (pieces == (1 << 16) - 1) skip("this system does not enforce RLIMIT_DATA");
  }
  free(spare);
  CHECK(lib.index_load(accelerator, argv[2], NULL, &loaded, NULL) == SIMSHEAF_ERROR_OUT_OF_MEMORY);
  CHECK(lib.index_save(index, argv[2], NULL, NULL, NULL) == SIMSHEAF_ERROR_OUT_OF_MEMORY);

  CHECK(setrlimit(RLIMIT_DATA, &usual) == 0);
  CHECK(lib.index_load(accelerator, argv[2], NULL, &loaded, NULL) == SIMSHEAF_OK);
  search_sample(loaded);
  return 0;
}
