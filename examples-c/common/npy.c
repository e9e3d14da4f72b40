/*
 * The file holds a magic string, two version bytes, the header's length, the header and the data. The header is a
 * Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }.
 */
#include "npy.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "alloc.h"
#include "fail.h"

enum { VERSION_OFFSET = 6, LENGTH_OFFSET = 8 };

/* Returns a copy of the header, and where the data starts. */
static char *read_header(const File *file, size_t *data_offset) {
    if (file->size < LENGTH_OFFSET) fail("%s: truncated in the .npy header", file->path);
    int version = file->bytes[VERSION_OFFSET];
    if (version < 1 || version > 3) fail("%s: .npy version %d, expected 1, 2 or 3", file->path, version);

    Table field = {.first = file->bytes + LENGTH_OFFSET, .kind = KIND_UNSIGNED, .width = version == 1 ? 2 : 4};
    size_t start = LENGTH_OFFSET + field.width;
    if (file->size < start) fail("%s: truncated in the .npy header", file->path);
    size_t length = (size_t)table_at(&field, 0, 0);
    if (file->size - start < length) fail("%s: truncated in the .npy header", file->path);
    *data_offset = start + length;
    return memcpy(allocate(length + 1, 1), file->bytes + start, length);
}

static const char *find_value(const char *path, const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at || !(at = strchr(at, ':'))) fail("%s: the .npy header has no '%s'", path, key);
    return at + 1 + strspn(at + 1, " ");
}

static void parse_dtype(const char *path, const char *value, Table *table) {
    static const struct {
        const char *name;
        NumberKind kind;
        size_t width;
    } dtypes[] = {
        {"f2", KIND_FLOAT, 2},    {"f4", KIND_FLOAT, 4},    {"f8", KIND_FLOAT, 8},    {"b1", KIND_UNSIGNED, 1},
        {"i1", KIND_SIGNED, 1},   {"i2", KIND_SIGNED, 2},   {"i4", KIND_SIGNED, 4},   {"i8", KIND_SIGNED, 8},
        {"u1", KIND_UNSIGNED, 1}, {"u2", KIND_UNSIGNED, 2}, {"u4", KIND_UNSIGNED, 4}, {"u8", KIND_UNSIGNED, 8},
    };
    if (*value != '\'' && *value != '"') fail("%s: the dtype is structured, expected plain numbers", path);
    const char *descr = value + 1;
    const char *name = descr + strspn(descr, "<>|=");
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
        if (strncmp(name, dtypes[i].name, 2) == 0 && name[2] == *value) {
            table->kind = dtypes[i].kind;
            table->width = dtypes[i].width;
            table->big_endian = *descr == '>';
            return;
        }
    }
    fail("%s: the dtype is '%.*s', expected float16, float32, float64, integers or booleans", path,
         (int)strcspn(descr, "'\""), descr);
}

static void parse_shape(const char *path, const char *value, Table *table) {
    if (*value != '(') fail("%s: the shape in the .npy header is malformed", path);
    size_t rank = 0;
    table->cols = 1;
    for (const char *at = value + 1 + strspn(value + 1, " "); *at != ')'; rank++) {
        char *end;
        errno = 0;
        table->rows = table->cols;
        table->cols = strtoull(at, &end, 10);
        if (!isdigit((unsigned char)*at) || errno) fail("%s: the shape in the .npy header is malformed", path);
        at = end + strspn(end, "L, "); /* Python 2 wrote 3L */
    }
    if (rank != 1 && rank != 2) {
        fail("%s: the shape is %.*s), expected 1 or 2 dimensions", path, (int)strcspn(value, ")"), value);
    }
    if (table->cols == 0) fail("%s: the rows have no values", path);
}

static void parse_order(const char *path, const char *value, Table *table) {
    bool fortran = strncmp(value, "True", 4) == 0;
    if (!fortran && strncmp(value, "False", 5) != 0) fail("%s: fortran_order is neither True nor False", path);
    table->row_stride = table->width * (fortran ? 1 : table->cols);
    table->col_stride = table->width * (fortran ? table->rows : 1);
}

bool parse_npy(const File *file, Table *table) {
    const char *path = file->path;
    if (!file_starts_with(file, "\x93NUMPY")) {
        if (file_has_extension(file, ".npy")) fail("%s: not a .npy file: it does not start with \\x93NUMPY", path);
        return false;
    }
    size_t data_offset;
    char *header = read_header(file, &data_offset);
    *table = (Table){.first = file->bytes + data_offset};
    parse_dtype(path, find_value(path, header, "descr"), table);
    parse_shape(path, find_value(path, header, "shape"), table);
    parse_order(path, find_value(path, header, "fortran_order"), table);
    free(header);

    size_t present = file->size - data_offset;
    if (table->rows > present / table->width / table->cols) {
        fail("%s: truncated at byte %zu: the header promises %zu x %zu values, and %zu are there", path, file->size,
             table->rows, table->cols, present / table->width);
    }
    size_t extra = present - table->rows * table->cols * table->width;
    if (extra) fail("%s: %zu bytes follow the array, expected one array in the file", path, extra);
    return true;
}
