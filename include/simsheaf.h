/*
 * simsheaf: exact vector search and sheaf-graph coherence energy.
 * Generated from src/ffi by cbindgen: edit there and run `make header`.
 *
 * These hold for every function:
 * - It returns SIMSHEAF_OK or an error, whose message simsheaf_last_error() gives. A failed call leaves its objects
 *   as they were and sets an output handle to NULL.
 * - It may be called from any thread, at the same time as any other.
 * - A handle is a token, not an address. A null, destroyed or wrong-type one is an error. Objects may be destroyed in
 *   any order, even while another thread is using them.
 * - Any other pointer is NULL or valid for what its description says. Nothing passed in is kept after the call.
 * - A struct starts with its own size. Fill it with its _init function, then set the fields that you need:
 *
 *       simsheaf_index_options options;
 *       simsheaf_index_options_init(&options, sizeof options);
 */

#ifndef SIMSHEAF_H
#define SIMSHEAF_H

#include <stddef.h>
#include <stdint.h>

/* The version of this header. */
#define SIMSHEAF_VERSION_MAJOR 0
#define SIMSHEAF_VERSION_MINOR 1
#define SIMSHEAF_VERSION_PATCH 0

/**
 * As a size or a count: leave it to the library.
 */
#define SIMSHEAF_DEFAULT 18446744073709551615ull

/**
 * As `allowed_backends`: every backend, those of later versions included.
 */
#define SIMSHEAF_ALLOW_ALL 18446744073709551615ull

/**
 * The array is in host memory, at `data`.
 */
#define SIMSHEAF_LOCATION_HOST 0

/**
 * The array is in `buffer`, which must belong to the accelerator that does the work.
 */
#define SIMSHEAF_LOCATION_BUFFER 1

/**
 * The array is at the CUDA device pointer `data`, in the primary context of the accelerator's device.
 */
#define SIMSHEAF_LOCATION_CUDA 2

/**
 * `float`.
 */
#define SIMSHEAF_DTYPE_F32 0

/**
 * `double`.
 */
#define SIMSHEAF_DTYPE_F64 1

/**
 * `int32_t`.
 */
#define SIMSHEAF_DTYPE_I32 2

/**
 * `int64_t`.
 */
#define SIMSHEAF_DTYPE_I64 3

/**
 * `uint32_t`.
 */
#define SIMSHEAF_DTYPE_U32 4

/**
 * `uint64_t`.
 */
#define SIMSHEAF_DTYPE_U64 5

/**
 * As `row_stride`: each row starts where the one before it ends.
 */
#define SIMSHEAF_PACKED 18446744073709551615ull

/**
 * The best device present: CUDA, then a hardware wgpu adapter, then the CPU.
 */
#define SIMSHEAF_BACKEND_AUTO 0

/**
 * The host's processor. Always present, as one device.
 */
#define SIMSHEAF_BACKEND_CPU 1

/**
 * NVIDIA GPUs of compute capability 7.5 and later.
 */
#define SIMSHEAF_BACKEND_CUDA 2

/**
 * Vulkan, Metal and DX12 adapters. This version reports it as unavailable.
 */
#define SIMSHEAF_BACKEND_WGPU 4

/**
 * The device multiplies int8 matrices on tensor cores.
 */
#define SIMSHEAF_FEATURE_TENSOR_CORES 1

/**
 * The device works on host arrays in place, with no copy.
 */
#define SIMSHEAF_FEATURE_HOST_MEMORY 2

/**
 * The device takes arrays at `SIMSHEAF_LOCATION_CUDA`.
 */
#define SIMSHEAF_FEATURE_CUDA_POINTERS 4

/**
 * As a map's number: the identity, with no bias, at the node's own dimension.
 */
#define SIMSHEAF_NO_MAP -1

/**
 * "cosine": q.x / (|q| |x|), in [-1, 1], and 0 with a zero vector. Larger is better.
 */
#define SIMSHEAF_METRIC_COSINE 0

/**
 * "dot": q.x. Larger is better.
 */
#define SIMSHEAF_METRIC_DOT 1

