/*
 * simsheaf: exact vector search and sheaf-graph coherence energy.
 * Generated from src/ffi by cbindgen: edit there and run `make header`.
 *
 * These hold for every function, unless its description says otherwise:
 * - It returns SIMSHEAF_OK or an error, whose message simsheaf_last_error() gives. A failed call leaves its objects
 *   as they were and sets an output handle to NULL, but an array or a buffer that it was to fill may be partly written.
 * - It may be called from any thread, at the same time as any other.
 * - A handle is a token, not an address. A null, destroyed or wrong-type one is an error. Objects may be destroyed in
 *   any order, even while another thread is using them.
 * - Any other pointer is NULL or valid for what its description says. Nothing passed in is kept after the call, but
 *   the memory of the arrays of a queued one.
 * - A struct starts with its own size. Fill it with its _init function, then set the fields that you need:
 *
 *       simsheaf_index_options options;
 *       simsheaf_index_options_init(&options, sizeof options);
 *
 * A program built with this header works with every later release. Those may add functions, fields, statuses and other
 * constants, and may change messages, raise limits, and retune defaults that affect only time and memory.
 */

#ifndef SIMSHEAF_H
#define SIMSHEAF_H

#include <stddef.h>
#include <stdint.h>

/* The version of this header. */
#define SIMSHEAF_VERSION_MAJOR 1
#define SIMSHEAF_VERSION_MINOR 0
#define SIMSHEAF_VERSION_PATCH 0

/**
 * As a member to pin to or to give a job to: leave the choice to the library.
 */
#define SIMSHEAF_ANY_MEMBER 18446744073709551615ull

/**
 * As a thread's member: it is not pinned.
 */
#define SIMSHEAF_NO_MEMBER 18446744073709551614ull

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
 * IEEE 754 binary16.
 */
#define SIMSHEAF_DTYPE_F16 6

/**
 * bfloat16: the upper half of a `float`.
 */
#define SIMSHEAF_DTYPE_BF16 7

/**
 * `int8_t`.
 */
#define SIMSHEAF_DTYPE_I8 8

/**
 * `uint8_t`.
 */
#define SIMSHEAF_DTYPE_U8 9

/**
 * Bits, for the Hamming and Jaccard distances. `cols` counts bits, and a byte holds eight, the most significant first.
 * A row is padded to whole bytes, and the padding is ignored.
 */
#define SIMSHEAF_DTYPE_BITS 10

/**
 * As `row_stride`: each row starts where the one before it ends.
 */
#define SIMSHEAF_PACKED 18446744073709551615ull

/**
 * The timeout of a wait that has no end. Timeouts are in nanoseconds, and 0 polls. A wait that runs out returns
 * `SIMSHEAF_ERROR_TIMEOUT` and cancels nothing.
 */
#define SIMSHEAF_FOREVER 18446744073709551615ull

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
 * Vulkan, Metal or DX12 adapters, by system: discrete GPUs, then integrated ones, then software.
 */
#define SIMSHEAF_BACKEND_WGPU 4

/**
 * The device multiplies int8 and f16 matrices on tensor cores.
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
 * The device is a GPU that the processor imitates. It is slow, and AUTO takes it only if the CPU is not allowed.
 */
#define SIMSHEAF_FEATURE_SOFTWARE 8

/**
 * The tensor is DLPack's `DLManagedTensorVersioned`, of major version 1.
 */
#define SIMSHEAF_DLPACK_VERSIONED 0

/**
 * The tensor is DLPack's older `DLManagedTensor`, which cannot be read-only.
 */
#define SIMSHEAF_DLPACK_LEGACY 1

/**
 * The tensor is a bare `DLTensor`, which has no deleter.
 */
#define SIMSHEAF_DLPACK_PLAIN 2

/**
 * Whoever receives the tensor only reads its values.
 */
#define SIMSHEAF_ACCESS_READ 0

/**
 * Whoever receives the tensor may write its values too. Refused for read-only memory.
 */
#define SIMSHEAF_ACCESS_READ_WRITE 1

/**
 * The most fences that one wait takes.
 */
#define SIMSHEAF_MAX_WAIT_FENCES 65536

/**
 * A search returns only ids in the set.
 */
#define SIMSHEAF_FILTER_ALLOW 0

/**
 * A search returns only ids that are not in the set.
 */
#define SIMSHEAF_FILTER_DENY 1

/**
 * As a map's number: the identity, with no bias, at the node's own dimension. Unsigned types hold it as all ones.
 */
#define SIMSHEAF_NO_MAP (-1)

/**
 * As an edge's scope: it is in none. Unsigned types hold it as all ones.
 */
#define SIMSHEAF_NO_SCOPE (-1)

/**
 * Hotspots are edges.
 */
#define SIMSHEAF_HOTSPOT_EDGES 0

/**
 * Hotspots are nodes.
 */
#define SIMSHEAF_HOTSPOT_NODES 1

/**
 * The lane of a token whose node's energy is under every threshold.
 */
#define SIMSHEAF_LANE_REFLEX 0

/**
 * It has reached the first.
 */
#define SIMSHEAF_LANE_RETRIEVAL 1

/**
 * It has reached the second.
 */
#define SIMSHEAF_LANE_HEAVY 2

/**
 * It has reached the third, or is NaN.
 */
#define SIMSHEAF_LANE_HUMAN 3

/**
 * The number of lanes.
 */
#define SIMSHEAF_LANE_COUNT 4

/**
 * As `step_size`: the library finds one with which no step can raise the energy.
 */
#define SIMSHEAF_SAFE_STEP (-1.0)

/**
 * The residual is within the tolerance.
 */
#define SIMSHEAF_SOLVE_CONVERGED 0

/**
 * It did not converge in `max_iterations`.
 */
#define SIMSHEAF_SOLVE_ITERATION_LIMIT 1

/**
 * It did not converge, and more iterations have stopped helping: f32 lacks the precision or the range for the problem.
 */
#define SIMSHEAF_SOLVE_STALLED 2

/**
 * It had not converged when the callback ended it.
 */
#define SIMSHEAF_SOLVE_CANCELLED 3

/**
 * The residual is over the tolerance, but no more than f32's rounding can explain. That is usual when the states given
 * were nearly the answer.
 */
#define SIMSHEAF_SOLVE_ROUNDING_LIMIT 4

/**
 * The most members that a group has.
 */
#define SIMSHEAF_MAX_MEMBERS 1024

/**
 * The most bytes in the name of a group's barrier or event, without its NUL.
 */
#define SIMSHEAF_MAX_NAME_BYTES 255

/**
 * As an index's `storage`: the accelerator's default.
 */
#define SIMSHEAF_STORAGE_AUTO 4294967295

/**
 * The accelerator's default; if that is AUTO too or does not suit the metric, the screen that does. Past dimension
 * 65,536 a metric that takes INT8 gets NONE.
 */
#define SIMSHEAF_SCREEN_AUTO 0

/**
 * No screen: every search is an exact scan. The least memory, and the slowest.
 */
#define SIMSHEAF_SCREEN_NONE 1

/**
 * An int8 copy of the rows, for dimensions up to 65,536. For cosine, dot, pearson, l2, sql2, angular and hellinger.
 */
#define SIMSHEAF_SCREEN_INT8 2

/**
 * A quick pass over the stored rows, in f32 or by counting bits, which needs no copy. For the other metrics.
 */
#define SIMSHEAF_SCREEN_DIRECT 3

/**
 * The rows are in the device's memory.
 */
#define SIMSHEAF_PLACEMENT_DEVICE 0

/**
 * The rows are in the host's memory, outside the accelerator's `memory_limit`, and the device has only their int8
 * screen. About four times as many f32 rows fit, and a GPU rescores across the bus. The screen must be INT8.
 */
#define SIMSHEAF_PLACEMENT_HOST 1

/**
 * `remove_ids` may repeat an id, or have one that the index does not hold.
 */
#define SIMSHEAF_CHANGE_IGNORE_MISSING 1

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
 * "cosine": q.x / (|q| |x|), in [-1, 1], and 0 with a zero vector. Larger is better.
 */
#define SIMSHEAF_METRIC_COSINE 0

/**
 * "dot": q.x. Larger is better.
 */
#define SIMSHEAF_METRIC_DOT 1

/**
 * "pearson": the cosine once each vector's mean is taken off it, and 0 with a constant vector. Larger is better.
 */
#define SIMSHEAF_METRIC_PEARSON 2

/**
 * "l2": |q - x|. For this and all that follow, smaller is better.
 */
#define SIMSHEAF_METRIC_L2 3

/**
 * "sql2": |q - x| squared.
 */
#define SIMSHEAF_METRIC_SQL2 4

/**
 * "l1": the sum of |q_i - x_i|.
 */
#define SIMSHEAF_METRIC_L1 5

/**
 * "chebyshev": the largest |q_i - x_i|.
 */
#define SIMSHEAF_METRIC_CHEBYSHEV 6

/**
 * "minkowski": the p-th root of the sum of |q_i - x_i|^p, where p is the `exponent` in the options.
 */
#define SIMSHEAF_METRIC_MINKOWSKI 7

/**
 * "angular": the angle in radians, in [0, pi]. A zero vector is at pi / 2 from all but another zero vector.
 */
#define SIMSHEAF_METRIC_ANGULAR 8

/**
 * "canberra": the sum of |q_i - x_i| / (|q_i| + |x_i|), with 0 / 0 as 0.
 */
#define SIMSHEAF_METRIC_CANBERRA 9

/**
 * "braycurtis": the sum of |q_i - x_i| over the sum of |q_i + x_i|, with 0 / 0 as 0.
 */
#define SIMSHEAF_METRIC_BRAYCURTIS 10

/**
 * "jensenshannon": the root of the Jensen-Shannon divergence, in nats. Each vector is first divided by its sum,
 * unless that is 0. No value may be negative.
 */
#define SIMSHEAF_METRIC_JENSENSHANNON 11

/**
 * "hellinger": |sqrt(q) - sqrt(x)| / sqrt(2). Vectors are taken as for "jensenshannon".
 */
#define SIMSHEAF_METRIC_HELLINGER 12

/**
 * "hamming": the share of places where the values differ.
 */
#define SIMSHEAF_METRIC_HAMMING 13

/**
 * "jaccard": of the places where either value is not 0, the share where only one is; 0 if there are none.
 */
#define SIMSHEAF_METRIC_JACCARD 14

/**
 * Leaves a value to the library: an accelerator's options from `cpu_threads` to `batch_queries`, and a resident
 * object's `blocks`. It is their default. Elsewhere it is an ordinary number.
 */
#define SIMSHEAF_DEFAULT 18446744073709551615ull

/**
 * As `allowed_backends`: every backend, those of later versions included.
 */
#define SIMSHEAF_ALL_BACKENDS 18446744073709551615ull

/**
 * As `device`: the backend's first, or the one that suits `power`.
 */
#define SIMSHEAF_ANY_DEVICE 4294967295

/**
 * The most speed: every hardware thread works, and a blocking call on a GPU spins while it waits.
 */
#define SIMSHEAF_POWER_HIGH 0

/**
 * Less power: half the threads by default, and a blocking call on a GPU sleeps while it waits. On wgpu,
 * `SIMSHEAF_ANY_DEVICE` takes an integrated GPU before a discrete one.
 */
#define SIMSHEAF_POWER_LOW 1

/**
 * The defaults.
 */
#define SIMSHEAF_PRESET_DEFAULT 0

/**
 * The defaults, with a pool of 1 GiB.
 */
#define SIMSHEAF_PRESET_PERFORMANCE 1

