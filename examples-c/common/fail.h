/* Errors end an example, so nothing in common/ returns a status. */
#ifndef EXAMPLES_FAIL_H
#define EXAMPLES_FAIL_H

#include <stddef.h>

#include "simsheaf.h"

#ifdef __GNUC__
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#else
#define PRINTF_LIKE(string, first)
#endif

/* Prints "error: " and the message to stderr, and exits with status 1. */
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same, with "PATH:LINE: " before the message. */
_Noreturn void fail_at(const char *path, size_t line, const char *format, ...) PRINTF_LIKE(3, 4);

/* Fails with `context` and the library's own message, unless `status` is SIMSHEAF_OK. */
void check(simsheaf_status status, const char *context);

/* Fails if anything printed to stdout was lost, as it is on a full disk. */
void check_output(void);

#endif
