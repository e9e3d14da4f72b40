#ifndef EXAMPLES_FILE_H
#define EXAMPLES_FILE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *path;
    unsigned char *bytes; /* `size` of them, then a NUL. Release with free(). */
    size_t size;
} File;

/* Reads a whole file or pipe. Fails on one that is empty, compressed or an archive. */
File read_file(const char *path);

bool file_starts_with(const File *file, const char *magic);

/* `extension` is in lower case, with its dot. The path may be in any case. */
bool file_has_extension(const File *file, const char *extension);

#endif