/**
 * The defaults, with a pool of 256 MiB and indexes that store their rows as F16.
 */
#define SIMSHEAF_PRESET_LOW_MEMORY 2

/**
 * As a call's `precision`: the accelerator's, if the metric has that, and otherwise FULL. As an accelerator's: FULL.
 */
#define SIMSHEAF_PRECISION_AUTO 0

/**
 * Dot products within 1e-5 of |q| |x|, cosine and Pearson within 1e-5, and distances within 1e-4 of their value
 * (angular, Hellinger and Jensen-Shannon: plus 1e-5).
 */
#define SIMSHEAF_PRECISION_FULL 1

/**
 * Matrix products take their values scaled and rounded to f16, which is faster on a GPU. Dot products are within 4e-3
 * of |q| |x|, cosine and Pearson within 4e-3, and l2 and sql2 within 2e-2 of their value. No other metric has it.
 */
#define SIMSHEAF_PRECISION_HALF 2

/**
 * One device of one backend. Buffers, indexes and graphs are made on it and keep it alive.
 */
typedef struct simsheaf_accelerator simsheaf_accelerator;

/**
 * Holds host threads until a set number of them have arrived, round after round.
 */
typedef struct simsheaf_barrier simsheaf_barrier;

/**
 * Memory on an accelerator's device.
 */
typedef struct simsheaf_buffer simsheaf_buffer;

/**
 * A flag with a timestamp, set by the host or by a stream. It stays signalled until it is reset or recorded again.
 */
typedef struct simsheaf_event simsheaf_event;

/**
 * Says when one launch has finished, and with what status. Once complete, it may be given to another launch.
 */
typedef struct simsheaf_fence simsheaf_fence;

/**
 * Hands out fences and reuses them. It belongs to no accelerator, and its fences serve launches on any.
 */
typedef struct simsheaf_fence_pool simsheaf_fence_pool;

/**
 * A set of ids for a search's options. It never changes, and serves any index on any accelerator.
 */
typedef struct simsheaf_filter simsheaf_filter;

/**
 * A sheaf on a graph, kept on an accelerator.
 */
typedef struct simsheaf_graph simsheaf_graph;

/**
 * Several accelerators, of any mix of backends. It keeps them alive.
 */
typedef struct simsheaf_group simsheaf_group;

/**
 * Rows of one dimension on an accelerator or sharded over a group, searched by one metric.
 */
typedef struct simsheaf_index simsheaf_index;

/**
 * Host memory that a GPU copies to and from directly. Use its address wherever host memory is taken.
 */
typedef struct simsheaf_pinned simsheaf_pinned;

/**
 * Takes small tasks from any number of threads. On CUDA a kernel stays on the device and reads them from a ring, so a
 * task needs no launch. A worker thread runs those that are too large for it, and on other backends all of them.
 */
typedef struct simsheaf_resident simsheaf_resident;

/**
 * A count of permits. Requests are served in the order they came, so small ones cannot starve a large one.
 */
typedef struct simsheaf_semaphore simsheaf_semaphore;

/**
 * An in-order queue of work on one accelerator. Name it in a `simsheaf_launch` to queue a call.
 */
typedef struct simsheaf_stream simsheaf_stream;

/**
 * Threads, each pinned to one member of a group, that run jobs.
 */
typedef struct simsheaf_workers simsheaf_workers;

/**
 * What every fallible function returns: `SIMSHEAF_OK` or a `SIMSHEAF_ERROR_*`. The numbers never change.
 */
typedef int32_t simsheaf_status;

/**
 * What an accelerator has done since it was made or last reset, and its use of device memory.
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
  /**
   * Calls with a launch that have succeeded, other than transfers: searches, evaluations, changes and the like.
   */
  uint64_t compute_count;
  /**
   * Their time, the moving of their host arrays included: by the device's clock if queued, else by the host's.
   */
  uint64_t compute_ns;
  /**
   * Uploads, downloads and copies of buffers that have succeeded.
   */
  uint64_t transfer_count;
  /**
   * Their time, measured in the same way.
   */
  uint64_t transfer_ns;
  /**
   * Bytes copied from the host to the device, by any call. Bytes count when a copy is started.
   */
  uint64_t bytes_uploaded;
  /**
   * Bytes copied from the device to the host, by any call.
   */
  uint64_t bytes_downloaded;
  /**
   * Bytes copied between buffers without passing through the host.
   */
  uint64_t bytes_copied;
} simsheaf_accelerator_stats;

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
   * The device's number within the backend. Default `SIMSHEAF_ANY_DEVICE`.
   */
  uint32_t device;
  /**
   * The backends that may be taken: `SIMSHEAF_BACKEND_*` values joined with `|`. Default `SIMSHEAF_ALL_BACKENDS`.
   * Other bits are for the backends of later versions, so `SIMSHEAF_ALL_BACKENDS & ~SIMSHEAF_BACKEND_CUDA` is valid.
   */
  uint64_t allowed_backends;
  /**
   * The host threads that do this accelerator's work, 1 to 1024: all of it on the CPU, the copying of large
   * host arrays on a GPU, and on wgpu the exact scoring too. Default: one for each hardware thread on the CPU, and
   * at most 8 for a GPU.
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
  /**
   * The most blocking calls that run at once, each on a stream from a pool; more wait their turn. Default 64.
   */
  uint64_t stream_count;
  /**
   * The most queries that a search works on at once. Fewer take less scratch. Default: as many as suit the device.
   */
  uint64_t batch_queries;
  /**
   * How long a blocking call may take before it returns `SIMSHEAF_ERROR_TIMEOUT`, which it does as soon as the kernel
   * or copy then running has ended. Default `SIMSHEAF_FOREVER`.
   */
  uint64_t timeout_ns;
  /**
   * 1, the default, to use tensor cores if the device has them; 0 to leave them alone. A search gives the same
   * bits either way, and all pairs keeps its bounds.
   */
  uint32_t tensor_cores;
  /**
   * A `SIMSHEAF_POWER_*`. Default HIGH.
   */
  uint32_t power;
  /**
   * The `SIMSHEAF_DTYPE_*` that indexes store their rows in unless they say otherwise: F32, the default, F16 or
   * BF16. The types that take only whole numbers are asked for in an index's own options.
   */
  uint32_t storage;
  /**
   * The `SIMSHEAF_SCREEN_*`, or precision of the first pass, that indexes take unless they say otherwise or it does
   * not suit their metric. Default AUTO.
   */
  uint32_t screen;
  /**
   * The `SIMSHEAF_PRECISION_*` of `simsheaf_similarity` unless a call says otherwise. Default AUTO. HALF applies to the
   * metrics that have it. Searches are exact under any.
   */
  uint32_t precision;
  /**
   * No flags are defined: 0.
   */
  uint32_t flags;
} simsheaf_accelerator_options;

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
   * Its multiprocessors, or the hardware threads that this process may use. 0 on wgpu, which does not tell.
   */
  uint64_t compute_units;
  /**
   * Its total memory in bytes. On the CPU, Metal and DX12, the host's, or its control group's limit if less.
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
 * How threads are spread over a group's members.
 */
typedef struct simsheaf_affinity_stats {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The threads that are pinned, workers included.
   */
  uint64_t threads;
  /**
   * The threads on the member that has the fewest.
   */
  uint64_t fewest;
  /**
   * The threads on the member that has the most.
   */
  uint64_t most;
  /**
   * `fewest / most`: 1 when all members have the same number, even none, and 0 when some have none and others do.
   */
  double balance;
} simsheaf_affinity_stats;

/**
 * A row-major matrix, as an input or an output, on the host or the device. It needs no alignment.
 *
 * Where a function asks for "n values", any shape of n elements will do, read row by row; "integers" are I32, I64,
 * U32 or U64. "Vectors" are F32, F16, BF16, I8, U8, BITS, or F64, which is rounded to F32 before anything else. An
 * output may not overlap another array of the same call.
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
   * The stream to queue the work on, or NULL to run it now. Host and CUDA memory that a queued call names must
   * stay valid, and its inputs unchanged, until it has finished; the structs themselves are copied.
   */
  struct simsheaf_stream *stream;
  /**
   * A fence to complete with the work's status, or NULL. A call that itself returns an error leaves it as it was.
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
 * How a fence pool behaves.
 */
typedef struct simsheaf_fence_pool_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The most released fences to keep for reuse: 256 by default. It does not limit how many may be out.
   */
  uint64_t max_idle;
} simsheaf_fence_pool_options;

/**
 * A fence pool's option and counts.
 */
typedef struct simsheaf_fence_pool_info {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The most fences that it keeps idle.
   */
  uint64_t max_idle;
  /**
   * Fences that are ready to be handed out again.
   */
  uint64_t idle;
  /**
   * Fences that are acquired, or were released and are still pending.
   */
  uint64_t out;
  /**
   * Acquisitions that made a new fence.
   */
  uint64_t created;
  /**
   * Acquisitions that took an idle one.
   */
  uint64_t reused;
} simsheaf_fence_pool_info;

/**
 * How an index or a graph is saved. There is nothing to choose in this release.
 */
typedef struct simsheaf_save_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * No flags are defined: 0.
   */
  uint64_t flags;
} simsheaf_save_options;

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
 * A whole graph, or what is appended to one, in flat arrays. Self-loops, parallel edges and no edges at all are valid.
 *
 * An edge from u to v with weight w has the energy w |source_map(x_u) - target_map(x_v)|^2.
 */
typedef struct simsheaf_graph_desc {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The states, f32: nodes x dim, or with `node_dims` every node's values one after another. It may be NULL
   * in an append, for no new nodes.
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
   * The same for each edge's target, or NULL.
   */
  const struct simsheaf_array *target_maps;
  /**
   * One integer for each edge: its scope, a label from 0 up that energies can be summed by, or `SIMSHEAF_NO_SCOPE`.
   * NULL if none has one.
   */
  const struct simsheaf_array *scopes;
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
   * The number of edges, the removed ones included: one more than the highest index.
   */
  uint64_t edge_count;
  /**
   * How many of those have been removed.
   */
  uint64_t removed_edge_count;
  /**
   * The number of maps.
   */
  uint64_t map_count;
  /**
   * One more than the highest scope that an edge has had, or 0.
   */
  uint64_t scope_count;
  /**
   * The sum of the nodes' dimensions.
   */
  uint64_t state_count;
  /**
   * The sum of the edges' dimensions, the removed ones included.
   */
  uint64_t residual_count;
  /**
   * The device memory that it holds, in bytes.
   */
  uint64_t memory_bytes;
  /**
   * 1 if it is incremental, and otherwise 0.
   */
  uint64_t incremental;
  /**
   * The number of edges whose energies the last change brought up to date. 0 unless it is incremental.
   */
  uint64_t refreshed_edge_count;
  /**
   * The dimension that every node has, or 0 if they differ or there are none.
   */
  uint64_t node_dim;
} simsheaf_graph_info;

/**
 * How a graph is made or loaded. There is nothing to choose in this release.
 */
typedef struct simsheaf_graph_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * No flags are defined: 0.
   */
  uint64_t flags;
} simsheaf_graph_options;

/**
 * What counts as a hotspot.
 */
typedef struct simsheaf_hotspot_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * A `SIMSHEAF_HOTSPOT_*`. Default EDGES.
   */
  uint32_t subject;
  /**
   * Only an energy that is over this, or NaN, counts. Default minus infinity, so that all do.
   */
  float threshold;
} simsheaf_hotspot_options;

/**
 * How attention is spread.
 */