/**
 * "l2": |q - x|. Smaller is better.
 */
#define SIMSHEAF_METRIC_L2 2

/**
 * "sql2": |q - x| squared. Smaller is better.
 */
#define SIMSHEAF_METRIC_SQL2 3

/**
 * The int8 screen at the dimensions where it pays, 8 to 65,536; none at the others.
 */
#define SIMSHEAF_SCREEN_AUTO 0

/**
 * No screen: every search is an exact scan. The least memory, and the slowest.
 */
#define SIMSHEAF_SCREEN_NONE 1

/**
 * An int8 copy of the rows, for dimensions up to 65,536.
 */
#define SIMSHEAF_SCREEN_INT8 2

/**
 * Score every row exactly and leave the screen out. The results are the same; it is for checking and comparing.
 */
#define SIMSHEAF_SEARCH_EXACT_SCAN 1

/**
 * Something failed that no call could report.
 */
#define SIMSHEAF_LOG_ERROR 1

/**
 * Something works, but not as well as it might.
 */
#define SIMSHEAF_LOG_WARNING 2

/**
 * A choice that the library made, such as the device taken.
 */
#define SIMSHEAF_LOG_INFO 3

/**
 * Detail for finding faults.
 */
#define SIMSHEAF_LOG_DEBUG 4

/**
 * A x = x. `rows` equals `cols`. It is of use with a bias.
 */
#define SIMSHEAF_MAP_IDENTITY 0

/**
 * `(A x)[i] = values[i] * x[i]`. `rows` equals `cols`; `values` has count * rows.
 */
#define SIMSHEAF_MAP_DIAGONAL 1

/**
 * `(A x)[i] = x[columns[i]]`. `columns` has count * rows.
 */
#define SIMSHEAF_MAP_PROJECTION 2

/**
 * A row-major matrix. `values` has count * rows * cols.
 */
#define SIMSHEAF_MAP_DENSE 3

/**
 * Compressed sparse rows, the maps stacked one on another. `offsets` has count * rows + 1, rising from 0 to the number
 * of entries; `columns` and `values` have one for each entry. Repeated entries add.
 */
#define SIMSHEAF_MAP_CSR 4

/**
 * Coordinates in any order. `row_indices` (within the entry's own map), `columns` and `values` have one for each
 * entry. `offsets` has count + 1, and says where each map's entries start; it may be NULL for one map. Repeated
 * entries add.
 */
#define SIMSHEAF_MAP_COO 5

/**
 * One device of one backend. Buffers, indexes and graphs are made on it and keep it alive.
 */
typedef struct simsheaf_accelerator simsheaf_accelerator;

/**
 * Memory on an accelerator's device.
 */
typedef struct simsheaf_buffer simsheaf_buffer;

/**
 * Says when one launch has finished. This version has no function that makes one.
 */
typedef struct simsheaf_fence simsheaf_fence;

/**
 * A sheaf on a graph, kept on an accelerator.
 */
typedef struct simsheaf_graph simsheaf_graph;

/**
 * Rows of one dimension on an accelerator, searched by one metric.
 */
typedef struct simsheaf_index simsheaf_index;

/**
 * An in-order queue of work. This version has no function that makes one.
 */
typedef struct simsheaf_stream simsheaf_stream;

/**
 * What every fallible function returns: `SIMSHEAF_OK` or a `SIMSHEAF_ERROR_*`. The numbers never change.
 */
typedef int32_t simsheaf_status;

/**
 * How to choose and set up an accelerator.
 */
