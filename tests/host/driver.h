/* The little of the CUDA driver's API that the host programs use, found at run time so that they need no toolkit. */
#ifndef DRIVER_H
#define DRIVER_H

#include "host.h"

static struct {
  int (*init)(unsigned flags);
  int (*device_get)(int *device, int ordinal);
  int (*primary_retain)(void **context, int device);
  int (*context_create)(void **context, unsigned flags, int device);
  int (*get_current)(void **context);
  int (*push)(void *context);
  int (*pop)(void **context);
  int (*synchronize)(void);
  int (*allocate)(uint64_t *address, size_t bytes);
  int (*allocate_on_host)(void **address, size_t bytes);
  int (*release)(uint64_t address);
  int (*upload)(uint64_t address, const void *data, size_t bytes);
  int (*download)(void *data, uint64_t address, size_t bytes);
  int (*fill)(uint64_t address, unsigned char value, size_t bytes);
  int (*copy_async)(uint64_t to, uint64_t from, size_t bytes, void *stream);
  int (*stream_create)(void **stream, unsigned flags);
  int (*stream_query)(void *stream);
  int (*stream_synchronize)(void *stream);
  int (*launch_host_function)(void *stream, void (*function)(void *), void *data);
  int (*begin_capture)(void *stream, int mode);
  int (*end_capture)(void *stream, void **graph);
  int (*module_load)(void **module, const void *text);
  int (*module_function)(void **function, void *module, const char *name);
  int (*launch)(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned shared_bytes,
                void *stream, void **parameters, void **extra);
} cu;

/* Gives device 0. */
static inline int load_driver(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) skip(dlerror());
  find(driver, "cuInit", &cu.init);
  find(driver, "cuDeviceGet", &cu.device_get);
  find(driver, "cuDevicePrimaryCtxRetain", &cu.primary_retain);
  find(driver, "cuCtxCreate_v2", &cu.context_create);
  find(driver, "cuCtxGetCurrent", &cu.get_current);
  find(driver, "cuCtxPushCurrent_v2", &cu.push);
  find(driver, "cuCtxPopCurrent_v2", &cu.pop);
  find(driver, "cuCtxSynchronize", &cu.synchronize);
  find(driver, "cuMemAlloc_v2", &cu.allocate);
  find(driver, "cuMemAllocHost_v2", &cu.allocate_on_host);
  find(driver, "cuMemFree_v2", &cu.release);
  find(driver, "cuMemcpyHtoD_v2", &cu.upload);
  find(driver, "cuMemcpyDtoH_v2", &cu.download);
  find(driver, "cuMemsetD8_v2", &cu.fill);
  find(driver, "cuMemcpyDtoDAsync_v2", &cu.copy_async);
  find(driver, "cuStreamCreate", &cu.stream_create);
  find(driver, "cuStreamQuery", &cu.stream_query);
  find(driver, "cuStreamSynchronize", &cu.stream_synchronize);
  find(driver, "cuLaunchHostFunc", &cu.launch_host_function);
  find(driver, "cuStreamBeginCapture_v2", &cu.begin_capture);
  find(driver, "cuStreamEndCapture", &cu.end_capture);
  find(driver, "cuModuleLoadData", &cu.module_load);
  find(driver, "cuModuleGetFunction", &cu.module_function);
  find(driver, "cuLaunchKernel", &cu.launch);
  int device;
  if (cu.init(0) != 0 || cu.device_get(&device, 0) != 0) skip("the CUDA driver finds no device");
  return device;
}

#endif