typedef struct simsheaf_attention_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * How sharply it favours edges of low energy: finite and not negative. At 0 it is even. Default 1.
   */
  float beta;
  /**
   * No flags are defined: 0.
   */
  uint32_t flags;
} simsheaf_attention_options;

/**
 * Where the lanes begin.
 */
typedef struct simsheaf_routing_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The least node energy of lanes 1, 2 and 3. None may be NaN, or less than the one before. Default 0.01, 0.1, 1.
   */
  float thresholds[3];
  /**
   * No flags are defined: 0.
   */
  uint32_t flags;
} simsheaf_routing_options;

/**
 * How an evaluation went.
 */
typedef struct simsheaf_graph_report {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * Its time in nanoseconds, as `simsheaf_fence_get_device_time` would give it.
   */
  uint64_t time_ns;
  /**
   * The number of edges whose residuals it computed. 0 if an incremental graph had all that was asked for.
   */
  uint64_t evaluated_edge_count;
  /**
   * The `SIMSHEAF_BACKEND_*` that ran it.
   */
  uint32_t backend;
  /**
   * The number of the device, within that backend.
   */
  uint32_t device;
} simsheaf_graph_report;

/**
 * What one evaluation writes. Each output is optional, and each array may be on the host or the device.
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
   * One f32 for each edge, by its index: its energy. A removed edge has -0.
   */
  const struct simsheaf_array *edge_energies;
  /**
   * One f32 for each edge: the squared norm of its residual, with no weight. A removed edge has -0.
   */
  const struct simsheaf_array *squared_norms;
  /**
   * f32, `residual_count` in all: each edge's residual, one after another. A removed edge's is zeros.
   */
  const struct simsheaf_array *residuals;
  /**
   * One i64 or u64 for each edge, and one more: where its residual starts in `residuals`, and then their end.
   */
  const struct simsheaf_array *residual_offsets;
  /**
   * One f32 for each node: the sum of the energies of the edges that touch it, a self-loop once.
   */
  const struct simsheaf_array *node_energies;
  /**
   * One f64 for each scope: the sum of its edges' energies. The three outputs by scope have one length, which may be
   * more than `scope_count`.
   */
  const struct simsheaf_array *scope_energies;
  /**
   * One i64 or u64 for each scope: the number of its edges.
   */
  const struct simsheaf_array *scope_counts;
  /**
   * One i64 for each scope: its edge of most energy, ranked as hotspots are, or -1 if it has none.
   */
  const struct simsheaf_array *scope_worst_edges;
  /**
   * f32, laid out like the states: the derivative of the total by each.
   */
  const struct simsheaf_array *gradient;
  /**
   * Filled when the work has succeeded, before its fence completes. Ready it with its `_init` function first. For a
   * queued call it must stay valid until then.
   */
  struct simsheaf_graph_report *report;
} simsheaf_graph_outputs;

/**
 * How to diffuse.
 */
typedef struct simsheaf_diffusion_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * Integers: the nodes whose states do not move. NULL for none.
   */
  const struct simsheaf_array *fixed_nodes;
  /**
   * The number of steps. Default 1.
   */
  uint64_t steps;
  /**
   * Each step subtracts this times half the gradient. Finite and not negative, or the default, `SIMSHEAF_SAFE_STEP`.
   */
  float step_size;
  /**
   * No flags are defined: 0.
   */
  uint32_t flags;
} simsheaf_diffusion_options;

/**
 * How a diffusion went.
 */
typedef struct simsheaf_diffusion_report {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The size that the steps had.
   */
  float step_size;
  /**
   * Zero.
   */
  uint32_t reserved;
} simsheaf_diffusion_report;

/**
 * Hears of a solve's progress every few iterations, with an estimate of the residual. It returns 0 to go on, and
 * anything else to cancel. It runs on the calling thread under no lock, so it may use the library, this graph included.
 */
typedef int32_t (*simsheaf_progress_callback)(uint64_t iterations, double residual, void *user_data);

/**
 * How to solve.
 */
typedef struct simsheaf_solver_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * Integers: the nodes whose states do not move. NULL for none.
   */
  const struct simsheaf_array *fixed_nodes;
  /**
   * The most iterations. Default 10,000.
   */
  uint64_t max_iterations;
  /**
   * The residual to reach, from 0 to 1. Default 1e-6.
   */
  double tolerance;
  /**
   * The callback, or NULL.
   */
  simsheaf_progress_callback progress;
  /**
   * What the callback is given.
   */
  void *user_data;
} simsheaf_solver_options;

/**
 * How a solve ended.
 */
typedef struct simsheaf_solver_report {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * A `SIMSHEAF_SOLVE_*`.
   */
  uint32_t outcome;
  /**
   * Zero.
   */
  uint32_t reserved;
  /**
   * The iterations made.
   */
  uint64_t iterations;
  /**
   * The norm of the result's gradient at the free nodes, over that of the states given. Both are preconditioned.
   * It can be over 1 if the solve did not converge, as it is the energy that falls at each iteration.
   */
  double residual;
  /**
   * The total of the states given.
   */
  double initial_energy;
  /**
   * The total of the result.
   */
  double energy;
} simsheaf_solver_report;

/**
 * What a group has done since it was made or its statistics were reset.
 */
typedef struct simsheaf_group_stats {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * Waits begun at its barriers, however they ended. An object counts only while it has its name.
   */
  uint64_t barrier_waits;
  /**
   * Waits begun by host threads for its events.
   */
  uint64_t event_waits;
  /**
   * The times that the host or a stream has signalled its events.
   */
  uint64_t event_signals;
  /**
   * Transfers that have finished and succeeded.
   */
  uint64_t transfer_count;
  /**
   * Their bytes.
   */
  uint64_t transfer_bytes;
  /**
   * The sum of their times, in nanoseconds.
   */
  uint64_t transfer_ns;
  /**
   * Their bandwidth: those bytes over that time, or 0 if there is no time.
   */
  double bytes_per_second;
} simsheaf_group_stats;

/**
 * How an index stores and scores its rows. A search is exact over the stored values, so neither `screen` nor
 * `placement` changes a result.
 */
typedef struct simsheaf_index_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The `SIMSHEAF_DTYPE_*` that rows are stored in: F32; F16 or BF16, which round each value to nearest even; I8 or
   * U8, which take whole numbers; or BITS, which takes 0 and 1. Default `SIMSHEAF_STORAGE_AUTO`.
   */
  uint32_t storage;
  /**
   * A `SIMSHEAF_SCREEN_*`. Default AUTO.
   */
  uint32_t screen;
  /**
   * Minkowski's exponent: 1 to 1024, or infinity. Default 2, which any other metric must keep.
   */
  double exponent;
  /**
   * A `SIMSHEAF_PLACEMENT_*`. Default DEVICE.
   */
  uint32_t placement;
  /**
   * No flags are defined: 0.
   */
  uint32_t flags;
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
   * The number of rows, not counting removed ones.
   */
  uint64_t count;
  /**
   * The device memory that its current version holds, in bytes. What is kept for filters is not counted.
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
  /**
   * The `SIMSHEAF_DTYPE_*` that its rows are stored in.
   */
  uint32_t storage;
  /**
   * Its `SIMSHEAF_PLACEMENT_*`.
   */
  uint32_t placement;
  /**
   * The `exponent` of its options.
   */
  double exponent;
  /**
   * Rows that have been removed or replaced, and still take memory.
   */
  uint64_t removed_count;
  /**
   * The count that adds can reach before any rows have to move.
   */
  uint64_t capacity;
  /**
   * The next automatic id.
   */
  uint64_t next_id;
  /**
   * How many calls have added, updated or removed rows. A loaded index counts on from the saved one's.
   */
  uint64_t version;
  /**
   * The host memory that its rows take in the HOST placement, in bytes. Otherwise 0.
   */
  uint64_t host_bytes;
} simsheaf_index_info;

/**
 * Changes that are made together: the removals, then the updates, then the adds. Any part may be NULL, as by default.
 *
 * An id may be both removed and added. With `SIMSHEAF_CHANGE_IGNORE_MISSING` that stores its row whether or not the
 * index held one.
 */
typedef struct simsheaf_index_changes {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * `SIMSHEAF_CHANGE_*` bits. Default 0.
   */
  uint64_t flags;
  /**
   * The `ids` of `simsheaf_index_remove`.
   */
  const struct simsheaf_array *remove_ids;
  /**
   * The `rows` of `simsheaf_index_update`.
   */
  const struct simsheaf_array *update_rows;
  /**
   * Their `ids`, none of which is in `remove_ids`.
   */
  const struct simsheaf_array *update_ids;
  /**
   * The `rows` of `simsheaf_index_add`.
   */
  const struct simsheaf_array *add_rows;
  /**
   * Their `ids`, or NULL for automatic ones.
   */
  const struct simsheaf_array *add_ids;
} simsheaf_index_changes;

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
  /**
   * Which ids the search may return, or NULL, as by default, for all. A filter's first searches of an index, and its
   * first after a change, prepare it and wait for that, even on a stream.
   */
  const struct simsheaf_filter *filter;
  /**
   * An I64 for each query, or NULL, as by default. The query does not get the row with that id, as when each row of a
   * neighbour graph is to leave itself out. An id that the index does not hold, such as -1, leaves out nothing.
   */
  const struct simsheaf_array *exclude_ids;
} simsheaf_search_options;

/**
 * Receives one log line, valid during the call. It may run on any thread, on several at once, and never under a lock.
 */
typedef void (*simsheaf_log_callback)(uint32_t level, const char *message, void *user_data);

/**
 * The kernel's grid, and when it leaves the device. The next task starts it again. The worker comes and goes alike.
 */
typedef struct simsheaf_resident_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The kernel's blocks. More than can be on the device at once is `SIMSHEAF_ERROR_LIMIT`. Default
   * `SIMSHEAF_DEFAULT`: one on each of half the multiprocessors. A backend with no kernel takes only the default.
   */
  uint64_t blocks;
  /**
   * The threads in a block: a multiple of 32, up to 512. Default 256, which a backend with no kernel must keep.
   */
  uint64_t threads;
  /**
   * It leaves after this many tasks, at least 1. Default 1,000.
   */
  uint64_t task_limit;
  /**
   * It leaves when it has had no task for this long. Default 100 ms.
   */
  uint64_t idle_timeout_ns;
  /**
   * It leaves, between tasks, when it has run for this long: at most 10 s. Once the whole grid is on the device, this
   * and one task bound how long it holds up a host's own device synchronisation. Default 250 ms.
   */
  uint64_t run_timeout_ns;
  /**
   * The most tasks in flight, 1 to 4,096. On CUDA each takes 65 KiB of pinned host memory. Default 64.
   */
  uint64_t ring_size;
} simsheaf_resident_options;

/**
 * A resident object's launch configuration, and its state.
 */
typedef struct simsheaf_resident_info {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * The kernel's blocks, or 0 if there is no kernel.
   */
  uint64_t blocks;
  /**
   * The threads in a block, or 0 if there is no kernel.
   */
  uint64_t threads;
  /**
   * As in its options.
   */
  uint64_t task_limit;
  /**
   * As in its options.
   */
  uint64_t idle_timeout_ns;
  /**
   * As in its options.
   */
  uint64_t run_timeout_ns;
  /**
   * As in its options.
   */
  uint64_t ring_size;
  /**
   * 1 if it has a kernel that stays on a device; 0 if the worker runs every task.
   */
  uint32_t on_device;
  /**
   * 1 if the kernel or the worker is running now, and otherwise 0.
   */
  uint32_t running;
} simsheaf_resident_info;

