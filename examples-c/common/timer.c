#include "timer.h"

#include <time.h>

double lap_ms(void) {
    static struct timespec previous;
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    if (previous.tv_sec == 0) previous = now;
    double elapsed = 1e3 * difftime(now.tv_sec, previous.tv_sec) + 1e-6 * (double)(now.tv_nsec - previous.tv_nsec);
    previous = now;
    return elapsed;
}
