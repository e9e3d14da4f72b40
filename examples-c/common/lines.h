/* The lines of a text file: UTF-8, or UTF-16 with a byte-order mark, ended by LF, CRLF or CR. */
#ifndef EXAMPLES_LINES_H
#define EXAMPLES_LINES_H

#include "file.h"

typedef struct {
    const char *path;
    size_t number; /* of the line last returned, from 1 */
    char *rest;
} Lines;

/* The lines live in `file->bytes`, which this may replace and which reading them changes. */
Lines open_lines(File *file);

/* The next line that is not blank, without the white space around it. NULL at the end. */
char *next_line(Lines *lines);

#endif
