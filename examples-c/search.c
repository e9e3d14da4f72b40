/* Exact nearest neighbours of vectors in files. Results go to stdout, a line a query, and all else to stderr. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/device.h"
#include "common/fail.h"
#include "common/matrix.h"
#include "common/options.h"
#include "common/timer.h"
#include "simsheaf.h"

static const char USAGE[] = "usage: search BASE QUERIES [-k K] [--metric NAME] [-p P]\n"
                            "  BASE, QUERIES  vectors in .npy, .fvecs, .bvecs or .ivecs\n"
                            "  -k K           results for each query (default 10)\n" METRIC_USAGE;

/* Nine digits are enough to read back the same f32. */
static void print_results(const int64_t *ids, const float *scores, size_t k) {
    for (size_t i = 0; i < k; i++) printf("%" PRId64 ":%.9g%c", ids[i], scores[i], i + 1 < k ? ' ' : '\n');
}

/* Why a query is outside the metric's domain. */
static const char *fault_of(const float *query, size_t dim) {
    for (size_t i = 0; i < dim; i++) {
        if (!isfinite(query[i])) return "NaN or an infinity";
    }
    return "a negative value";
}

int main(int argc, char **argv) {
    Options options = parse_options(argc, argv, USAGE);
    const char *base_path = options.paths[0], *query_path = options.paths[1];
    size_t k = options.k;

    Matrix base = read_matrix(base_path), queries = read_matrix(query_path);
    if (queries.cols != base.cols) {
        fail("%s has dimension %zu, but %s has %zu", query_path, queries.cols, base_path, base.cols);
    }
    float *scores = allocate(queries.rows, k * sizeof *scores);
    int64_t *ids = allocate(queries.rows, k * sizeof *ids);
    simsheaf_accelerator *accelerator = open_device(stderr);

    lap_ms();
    simsheaf_index *index = create_index(accelerator, base.cols, &options);
    check(simsheaf_index_add(index, SIMSHEAF_F32(base.values, base.rows, base.cols), NULL, NULL), base_path);
    fprintf(stderr, "index:  %zu rows x %zu in %.1f ms\n", base.rows, base.cols, lap_ms());

    check(simsheaf_index_search(index, SIMSHEAF_F32(queries.values, queries.rows, queries.cols), NULL,
                                SIMSHEAF_F32(scores, queries.rows, k), SIMSHEAF_I64(ids, queries.rows, k), NULL),
          query_path);
    fprintf(stderr, "search: %zu queries, k = %zu, in %.1f ms\n", queries.rows, k, lap_ms());

    if (k > base.rows) fprintf(stderr, "warning: k is more than the %zu rows; empty slots have id -1\n", base.rows);
    for (size_t q = 0; q < queries.rows; q++) {
        if (base.rows > 0 && ids[q * k] < 0) {
            const char *fault = fault_of(queries.values + q * queries.cols, queries.cols);
            fprintf(stderr, "warning: %s: row %zu has %s, so it matches nothing\n", query_path, q, fault);
        }
        print_results(ids + q * k, scores + q * k, k);
    }
    check_output();

    check(simsheaf_index_destroy(index), "destroying the index");
    check(simsheaf_accelerator_destroy(accelerator), "closing the device");
    free(ids);
    free(scores);
    free(queries.values);
    free(base.values);
    return EXIT_SUCCESS;
}
