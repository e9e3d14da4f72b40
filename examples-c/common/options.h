/* The command line that `search` and `demo` share: two files, -k K and --metric NAME, in any order. */
#ifndef EXAMPLES_OPTIONS_H
#define EXAMPLES_OPTIONS_H

#include <stddef.h>
#include <stdint.h>

#include "simsheaf.h"

typedef struct {
    const char *paths[2];
    size_t k;
    uint32_t metric;
} Options;

#define DEFAULT_OPTIONS ((Options){.k = 10, .metric = SIMSHEAF_METRIC_L2})

/* Prints `usage` and exits for -h and --help. */
Options parse_options(int argc, char **argv, const char *usage);

#endif
