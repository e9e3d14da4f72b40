/* The host's own device synchronisation and frees return while a resident kernel has tasks without end. */
#include "driver.h"
#include "resident.h"

int main(int argc, char **argv) {
  CHECK(argc == 2);
  int device = load_driver();
  load(argv[1]);
  void *context;
  CHECK(cu.primary_retain(&context, device) == 0 && cu.push(context) == 0);
  for (useconds_t pause_us = 0; pause_us <= 2000; pause_us += 2000) {
    Traffic traffic = {.pause_us = pause_us};
    pthread_t thread = start_traffic(&traffic, tireless(20000000));
    for (int round = 0; round < 10; round++) {
      uint64_t address;
      CHECK(cu.synchronize() == 0);
      await_answers(&traffic);
      CHECK(cu.allocate(&address, 8 << 20) == 0 && cu.release(address) == 0);
      await_answers(&traffic);
    }
    end_traffic(&traffic, thread);
    CHECK(lib.resident_destroy(traffic.resident) == SIMSHEAF_OK && lib.index_destroy(traffic.index) == SIMSHEAF_OK);
    CHECK(lib.accelerator_destroy(traffic.accelerator) == SIMSHEAF_OK);
  }
  return 0;
}
