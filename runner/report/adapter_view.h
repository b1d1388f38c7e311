/* The figures of a scenario's adapters, each with where it comes from. */
#ifndef IBTWIN_RUNNER_REPORT_ADAPTER_VIEW_H
#define IBTWIN_RUNNER_REPORT_ADAPTER_VIEW_H

#include <stdio.h>

#include "runner/scenario/description.h"

/* A table for each kind of adapter. False when memory is out. */
bool view_adapters(FILE *stream, const struct scenario *scenario);

#endif