typedef struct simsheaf_accelerator_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * A `SIMSHEAF_BACKEND_*`. Default AUTO, which the environment variable SIMSHEAF_BACKEND (cpu, cuda or wgpu) decides
   * if it is set. A backend named here or there is never replaced by another.
   */
  uint32_t backend;
  /**
   * The device's number within the backend. Default 0.
   */
  uint32_t device;
  /**
   * The backends that may be taken: `SIMSHEAF_BACKEND_*` values joined with `|`. Default `SIMSHEAF_ALLOW_ALL`.
   */
  uint64_t allowed_backends;
  /**
   * The host threads that do this accelerator's work, 1 to 1024: all of it on the CPU, and the copying of large
   * host arrays on a GPU. Default: one for each hardware thread on the CPU, and at most 8 for a GPU.
   */
  uint64_t cpu_threads;
  /**
   * The most device memory to hold at once, in bytes, the pool included. Default: no limit but the device's.
   */
  uint64_t memory_limit;
  /**
   * The most idle device memory to keep for reuse, in bytes. Default 512 MiB.
   */
  uint64_t pool_bytes;
  /**
   * The largest single allocation in bytes, at least 1 MiB. An index is split to fit. Default: the device's.
   */
  uint64_t max_buffer_bytes;
} simsheaf_accelerator_options;

/**
 * An accelerator's use of device memory.
 */
typedef struct simsheaf_accelerator_stats {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * Bytes held by live objects and running calls.
   */
  uint64_t memory_in_use;
  /**
   * The most that `memory_in_use` has been.
   */
  uint64_t memory_peak;
  /**
   * Idle bytes that the pool keeps for reuse.
   */
  uint64_t memory_pooled;
} simsheaf_accelerator_stats;

/**
 * What a device is and what it can hold. Every text field ends with a NUL.
 */
typedef struct simsheaf_device_info {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * One `SIMSHEAF_BACKEND_*`, never AUTO.
   */
  uint32_t backend;
  /**
   * The device's number within its backend.
   */
  uint32_t device;
  /**
   * The backend's name: "cpu", "cuda" or "wgpu".
   */
  char backend_name[16];
  /**
   * The product's name.
   */
  char name[256];
  /**
   * Its maker.
   */
  char vendor[64];
  /**
   * The set of kernels that the library runs on it, such as "avx2" or "sm80".
   */
  char kernels[32];
  /**
   * Its PCI address, such as "0000:3B:00.0", or "" if it has none.
   */
  char pci_id[32];
  /**
   * Its UUID, or zeros if it has none.
   */
  uint8_t uuid[16];
  /**
   * `SIMSHEAF_FEATURE_*` bits.
   */
  uint64_t features;
  /**
   * Its multiprocessors, or the hardware threads that this process may use.
   */
  uint64_t compute_units;
  /**
   * Its total memory in bytes.
   */
  uint64_t memory_bytes;
  /**
   * The largest single buffer in bytes.
   */
  uint64_t max_buffer_bytes;
  /**
   * The largest dimension of an index, a node or a map.
   */
  uint64_t max_dim;
  /**
   * The most rows in one index.
   */
  uint64_t max_rows;
  /**
   * The most edges in one graph.
   */
  uint64_t max_edges;
} simsheaf_device_info;

/**
 * A row-major matrix, as an input or an output, on the host or the device. It needs no alignment.
 *
 * Where a function asks for "n values", any shape of n elements will do, read row by row; "integers" are any of the
 * four integer types. An output may not overlap another array of the same call.
 */
typedef struct simsheaf_array {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * A `SIMSHEAF_LOCATION_*`. Default HOST.
   */
  uint32_t location;
  /**
   * A `SIMSHEAF_DTYPE_*`. Default F32.
   */
  uint32_t dtype;
  /**
   * The host or CUDA pointer. NULL for an array in a buffer; it may be NULL for an empty one.
   */
  void *data;
  /**
   * The buffer, for `SIMSHEAF_LOCATION_BUFFER`. Otherwise NULL.
   */
  struct simsheaf_buffer *buffer;
  /**
   * Bytes from `data`, or from the start of `buffer`, to the first element.
   */
  uint64_t offset;
  /**
   * The number of rows.
   */
  uint64_t rows;
  /**
   * The number of elements in a row.
   */
  uint64_t cols;
  /**
   * Bytes from the start of one row to the start of the next, no fewer than a row has. Default `SIMSHEAF_PACKED`.
   */
  uint64_t row_stride;
} simsheaf_array;

/**
 * The last argument of every compute call and copy. NULL, like the defaults, means run now and return when done.
 */
