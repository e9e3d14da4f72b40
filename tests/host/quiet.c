/* Does what tempts a library to print: absent backends, bad data, a hopeless allocation, an object left at exit. */
#include "host.h"

#include <math.h>

int main(int argc, char **argv) {
  CHECK(argc == 2);
  load(argv[1]);
  const uint32_t backends[] = {SIMSHEAF_BACKEND_CPU, SIMSHEAF_BACKEND_CUDA, SIMSHEAF_BACKEND_WGPU};
  for (int i = 0; i < 3; i++) {
    uint64_t count;
    simsheaf_status status = lib.device_count(backends[i], &count);
    CHECK(status == (count ? SIMSHEAF_OK : SIMSHEAF_ERROR_UNAVAILABLE));
  }
  simsheaf_buffer *buffer;
  CHECK(lib.buffer_create(open_accelerator(), UINT64_MAX / 4, &buffer) == SIMSHEAF_ERROR_LIMIT);
  simsheaf_index *index = sample_index();
  const float row[DIM] = {NAN};
  CHECK(lib.index_add(index, SIMSHEAF_F32(row, 1, DIM), NULL, NULL) == SIMSHEAF_ERROR_INVALID_ARGUMENT);
  search_sample(index);
  return 0;
}
