#include "lines.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "alloc.h"
#include "fail.h"
#include "table.h"

static size_t encode_utf8(uint32_t code, unsigned char *out) {
    static const unsigned char lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    size_t trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = trailing; i > 0; i--, code >>= 6) out[i] = 0x80 | (code & 0x3F);
    out[0] = (unsigned char)(lead[trailing] | code);
    return trailing + 1;
}

/* Windows PowerShell writes UTF-16 when output is redirected. */
static void convert_utf16(File *file, bool big_endian) {
    if (file->size % 2) fail("%s: truncated in a UTF-16 character", file->path);
    size_t count = file->size / 2, size = 0;
    Table units = {.first = file->bytes, .col_stride = 2, .kind = KIND_UNSIGNED, .width = 2, .big_endian = big_endian};
    unsigned char *utf8 = allocate(count + 1, 3);
    for (size_t i = 0; i < count; i++) {
        uint32_t code = (uint32_t)table_at(&units, 0, i);
        if ((code & 0xFC00) == 0xD800 && i + 1 < count) {
            uint32_t low = (uint32_t)table_at(&units, 0, ++i);
            code = 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF);
        }
        size += encode_utf8(code, utf8 + size);
    }
    free(file->bytes);
    *file = (File){file->path, utf8, size};
}

Lines open_lines(File *file) {
    bool big_endian = file_starts_with(file, "\xFE\xFF");
    if (big_endian || file_starts_with(file, "\xFF\xFE")) convert_utf16(file, big_endian);
    if (memchr(file->bytes, '\0', file->size)) fail("%s: not a text file: it holds NUL bytes", file->path);
    return (Lines){.path = file->path, .rest = (char *)file->bytes};
}

char *next_line(Lines *lines) {
    while (*lines->rest) {
        char *start = lines->rest, *end = start + strcspn(start, "\r\n");
        lines->rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
        lines->number++;
        /* On any line, since joining two files leaves a byte-order mark in the middle. */
        if (strncmp(start, "\xEF\xBB\xBF", 3) == 0) start += 3;
        while (start < end && isspace((unsigned char)start[0])) start++;
        while (start < end && isspace((unsigned char)end[-1])) end--;
        *end = '\0';
        if (*start) return start;
    }
    return NULL;
}