typedef struct simsheaf_launch {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The stream to queue the work on, or NULL to run it now.
   */
  struct simsheaf_stream *stream;
  /**
   * A fence to complete with the work, or NULL.
   */
  struct simsheaf_fence *fence;
  /**
   * No flags are defined: 0.
   */
  uint64_t flags;
  /**
   * Space that gets this call's error message, cut to fit, or "" on success. NULL for none. It serves callers
   * that may change threads before they could read `simsheaf_last_error`.
   */
  char *message;
  /**
   * The size of that space in bytes.
   */
  uint64_t message_capacity;
} simsheaf_launch;

/**
 * A set of affine maps A x + b of one kind and shape, one after another in flat arrays.
 *
 * An array that the kind does not use must be NULL. Values and biases must be finite.
 */
typedef struct simsheaf_maps {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * A `SIMSHEAF_MAP_*`, which says what the arrays hold. Default DENSE.
   */
  uint32_t kind;
  /**
   * No flags are defined: 0.
   */
  uint32_t flags;
  /**
   * The number of maps in the set. Default 1.
   */
  uint64_t count;
  /**
   * The dimension of the space that the maps lead into.
   */
  uint64_t rows;
  /**
   * The dimension of the nodes that they apply to.
   */
  uint64_t cols;
  /**
   * The coefficients, f32.
   */
  const struct simsheaf_array *values;
  /**
   * Integers: indices into a node's state.
   */
  const struct simsheaf_array *columns;
  /**
   * Integers: the rows of COO entries.
   */
  const struct simsheaf_array *row_indices;
  /**
   * Integers: where the entries of each CSR row, or of each COO map, start.
   */
  const struct simsheaf_array *offsets;
  /**
   * The count * rows biases, f32, or NULL for none.
   */
  const struct simsheaf_array *biases;
} simsheaf_maps;

/**
 * A whole graph, in flat arrays. Self-loops, parallel edges and no edges at all are valid.
 *
 * An edge from u to v with weight w has the energy w |source_map(x_u) - target_map(x_v)|^2.
 */
typedef struct simsheaf_graph_desc {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The states, f32: nodes x dim, or with `node_dims` every node's values one after another.
   */
  const struct simsheaf_array *states;
  /**
   * One integer for each node, its dimension. NULL if each node is a row of `states`.
   */
  const struct simsheaf_array *node_dims;
  /**
   * Integers, edges x 2: each edge's source node and target node. NULL for no edges.
   */
  const struct simsheaf_array *edges;
  /**
   * One f32 for each edge, finite and not negative. NULL for weights of 1.
   */
  const struct simsheaf_array *weights;
  /**
   * One integer for each edge: the number of the map on its source, or `SIMSHEAF_NO_MAP`. NULL if none has one.
   */
  const struct simsheaf_array *source_maps;
  /**
   * The same for each edge's target.
   */
  const struct simsheaf_array *target_maps;
  /**
   * The table of maps, as pointers to sets. Maps are numbered from 0 through the sets in order; edges may share them.
   */
  const struct simsheaf_maps *const *map_sets;
  /**
   * The number of sets.
   */
  uint64_t map_set_count;
} simsheaf_graph_desc;

/**
 * What one evaluation writes. Each output is optional, and may be on the host or the device.
 */
typedef struct simsheaf_graph_outputs {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * One f64: the sum of the edges' energies.
   */
  const struct simsheaf_array *total;
  /**
   * One f32 for each edge, in the caller's order: its energy.
   */
  const struct simsheaf_array *edge_energies;
} simsheaf_graph_outputs;

/**
 * What a graph holds.
 */
typedef struct simsheaf_graph_info {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The number of nodes.
   */
  uint64_t node_count;
  /**
   * The number of edges.
   */
  uint64_t edge_count;
  /**
   * The number of maps in its table.
   */
  uint64_t map_count;
  /**
   * The sum of the nodes' dimensions.
   */
  uint64_t state_count;
  /**
   * The device memory that it holds, in bytes.
   */
  uint64_t memory_bytes;
} simsheaf_graph_info;

/**
 * How an index stores its rows. No option changes a search's results.
 */