/**
 * What a resident object has done since it was made.
 */
typedef struct simsheaf_resident_stats {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * Tasks that have entered the ring: the sum of `kernel_tasks` and `worker_tasks`.
   */
  uint64_t submitted;
  /**
   * Tasks that have left it again, with any status. The rest are in flight.
   */
  uint64_t completed;
  /**
   * Tasks given to the resident kernel.
   */
  uint64_t kernel_tasks;
  /**
   * Tasks given to the worker, which takes the ordinary launched path.
   */
  uint64_t worker_tasks;
  /**
   * Launches of the resident kernel.
   */
  uint64_t kernel_starts;
  /**
   * Starts of the worker.
   */
  uint64_t worker_starts;
  /**
   * Submissions that found the ring full.
   */
  uint64_t ring_waits;
} simsheaf_resident_stats;

/**
 * How one matrix of scores is computed.
 */
typedef struct simsheaf_similarity_options {
  /**
   * The size of this struct in bytes.
   */
  uint64_t struct_size;
  /**
   * Minkowski's exponent: 1 to 1024, or infinity. Default 2, which any other metric must keep.
   */
  double exponent;
  /**
   * A `SIMSHEAF_PRECISION_*`. Default AUTO.
   */
  uint32_t precision;
  /**
   * No flags are defined: 0.
   */
  uint32_t flags;
} simsheaf_similarity_options;

/**
 * A job. It runs on a thread pinned to `member`, under no lock, and may call any function of the library.
 *
 * It returns `SIMSHEAF_OK`, or fails with a `SIMSHEAF_ERROR_*` or a negative number of its own, other than `INT32_MIN`.
 * It may then write a message, with a NUL, in the `capacity` bytes at `message`. If it writes none, the message is that
 * of its last failed call. It must return: no exception, `longjmp` or exit of the thread may leave it.
 */
typedef simsheaf_status (*simsheaf_job)(uint64_t member, void *user_data, char *message, uint64_t capacity);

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

/**
 * The results do not fit in the space given for them. The call says how much they need.
 */
#define SIMSHEAF_ERROR_TOO_SMALL 12

/**
 * The system refused to open, read, write or rename a file. The message has its reason.
 */
#define SIMSHEAF_ERROR_IO 13

/**
 * A file ends before all that its header describes.
 */
#define SIMSHEAF_ERROR_FILE_TRUNCATED 14

/**
 * A file has been altered: a checksum differs, or its contents are not valid.
 */
#define SIMSHEAF_ERROR_FILE_CORRUPT 15

/**
 * A file has a format version newer than this release reads.
 */
#define SIMSHEAF_ERROR_FILE_VERSION 16

/**
 * A file is not one of simsheaf's, or holds a graph where an index was asked for, or the reverse.
 */
#define SIMSHEAF_ERROR_FILE_KIND 17

/**
 * The index does not hold an id that was given, or the group has no object of that name.
 */
#define SIMSHEAF_ERROR_NOT_FOUND 18

/**
 * The index already holds an id that was to be added, or the group already has an object of that name.
 */
#define SIMSHEAF_ERROR_ALREADY_EXISTS 19

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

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
simsheaf_status simsheaf_accelerator_get_device_info(const struct simsheaf_accelerator *accelerator,
                                                     struct simsheaf_device_info *info);

/**
 * Reads back the options in effect. AUTO and the defaults are resolved, but for `screen` and `batch_queries`, which
 * depend on the index. Ready `options` with its `_init` function first.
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
 * Sets the counts, times and bytes to zero, and the peak to the memory now in use.
 */
simsheaf_status simsheaf_accelerator_reset_stats(struct simsheaf_accelerator *accelerator);

/**
 * Waits up to `timeout_ns` for the calls queued so far on all of its streams. Then reports, once, a failure that had
 * no fence.
 */
simsheaf_status simsheaf_accelerator_synchronize(struct simsheaf_accelerator *accelerator, uint64_t timeout_ns);

/**
 * Loads every kernel now, so that no later call blocks to do it. wgpu has one for each metric and type, and loads the
 * common ones: those that search and score f32 rows by cosine, dot, L2 and squared L2, and that sum a graph's energy.
 */
simsheaf_status simsheaf_accelerator_warm_up(struct simsheaf_accelerator *accelerator);

/**
 * Gives idle memory back to the device until the pool keeps no more than `keep_bytes`.
 */
simsheaf_status simsheaf_accelerator_trim(struct simsheaf_accelerator *accelerator, uint64_t keep_bytes);

/**
 * Readies `stats`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_affinity_stats_init(struct simsheaf_affinity_stats *stats, uint64_t size);

/**
 * The number by which `simsheaf_group_get_threads` knows the calling thread. It is never 0, and never reused.
 */
uint64_t simsheaf_thread_id(void);

/**
 * Pins the calling thread to `member`, in place of any pin that it has in this group, until it unpins or exits.
 *
 * `SIMSHEAF_ANY_MEMBER` takes the member with the fewest other threads, choosing and pinning in one step. Among equals
 * the thread stays where it is, or else takes the first. Unless `chosen` is NULL, `*chosen` gets the member.
 */
simsheaf_status simsheaf_group_pin(struct simsheaf_group *group, uint64_t member, uint64_t *chosen);

/**
 * Removes the calling thread's pin, if it has one.
 */
simsheaf_status simsheaf_group_unpin(struct simsheaf_group *group);

/**
 * Opens a scope: as `simsheaf_group_pin`, until the thread calls `simsheaf_group_pop_pin`. Scopes nest.
 */
simsheaf_status simsheaf_group_push_pin(struct simsheaf_group *group, uint64_t member, uint64_t *chosen);

/**
 * Closes the calling thread's innermost scope, and restores the pin that it had before, or none.
 */
simsheaf_status simsheaf_group_pop_pin(struct simsheaf_group *group);

/**
 * Removes every thread's pin, and those that open scopes would restore. A pool's workers stay on their own members.
 */
simsheaf_status simsheaf_group_clear_pins(struct simsheaf_group *group);

/**
 * Reads the member that the calling thread is pinned to, or `SIMSHEAF_NO_MEMBER`.
 */
simsheaf_status simsheaf_group_get_pin(const struct simsheaf_group *group, uint64_t *member);

/**
 * Gives a new handle, for the caller to destroy, to the calling thread's member: member 0 if it is not pinned.
 */
simsheaf_status simsheaf_group_get_accelerator(const struct simsheaf_group *group,
                                               struct simsheaf_accelerator **accelerator);

/**
 * Sets `*count` to the number of threads pinned to `member`, and writes the lowest `capacity` of their ids, in order.
 *
 * `ids` may be NULL if `capacity` is 0.
 */
simsheaf_status simsheaf_group_get_threads(const struct simsheaf_group *group,
                                           uint64_t member,
                                           uint64_t *ids,
                                           uint64_t capacity,
                                           uint64_t *count);

/**
 * Reads how the threads are spread. Ready `stats` with its `_init` function first.
 */
simsheaf_status simsheaf_group_get_affinity_stats(const struct simsheaf_group *group,
                                                  struct simsheaf_affinity_stats *stats);

/**
 * Describes the pins for a person to read: a line for each member, then one with the total and the balance.
 *
 * Writes as much as fits in the `capacity` bytes at `text`, with a NUL. Unless `length` is NULL, `*length` gets the
 * whole text's length without the NUL. `text` may be NULL if `capacity` is 0.
 */
simsheaf_status simsheaf_group_get_affinity_summary(const struct simsheaf_group *group,
                                                    char *text,
                                                    uint64_t capacity,
                                                    uint64_t *length);

/**
 * Fills `array`, of `size` bytes, with the defaults: an empty, packed f32 array on the host.
 */
simsheaf_status simsheaf_array_init(struct simsheaf_array *array, uint64_t size);

/**
 * Makes a barrier for `parties` threads, at least 1.
 */
simsheaf_status simsheaf_barrier_create(uint64_t parties, struct simsheaf_barrier **barrier);

/**
 * Ends the handle. A wait that has begun goes on until its round is complete or its timeout passes.
 */
simsheaf_status simsheaf_barrier_destroy(struct simsheaf_barrier *barrier);

/**
 * Arrives, and waits up to `timeout_ns` for the other parties.
 *
 * `last`, unless NULL, gets 1 in the one thread that completed the round and 0 in the others. A wait that runs out
 * withdraws its arrival, so the round still needs every party.
 */
simsheaf_status simsheaf_barrier_wait(struct simsheaf_barrier *barrier, uint64_t timeout_ns, uint32_t *last);

/**
 * Reads the number of parties that complete a round.
 */
simsheaf_status simsheaf_barrier_get_parties(const struct simsheaf_barrier *barrier, uint64_t *parties);

/**
 * Reads the number of parties that are waiting for the current round.
 */
simsheaf_status simsheaf_barrier_get_waiting(const struct simsheaf_barrier *barrier, uint64_t *waiting);

/**
 * Allocates `bytes` of device memory, filled with zeros.
 */
simsheaf_status simsheaf_buffer_create(struct simsheaf_accelerator *accelerator,
                                       uint64_t bytes,
                                       struct simsheaf_buffer **buffer);

/**
 * Ends the handle. The memory is released once no running or queued call uses it.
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
 * Describes the memory of a DLPack `tensor` as an array for work on `accelerator`. Ready `array` with its `_init`
 * function first. The tensor stays the caller's, and must outlive the array's use.
 *
 * `form` is a `SIMSHEAF_DLPACK_*`. `access` is a `SIMSHEAF_ACCESS_*`: give READ_WRITE for an output.
 *
 * The last dimension gives the columns and the others the rows; lanes count as a last dimension. So one dimension is
 * one row, but if its values are spaced apart it is one column. Bool is read as U8. A type that has no
 * `SIMSHEAF_DTYPE_*`, or a layout that one row stride cannot describe, is `SIMSHEAF_ERROR_UNSUPPORTED`.
 */
simsheaf_status simsheaf_array_from_dlpack(const struct simsheaf_accelerator *accelerator,
                                           const void *tensor,
                                           uint32_t form,
                                           uint32_t access,
                                           struct simsheaf_array *array);

/**
 * Makes a buffer of the memory of a DLPack `tensor`, from its first value to its last. Unless `array` is NULL, it is
 * filled with the tensor's place in that buffer. The rest is as for `simsheaf_array_from_dlpack`.
 *
 * The memory must be the accelerator's own kind: the host's for the CPU, device or managed memory for CUDA. It does
 * not count against the memory limit. With `SIMSHEAF_ACCESS_READ`, calls that would write to the buffer are refused.
 *
 * On success the buffer owns the tensor. It calls the deleter, on any thread, once its handle has ended and no call
 * uses it; a PLAIN tensor's memory must last that long. On failure the tensor is still the caller's to delete.
 */
simsheaf_status simsheaf_buffer_from_dlpack(struct simsheaf_accelerator *accelerator,
                                            void *tensor,
                                            uint32_t form,
                                            uint32_t access,
                                            struct simsheaf_buffer **buffer,
                                            struct simsheaf_array *array);

/**
 * Makes a DLPack tensor, rows x cols, of the memory of `array`, which is the host's or `accelerator`'s. Its receiver
 * calls its deleter, once. It keeps a buffer's memory alive until then; other memory stays the caller's.
 *
 * `form` is `SIMSHEAF_DLPACK_VERSIONED` or `_LEGACY`, and `access` a `SIMSHEAF_ACCESS_*`. The array must be aligned to
 * its elements. BITS go out as their bytes. Memory on wgpu cannot be shared. It does not wait for queued work.
 */
