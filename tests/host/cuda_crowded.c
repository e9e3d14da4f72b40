/* The host's own kernel keeps a block of the resident grid off the device. The grid gives up, and the task is not lost. */
#include "driver.h"
#include "resident.h"

/* Sets words[0], and spins until words[1] is set. */
static const char SPIN[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                           ".visible .entry spin(.param .u64 words) {\n"
                           ".reg .u64 address; .reg .u32 word; .reg .pred waiting;\n"
                           "ld.param.u64 address, [words]; st.volatile.u32 [address], 1;\n"
                           "again: ld.volatile.u32 word, [address+4]; setp.eq.u32 waiting, word, 0; @waiting bra again;\n"
                           "ret; }\n";

static uint64_t kernel_starts(const simsheaf_resident *resident) {
  simsheaf_resident_stats stats;
  CHECK(lib.resident_stats_init(&stats, sizeof stats) == SIMSHEAF_OK);
  CHECK(lib.resident_get_stats(resident, &stats) == SIMSHEAF_OK);
  return stats.kernel_starts;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  int device = load_driver();
  load(argv[1]);
  void *context, *module, *spin, *stream, *memory;
  CHECK(cu.primary_retain(&context, device) == 0 && cu.push(context) == 0);
  CHECK(cu.module_load(&module, SPIN) == 0 && cu.module_function(&spin, module, "spin") == 0);
  CHECK(cu.stream_create(&stream, 1) == 0 && cu.allocate_on_host(&memory, 2 * sizeof(uint32_t)) == 0);
  volatile uint32_t *words = memset(memory, 0, 2 * sizeof(uint32_t));

  /* A block of this size takes all of a multiprocessor's registers, and there is one for each. */
  simsheaf_device_info info;
  simsheaf_resident_options options = tireless(20000000);
  CHECK(lib.device_info_init(&info, sizeof info) == SIMSHEAF_OK);
  CHECK(lib.device_get_info(SIMSHEAF_BACKEND_CUDA, 0, &info) == SIMSHEAF_OK);
  options.blocks = info.compute_units, options.threads = 512;
  Traffic traffic = {.pause_us = 100};
  pthread_t thread = start_traffic(&traffic, options);

  CHECK(cu.launch(spin, 1, 1, 1, 32, 1, 1, 0, stream, (void *[]){&memory}, NULL) == 0);
  while (!words[0]) usleep(100);
  /* At least one whole launch passes with the task in hand unanswered. */
  long answered = traffic.answered;
  for (uint64_t goal = kernel_starts(traffic.resident) + 2; kernel_starts(traffic.resident) < goal;) usleep(1000);
  CHECK(traffic.answered <= answered + 1);
  words[1] = 1;
  await_answers(&traffic);
  end_traffic(&traffic, thread);
  CHECK(cu.stream_synchronize(stream) == 0);
  return 0;
}