typedef struct simsheaf_index_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The `SIMSHEAF_DTYPE_*` that rows are stored in. F32, the default, is the only one supported.
   */
  uint32_t storage;
  /**
   * A `SIMSHEAF_SCREEN_*`. Default AUTO.
   */
  uint32_t screen;
} simsheaf_index_options;

/**
 * What an index is and holds.
 */
typedef struct simsheaf_index_info {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The number of values in a row.
   */
  uint64_t dim;
  /**
   * The number of rows.
   */
  uint64_t count;
  /**
   * The device memory that it holds, in bytes.
   */
  uint64_t memory_bytes;
  /**
   * Its `SIMSHEAF_METRIC_*`.
   */
  uint32_t metric;
  /**
   * Its `SIMSHEAF_SCREEN_*`, never AUTO.
   */
  uint32_t screen;
} simsheaf_index_info;

/**
 * How one search runs.
 */
typedef struct simsheaf_search_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * `SIMSHEAF_SEARCH_*` bits. Default 0.
   */
  uint64_t flags;
} simsheaf_search_options;

/**
 * Receives one log line, valid during the call. It may run on any thread, on several at once, and never under a lock.
 */
typedef void (*simsheaf_log_callback)(uint32_t level, const char *message, void *user_data);

/**
 * Success.
 */
#define SIMSHEAF_OK 0

/**
 * An argument, or the data behind it, is wrong.
 */
#define SIMSHEAF_ERROR_INVALID_ARGUMENT 1

/**
 * A handle is null, destroyed or of another type.
 */
#define SIMSHEAF_ERROR_INVALID_HANDLE 2

/**
 * Host or device memory ran out, or the accelerator's memory limit was reached.
 */
#define SIMSHEAF_ERROR_OUT_OF_MEMORY 3

/**
 * The backend or device asked for is not on this machine.
 */
#define SIMSHEAF_ERROR_UNAVAILABLE 4

/**
 * The request is well formed, but this version or device cannot honour it.
 */
#define SIMSHEAF_ERROR_UNSUPPORTED 5

/**
 * A size is past a stated limit.
 */
#define SIMSHEAF_ERROR_LIMIT 6

/**
 * The time allowed for a wait passed first.
 */
#define SIMSHEAF_ERROR_TIMEOUT 7

/**
 * The driver refused a request. The device is still usable.
 */
#define SIMSHEAF_ERROR_DEVICE 8

/**
 * The device failed for good. All later work on it returns this; its objects can still be destroyed.
 */
#define SIMSHEAF_ERROR_DEVICE_LOST 9

/**
 * This process was forked after its parent had used the library.
 */
#define SIMSHEAF_ERROR_FORKED 10

/**
 * A fault in the library itself.
 */
#define SIMSHEAF_ERROR_INTERNAL 11

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_accelerator_options_init(struct simsheaf_accelerator_options *options, uint64_t size);

/**
 * Readies `stats`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_accelerator_stats_init(struct simsheaf_accelerator_stats *stats, uint64_t size);

/**
 * Opens a device. With NULL `options` it takes the best one present.
 */
simsheaf_status simsheaf_accelerator_create(const struct simsheaf_accelerator_options *options,
                                            struct simsheaf_accelerator **accelerator);

/**
 * Ends the handle. The device stays open until the objects made on it are destroyed too.
 */
simsheaf_status simsheaf_accelerator_destroy(struct simsheaf_accelerator *accelerator);

/**
 * Describes the device that was taken. Ready `info` with its `_init` function first.
 */
simsheaf_status simsheaf_accelerator_get_device(const struct simsheaf_accelerator *accelerator,
                                                struct simsheaf_device_info *info);

/**
 * Reads back the options in effect, with AUTO and the defaults resolved. Ready `options` with its `_init` function first.
 */
simsheaf_status simsheaf_accelerator_get_options(const struct simsheaf_accelerator *accelerator,
                                                 struct simsheaf_accelerator_options *options);

/**
 * Says what was taken and why each backend before it was passed over, a line each.
 *
 * Writes as much as fits in the `capacity` bytes at `text`, with a NUL. Unless `length` is NULL, `*length` gets the
 * whole text's length without the NUL. `text` may be NULL if `capacity` is 0.
 */
