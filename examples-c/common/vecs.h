/* The TEXMEX formats .fvecs, .ivecs and .bvecs: each row is a little-endian i32 length, then that many numbers. */
#ifndef EXAMPLES_VECS_H
#define EXAMPLES_VECS_H

#include "file.h"
#include "table.h"

/* Returns false if the file has none of these extensions. Fails if it has one and is malformed. */
bool parse_vecs(const File *file, Table *table);

#endif
