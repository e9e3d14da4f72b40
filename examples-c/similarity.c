/*
 * Scores every query against every row in several metrics, and checks each score against a plain sum in double.
 *
 * The queries are the first of the rows, so the matrix has a diagonal of vectors against themselves.
 */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/device.h"
#include "common/fail.h"
#include "simsheaf.h"

enum { QUERIES = 60, ROWS = 500, DIM = 96 };

typedef struct {
    const char *name;
    uint32_t metric, precision;
    double exponent;
    /* The error that the manual allows: for cosine as it is, and for a distance as a share of it. */
    double tolerance;
} Request;

static const Request REQUESTS[] = {
    {"cosine", SIMSHEAF_METRIC_COSINE, SIMSHEAF_PRECISION_FULL, 2, 1e-5},
    {"cosine in half precision", SIMSHEAF_METRIC_COSINE, SIMSHEAF_PRECISION_HALF, 2, 4e-3},
    {"l2", SIMSHEAF_METRIC_L2, SIMSHEAF_PRECISION_FULL, 2, 1e-4},
    {"minkowski, p = 3", SIMSHEAF_METRIC_MINKOWSKI, SIMSHEAF_PRECISION_FULL, 3, 1e-4},
    {"hamming of the signs", SIMSHEAF_METRIC_HAMMING, SIMSHEAF_PRECISION_FULL, 2, 1e-4},
};

static double plain_score(const Request *request, const float *query, const float *row) {
    double product = 0, query_square = 0, row_square = 0, powers = 0, differing = 0;
    for (int i = 0; i < DIM; i++) {
        double q = query[i], x = row[i];
        product += q * x;
        query_square += q * q;
        row_square += x * x;
        powers += pow(fabs(q - x), request->exponent);
        differing += (q > 0) != (x > 0);
    }
    if (request->metric == SIMSHEAF_METRIC_COSINE) return product / sqrt(query_square * row_square);
    return request->metric == SIMSHEAF_METRIC_HAMMING ? differing / DIM : pow(powers, 1 / request->exponent);
}

/* A distance may have no error at 0, so this holds the diagonal to exactly that. */
static void check_scores(const Request *request, const float *rows, const float *scores) {
    bool relative = request->metric != SIMSHEAF_METRIC_COSINE;
    double worst = 0;
    for (int query = 0; query < QUERIES; query++) {
        for (int row = 0; row < ROWS; row++) {
            double score = scores[query * ROWS + row];
            double exact = plain_score(request, rows + query * DIM, rows + row * DIM);
            double error = score == exact ? 0 : fabs(score - exact) / (relative ? exact : 1);
            if (!(error <= request->tolerance)) {
                fail("%s: query %d scores %.9g against row %d; expected %.9g", request->name, query, score, row, exact);
            }
            worst = fmax(worst, error);
        }
    }
    printf("%-26s %9.6f %9.6f %9.6f ...  worst error %.1e of %.0e\n", request->name, scores[0], scores[1], scores[2],
           worst, request->tolerance);
}

int main(void) {
    float *rows = allocate(ROWS, DIM * sizeof *rows), *scores = allocate(QUERIES, ROWS * sizeof *scores);
    uint8_t *signs = allocate(ROWS, DIM / 8);
    for (int i = 0; i < ROWS * DIM; i++) {
        rows[i] = (float)rand() / (float)RAND_MAX - 0.5f;
        if (rows[i] > 0) signs[i / 8] |= 0x80 >> i % 8;
    }

    simsheaf_accelerator *accelerator = open_device(stderr);
    printf("%d queries x %d rows x %d\n", QUERIES, ROWS, DIM);
    for (const Request *request = REQUESTS; request < REQUESTS + sizeof REQUESTS / sizeof *REQUESTS; request++) {
        simsheaf_similarity_options options;
        check(simsheaf_similarity_options_init(&options, sizeof options), request->name);
        options.precision = request->precision;
        options.exponent = request->exponent;

        bool bits = request->metric == SIMSHEAF_METRIC_HAMMING;
        const simsheaf_array *first = bits ? SIMSHEAF_BITS(signs, QUERIES, DIM) : SIMSHEAF_F32(rows, QUERIES, DIM);
        const simsheaf_array *all = bits ? SIMSHEAF_BITS(signs, ROWS, DIM) : SIMSHEAF_F32(rows, ROWS, DIM);
        const simsheaf_array *matrix = SIMSHEAF_F32(scores, QUERIES, ROWS);
        check(simsheaf_similarity(accelerator, first, all, request->metric, &options, matrix, NULL), request->name);
        check_scores(request, rows, scores);
    }
    check_output();

    check(simsheaf_accelerator_destroy(accelerator), "closing the device");
    free(signs);
    free(scores);
    free(rows);
    return EXIT_SUCCESS;
}
