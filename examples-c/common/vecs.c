#include "vecs.h"

#include "fail.h"

enum { LENGTH_BYTES = 4 };

static long length_at(const File *file, size_t offset) {
    Table length = {.first = file->bytes + offset, .kind = KIND_SIGNED, .width = LENGTH_BYTES};
    return (long)table_at(&length, 0, 0);
}

bool parse_vecs(const File *file, Table *table) {
    if (file_has_extension(file, ".fvecs")) {
        *table = (Table){.kind = KIND_FLOAT, .width = 4};
    } else if (file_has_extension(file, ".ivecs")) {
        *table = (Table){.kind = KIND_SIGNED, .width = 4};
    } else if (file_has_extension(file, ".bvecs")) {
        *table = (Table){.kind = KIND_UNSIGNED, .width = 1};
    } else {
        return false;
    }

    if (file->size < LENGTH_BYTES) fail("%s: truncated in the length of row 0", file->path);
    long dim = length_at(file, 0);
    if (dim < 1) fail("%s: row 0 has length %ld, expected 1 or more", file->path, dim);
    table->first = file->bytes + LENGTH_BYTES;
    table->cols = (size_t)dim;
    table->col_stride = table->width;
    table->row_stride = LENGTH_BYTES + table->cols * table->width;

    for (size_t offset = 0; offset < file->size; offset += table->row_stride, table->rows++) {
        size_t left = file->size - offset;
        if (left >= LENGTH_BYTES && length_at(file, offset) != dim) {
            fail("%s: row %zu, at byte %zu, has length %ld, but row 0 has %ld", file->path, table->rows, offset,
                 length_at(file, offset), dim);
        }
        if (left < table->row_stride) {
            fail("%s: truncated in row %zu, at byte %zu: a row of length %ld takes %zu bytes, and %zu are left",
                 file->path, table->rows, offset, dim, table->row_stride, left);
        }
    }
    return true;
}