simsheaf_status simsheaf_accelerator_get_selection(const struct simsheaf_accelerator *accelerator,
                                                   char *text,
                                                   uint64_t capacity,
                                                   uint64_t *length);

/**
 * Reads the statistics. Ready `stats` with its `_init` function first.
 */
simsheaf_status simsheaf_accelerator_get_stats(const struct simsheaf_accelerator *accelerator,
                                               struct simsheaf_accelerator_stats *stats);

/**
 * Fills `array`, of `size` bytes, with the defaults: an empty, packed f32 array on the host.
 */
simsheaf_status simsheaf_array_init(struct simsheaf_array *array, uint64_t size);

/**
 * Allocates `bytes` of device memory, filled with zeros.
 */
simsheaf_status simsheaf_buffer_create(struct simsheaf_accelerator *accelerator,
                                       uint64_t bytes,
                                       struct simsheaf_buffer **buffer);

/**
 * Ends the handle. The memory is released once no running call uses it.
 */
simsheaf_status simsheaf_buffer_destroy(struct simsheaf_buffer *buffer);

/**
 * Reads the buffer's size in bytes.
 */
simsheaf_status simsheaf_buffer_get_size(const struct simsheaf_buffer *buffer, uint64_t *bytes);

/**
 * Copies `bytes` from host memory at `data` into the buffer, starting `offset` bytes into it.
 */
simsheaf_status simsheaf_buffer_upload(struct simsheaf_buffer *buffer,
                                       uint64_t offset,
                                       uint64_t bytes,
                                       const void *data,
                                       const struct simsheaf_launch *launch);

/**
 * Copies `bytes` from the buffer, starting `offset` bytes into it, to host memory at `data`.
 */
simsheaf_status simsheaf_buffer_download(const struct simsheaf_buffer *buffer,
                                         uint64_t offset,
                                         uint64_t bytes,
                                         void *data,
                                         const struct simsheaf_launch *launch);

/**
 * Copies `bytes` from `source` at `source_offset` to `target` at `target_offset`.
 *
 * Both buffers belong to one accelerator. They may be the same buffer if the two ranges do not overlap.
 */
simsheaf_status simsheaf_buffer_copy(const struct simsheaf_buffer *source,
                                     uint64_t source_offset,
                                     uint64_t bytes,
                                     struct simsheaf_buffer *target,
                                     uint64_t target_offset,
                                     const struct simsheaf_launch *launch);

/**
 * Readies `info`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_device_info_init(struct simsheaf_device_info *info, uint64_t size);

/**
 * Counts the devices of one backend (not AUTO).
 *
 * If it has none, `*count` is 0 and the status is `SIMSHEAF_ERROR_UNAVAILABLE`, with the reason as its message.
 */
simsheaf_status simsheaf_device_count(uint32_t backend, uint64_t *count);

/**
 * Describes one device of one backend (not AUTO), without opening it. Ready `info` with its `_init` function first.
 */
simsheaf_status simsheaf_device_get_info(uint32_t backend, uint32_t device, struct simsheaf_device_info *info);

/**
 * Fills `desc`, of `size` bytes, with the defaults: every array NULL.
 */
simsheaf_status simsheaf_graph_desc_init(struct simsheaf_graph_desc *desc, uint64_t size);

/**
 * Fills `outputs`, of `size` bytes, with the defaults: nothing asked for.
 */
simsheaf_status simsheaf_graph_outputs_init(struct simsheaf_graph_outputs *outputs, uint64_t size);

/**
 * Readies `info`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_graph_info_init(struct simsheaf_graph_info *info, uint64_t size);

/**
 * Checks a whole graph and copies it to the device. An error names the edge, node or map at fault.
 */
simsheaf_status simsheaf_graph_create(struct simsheaf_accelerator *accelerator,
                                      const struct simsheaf_graph_desc *desc,
                                      struct simsheaf_graph **graph);

/**
 * Ends the handle. Calls already running on the graph finish normally.
 */
