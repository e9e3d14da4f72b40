#include "rank.h"

#include <stdlib.h>

#include "alloc.h"

static int compare_ranked(const void *left, const void *right) {
    const Ranked *a = left, *b = right;
    if (a->value != b->value) return a->value > b->value ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

Ranked *rank_descending(const float *values, size_t count) {
    Ranked *ranked = allocate(count, sizeof *ranked);
    for (size_t i = 0; i < count; i++) ranked[i] = (Ranked){i, values[i]};
    qsort(ranked, count, sizeof *ranked, compare_ranked);
    return ranked;
}
