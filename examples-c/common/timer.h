#ifndef EXAMPLES_TIMER_H
#define EXAMPLES_TIMER_H

/* Wall-clock milliseconds since the previous call. The first call starts the clock and returns 0. */
double lap_ms(void);

#endif