simsheaf_status simsheaf_graph_destroy(struct simsheaf_graph *graph);

/**
 * Describes the graph. Ready `info` with its `_init` function first.
 */
simsheaf_status simsheaf_graph_get_info(const struct simsheaf_graph *graph, struct simsheaf_graph_info *info);

/**
 * Computes the outputs asked for, in one pass over the edges.
 *
 * With NULL `states` it uses those stored in the graph. Otherwise it uses these f32 values, laid out like the stored
 * ones, for this call alone. A backend gives the same bits every time, at any thread count. A state that is NaN makes
 * the energies that read it NaN.
 */
simsheaf_status simsheaf_graph_evaluate(const struct simsheaf_graph *graph,
                                        const struct simsheaf_array *states,
                                        const struct simsheaf_graph_outputs *outputs,
                                        const struct simsheaf_launch *launch);

/**
 * Finds the `SIMSHEAF_METRIC_*` that has this name, in any case.
 */
simsheaf_status simsheaf_metric_from_name(const char *name, uint32_t *metric);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_index_options_init(struct simsheaf_index_options *options, uint64_t size);

/**
 * Readies `info`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_index_info_init(struct simsheaf_index_info *info, uint64_t size);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_search_options_init(struct simsheaf_search_options *options, uint64_t size);

/**
 * Makes an empty index for rows of `dim` values, searched by `metric` (a `SIMSHEAF_METRIC_*`). `options` may be NULL.
 */
simsheaf_status simsheaf_index_create(struct simsheaf_accelerator *accelerator,
                                      uint64_t dim,
                                      uint32_t metric,
                                      const struct simsheaf_index_options *options,
                                      struct simsheaf_index **index);

/**
 * Ends the handle. Calls already running on the index finish normally.
 */
simsheaf_status simsheaf_index_destroy(struct simsheaf_index *index);

/**
 * Describes the index as it is now. Ready `info` with its `_init` function first.
 */
simsheaf_status simsheaf_index_get_info(const struct simsheaf_index *index, struct simsheaf_index_info *info);

/**
 * Copies `rows` (f32, n x dim) into the index: all of them, or on failure none.
 *
 * Rows get ids that count up from 0. `ids` must be NULL: this version does not take the caller's own. A row with NaN
 * or an infinity is refused, and the message names it.
 */
simsheaf_status simsheaf_index_add(struct simsheaf_index *index,
                                   const struct simsheaf_array *rows,
                                   const struct simsheaf_array *ids,
                                   const struct simsheaf_launch *launch);

/**
 * Finds the k best rows for each of `queries` (f32, nq x dim), exactly. `options` may be NULL.
 *
 * `scores` (f32) and `ids` (i64) are nq x k, which is how k is given; either may be NULL, but not both. Each row of
 * results is best first, and by ascending id among equal scores, with the same bits on every backend. A slot with no
 * row (k above the count, or a query with NaN or an infinity) has id -1 and the worst infinity as its score. The
 * search sees the rows that were there when it was called.
 */
simsheaf_status simsheaf_index_search(const struct simsheaf_index *index,
                                      const struct simsheaf_array *queries,
                                      const struct simsheaf_search_options *options,
                                      const struct simsheaf_array *scores,
                                      const struct simsheaf_array *ids,
                                      const struct simsheaf_launch *launch);

/**
 * Fills `launch`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_launch_init(struct simsheaf_launch *launch, uint64_t size);

/**
 * The version of the loaded library, as "MAJOR.MINOR.PATCH". The text is static.
 */
const char *simsheaf_version(void);

/**
 * Sends log lines up to `level` (a `SIMSHEAF_LOG_*`) to `callback`, for the whole process. A NULL callback stops them.
 *
 * A line that another thread is already delivering may reach the previous callback after this returns.
 */
simsheaf_status simsheaf_set_log_callback(uint32_t level, simsheaf_log_callback callback, void *user_data);

/**
 * Fills `maps`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_maps_init(struct simsheaf_maps *maps, uint64_t size);

/**
 * The message of the calling thread's latest failure, or "" if it has had none. Never NULL.
 *
 * The text is valid until the thread's next failing call. A call that succeeds leaves it alone.
 */
