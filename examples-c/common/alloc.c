#include "alloc.h"

#include <stdint.h>
#include <stdlib.h>

#include "fail.h"

void *allocate(size_t count, size_t size) {
    void *items = count && size ? calloc(count, size) : malloc(1);
    if (!items) fail("out of memory for %zu items of %zu bytes", count, size);
    return items;
}

void *reserve(void *items, size_t *capacity, size_t needed, size_t size) {
    if (needed <= *capacity) return items;
    items = needed <= SIZE_MAX / 2 / size ? realloc(items, 2 * needed * size) : NULL;
    if (!items) fail("out of memory for %zu items of %zu bytes", needed, size);
    *capacity = 2 * needed;
    return items;
}
