#ifndef EXAMPLES_DEVICE_H
#define EXAMPLES_DEVICE_H

#include <stdio.h>

#include "simsheaf.h"

/* Opens the best device present, or the one that SIMSHEAF_BACKEND names, and says which on `report`. */
simsheaf_accelerator *open_device(FILE *report);

#endif
