/*
 * Splits a search over the accelerators of a group, with a thread pinned to each.
 *
 * Each thread indexes a share of the rows. They meet at a barrier, by which time the first member holds the queries;
 * the others take a copy from it, and all search. The best of their answers must be that of one index of every row.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/device.h"
#include "common/fail.h"
#include "simsheaf.h"

enum { MEMBERS = 2, SHARE = 10000, ROWS = MEMBERS * SHARE, DIM = 64, QUERIES = 100 };

static const size_t QUERY_BYTES = sizeof(float) * QUERIES * DIM;
static const char BARRIER[] = "ready";

/* The nearest row to each query. */
typedef struct {
    float scores[QUERIES];
    int64_t ids[QUERIES];
} Nearest;

typedef struct {
    simsheaf_group *group;
    const float *rows, *queries;
    simsheaf_buffer *device_queries[MEMBERS];
    Nearest nearest[MEMBERS];
} Task;

static float *random_rows(size_t count) {
    float *values = allocate(count, DIM * sizeof *values);
    for (size_t i = 0; i < count * DIM; i++) values[i] = (float)rand() / (float)RAND_MAX - 0.5f;
    return values;
}

/* The members take the best backend's devices in turn, so they share one where there is only one. */
static simsheaf_group *open_group(void) {
    const char *context = "making the group";
    simsheaf_accelerator *members[MEMBERS] = {open_device(stderr)};
    simsheaf_accelerator_options options;
    uint64_t devices;
    check(simsheaf_accelerator_options_init(&options, sizeof options), context);
    check(simsheaf_accelerator_get_options(members[0], &options), context);
    check(simsheaf_device_count(options.backend, &devices), context);
    uint32_t backend = options.backend;
    for (uint64_t member = 1; member < MEMBERS; member++) {
        check(simsheaf_accelerator_options_init(&options, sizeof options), context);
        options.backend = backend;
        options.device = (uint32_t)(member % devices);
        check(simsheaf_accelerator_create(&options, &members[member]), context);
    }

    simsheaf_group *group;
    check(simsheaf_group_create(members, MEMBERS, &group), context);
    for (int member = 0; member < MEMBERS; member++) check(simsheaf_accelerator_destroy(members[member]), context);
    return group;
}

static simsheaf_index *build_index(simsheaf_accelerator *accelerator, const float *rows, size_t count) {
    simsheaf_index *index;
    check(simsheaf_index_create(accelerator, DIM, SIMSHEAF_METRIC_L2, NULL, &index), "making an index");
    check(simsheaf_index_add(index, SIMSHEAF_F32(rows, count, DIM), NULL, NULL), "adding rows");
    return index;
}

static void search(const simsheaf_index *index, const simsheaf_array *queries, Nearest *nearest) {
    check(simsheaf_index_search(index, queries, NULL, SIMSHEAF_F32(nearest->scores, QUERIES, 1),
                                SIMSHEAF_I64(nearest->ids, QUERIES, 1), NULL),
          "searching");
}

static void meet(simsheaf_group *group) {
    simsheaf_barrier *barrier;
    check(simsheaf_group_get_barrier(group, BARRIER, &barrier), "finding the barrier");
    check(simsheaf_barrier_wait(barrier, SIMSHEAF_FOREVER, NULL), "waiting at the barrier");
    check(simsheaf_barrier_destroy(barrier), "leaving the barrier");
}

static void *search_share(void *argument) {
    Task *task = argument;
    uint64_t member;
    simsheaf_accelerator *accelerator;
    /* The pin ends with the thread. None can exit before the barrier, so each gets a member of its own. */
    check(simsheaf_group_pin(task->group, SIMSHEAF_ANY_MEMBER, &member), "pinning a thread");
    check(simsheaf_group_get_accelerator(task->group, &accelerator), "finding a thread's accelerator");

    simsheaf_index *index = build_index(accelerator, task->rows + member * SHARE * DIM, SHARE);
    check(simsheaf_buffer_create(accelerator, QUERY_BYTES, &task->device_queries[member]), "making a buffer");
    simsheaf_buffer *queries = task->device_queries[member];
    if (member == 0) check(simsheaf_buffer_upload(queries, 0, QUERY_BYTES, task->queries, NULL), "uploading");

    meet(task->group);
    if (member != 0) {
        check(simsheaf_group_transfer(task->group, task->device_queries[0], 0, QUERY_BYTES, queries, 0, NULL),
              "copying the queries");
    }
    search(index, SIMSHEAF_BUFFER_ARRAY(SIMSHEAF_DTYPE_F32, queries, 0, QUERIES, DIM), &task->nearest[member]);

    check(simsheaf_index_destroy(index), "destroying an index");
    check(simsheaf_accelerator_destroy(accelerator), "releasing an accelerator");
    return NULL;
}

/* A score has the same bits on every device and a tie goes to the lower id, so the answers can be compared exactly. */
static void check_against_one_index(const Task *task) {
    simsheaf_accelerator *accelerator;
    Nearest whole;
    check(simsheaf_group_get_member(task->group, 0, &accelerator), "finding the first member");
    simsheaf_index *index = build_index(accelerator, task->rows, ROWS);
    search(index, SIMSHEAF_F32(task->queries, QUERIES, DIM), &whole);
    check(simsheaf_index_destroy(index), "destroying an index");
    check(simsheaf_accelerator_destroy(accelerator), "releasing an accelerator");

    for (int q = 0; q < QUERIES; q++) {
        int best = 0;
        for (int member = 1; member < MEMBERS; member++) {
            if (task->nearest[member].scores[q] < task->nearest[best].scores[q]) best = member;
        }
        int64_t row = best * SHARE + task->nearest[best].ids[q];
        if (row != whole.ids[q] || task->nearest[best].scores[q] != whole.scores[q]) {
            fail("query %d: the group found row %" PRId64 ", and one index row %" PRId64, q, row, whole.ids[q]);
        }
    }
}

int main(void) {
    float *rows = random_rows(ROWS), *queries = random_rows(QUERIES);
    Task task = {.group = open_group(), .rows = rows, .queries = queries};
    simsheaf_barrier *barrier;
    check(simsheaf_group_create_barrier(task.group, BARRIER, MEMBERS, &barrier), "making the barrier");
    check(simsheaf_barrier_destroy(barrier), "leaving the barrier to the group");

    pthread_t threads[MEMBERS];
    for (int i = 0; i < MEMBERS; i++) {
        if (pthread_create(&threads[i], NULL, search_share, &task) != 0) fail("a thread could not be started");
    }
    for (int i = 0; i < MEMBERS; i++) pthread_join(threads[i], NULL);
    check_against_one_index(&task);

    simsheaf_group_stats stats;
    check(simsheaf_group_stats_init(&stats, sizeof stats), "reading the statistics");
    check(simsheaf_group_get_stats(task.group, &stats), "reading the statistics");
    printf("%d queries on %d accelerators: the same answers as one index\n", QUERIES, MEMBERS);
    printf("barrier waits: %" PRIu64 ", transfers: %" PRIu64 ", bytes: %" PRIu64 "\n", stats.barrier_waits,
           stats.transfer_count, stats.transfer_bytes);
    check_output();

    for (int i = 0; i < MEMBERS; i++) check(simsheaf_buffer_destroy(task.device_queries[i]), "destroying a buffer");
    check(simsheaf_group_destroy(task.group), "destroying the group");
    free(queries);
    free(rows);
    return EXIT_SUCCESS;
}
