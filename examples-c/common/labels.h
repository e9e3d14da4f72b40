#ifndef EXAMPLES_LABELS_H
#define EXAMPLES_LABELS_H

#include <stddef.h>

typedef struct {
    size_t count;
    size_t *classes; /* for each item, an index into `names` */
    size_t class_count;
    char **names;
} Labels;

/* Reads one label an item: names or numbers in text, one a line, or a single row or column of .npy or .ivecs. */
Labels read_labels(const char *path);

void free_labels(Labels *labels);

#endif
