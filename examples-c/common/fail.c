#include "fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void print_line(const char *format, va_list arguments) {
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void fail(const char *format, ...) {
    fflush(stdout);
    fputs("error: ", stderr);
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void fail_at(const char *path, size_t line, const char *format, ...) {
    fflush(stdout);
    fprintf(stderr, "error: %s:%zu: ", path, line);
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void check(simsheaf_status status, const char *context) {
    if (status != SIMSHEAF_OK) fail("%s: %s (%s)", context, simsheaf_last_error(), simsheaf_status_name(status));
}

void check_output(void) {
    if (fflush(stdout) != 0 || ferror(stdout)) fail("the output could not be written");
}