simsheaf_status simsheaf_array_to_dlpack(const struct simsheaf_accelerator *accelerator,
                                         const struct simsheaf_array *array,
                                         uint32_t form,
                                         uint32_t access,
                                         void **tensor);

/**
 * As `simsheaf_array_to_dlpack`, for a whole buffer, as one dimension of `uint8_t`.
 */
simsheaf_status simsheaf_buffer_to_dlpack(struct simsheaf_buffer *buffer,
                                          uint32_t form,
                                          uint32_t access,
                                          void **tensor);

/**
 * Makes an event that is not signalled. It belongs to no accelerator.
 */
simsheaf_status simsheaf_event_create(struct simsheaf_event **event);

/**
 * Ends the handle. A wait that has begun goes on until the event is signalled or its timeout passes.
 */
simsheaf_status simsheaf_event_destroy(struct simsheaf_event *event);

/**
 * Signals the event now, with a new timestamp. Every thread that is waiting returns, even if a reset follows at once.
 */
simsheaf_status simsheaf_event_signal(struct simsheaf_event *event);

/**
 * Makes the event unsignalled. A pending recording will not signal it, but still ends the waits that began under it.
 */
simsheaf_status simsheaf_event_reset(struct simsheaf_event *event);

/**
 * Sets `signalled` to 1 or 0, without waiting. If the event's recording failed, sets it to 0 and returns that failure.
 */
simsheaf_status simsheaf_event_poll(const struct simsheaf_event *event, uint32_t *signalled);

/**
 * Waits up to `timeout_ns` for the event to be signalled. If its recording fails, returns that failure.
 */
simsheaf_status simsheaf_event_wait(const struct simsheaf_event *event, uint64_t timeout_ns);

/**
 * Reads the number of host threads that are waiting for the event.
 */
simsheaf_status simsheaf_event_get_waiting(const struct simsheaf_event *event, uint64_t *waiting);

/**
 * Reads when a signalled event was signalled, in nanoseconds on a monotonic clock that all the process's events share.
 */
simsheaf_status simsheaf_event_get_timestamp(const struct simsheaf_event *event, uint64_t *timestamp_ns);

/**
 * Reads the nanoseconds from `start` to `end`, both signalled. The time is negative if `end` came first.
 *
 * It is the device's own measure where one device can time both, and otherwise the difference of their timestamps.
 */
simsheaf_status simsheaf_event_get_elapsed(const struct simsheaf_event *start,
                                           const struct simsheaf_event *end,
                                           int64_t *elapsed_ns);

/**
 * Ends the handle without naming its pool, which may have been destroyed. The fence goes back once nothing uses it.
 */
simsheaf_status simsheaf_fence_destroy(struct simsheaf_fence *fence);

/**
 * Reads the fence's id: not 0, shared with no other fence in the process, and kept when the pool reuses the fence.
 */
simsheaf_status simsheaf_fence_get_id(const struct simsheaf_fence *fence, uint64_t *id);

/**
 * Sets `complete` to 1 if the launch has finished, well or badly, and otherwise to 0.
 *
 * Here and in every wait, a fence that was never given to a launch is an error.
 */
simsheaf_status simsheaf_fence_poll(const struct simsheaf_fence *fence, uint32_t *complete);

/**
 * Waits up to `timeout_ns` for the launch to finish, and returns the launch's own status and message.
 */
simsheaf_status simsheaf_fence_wait(const struct simsheaf_fence *fence, uint64_t timeout_ns);

/**
 * Waits up to `timeout_ns` for one of `count` fences, at least 1, and returns that launch's status and message.
 *
 * `which` gets its place in `fences`, the lowest if several are complete. It gets `count` if the wait itself failed
 * or ran out.
 */
simsheaf_status simsheaf_fence_wait_any(struct simsheaf_fence *const *fences,
                                        uint64_t count,
                                        uint64_t timeout_ns,
                                        uint64_t *which);

/**
 * Waits up to `timeout_ns` for all of `count` fences, even if some fail, and returns the first failure in the list.
 */
simsheaf_status simsheaf_fence_wait_all(struct simsheaf_fence *const *fences, uint64_t count, uint64_t timeout_ns);

/**
 * Reads the status of a complete fence's launch.
 */
simsheaf_status simsheaf_fence_get_status(const struct simsheaf_fence *fence, simsheaf_status *status);

/**
 * Copies the message of a complete fence's launch, or "" if it succeeded, cut to fit `capacity` bytes.
 *
 * `length`, unless NULL, gets the whole text's length without the NUL. `text` may be NULL if `capacity` is 0.
 */
simsheaf_status simsheaf_fence_get_message(const struct simsheaf_fence *fence,
                                           char *text,
                                           uint64_t capacity,
                                           uint64_t *length);

/**
 * Reads how long a complete fence's launch ran on its device, in nanoseconds, without its time in the queue. For a
 * call that blocked it is the whole call's time by the host's clock, with any staging and compiling.
 */
simsheaf_status simsheaf_fence_get_device_time(const struct simsheaf_fence *fence, uint64_t *time_ns);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_fence_pool_options_init(struct simsheaf_fence_pool_options *options, uint64_t size);

/**
 * Readies `info`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_fence_pool_info_init(struct simsheaf_fence_pool_info *info, uint64_t size);

/**
 * Makes an empty fence pool. `options` may be NULL, for the defaults.
 */
simsheaf_status simsheaf_fence_pool_create(const struct simsheaf_fence_pool_options *options,
                                           struct simsheaf_fence_pool **pool);

/**
 * Ends the handle. Fences that are out still work, and `simsheaf_fence_destroy` ends each.
 */
simsheaf_status simsheaf_fence_pool_destroy(struct simsheaf_fence_pool *pool);

/**
 * Reads the pool's counts, all as they were at one moment.
 */
simsheaf_status simsheaf_fence_pool_get_info(const struct simsheaf_fence_pool *pool,
                                             struct simsheaf_fence_pool_info *info);

/**
 * Takes an idle fence, or makes one. Either way it has a new handle and has not yet been given to a launch.
 */
simsheaf_status simsheaf_fence_pool_acquire(struct simsheaf_fence_pool *pool, struct simsheaf_fence **fence);

/**
 * Gives a fence back to the pool it came from, and ends its handle.
 *
 * If it is pending, its launch goes on, waits that have begun still get the result, and the fence is not handed out
 * again before then.
 */
simsheaf_status simsheaf_fence_pool_release(struct simsheaf_fence_pool *pool, struct simsheaf_fence *fence);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_save_options_init(struct simsheaf_save_options *options, uint64_t size);

/**
 * Makes a filter of the `kind` (a `SIMSHEAF_FILTER_*`) from `ids`: n integers on the host, none negative. They may be
 * in any order, repeat, and include ids that no index has. An empty set allows nothing, or denies nothing.
 */
simsheaf_status simsheaf_filter_create(uint32_t kind,
                                       const struct simsheaf_array *ids,
                                       struct simsheaf_filter **filter);

/**
 * The same from `bits`: BITS on the host, as one row or as rows of whole bytes. Id i is in the set if bit i is 1,
 * counting from the most significant bit of the first byte. Ids past the last bit are not.
 */
simsheaf_status simsheaf_filter_create_bitmap(uint32_t kind,
                                              const struct simsheaf_array *bits,
                                              struct simsheaf_filter **filter);

/**
 * Ends the handle, and frees what indexes keep for the filter. Searches that use it, queued ones too, finish normally.
 */
simsheaf_status simsheaf_filter_destroy(struct simsheaf_filter *filter);

/**
 * Fills `desc`, of `size` bytes, with the defaults: every array NULL.
 */
simsheaf_status simsheaf_graph_desc_init(struct simsheaf_graph_desc *desc, uint64_t size);

/**
 * Readies `info`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_graph_info_init(struct simsheaf_graph_info *info, uint64_t size);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_graph_options_init(struct simsheaf_graph_options *options, uint64_t size);

/**
 * Checks a whole graph and copies it to the device. An error names the edge, node or map at fault.
 *
 * `options` may be NULL. With a stream, it waits for that stream and returns when done.
 */
simsheaf_status simsheaf_graph_create(struct simsheaf_accelerator *accelerator,
                                      const struct simsheaf_graph_desc *desc,
                                      const struct simsheaf_graph_options *options,
                                      struct simsheaf_graph **graph,
                                      const struct simsheaf_launch *launch);

/**
 * Ends the handle. Calls already running on the graph finish normally.
 */
simsheaf_status simsheaf_graph_destroy(struct simsheaf_graph *graph);

/**
 * Describes the graph. Ready `info` with its `_init` function first.
 */
simsheaf_status simsheaf_graph_get_info(const struct simsheaf_graph *graph, struct simsheaf_graph_info *info);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_hotspot_options_init(struct simsheaf_hotspot_options *options, uint64_t size);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_attention_options_init(struct simsheaf_attention_options *options, uint64_t size);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_routing_options_init(struct simsheaf_routing_options *options, uint64_t size);

/**
 * Finds the edges or nodes of most energy: NaN first, then from the highest down, and by ascending index among equals.
 *
 * Each output may be NULL. `indices` (i64), `energies` (f32) and `shares` (f32, energy over the total, or 0 if that is
 * 0) have one length, which is how many are wanted; slots left over get -1, 0 and 0. `count` (one i64 or u64) gets how
 * many pass the threshold, which may be more. A removed edge is never one. `states` and `options` may be NULL.
 */
simsheaf_status simsheaf_graph_find_hotspots(const struct simsheaf_graph *graph,
                                             const struct simsheaf_array *states,
                                             const struct simsheaf_hotspot_options *options,
                                             const struct simsheaf_array *indices,
                                             const struct simsheaf_array *energies,
                                             const struct simsheaf_array *shares,
                                             const struct simsheaf_array *count,
                                             const struct simsheaf_launch *launch);

/**
 * Computes each edge's attention: exp(-beta energy), normalised over the edges that leave the same source.
 *
 * `weights` gets one f32 for each edge, 0 for a removed one. `neighbour_sums` is f32, laid out like the states: for each
 * node, the sum of attention times the target's state, over the edges that leave it for a node of its own dimension.
 * Either may be NULL, as may `states` and `options`.
 */
simsheaf_status simsheaf_graph_attend(const struct simsheaf_graph *graph,
                                      const struct simsheaf_array *states,
                                      const struct simsheaf_attention_options *options,
                                      const struct simsheaf_array *weights,
                                      const struct simsheaf_array *neighbour_sums,
                                      const struct simsheaf_launch *launch);

/**
 * Gives each of `tokens`, which are integers that name nodes, the `SIMSHEAF_LANE_*` of its node's energy.
 *
 * `lanes` gets one i32 or u32 for each token, and `counts` one i64 or u64 for each lane. Either may be NULL, as may
 * `states` and `options`. The tokens are read on the device, so one that names no node is found there: it is given the
 * last lane, the outputs are written, and then the call fails, or if it was queued, its launch.
 */
simsheaf_status simsheaf_graph_route(const struct simsheaf_graph *graph,
                                     const struct simsheaf_array *states,
                                     const struct simsheaf_array *tokens,
                                     const struct simsheaf_routing_options *options,
                                     const struct simsheaf_array *lanes,
                                     const struct simsheaf_array *counts,
                                     const struct simsheaf_launch *launch);

/**
 * Readies `report`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_graph_report_init(struct simsheaf_graph_report *report, uint64_t size);

/**
 * Fills `outputs`, of `size` bytes, with the defaults: nothing asked for.
 */
