/* What a sweep asks of a summary, such as "traffic.probe.latency_ns.p99<20us". */
#ifndef IBTWIN_RUNNER_SCENARIO_REQUIREMENT_H
#define IBTWIN_RUNNER_SCENARIO_REQUIREMENT_H

#include "model/error.h"
#include "runner/scenario/path.h"

struct requirement {
    const char *text, *path_text;
    struct path path;
    bool allows_less, allows_equal, allows_more;
    const cJSON *value; /* a number in the summary's unit, or a word */
};

/* Paths and values are those of `expect`. */
bool requirement_parse(struct requirement *requirement, const char *text, struct arena *arena,
                       struct error *error);

/* A value that is absent or null meets nothing. */
bool requirement_holds(const struct requirement *requirement, const cJSON *summary,
                       struct arena *arena);

/* Refuses, with a suggestion, a requirement whose path has no value of its kind in the summary. */
bool requirement_check(const struct requirement *requirement, const cJSON *summary,
                       struct arena *arena, struct error *error);

/*
 * The same for the summary of a run that was stopped as it began. It lets pass what could appear
 * later, and what `varied`, the text of the settings that differ between cases, could bring.
 */
bool requirement_check_early(const struct requirement *requirement, const cJSON *summary,
                             const char *varied, struct arena *arena, struct error *error);

#endif
