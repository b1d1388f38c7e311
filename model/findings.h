/* What a run has to tell its user beside the numbers. A zeroed list is ready for use. */
#ifndef IBTWIN_MODEL_FINDINGS_H
#define IBTWIN_MODEL_FINDINGS_H

#include "model/arena.h"

enum severity {
    SEVERITY_ERROR,
    SEVERITY_WARNING,
    SEVERITY_NOTE,
};

/* One kind of finding, stated once as a constant beside the code that detects it. */
struct finding_kind {
    const char *code; /* stable, in snake case: scripts match on it */
    enum severity severity;
    const char *remedy; /* one or two sentences */
};

/* Defines a kind of error whose name in C is its code. */
#define ERROR_FINDING(code, remedy)                                                                \
    static const struct finding_kind code = {#code, SEVERITY_ERROR, remedy}

struct finding {
    struct finding *next;
    const struct finding_kind *kind;
    const char *message; /* one or two sentences */
};

struct finding_count {
    struct finding_count *next;
    const char *code;
    uint64_t count;
};

/* A million connections can share one mistake: all are counted, and the first few are kept. */
enum {
    FINDINGS_KEPT_PER_CODE = 20
};

struct findings {
    struct arena arena; /* `arena.failed` tells that a finding was lost for want of memory */
    struct finding *first, *last;
    struct finding_count *counts; /* in the order in which the codes first came */
};

void findings_add(struct findings *findings, const struct finding_kind *kind, const char *format,
                  ...) PRINTF_LIKE(3, 4);
void findings_add_all(struct findings *findings, const struct findings *others);
void findings_withdraw(struct findings *findings, const char *code);
uint64_t findings_count(const struct findings *findings, const char *code);
void findings_free(struct findings *findings);

const char *severity_name(enum severity severity);

#endif
