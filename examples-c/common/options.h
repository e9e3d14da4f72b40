/* The command line that `search` and `demo` share: two files, -k K, --metric NAME and -p P, in any order. */
#ifndef EXAMPLES_OPTIONS_H
#define EXAMPLES_OPTIONS_H

#include <stddef.h>
#include <stdint.h>

#include "simsheaf.h"

typedef struct {
    const char *paths[2];
    size_t k;
    uint32_t metric;
    double exponent;
} Options;

#define DEFAULT_OPTIONS ((Options){.k = 10, .metric = SIMSHEAF_METRIC_L2, .exponent = 2})

#define METRIC_USAGE                                                                                     \
    "  --metric NAME  l2 (default), sql2, cosine, dot, pearson, l1, chebyshev, minkowski, angular,\n"    \
    "                 canberra, braycurtis, jensenshannon, hellinger, hamming or jaccard\n"              \
    "  -p P           the exponent of minkowski (default 2)"

/* Prints `usage` and exits for -h and --help. */
Options parse_options(int argc, char **argv, const char *usage);

/* An empty index with the metric that the options name. */
simsheaf_index *create_index(simsheaf_accelerator *accelerator, size_t dim, const Options *options);

#endif
