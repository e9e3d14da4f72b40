#include "matrix.h"

#include <math.h>
#include <stdlib.h>

#include "alloc.h"
#include "fail.h"
#include "npy.h"
#include "vecs.h"

Matrix read_matrix(const char *path) {
    File file = read_file(path);
    Table table;
    if (!parse_npy(&file, &table) && !parse_vecs(&file, &table)) {
        fail("%s: unknown format, expected .npy, .fvecs, .bvecs or .ivecs", path);
    }

    Matrix matrix = {allocate(table.rows * table.cols, sizeof(float)), table.rows, table.cols};
    for (size_t row = 0; row < matrix.rows; row++) {
        for (size_t col = 0; col < matrix.cols; col++) {
            double value = table_at(&table, row, col);
            if (isinf((float)value) && !isinf(value)) {
                fail("%s: row %zu, column %zu is %g, which is too large for f32", path, row, col, value);
            }
            matrix.values[row * matrix.cols + col] = (float)value;
        }
    }
    free(file.bytes);
    return matrix;
}
