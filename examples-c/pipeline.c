/*
 * Searches batch after batch of queries, uploading each while the one before it is searched.
 *
 * Two slots take turns. An event holds a slot's search back until its upload is done, and a fence tells the host when
 * it may read the slot's results and fill it again. Each query is a row of the index, and must find itself first.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/device.h"
#include "common/fail.h"
#include "simsheaf.h"

enum { ROWS = 5000, DIM = 64, BATCHES = 16, QUERIES = 256, K = 10, SLOTS = 2 };

static const size_t QUERY_BYTES = sizeof(float) * QUERIES * DIM;
static const size_t ID_BYTES = sizeof(int64_t) * QUERIES * K;

typedef struct {
    simsheaf_index *index;
    simsheaf_stream *uploads, *searches;
    simsheaf_fence_pool *fences;
} Pipeline;

typedef struct {
    simsheaf_pinned *query_memory, *id_memory;
    void *queries, *ids; /* The addresses of those two. */
    simsheaf_buffer *device_queries;
    simsheaf_event *uploaded;
    simsheaf_fence *searched;
} Slot;

static Slot create_slot(simsheaf_accelerator *accelerator) {
    const char *context = "making a slot";
    Slot slot = {0};
    check(simsheaf_pinned_create(accelerator, QUERY_BYTES, &slot.query_memory), context);
    check(simsheaf_pinned_get_data(slot.query_memory, &slot.queries), context);
    check(simsheaf_pinned_create(accelerator, ID_BYTES, &slot.id_memory), context);
    check(simsheaf_pinned_get_data(slot.id_memory, &slot.ids), context);
    check(simsheaf_buffer_create(accelerator, QUERY_BYTES, &slot.device_queries), context);
    check(simsheaf_event_create(&slot.uploaded), context);
    return slot;
}

static void destroy_slot(const Slot *slot) {
    const char *context = "destroying a slot";
    check(simsheaf_event_destroy(slot->uploaded), context);
    check(simsheaf_buffer_destroy(slot->device_queries), context);
    check(simsheaf_pinned_destroy(slot->id_memory), context);
    check(simsheaf_pinned_destroy(slot->query_memory), context);
}

/* Queues the upload and the search, and waits for neither. */
static void start_batch(const Pipeline *pipeline, Slot *slot, const float *queries) {
    const char *context = "queueing a batch";
    memcpy(slot->queries, queries, QUERY_BYTES);

    simsheaf_launch launch;
    check(simsheaf_launch_init(&launch, sizeof launch), context);
    launch.stream = pipeline->uploads;
    check(simsheaf_buffer_upload(slot->device_queries, 0, QUERY_BYTES, slot->queries, &launch), context);
    check(simsheaf_stream_record_event(pipeline->uploads, slot->uploaded), context);

    check(simsheaf_fence_pool_acquire(pipeline->fences, &slot->searched), context);
    launch.stream = pipeline->searches;
    launch.fence = slot->searched;
    check(simsheaf_stream_wait_event(pipeline->searches, slot->uploaded), context);
    check(simsheaf_index_search(pipeline->index,
                                SIMSHEAF_BUFFER_ARRAY(SIMSHEAF_DTYPE_F32, slot->device_queries, 0, QUERIES, DIM), NULL,
                                NULL, SIMSHEAF_HOST_ARRAY(SIMSHEAF_DTYPE_I64, slot->ids, QUERIES, K), &launch),
          context);
}

/* Waits for the slot's search and checks its results. Returns its time on the device, in nanoseconds. */
static uint64_t finish_batch(const Pipeline *pipeline, const Slot *slot, int batch) {
    uint64_t time_ns;
    check(simsheaf_fence_wait(slot->searched, SIMSHEAF_FOREVER), "searching");
    check(simsheaf_fence_get_device_time(slot->searched, &time_ns), "timing a search");
    check(simsheaf_fence_pool_release(pipeline->fences, slot->searched), "releasing a fence");

    const int64_t *ids = slot->ids;
    for (int q = 0; q < QUERIES; q++) {
        int row = batch * QUERIES + q;
        if (ids[q * K] != row) fail("row %d found row %" PRId64 " first", row, ids[q * K]);
    }
    return time_ns;
}

int main(void) {
    float *rows = allocate(ROWS, DIM * sizeof *rows);
    for (int i = 0; i < ROWS * DIM; i++) rows[i] = (float)rand() / (float)RAND_MAX - 0.5f;

    simsheaf_accelerator *accelerator = open_device(stderr);
    Pipeline pipeline;
    check(simsheaf_index_create(accelerator, DIM, SIMSHEAF_METRIC_L2, NULL, &pipeline.index), "making the index");
    check(simsheaf_index_add(pipeline.index, SIMSHEAF_F32(rows, ROWS, DIM), NULL, NULL), "adding the rows");
    check(simsheaf_stream_create(accelerator, &pipeline.uploads), "making a stream");
    check(simsheaf_stream_create(accelerator, &pipeline.searches), "making a stream");
    check(simsheaf_fence_pool_create(NULL, &pipeline.fences), "making the fence pool");
    Slot slots[SLOTS];
    for (int i = 0; i < SLOTS; i++) slots[i] = create_slot(accelerator);

    uint64_t search_ns = 0;
    for (int batch = 0; batch < BATCHES + SLOTS; batch++) {
        Slot *slot = &slots[batch % SLOTS];
        if (batch >= SLOTS) search_ns += finish_batch(&pipeline, slot, batch - SLOTS);
        if (batch < BATCHES) start_batch(&pipeline, slot, rows + batch * QUERIES * DIM);
    }
    /* The uploads had no fence, so a failure of theirs is reported here. */
    check(simsheaf_stream_synchronize(pipeline.uploads, SIMSHEAF_FOREVER), "uploading");

    simsheaf_fence_pool_info info;
    check(simsheaf_fence_pool_info_init(&info, sizeof info), "counting the fences");
    check(simsheaf_fence_pool_get_info(pipeline.fences, &info), "counting the fences");
    printf("%d batches of %d queries: each found its own row\n", BATCHES, QUERIES);
    printf("fences: %" PRIu64 " made, %" PRIu64 " reused\n", info.created, info.reused);
    check_output();
    fprintf(stderr, "search: %.1f ms on the device\n", (double)search_ns * 1e-6);

    for (int i = 0; i < SLOTS; i++) destroy_slot(&slots[i]);
    check(simsheaf_fence_pool_destroy(pipeline.fences), "destroying the fence pool");
    check(simsheaf_stream_destroy(pipeline.searches), "destroying a stream");
    check(simsheaf_stream_destroy(pipeline.uploads), "destroying a stream");
    check(simsheaf_index_destroy(pipeline.index), "destroying the index");
    check(simsheaf_accelerator_destroy(accelerator), "closing the device");
    free(rows);
    return EXIT_SUCCESS;
}
