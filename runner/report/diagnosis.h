/* Findings and stalls for people to read: first what went wrong, and last what to do about it. */
#ifndef IBTWIN_RUNNER_REPORT_DIAGNOSIS_H
#define IBTWIN_RUNNER_REPORT_DIAGNOSIS_H

#include <stdio.h>

#include "runner/world/world.h"

enum {
    SHOWN_FINDING_CODES = 5
};

/* The first finding of each of a few codes: errors first, and otherwise in the order found. */
struct diagnosis {
    const struct findings *findings;
    const struct finding *shown[SHOWN_FINDING_CODES];
    uint32_t shown_count, error_count; /* the errors are among those shown */
    uint32_t unshown_codes;
};

struct diagnosis diagnosis_of(const struct findings *findings);

bool diagnosis_have_one_code(const struct finding *a, const struct finding *b);
/* Whether it has that severity, and is the first of its code that has. */
bool diagnosis_leads_its_code(const struct findings *findings, const struct finding *finding,
                              enum severity severity);

/* Straight after the verdict: names the errors, if the last would not be in the first ten lines. */
void diagnosis_print_error_index(FILE *stream, const struct diagnosis *diagnosis);

/* A replay's unusual choices, which a diagnosis leaves out. */
void diagnosis_print_choices(FILE *stream, const struct findings *findings);

/* The errors, who waits for what, and the remedies. */
void diagnosis_print_causes(FILE *stream, const struct diagnosis *diagnosis,
                            const struct stall *stall);
/* The warnings and notes, each after an empty line. */
void diagnosis_print_others(FILE *stream, const struct diagnosis *diagnosis);

/* Every finding that was kept, with the remedy after the last of each code. */
void diagnosis_print_all(FILE *stream, const struct findings *findings, enum severity mildest);

#endif
