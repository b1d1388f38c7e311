/* Reads JSON that may have comments and trailing commas. */
#ifndef IBTWIN_RUNNER_SCENARIO_JSON_PARSE_H
#define IBTWIN_RUNNER_SCENARIO_JSON_PARSE_H

#include "runner/scenario/reader.h"

/*
 * Refuses repeated keys. An integer that a double cannot hold becomes a string, so that it keeps
 * its digits. Errors name the reader's file, and the line and column or the path.
 */
cJSON *json_parse(struct reader *reader, const char *text);

#endif