const char *simsheaf_last_error(void);

/**
 * The name of a status, such as "OUT_OF_MEMORY", or "UNKNOWN". The text is static.
 */
const char *simsheaf_status_name(simsheaf_status status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* SIMSHEAF_H */


#ifndef SIMSHEAF_CONVENIENCES
#define SIMSHEAF_CONVENIENCES

/*
 * Each macro below gives a `const simsheaf_array *` to a packed array. In C it is valid to the end of the enclosing
 * block. In C++ it is valid to the end of the full expression, so pass it straight to a call.
 */
#ifdef __cplusplus
struct simsheaf_array_temporary {
  simsheaf_array array;
  const simsheaf_array *pointer() const { return &array; }
};
#define SIMSHEAF_ARRAY_AT(location, dtype, data, buffer, offset, rows, cols)                                        \
  (simsheaf_array_temporary{{sizeof(simsheaf_array), (location), (dtype),                                           \
                             const_cast<void *>(static_cast<const void *>(data)), (buffer),                         \
                             static_cast<uint64_t>(offset), static_cast<uint64_t>(rows),                            \
                             static_cast<uint64_t>(cols), SIMSHEAF_PACKED}}.pointer())
#else
#define SIMSHEAF_ARRAY_AT(location, dtype, data, buffer, offset, rows, cols)                                        \
  (&(const simsheaf_array){sizeof(simsheaf_array), (location), (dtype), (void *)(uintptr_t)(data), (buffer),        \
                           (uint64_t)(offset), (uint64_t)(rows), (uint64_t)(cols), SIMSHEAF_PACKED})
#endif

/** An array of `dtype` in host memory. */
#define SIMSHEAF_HOST_ARRAY(dtype, data, rows, cols) \
  SIMSHEAF_ARRAY_AT(SIMSHEAF_LOCATION_HOST, dtype, data, NULL, 0, rows, cols)
/** An array of `dtype` that starts `offset` bytes into a buffer. */
#define SIMSHEAF_BUFFER_ARRAY(dtype, buffer, offset, rows, cols) \
  SIMSHEAF_ARRAY_AT(SIMSHEAF_LOCATION_BUFFER, dtype, NULL, buffer, offset, rows, cols)
/** An array of `dtype` at a CUDA device pointer. */
#define SIMSHEAF_CUDA_ARRAY(dtype, data, rows, cols) \
  SIMSHEAF_ARRAY_AT(SIMSHEAF_LOCATION_CUDA, dtype, data, NULL, 0, rows, cols)

/* Host arrays of one type each. The conditional makes the compiler check the pointer's type. */
#define SIMSHEAF_TYPED_ARRAY(dtype, type, data, rows, cols) \
  SIMSHEAF_HOST_ARRAY(dtype, (1 ? (data) : (const type *)NULL), rows, cols)
#define SIMSHEAF_F32(data, rows, cols) SIMSHEAF_TYPED_ARRAY(SIMSHEAF_DTYPE_F32, float, data, rows, cols)
#define SIMSHEAF_F64(data, rows, cols) SIMSHEAF_TYPED_ARRAY(SIMSHEAF_DTYPE_F64, double, data, rows, cols)
#define SIMSHEAF_I32(data, rows, cols) SIMSHEAF_TYPED_ARRAY(SIMSHEAF_DTYPE_I32, int32_t, data, rows, cols)
#define SIMSHEAF_I64(data, rows, cols) SIMSHEAF_TYPED_ARRAY(SIMSHEAF_DTYPE_I64, int64_t, data, rows, cols)
#define SIMSHEAF_U32(data, rows, cols) SIMSHEAF_TYPED_ARRAY(SIMSHEAF_DTYPE_U32, uint32_t, data, rows, cols)
#define SIMSHEAF_U64(data, rows, cols) SIMSHEAF_TYPED_ARRAY(SIMSHEAF_DTYPE_U64, uint64_t, data, rows, cols)

#endif  /* SIMSHEAF_CONVENIENCES */
