/* Allocation that succeeds or ends the program. Release the results with free(). */
#ifndef EXAMPLES_ALLOC_H
#define EXAMPLES_ALLOC_H

#include <stddef.h>

/* `count` zeroed items of `size` bytes. Never NULL, even for none. */
void *allocate(size_t count, size_t size);

/* Returns `items` with room for at least `needed` of them, and updates `*capacity`. Start from NULL and 0. */
void *reserve(void *items, size_t *capacity, size_t needed, size_t size);

#endif
