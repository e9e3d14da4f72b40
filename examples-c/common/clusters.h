/* Generated data for the demo: labelled clusters, with some labels made wrong. */
#ifndef EXAMPLES_CLUSTERS_H
#define EXAMPLES_CLUSTERS_H

#include <stdbool.h>

#include "labels.h"
#include "matrix.h"

typedef struct {
    size_t items, dim, clusters, flips;
} ClusterPlan;

/* Gives the same data every time. Returns, for each item, whether its label was flipped; release that with free(). */
bool *generate_clusters(ClusterPlan plan, Matrix *vectors, Labels *labels);

#endif
