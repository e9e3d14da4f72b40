/* A view of the numbers in a binary file, whatever their type, byte order and layout. */
#ifndef EXAMPLES_TABLE_H
#define EXAMPLES_TABLE_H

#include <stdbool.h>
#include <stddef.h>

typedef enum { KIND_FLOAT, KIND_SIGNED, KIND_UNSIGNED } NumberKind;

typedef struct {
    const unsigned char *first;
    size_t rows, cols;
    size_t row_stride, col_stride; /* in bytes */
    NumberKind kind;
    size_t width; /* of one number: 1, 2, 4 or 8 bytes */
    bool big_endian;
} Table;

double table_at(const Table *table, size_t row, size_t col);

#endif
