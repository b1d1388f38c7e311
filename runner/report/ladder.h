/*
 * A sequence diagram of a run. The report records one whenever it writes a folder, and hands it on
 * in struct finished_run.
 */
#ifndef IBTWIN_RUNNER_REPORT_LADDER_H
#define IBTWIN_RUNNER_REPORT_LADDER_H

#include <stdio.h>

#include "runner/report/trace_limits.h"
#include "runner/world/world.h"

struct ladder;

/*
 * Its memory is bounded. One that nobody asked for, whose `limits` are NULL, gives up as soon as
 * the run proves large, and from then on costs nothing. NULL when memory is out.
 */
struct ladder *ladder_create(const struct scenario *scenario, const struct trace_limits *limits);
void ladder_free(struct ladder *ladder);

/* Returns whether it wants to hear more. */
bool ladder_record(struct ladder *ladder, const struct happening *happening);
/* After the run, and before any of the calls below. False if memory ran out at any time. */
bool ladder_finish(struct ladder *ladder);

/* Steps are numbered from 1. There are none if it is NULL, or gave up. */
uint32_t ladder_step_count(const struct ladder *ladder);

/*
 * One <svg class="ladder"> element with a viewBox, and no XML declaration, script or style sheet,
 * so it can stand in a page as it is. Each step is a <g class="step" data-step="N"> whose first
 * child is a <title> with its caption.
 */
void ladder_write_svg(const struct ladder *ladder, FILE *stream);
void ladder_write_text(const struct ladder *ladder, FILE *stream);

#endif
