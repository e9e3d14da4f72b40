#include "table.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

static double decode_half(uint64_t bits) {
    int exponent = (bits >> 10) & 31, fraction = bits & 1023;
    double sign = bits >> 15 ? -1 : 1;
    if (exponent == 31) return fraction ? NAN : sign * INFINITY;
    return sign * (exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24));
}

static double decode_float(uint64_t bits, size_t width) {
    if (width == 2) return decode_half(bits);
    if (width == 4) {
        float single;
        memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
        return single;
    }
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double decode_signed(uint64_t bits, size_t width) {
    uint64_t sign = UINT64_C(1) << (8 * width - 1);
    return bits & sign ? -(double)((~bits & (sign - 1)) + 1) : (double)bits;
}

double table_at(const Table *table, size_t row, size_t col) {
    const unsigned char *bytes = table->first + row * table->row_stride + col * table->col_stride;
    uint64_t bits = 0;
    for (size_t i = 0; i < table->width; i++) bits = bits << 8 | bytes[table->big_endian ? i : table->width - 1 - i];

    if (table->kind == KIND_FLOAT) return decode_float(bits, table->width);
    return table->kind == KIND_SIGNED ? decode_signed(bits, table->width) : (double)bits;
}
