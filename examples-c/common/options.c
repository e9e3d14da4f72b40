#include "options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fail.h"

/* The value of the option `name` if argv[*at] is that option, as "NAME VALUE" or "NAME=VALUE". Otherwise NULL. */
static const char *option_value(char **argv, int *at, const char *name) {
    size_t length = strlen(name);
    if (strncmp(argv[*at], name, length) != 0) return NULL;
    if (argv[*at][length] == '=') return argv[*at] + length + 1;
    if (argv[*at][length] != '\0') return NULL;
    if (!argv[++*at]) fail("%s needs a value", name);
    return argv[*at];
}

static size_t parse_k(const char *text) {
    char *end;
    long long k = strtoll(text, &end, 10);
    if (*end || k < 1 || k > INT32_MAX) fail("-k is '%s', expected a whole number from 1 to %d", text, INT32_MAX);
    return (size_t)k;
}

static double parse_exponent(const char *text) {
    char *end;
    double exponent = strtod(text, &end);
    if (*end || end == text) fail("-p is '%s', expected a number", text);
    return exponent;
}

Options parse_options(int argc, char **argv, const char *usage) {
    Options options = DEFAULT_OPTIONS;
    int path_count = 0;
    for (int at = 1; at < argc; at++) {
        const char *value;
        if (strcmp(argv[at], "-h") == 0 || strcmp(argv[at], "--help") == 0) {
            puts(usage);
            exit(EXIT_SUCCESS);
        } else if ((value = option_value(argv, &at, "-k"))) {
            options.k = parse_k(value);
        } else if ((value = option_value(argv, &at, "--metric"))) {
            check(simsheaf_metric_from_name(value, &options.metric), "--metric");
        } else if ((value = option_value(argv, &at, "-p"))) {
            options.exponent = parse_exponent(value);
        } else if (argv[at][0] == '-') {
            fail("unknown option '%s'\n%s", argv[at], usage);
        } else if (path_count++ < 2) {
            options.paths[path_count - 1] = argv[at];
        }
    }
    if (path_count != 2) fail("expected 2 files, got %d\n%s", path_count, usage);
    return options;
}

simsheaf_index *create_index(simsheaf_accelerator *accelerator, size_t dim, const Options *options) {
    const char *name = options->paths[0] ? options->paths[0] : "the vectors";
    simsheaf_index_options index_options;
    simsheaf_index *index;
    check(simsheaf_index_options_init(&index_options, sizeof index_options), name);
    index_options.exponent = options->exponent;
    check(simsheaf_index_create(accelerator, dim, options->metric, &index_options, &index), name);
    return index;
}
