/* For targets that read text. They see one file, which holds the input, and none of the machine's.
 */
#ifndef IBTWIN_TESTS_FUZZ_READING_H
#define IBTWIN_TESTS_FUZZ_READING_H

#include <stdio.h>

#include "runner/scenario/scenario.h"
#include "tests/fuzz/harness.h"

#define INPUT_FILE "input"

/* Each target defines this, in place of fuzz(). The arena is freed afterwards. */
void fuzz_reading(struct input input, struct arena *arena);

/* Gives `is_accepted` back. A refusal must blame the input, and say something. */
bool accepted(bool is_accepted, const struct error *error);

/* What is printed to the stream comes back as a text in the arena. One capture at a time. */
FILE *capture_begin(void);
const char *capture_end(FILE *stream, struct arena *arena);

/* For a scenario that is part of a target. */
struct scenario *sound_scenario(const char *text);

/* Its resolved form must load, and resolve to the same. Frees the scenario. */
void examine_scenario(struct scenario *scenario, struct arena *arena);
/* Does what `ibtwin check` does, if the fabric is small enough for that to be quick. */
void check_if_small(const struct scenario *scenario);

#endif
