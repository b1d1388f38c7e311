/* Forwarding tables from a file or a folder of dumps, in place of a routing engine's. */
#ifndef IBTWIN_RUNNER_SCENARIO_TABLES_FILE_H
#define IBTWIN_RUNNER_SCENARIO_TABLES_FILE_H

#include "model/error.h"
#include "runner/scenario/description.h"

#define TABLES_ATTACHMENT "tables.txt"

/* Fills in the scenario's `tables` for its finished topology. Errors name the path. */
bool scenario_load_tables(struct scenario *scenario, const char *path, struct error *error);

#endif