simsheaf_status simsheaf_graph_outputs_init(struct simsheaf_graph_outputs *outputs, uint64_t size);

/**
 * Computes the outputs asked for.
 *
 * With NULL `states` it uses those stored in the graph. Otherwise it uses these f32 values, laid out like the stored
 * ones, for this call alone; so does every call that takes `states` as an input. A backend gives the same bits every
 * time, at any thread count. A state that is NaN makes the energies that read it NaN.
 */
simsheaf_status simsheaf_graph_evaluate(const struct simsheaf_graph *graph,
                                        const struct simsheaf_array *states,
                                        const struct simsheaf_graph_outputs *outputs,
                                        const struct simsheaf_launch *launch);

/**
 * Writes the product of the sheaf Laplacian with `states`, NULL for the stored ones, to `product`: f32, laid out like
 * them. Biases play no part. Without any, it is half the gradient.
 */
simsheaf_status simsheaf_graph_apply_laplacian(const struct simsheaf_graph *graph,
                                               const struct simsheaf_array *states,
                                               const struct simsheaf_array *product,
                                               const struct simsheaf_launch *launch);

/**
 * Writes the graph to a safetensors file at `path`, which any backend and any later release can load. `options` may be
 * NULL.
 *
 * A file that is there is replaced whole: a failure or a crash leaves it as it was. Changes to the graph wait while it
 * is written out, and other calls go on. With a stream, it waits for that stream and returns when done.
 */
simsheaf_status simsheaf_graph_save(const struct simsheaf_graph *graph,
                                    const char *path,
                                    const struct simsheaf_save_options *options,
                                    const struct simsheaf_launch *launch);

/**
 * Makes a graph from the file at `path`. Every node, edge and map has the index that it had, and it is not incremental.
 * `options` may be NULL.
 *
 * The whole file is checked first: a fault in it is a `SIMSHEAF_ERROR_FILE_*`, and one in reading it is
 * `SIMSHEAF_ERROR_IO`. With a stream, it waits for that stream and returns when done.
 */
simsheaf_status simsheaf_graph_load(struct simsheaf_accelerator *accelerator,
                                    const char *path,
                                    const struct simsheaf_graph_options *options,
                                    struct simsheaf_graph **graph,
                                    const struct simsheaf_launch *launch);

/**
 * Writes the dimensions of `nodes` (integers), or with NULL of every node, to `dims` (one i64 or u64 for each).
 *
 * With a stream, it waits for that stream and returns when done.
 */
simsheaf_status simsheaf_graph_get_node_dims(const struct simsheaf_graph *graph,
                                             const struct simsheaf_array *nodes,
                                             const struct simsheaf_array *dims,
                                             const struct simsheaf_launch *launch);

/**
 * Copies the stored states of `nodes` (integers), or with NULL of every node, one after another to `states` (f32).
 *
 * With a stream, it waits for that stream and returns when done.
 */
simsheaf_status simsheaf_graph_get_states(const struct simsheaf_graph *graph,
                                          const struct simsheaf_array *nodes,
                                          const struct simsheaf_array *states,
                                          const struct simsheaf_launch *launch);

/**
 * Replaces the stored states of `nodes` (integers), or with NULL of every node, by `states` (f32, one after another).
 *
 * This holds for every change to a graph. It waits for the launch's stream, checks its arguments, and takes effect
 * whole before it returns; after an error the graph is as it was. A call on the graph that is already running or queued
 * sees none of it. If an index is given more than once, its last value stands.
 *
 * One failure cannot be undone: the device's own, while it writes states, weights, maps or removals in place. Every
 * later call on the graph's contents then fails, and says that the graph is lost.
 */
simsheaf_status simsheaf_graph_set_states(struct simsheaf_graph *graph,
                                          const struct simsheaf_array *states,
                                          const struct simsheaf_array *nodes,
                                          const struct simsheaf_launch *launch);

/**
 * Replaces the weights of `edges` (integers, none removed) by `weights` (f32, finite and not negative).
 *
 * With NULL `edges` there is a weight for every edge, and those of removed edges are passed over.
 */
simsheaf_status simsheaf_graph_set_weights(struct simsheaf_graph *graph,
                                           const struct simsheaf_array *weights,
                                           const struct simsheaf_array *edges,
                                           const struct simsheaf_launch *launch);

/**
 * Replaces the maps that have these `numbers` (integers, one for each of `maps`), on every edge that names them.
 *
 * A map keeps its kind, its rows and columns, and whether it has biases. CSR and COO count as one kind, and such a map
 * may change its entries freely.
 */
simsheaf_status simsheaf_graph_set_maps(struct simsheaf_graph *graph,
                                        const struct simsheaf_maps *maps,
                                        const struct simsheaf_array *numbers,
                                        const struct simsheaf_launch *launch);

/**
 * Adds nodes, maps and edges, which are numbered on from those that the graph has.
 *
 * The new edges may name any node or map, old or new, by its number in the graph. An error names a new node or edge by
 * its position in `desc`.
 */
simsheaf_status simsheaf_graph_append(struct simsheaf_graph *graph,
                                      const struct simsheaf_graph_desc *desc,
                                      const struct simsheaf_launch *launch);

/**
 * Removes `edges` (integers, none removed before). Their indices are not used again, so no other edge's changes.
 */
simsheaf_status simsheaf_graph_remove_edges(struct simsheaf_graph *graph,
                                            const struct simsheaf_array *edges,
                                            const struct simsheaf_launch *launch);

/**
 * Lays the graph out as if it had just been created, which frees the device of removed edges and makes evaluation as
 * fast as it can be. Maps that no edge names move to the host, where they stay for later edges. No index changes. It
 * takes about as long as creating the graph, and memory for a second copy.
 */
simsheaf_status simsheaf_graph_compact(struct simsheaf_graph *graph, const struct simsheaf_launch *launch);

/**
 * With 1, makes the graph keep its energies current: each change then evaluates the edges that it affects, and a call
 * on the stored states computes no energy again. With 0, which is how a graph starts, it keeps nothing.
 */
simsheaf_status simsheaf_graph_set_incremental(struct simsheaf_graph *graph,
                                               uint32_t incremental,
                                               const struct simsheaf_launch *launch);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_diffusion_options_init(struct simsheaf_diffusion_options *options, uint64_t size);

/**
 * Readies `report`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_diffusion_report_init(struct simsheaf_diffusion_report *report, uint64_t size);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_solver_options_init(struct simsheaf_solver_options *options, uint64_t size);

/**
 * Readies `report`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_solver_report_init(struct simsheaf_solver_report *report, uint64_t size);

/**
 * Takes steps down the gradient from `states`, or from the stored ones, and writes where they end to `result`: f32,
 * laid out like the states. The graph does not change.
 *
 * Ready `report` with its `_init` function first. It may be NULL, as may `states` and `options`. With a stream, it
 * waits for that stream and returns when done.
 */
simsheaf_status simsheaf_graph_diffuse(const struct simsheaf_graph *graph,
                                       const struct simsheaf_array *states,
                                       const struct simsheaf_diffusion_options *options,
                                       const struct simsheaf_array *result,
                                       struct simsheaf_diffusion_report *report,
                                       const struct simsheaf_launch *launch);

/**
 * Seeks the states of least energy by conjugate gradients, from `states` or from the stored ones, and writes the best
 * that it finds to `result`: f32, laid out like the states. The graph does not change.
 *
 * It succeeds whether or not it converges: `report`, which must be readied with its `_init` function, says which. It
 * solves the graph as it was at the call. `states` and `options` may be NULL. With a stream, it waits for that stream
 * and returns when done.
 */
simsheaf_status simsheaf_graph_solve(const struct simsheaf_graph *graph,
                                     const struct simsheaf_array *states,
                                     const struct simsheaf_solver_options *options,
                                     const struct simsheaf_array *result,
                                     struct simsheaf_solver_report *report,
                                     const struct simsheaf_launch *launch);

/**
 * Readies `stats`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_group_stats_init(struct simsheaf_group_stats *stats, uint64_t size);

/**
 * Makes a group of `count` different accelerators, at least 1. A member's number is its place in the list.
 *
 * Two members may be on one device, and an accelerator may be in several groups.
 */
simsheaf_status simsheaf_group_create(struct simsheaf_accelerator *const *accelerators,
                                      uint64_t count,
                                      struct simsheaf_group **group);

/**
 * Ends the handle. The handles that the group gave, its queued transfers and its worker pools go on working.
 */
simsheaf_status simsheaf_group_destroy(struct simsheaf_group *group);

/**
 * Reads the number of members.
 */
simsheaf_status simsheaf_group_get_member_count(const struct simsheaf_group *group, uint64_t *count);

/**
 * Gives a new handle to the accelerator numbered `member`, for the caller to destroy.
 */
simsheaf_status simsheaf_group_get_member(const struct simsheaf_group *group,
                                          uint64_t member,
                                          struct simsheaf_accelerator **accelerator);

/**
 * Copies `bytes` from `source` at `source_offset` to `target` at `target_offset`. Both are buffers of members.
 *
 * It is a peer copy where CUDA allows one, and otherwise goes through the host. The launch's stream may belong to
 * either buffer's accelerator. When its fence completes, the bytes are in `target`.
 */
simsheaf_status simsheaf_group_transfer(struct simsheaf_group *group,
                                        const struct simsheaf_buffer *source,
                                        uint64_t source_offset,
                                        uint64_t bytes,
                                        struct simsheaf_buffer *target,
                                        uint64_t target_offset,
                                        const struct simsheaf_launch *launch);

/**
 * Reads the statistics. Ready `stats` with its `_init` function first.
 */
simsheaf_status simsheaf_group_get_stats(const struct simsheaf_group *group, struct simsheaf_group_stats *stats);

/**
 * Sets the statistics to zero.
 */
simsheaf_status simsheaf_group_reset_stats(struct simsheaf_group *group);

/**
 * Makes a barrier for `parties` threads, keeps it under `name`, and gives a handle for the caller to destroy.
 *
 * A name has 1 to `SIMSHEAF_MAX_NAME_BYTES` bytes. One that a barrier of the group already has is an error, and that
 * barrier lives on.
 */
simsheaf_status simsheaf_group_create_barrier(struct simsheaf_group *group,
                                              const char *name,
                                              uint64_t parties,
                                              struct simsheaf_barrier **barrier);

/**
 * Gives a new handle to the barrier called `name`, for the caller to destroy.
 */
simsheaf_status simsheaf_group_get_barrier(const struct simsheaf_group *group,
                                           const char *name,
                                           struct simsheaf_barrier **barrier);

/**
 * Frees a barrier's name. Handles to the barrier, and waits at it, go on working.
 */
simsheaf_status simsheaf_group_remove_barrier(struct simsheaf_group *group, const char *name);

/**
 * Makes an event that is not signalled, keeps it under `name`, and gives a handle for the caller to destroy.
 *
 * Names follow the rules for barriers, but are a separate set.
 */
simsheaf_status simsheaf_group_create_event(struct simsheaf_group *group,
                                            const char *name,
                                            struct simsheaf_event **event);

/**
 * Gives a new handle to the event called `name`, for the caller to destroy.
 */
simsheaf_status simsheaf_group_get_event(const struct simsheaf_group *group,
                                         const char *name,
                                         struct simsheaf_event **event);

/**
 * Frees an event's name. Handles to the event, and waits for it, go on working.
 */
simsheaf_status simsheaf_group_remove_event(struct simsheaf_group *group, const char *name);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_index_options_init(struct simsheaf_index_options *options, uint64_t size);

