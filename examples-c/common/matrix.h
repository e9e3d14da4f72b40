#ifndef EXAMPLES_MATRIX_H
#define EXAMPLES_MATRIX_H

#include <stddef.h>

typedef struct {
    float *values; /* Row-major. Release with free(). */
    size_t rows, cols;
} Matrix;

/* Reads .npy, .fvecs, .bvecs or .ivecs, rounding each number to f32. */
Matrix read_matrix(const char *path);

#endif
