/* The process exits with a resident object running, a ticket open and nothing destroyed. */
#include "resident.h"

int main(int argc, char **argv) {
  CHECK(argc == 2);
  load(argv[1]);
  static Traffic traffic;
  end_traffic(&traffic, start_traffic(&traffic, tireless(10000000000)));
  static int64_t id;
  uint64_t ticket;
  const simsheaf_array *query = SIMSHEAF_F32(sample_rows(), 1, DIM), *ids = SIMSHEAF_I64(&id, 1, 1);
  CHECK(lib.resident_search(traffic.resident, traffic.index, query, NULL, NULL, ids, 0, &ticket) == SIMSHEAF_OK);
  return 0;
}