/**
 * Readies `info`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_index_info_init(struct simsheaf_index_info *info, uint64_t size);

/**
 * Makes an empty index for rows of `dim` values, searched by `metric` (a `SIMSHEAF_METRIC_*`). `options` may be NULL.
 */
simsheaf_status simsheaf_index_create(struct simsheaf_accelerator *accelerator,
                                      uint64_t dim,
                                      uint32_t metric,
                                      const struct simsheaf_index_options *options,
                                      struct simsheaf_index **index);

/**
 * Makes an empty index whose rows are dealt out by a hash of their ids over the members of `group`. The other
 * arguments are those of `simsheaf_index_create`.
 *
 * Every `simsheaf_index_*` call takes it, and gives the same results as for one that is not sharded. It takes the
 * streams and device arrays of the group's first member. With a stream, its searches wait for it and return when done.
 */
simsheaf_status simsheaf_index_create_sharded(struct simsheaf_group *group,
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
 * Fills `changes`, of `size` bytes, with the defaults: no change.
 */
simsheaf_status simsheaf_index_changes_init(struct simsheaf_index_changes *changes, uint64_t size);

/**
 * Copies `rows` (vectors, n x dim) into the index: all of them, or on failure none.
 *
 * `ids` is n integers from 0 to 2^63 - 1, distinct and none held by the index. If it is NULL the rows get automatic
 * ids, which count up from above every id that the index has held, or from 0. A row with NaN, an infinity, or a value
 * that the storage type cannot hold or the metric does not take is refused, and the message names it.
 *
 * Like every change, with a stream it waits for that stream and returns when done.
 */
simsheaf_status simsheaf_index_add(struct simsheaf_index *index,
                                   const struct simsheaf_array *rows,
                                   const struct simsheaf_array *ids,
                                   const struct simsheaf_launch *launch);

/**
 * Replaces the rows of `ids` (n integers, distinct and all held by the index) with `rows`, which are checked as added
 * ones are: all of them, or on failure none.
 */
simsheaf_status simsheaf_index_update(struct simsheaf_index *index,
                                      const struct simsheaf_array *rows,
                                      const struct simsheaf_array *ids,
                                      const struct simsheaf_launch *launch);

/**
 * Removes the rows of `ids` (n integers, distinct and all held by the index): all of them, or on failure none.
 */
simsheaf_status simsheaf_index_remove(struct simsheaf_index *index,
                                      const struct simsheaf_array *ids,
                                      const struct simsheaf_launch *launch);

/**
 * Makes all of `changes`, or on failure none. No search sees only some of them.
 *
 * Unless it is NULL, `first_id` gets the automatic id of the first row added, which the others follow, or -1 if no row
 * got one. Unless it is NULL, `version` gets the number of the version that the call made, or of the one that it found
 * if it changed no row.
 */
simsheaf_status simsheaf_index_apply(struct simsheaf_index *index,
                                     const struct simsheaf_index_changes *changes,
                                     int64_t *first_id,
                                     uint64_t *version,
                                     const struct simsheaf_launch *launch);

/**
 * Makes room for `count` rows in all, with any ids, so that adds up to that count move no rows. It never shrinks the
 * index, and the room lasts until `simsheaf_index_compact`. A shard may still outgrow its share, though seldom.
 */
simsheaf_status simsheaf_index_reserve(struct simsheaf_index *index,
                                       uint64_t count,
                                       const struct simsheaf_launch *launch);

/**
 * Gives back the memory of removed rows, and all room that is spare or was reserved. Ids and results stay as they are,
 * even if it fails part way. An index also compacts itself, once many of the rows that it stores are removed ones.
 */
simsheaf_status simsheaf_index_compact(struct simsheaf_index *index, const struct simsheaf_launch *launch);

/**
 * Writes the index to a safetensors file at `path`, which any backend and any later release can load. `options` may be
 * NULL.
 *
 * A file that is there is replaced whole: a failure or a crash leaves it as it was. Changes go on meanwhile, and the
 * file has one version: unless it is NULL, `version` gets its number, which a load restores. With a stream, it waits
 * for that stream and returns when done.
 */
simsheaf_status simsheaf_index_save(const struct simsheaf_index *index,
                                    const char *path,
                                    const struct simsheaf_save_options *options,
                                    uint64_t *version,
                                    const struct simsheaf_launch *launch);

/**
 * Makes an index from the file at `path`, with its rows, its ids, its next automatic id and its version. `options` may
 * be NULL; their `storage` and `exponent` must be the defaults or the file's.
 *
 * The whole file is checked first: a fault in it is a `SIMSHEAF_ERROR_FILE_*`, and one in reading it is
 * `SIMSHEAF_ERROR_IO`. With a stream, it waits for that stream and returns when done.
 */
simsheaf_status simsheaf_index_load(struct simsheaf_accelerator *accelerator,
                                    const char *path,
                                    const struct simsheaf_index_options *options,
                                    struct simsheaf_index **index,
                                    const struct simsheaf_launch *launch);

/**
 * As `simsheaf_index_load`, for an index like those of `simsheaf_index_create_sharded`. Any index's file will do.
 */
simsheaf_status simsheaf_index_load_sharded(struct simsheaf_group *group,
                                            const char *path,
                                            const struct simsheaf_index_options *options,
                                            struct simsheaf_index **index,
                                            const struct simsheaf_launch *launch);

/**
 * Finds every row within `radius` of each of `queries` (vectors, nq x dim), exactly. `options` may be NULL.
 *
 * The radius is inclusive: a row matches if its f32 score is at most `radius` for a distance, or at least `radius` for
 * a similarity. `offsets` (i64) gets nq + 1 values. The matches of query q go from `offsets[q]` up to `offsets[q + 1]`
 * in `scores` (f32) and `ids` (i64), in the order and with the bits that `simsheaf_index_search` gives. Those two have
 * the same number of values; either may be NULL, and with both NULL the matches are only counted. `total`, unless it is
 * NULL, gets the number of matches.
 *
 * If they do not all fit it returns `SIMSHEAF_ERROR_TOO_SMALL`, having written the total, all the offsets and the
 * matches that do. With a stream, it waits for that stream and returns when done.
 */
simsheaf_status simsheaf_index_search_range(const struct simsheaf_index *index,
                                            const struct simsheaf_array *queries,
                                            float radius,
                                            const struct simsheaf_search_options *options,
                                            const struct simsheaf_array *offsets,
                                            const struct simsheaf_array *scores,
                                            const struct simsheaf_array *ids,
                                            uint64_t *total,
                                            const struct simsheaf_launch *launch);

/**
 * Copies the stored rows of `ids` (n integers, which may repeat) to `rows` (n x dim, F32 or the storage type).
 *
 * If the index does not hold one of the ids, the message names it and nothing is written. With a stream, it waits for
 * that stream and returns when done.
 */
simsheaf_status simsheaf_index_get_rows(const struct simsheaf_index *index,
                                        const struct simsheaf_array *ids,
                                        const struct simsheaf_array *rows,
                                        const struct simsheaf_launch *launch);

/**
 * Copies out one page: the n least ids that are at least `from_id`, ascending, and their rows.
 *
 * `ids` is n I64 values. `rows` is n x dim, F32 or the storage type, or NULL for the ids alone. `count` gets the number
 * written, which is under n only for the last page; the rest of the arrays is left as it is. The next page starts at
 * the last id plus 1.
 *
 * Each page is of one version. Across changes a pager sees no id twice and every id that stays in the index, each with
 * the row that it had when its page was read. With a stream, it waits for that stream and returns when done.
 */
simsheaf_status simsheaf_index_export(const struct simsheaf_index *index,
                                      int64_t from_id,
                                      const struct simsheaf_array *rows,
                                      const struct simsheaf_array *ids,
                                      uint64_t *count,
                                      const struct simsheaf_launch *launch);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_search_options_init(struct simsheaf_search_options *options, uint64_t size);

/**
 * Finds the k best rows for each of `queries` (vectors, nq x dim), exactly. `options` may be NULL.
 *
 * `scores` (f32) and `ids` (i64) are nq x k, which is how k is given; either may be NULL, but not both. Each row of
 * results is best first, and by ascending id among equal scores, with the same bits on every backend. A slot with no
 * row has id -1 and the worst infinity as its score. A query gets only such slots if it has NaN, an infinity, a value
 * that the metric does not take or, against BITS, one that is not 0 or 1. Queries are not rounded to the storage type.
 * The search sees the index as it was when it was called.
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
 * Merges `other_scores` and `other_ids` into `scores` and `ids`, which then hold what one search of both sets of rows
 * would give. It needs no accelerator.
 *
 * Each pair is the f32 scores and i64 ids that a search by `metric` (a `SIMSHEAF_METRIC_*`) wrote for the same queries,
 * in host memory. The two may differ in k. A row with the same id and score in both is kept once. So the merge is
 * associative and commutative, and serves as an MPI reduction. Results that are out of order are refused, and after
 * any error nothing has been written.
 */
simsheaf_status simsheaf_merge_results(uint32_t metric,
                                       const struct simsheaf_array *other_scores,
                                       const struct simsheaf_array *other_ids,
                                       const struct simsheaf_array *scores,
                                       const struct simsheaf_array *ids);

/**
 * Finds the `SIMSHEAF_METRIC_*` that has this name, in any case.
 */
simsheaf_status simsheaf_metric_from_name(const char *name, uint32_t *metric);

/**
 * The name of a `SIMSHEAF_METRIC_*`, such as "cosine", or "unknown". The text is static.
 */
const char *simsheaf_metric_name(uint32_t metric);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_accelerator_options_init(struct simsheaf_accelerator_options *options, uint64_t size);

/**
 * Fills `options`, of `size` bytes, as `preset` (a `SIMSHEAF_PRESET_*`) says. It takes the place of `_init`.
 */
simsheaf_status simsheaf_accelerator_options_preset(struct simsheaf_accelerator_options *options,
                                                    uint64_t size,
                                                    uint32_t preset);

/**
 * Allocates `bytes` (at least 1) of pinned host memory, filled with zeros. On the CPU it is ordinary memory.
 */
simsheaf_status simsheaf_pinned_create(struct simsheaf_accelerator *accelerator,
                                       uint64_t bytes,
                                       struct simsheaf_pinned **pinned);

/**
 * Frees the memory. As with any host memory, no running or queued call may still be using it.
 */
simsheaf_status simsheaf_pinned_destroy(struct simsheaf_pinned *pinned);

/**
 * Gives the memory's address, which is aligned to 256 bytes and valid as long as the handle.
 */
simsheaf_status simsheaf_pinned_get_data(const struct simsheaf_pinned *pinned, void **data);

/**
 * Reads the memory's size in bytes.
 */
simsheaf_status simsheaf_pinned_get_size(const struct simsheaf_pinned *pinned, uint64_t *bytes);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_resident_options_init(struct simsheaf_resident_options *options, uint64_t size);

/**
 * Readies `info`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_resident_info_init(struct simsheaf_resident_info *info, uint64_t size);

/**
 * Readies `stats`, of `size` bytes, to be filled.
 */
simsheaf_status simsheaf_resident_stats_init(struct simsheaf_resident_stats *stats, uint64_t size);

/**
 * Makes a resident object. Nothing runs until its first task. `options` may be NULL.
 */
simsheaf_status simsheaf_resident_create(struct simsheaf_accelerator *accelerator,
                                         const struct simsheaf_resident_options *options,
                                         struct simsheaf_resident **resident);

/**
 * Ends the handle. Calls already running on it finish normally. Then the kernel and the worker leave after the task in
 * hand, and the outputs of tickets that remain are never written.
 */
simsheaf_status simsheaf_resident_destroy(struct simsheaf_resident *resident);

/**
 * Loads the resident kernel, so that no task waits for that. Without one it is `simsheaf_accelerator_warm_up`.
 */
simsheaf_status simsheaf_resident_prepare(struct simsheaf_resident *resident);

/**
 * Sets `ready` to 1 once `simsheaf_resident_prepare` has succeeded, and until then to 0. Tasks do not change it, as
 * each loads only what it needs.
 */
simsheaf_status simsheaf_resident_is_ready(const struct simsheaf_resident *resident, uint32_t *ready);

/**
 * Gives the launch configuration. Ready `info` with its `_init` function first.
 */
simsheaf_status simsheaf_resident_get_info(const struct simsheaf_resident *resident,
                                           struct simsheaf_resident_info *info);

/**
 * Reads the counters. Ready `stats` with its `_init` function first.
 */
simsheaf_status simsheaf_resident_get_stats(const struct simsheaf_resident *resident,
                                            struct simsheaf_resident_stats *stats);

/**
 * Returns once the tasks submitted so far have been run, and the kernel and the worker have left. Their tickets stay
 * valid, and the next task starts things again. Call it to spare a device synchronisation of your own its wait.
 */
simsheaf_status simsheaf_resident_stop(struct simsheaf_resident *resident);

/**
 * Submits a search for one `query` (a vector, 1 x dim) in an index of the same accelerator, as the index is now.
 *
 * The arguments and the results are those of `simsheaf_index_search`, bit for bit, but every array is on the host.
 * If `ticket` is NULL, the call waits for the task and writes the outputs; a timeout ends the task as
 * `simsheaf_resident_cancel` does. Otherwise it returns with a ticket, or 0 on failure, and the outputs must stay valid
 * until that has ended; the query is copied. `timeout_ns`, or the accelerator's if that is less, covers the wait for
 * room in the ring and, with no ticket, for the task.
 */
simsheaf_status simsheaf_resident_search(struct simsheaf_resident *resident,
                                         const struct simsheaf_index *index,
                                         const struct simsheaf_array *query,
                                         const struct simsheaf_search_options *options,
                                         const struct simsheaf_array *scores,
                                         const struct simsheaf_array *ids,
                                         uint64_t timeout_ns,
                                         uint64_t *ticket);

/**
 * Submits a scan of `values` (F32, any shape, in a buffer) for those from `least` to `most`, both included.
 *
 * `count` (one I64, on the host) gets how many there are. `positions` (I64, any shape, on the host; may be NULL) gets
 * the numbers of the first of them, counted row by row from 0, and -1 in the slots after the last. NaN is in no range.
 * The values must stay valid and unchanged until the call has returned and any ticket has ended. `timeout_ns` and
 * `ticket` are as for `simsheaf_resident_search`.
 */
simsheaf_status simsheaf_resident_scan(struct simsheaf_resident *resident,
                                       const struct simsheaf_array *values,
                                       float least,
                                       float most,
                                       const struct simsheaf_array *count,
                                       const struct simsheaf_array *positions,
                                       uint64_t timeout_ns,
                                       uint64_t *ticket);

/**
 * If the ticket's task is done, writes its outputs, ends the ticket, sets `done` to 1 and returns the task's status.
 * Otherwise, and if the call is refused, `done` is 0 and the ticket is as it was.
 */
simsheaf_status simsheaf_resident_poll(struct simsheaf_resident *resident, uint64_t ticket, uint32_t *done);

/**
 * Waits up to `timeout_ns` for the ticket's task, then writes its outputs, ends the ticket and returns the task's
 * status. `SIMSHEAF_ERROR_TIMEOUT` always means that the ticket is as it was, and the accelerator's timeout does not
 * apply. One thread at a time may poll, wait for or cancel a ticket.
 */
simsheaf_status simsheaf_resident_wait(struct simsheaf_resident *resident, uint64_t ticket, uint64_t timeout_ns);

/**
 * Ends a ticket without writing its outputs. A task that has not begun is dropped, unless a running kernel is about to
 * reach it. The call returns once the task can read none of the caller's memory.
 */
simsheaf_status simsheaf_resident_cancel(struct simsheaf_resident *resident, uint64_t ticket);

/**
 * Makes a semaphore that starts with `permits`, which may be 0.
 */
simsheaf_status simsheaf_semaphore_create(uint64_t permits, struct simsheaf_semaphore **semaphore);

/**
 * Ends the handle. A request that is waiting goes on until its timeout passes.
 */
simsheaf_status simsheaf_semaphore_destroy(struct simsheaf_semaphore *semaphore);

/**
 * Takes `permits`, waiting up to `timeout_ns` for all of them. A wait that runs out takes none.
 */
simsheaf_status simsheaf_semaphore_acquire(struct simsheaf_semaphore *semaphore, uint64_t permits, uint64_t timeout_ns);

/**
 * Takes `permits` if they are available and no request is waiting. `acquired` gets 1 if so, and otherwise 0.
 */
simsheaf_status simsheaf_semaphore_try_acquire(struct simsheaf_semaphore *semaphore,
                                               uint64_t permits,
                                               uint32_t *acquired);

/**
 * Adds `permits`, from any thread. The count may pass its starting value; passing 2^64 - 1 is `SIMSHEAF_ERROR_LIMIT`.
 */
simsheaf_status simsheaf_semaphore_release(struct simsheaf_semaphore *semaphore, uint64_t permits);

/**
 * Reads the number of permits that nobody holds.
 */
simsheaf_status simsheaf_semaphore_get_available(const struct simsheaf_semaphore *semaphore, uint64_t *permits);

/**
 * Reads the number of requests that are waiting for permits.
 */
simsheaf_status simsheaf_semaphore_get_waiting(const struct simsheaf_semaphore *semaphore, uint64_t *waiting);

/**
 * Fills `options`, of `size` bytes, with the defaults.
 */
simsheaf_status simsheaf_similarity_options_init(struct simsheaf_similarity_options *options, uint64_t size);

/**
 * Writes to `scores` (f32, nq x n) the score of each of `queries` (nq x dim) against each of `rows` (n x dim), in
 * `metric` (a `SIMSHEAF_METRIC_*`). `options` may be NULL.
 *
 * Each side is F32, F16, BF16, I8, U8, F64 (which is rounded to f32) or, for hamming and jaccard, BITS. They may be the
 * same array, and either may have no rows. Arrays on the host may be larger than the device's memory.
 *
 * Scores are as close to exact as the precision says, so their last bits may differ between backends and shapes.
 * Equal vectors are at a distance of exactly 0. A vector with NaN, an infinity or a value outside the metric's domain
 * scores NaN against every other. A call that times out, or whose device fails, may have written some of the scores.
 */
simsheaf_status simsheaf_similarity(struct simsheaf_accelerator *accelerator,
                                    const struct simsheaf_array *queries,
                                    const struct simsheaf_array *rows,
                                    uint32_t metric,
                                    const struct simsheaf_similarity_options *options,
                                    const struct simsheaf_array *scores,
                                    const struct simsheaf_launch *launch);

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

/**
 * Makes a stream. Its work runs beside that of other streams and of blocking calls.
 */
simsheaf_status simsheaf_stream_create(struct simsheaf_accelerator *accelerator, struct simsheaf_stream **stream);

/**
 * Makes a stream that queues its work on the caller's `CUstream`, in order with the caller's own.
 *
 * The `CUstream` belongs to the primary context of the accelerator's device, stays the caller's, and must outlive
 * the handle. NULL is CUDA's legacy default stream; the per-thread default stream is refused.
 */
simsheaf_status simsheaf_stream_wrap_cuda(struct simsheaf_accelerator *accelerator,
                                          void *cuda_stream,
                                          struct simsheaf_stream **stream);

/**
 * Gives the `CUstream` behind a stream on CUDA, for the caller's own kernels. It is valid as long as the handle.
 */
simsheaf_status simsheaf_stream_get_cuda(const struct simsheaf_stream *stream, void **cuda_stream);

/**
 * Ends the handle, and waits for the work queued through it. A failure that nothing has reported is dropped.
 */
simsheaf_status simsheaf_stream_destroy(struct simsheaf_stream *stream);

/**
 * Waits up to `timeout_ns` for the calls queued so far. Then reports, once, the first failure that had no fence.
 */
simsheaf_status simsheaf_stream_synchronize(struct simsheaf_stream *stream, uint64_t timeout_ns);

/**
 * Resets `event` now, and signals it when the work queued so far has finished.
 */
simsheaf_status simsheaf_stream_record_event(struct simsheaf_stream *stream, struct simsheaf_event *event);

/**
 * Makes later work on the stream wait for `event` as it is now: signalled, or recorded on a stream of any accelerator.
 *
 * It does not block the caller. An event that is neither is refused, since waiting for the host can stall a device.
 */
simsheaf_status simsheaf_stream_wait_event(struct simsheaf_stream *stream, const struct simsheaf_event *event);

/**
 * Starts `threads_per_member` threads for each member of `group`, at most 4096 in all. They count as pinned threads.
 */
simsheaf_status simsheaf_workers_create(struct simsheaf_group *group,
                                        uint64_t threads_per_member,
                                        struct simsheaf_workers **workers);

/**
 * Ends the handle, then waits until every job already submitted has run and the threads have exited.
 *
 * Called from one of the pool's own jobs it returns at once, and the other jobs still run. Failures that no wait has
 * reported are dropped.
 */
simsheaf_status simsheaf_workers_destroy(struct simsheaf_workers *workers);

/**
 * Queues `job` for a thread of `member`, or with `SIMSHEAF_ANY_MEMBER` for the first that is free, and returns.
 *
 * A member takes its jobs in the order submitted. `user_data` is kept until the job has run. Unless `fence` is NULL,
 * it completes with the job's status, message and running time.
 */
simsheaf_status simsheaf_workers_submit(struct simsheaf_workers *workers,
                                        uint64_t member,
                                        simsheaf_job job,
                                        void *user_data,
                                        struct simsheaf_fence *fence);

/**
 * Waits until no job is queued or running. A job cannot wait for its own pool.
 *
 * If jobs with no fence have failed since the last wait that finished, this returns the status and message of the
 * first, once. Unless `failures` is NULL, `*failures` gets their number, which is 0 when the wait itself failed: that
 * tells a job's `SIMSHEAF_ERROR_TIMEOUT` from the wait's.
 */
simsheaf_status simsheaf_workers_wait(struct simsheaf_workers *workers, uint64_t timeout_ns, uint64_t *failures);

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
#define SIMSHEAF_F16(data, rows, cols) SIMSHEAF_TYPED_ARRAY(SIMSHEAF_DTYPE_F16, uint16_t, data, rows, cols)
#define SIMSHEAF_BF16(data, rows, cols) SIMSHEAF_TYPED_ARRAY(SIMSHEAF_DTYPE_BF16, uint16_t, data, rows, cols)
#define SIMSHEAF_I8(data, rows, cols) SIMSHEAF_TYPED_ARRAY(SIMSHEAF_DTYPE_I8, int8_t, data, rows, cols)
#define SIMSHEAF_U8(data, rows, cols) SIMSHEAF_TYPED_ARRAY(SIMSHEAF_DTYPE_U8, uint8_t, data, rows, cols)
#define SIMSHEAF_BITS(data, rows, cols) SIMSHEAF_TYPED_ARRAY(SIMSHEAF_DTYPE_BITS, uint8_t, data, rows, cols)

#endif  /* SIMSHEAF_CONVENIENCES */
