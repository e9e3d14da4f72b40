/*
 * What the host programs share. Each loads the library named by its first argument, as a plug-in host would, takes the
 * backend that SIMSHEAF_BACKEND names, and prints only when it fails or cannot run.
 */
#ifndef HOST_H
#define HOST_H

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "simsheaf.h"

enum { EXIT_SKIPPED = 77 };

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define FUNCTIONS(X)                                                                                                \
  X(accelerator_create) X(accelerator_destroy) X(accelerator_options_init) X(accelerator_warm_up)                   \
  X(buffer_copy) X(buffer_create) X(buffer_destroy) X(buffer_download) X(buffer_upload)                             \
  X(device_count) X(device_get_info) X(device_info_init) X(graph_create) X(graph_desc_init) X(graph_destroy)        \
  X(graph_evaluate) X(graph_outputs_init) X(index_add) X(index_create) X(index_destroy) X(index_search)             \
  X(graph_load) X(graph_save) X(graph_solve) X(maps_init) X(solver_options_init) X(solver_report_init)              \
  X(index_load) X(index_save) X(last_error) X(launch_init) X(set_log_callback)                                      \
  X(resident_create) X(resident_destroy) X(resident_options_init) X(resident_search)                                \
  X(resident_get_stats) X(resident_stats_init)                                                                      \
  X(fence_pool_acquire) X(fence_pool_create) X(fence_wait) X(stream_create)                                         \
  X(stream_destroy) X(stream_get_cuda) X(stream_synchronize) X(stream_wrap_cuda)

#define DECLARE(name) __typeof__(simsheaf_##name) *name;
static struct {
  void *handle;
  FUNCTIONS(DECLARE)
} lib;

static inline _Noreturn void fail(const char *file, int line, const char *condition) {
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
  if (lib.last_error) fprintf(stderr, "last error: %s\n", lib.last_error());
  _Exit(EXIT_FAILURE);
}

static inline _Noreturn void skip(const char *reason) {
  fprintf(stderr, "%s\n", reason);
  exit(EXIT_SKIPPED);
}

/* ISO C has no cast from an object pointer to a function pointer. */
static inline void find(void *library, const char *name, void *function) {
  void *address = dlsym(library, name);
  if (!address) fail(__FILE__, __LINE__, name);
  memcpy(function, &address, sizeof address);
}

static inline void load(const char *path) {
  CHECK(path);
  lib.handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!lib.handle) fail(__FILE__, __LINE__, dlerror());
#define FIND(name) find(lib.handle, "simsheaf_" #name, &lib.name);
  FUNCTIONS(FIND)
}

static inline void unload(void) {
  void *handle = lib.handle;
  memset(&lib, 0, sizeof lib);
  CHECK(dlclose(handle) == 0);
}

static inline int thread_count(void) {
  DIR *tasks = opendir("/proc/self/task");
  CHECK(tasks);
  int count = 0;
  for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
  closedir(tasks);
  return count;
}

static inline simsheaf_accelerator *open_accelerator(void) {
  simsheaf_accelerator_options options;
  CHECK(lib.accelerator_options_init(&options, sizeof options) == SIMSHEAF_OK);
  options.cpu_threads = 3;
  simsheaf_accelerator *accelerator;
  simsheaf_status status = lib.accelerator_create(&options, &accelerator);
  if (status == SIMSHEAF_ERROR_UNAVAILABLE) skip(lib.last_error());
  CHECK(status == SIMSHEAF_OK);
  return accelerator;
}

/* Enough work to take the screen and to wake the library's threads. */
enum { ROWS = 20000, DIM = 16, QUERIES = 32 };

/* Distinct rows of small integers. */
static inline const float *sample_rows(void) {
  static float rows[ROWS * DIM];
  static int filled;
  for (uint32_t state = 1; filled < ROWS * DIM; filled++) {
    state = state * 1664525u + 1013904223u;
    rows[filled] = (float)(state >> 24) - 128;
  }
  return rows;
}

/* The index alone keeps its accelerator alive. */
static inline simsheaf_index *sample_index(void) {
  simsheaf_accelerator *accelerator = open_accelerator();
  simsheaf_index *index;
  CHECK(lib.index_create(accelerator, DIM, SIMSHEAF_METRIC_L2, NULL, &index) == SIMSHEAF_OK);
  CHECK(lib.index_add(index, SIMSHEAF_F32(sample_rows(), ROWS, DIM), NULL, NULL) == SIMSHEAF_OK);
  CHECK(lib.accelerator_destroy(accelerator) == SIMSHEAF_OK);
  return index;
}

/* Each of the first rows must find itself. */
static inline void search_sample(const simsheaf_index *index) {
  int64_t ids[QUERIES];
  memset(ids, 0xfe, sizeof ids);
  const simsheaf_array *queries = SIMSHEAF_F32(sample_rows(), QUERIES, DIM);
  CHECK(lib.index_search(index, queries, NULL, NULL, SIMSHEAF_I64(ids, QUERIES, 1), NULL) == SIMSHEAF_OK);
  for (int query = 0; query < QUERIES; query++) CHECK(ids[query] == query);
}

#endif
