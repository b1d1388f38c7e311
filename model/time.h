/* Simulated time is a uint64_t count of picoseconds. */
#ifndef IBTWIN_MODEL_TIME_H
#define IBTWIN_MODEL_TIME_H

#include <stdint.h>

#define PS_PER_NS UINT64_C(1000)
#define PS_PER_US UINT64_C(1000000)
#define PS_PER_MS UINT64_C(1000000000)
#define PS_PER_S UINT64_C(1000000000000)

#define TIME_NEVER UINT64_MAX
/* No run passes this (about 46 days) and no setting exceeds it, so sums of a few cannot wrap. */
#define TIME_MAX_PS (4000000 * PS_PER_S)

/* A rate, as picoseconds for each byte in fixed point. */
struct pace {
    uint64_t scaled_ps_per_byte;
};

enum {
    PACE_FRACTION_BITS = 20
};

/* For rates from 1 Mb/s up. */
static inline struct pace pace_from_gbps(double gbps)
{
    return (struct pace){(uint64_t)(8000.0 * (1 << PACE_FRACTION_BITS) / gbps + 0.5)};
}

/* The one place where a rate is rounded to a time. For up to 1 MiB. */
static inline uint64_t pace_duration_ps(struct pace pace, uint32_t bytes)
{
    return (pace.scaled_ps_per_byte * bytes + (1 << (PACE_FRACTION_BITS - 1))) >>
           PACE_FRACTION_BITS;
}

static inline double rate_gbps(double bytes, uint64_t duration_ps)
{
    return duration_ps ? bytes * 8000.0 / (double)duration_ps : 0;
}

/* A time for people to read, with four digits and a unit: "67.11 ms". */
struct time_text {
    char text[24];
};
struct time_text time_text(uint64_t time_ps);

#endif
