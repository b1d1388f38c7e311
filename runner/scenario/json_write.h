/* Prints JSON. cJSON's own printer loses digits of large integers. */
#ifndef IBTWIN_RUNNER_SCENARIO_JSON_WRITE_H
#define IBTWIN_RUNNER_SCENARIO_JSON_WRITE_H

#include <stdio.h>

struct cJSON;

/*
 * Indented, with a final newline. A number gets the fewest digits that read back the same, and an
 * integer never has an exponent. The caller checks ferror().
 */
void json_write(FILE *file, const struct cJSON *value);

#endif
