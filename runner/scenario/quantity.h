/* Integers with units, read exactly. */
#ifndef IBTWIN_RUNNER_SCENARIO_QUANTITY_H
#define IBTWIN_RUNNER_SCENARIO_QUANTITY_H

#include "runner/scenario/json.h"

enum dimension {
    DIMENSION_NONE,
    DIMENSION_SIZE,   /* in bytes */
    DIMENSION_TIME,   /* in picoseconds */
    DIMENSION_LENGTH, /* of cable, in the picoseconds that a signal takes along it */
    DIMENSION_RATE,   /* in bits a second */
};

/* Counts and sizes must come out whole. The others are rounded, but never to 0. */
bool quantity_parse(const char *text, enum dimension dimension, uint64_t *value);

/* The units of a dimension one by one, and then NULL. */
const char *quantity_unit(enum dimension dimension, uint32_t index, bool *ignores_case);

/* In the largest unit that loses nothing. */
struct json_text quantity_text(uint64_t value, enum dimension dimension);

/* A finite decimal number. */
bool real_parse(const char *text, double *value);

#endif
