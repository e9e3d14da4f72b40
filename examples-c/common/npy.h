/* NumPy's .npy, versions 1 to 3: a matrix of floats, integers or booleans. A 1-D array is one row. */
#ifndef EXAMPLES_NPY_H
#define EXAMPLES_NPY_H

#include "file.h"
#include "table.h"

/* Returns false if the file is not .npy by content or by name. Fails if it is and cannot be read. */
bool parse_npy(const File *file, Table *table);

#endif
