/* Indexes 1,000 random rows and searches for two of them. Each must find itself first. */
#include <stdio.h>
#include <stdlib.h>

#include "simsheaf.h"

enum { ROWS = 1000, DIM = 768, QUERIES = 2, K = 10 };

static void check(simsheaf_status status) {
    if (status == SIMSHEAF_OK) return;
    fprintf(stderr, "error: %s\n", simsheaf_last_error());
    exit(EXIT_FAILURE);
}

int main(void) {
    static float rows[ROWS * DIM];
    for (int i = 0; i < ROWS * DIM; i++) rows[i] = (float)rand() / (float)RAND_MAX - 0.5f;
    const float *queries = &rows[42 * DIM]; /* rows 42 and 43 */
    float scores[QUERIES * K];
    int64_t ids[QUERIES * K];

    simsheaf_accelerator *acc;
    simsheaf_index *index;
    check(simsheaf_accelerator_create(NULL, &acc)); /* the best device present */
    check(simsheaf_index_create(acc, DIM, SIMSHEAF_METRIC_COSINE, NULL, &index));
    check(simsheaf_index_add(index, SIMSHEAF_F32(rows, ROWS, DIM), NULL, NULL));
    check(simsheaf_index_search(index, SIMSHEAF_F32(queries, QUERIES, DIM), NULL,
                                SIMSHEAF_F32(scores, QUERIES, K), SIMSHEAF_I64(ids, QUERIES, K), NULL));
    check(simsheaf_index_destroy(index));
    check(simsheaf_accelerator_destroy(acc));

    for (int q = 0; q < QUERIES; q++) printf("query %d: row %d, cosine %g\n", q, (int)ids[q * K], scores[q * K]);
    return ids[0] == 42 && ids[K] == 43 ? EXIT_SUCCESS : EXIT_FAILURE;
}
