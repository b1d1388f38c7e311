/* Reads what the perftest tools print, as people paste it. */
#ifndef IBTWIN_RUNNER_SCENARIO_PERFTEST_OUTPUT_H
#define IBTWIN_RUNNER_SCENARIO_PERFTEST_OUTPUT_H

#include "runner/scenario/perftest_header.h"

struct measured_point {
    uint64_t size_bytes, iterations;
    double value; /* the typical latency in microseconds, or the average bandwidth in Gb/s */
};

/* All the tables of one test with the same settings. */
struct measured_series {
    struct measured_series *next;
    const char *file; /* of the first table */
    uint32_t line;
    struct perftest_header header;
    struct measured_point *points;
    uint32_t point_count, point_capacity;
};

/* Something that was left out or taken for granted, as "FILE:LINE: what and why". */
struct measurement_note {
    struct measurement_note *next;
    const char *text;
};

/* Zero it, read each file into it, and then finish it. Everything lives in the arena. */
struct measurements {
    struct measured_series *series;
    struct measurement_note *notes;
};

/* A file without any table is an error. A table that the model cannot repeat is only noted. */
bool measurements_read(struct measurements *measurements, const char *text, const char *file,
                       struct arena *arena, struct error *error);

/*
 * Drops a server's copy of its client's figures, sorts each series by size, and takes the median
 * where a size was measured more than once. False when memory is out.
 */
bool measurements_finish(struct measurements *measurements, struct arena *arena);

/* A failed allocation shows in `arena->failed`. */
void measurements_note(struct measurements *measurements, struct arena *arena, const char *format,
                       ...) PRINTF_LIKE(3, 4);

#endif
