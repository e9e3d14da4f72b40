#ifndef EXAMPLES_RANK_H
#define EXAMPLES_RANK_H

#include <stddef.h>

typedef struct {
    size_t index;
    float value;
} Ranked;

/* All `count` values, none of them NaN, largest first and by index among equals. Release the result with free(). */
Ranked *rank_descending(const float *values, size_t count);

#endif
