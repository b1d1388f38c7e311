/* The values of expressions in a running program. Evaluating reports nothing and never blocks. */
#ifndef IBTWIN_RUNNER_HOST_EVALUATE_H
#define IBTWIN_RUNNER_HOST_EVALUATE_H

#include "runner/host/program.h"
#include "runner/scenario/steps.h"

/* What the names in one program's expressions stand for. */
struct frame {
    struct ibtwin_program *program;
    int64_t each_index;
    int64_t *counters;   /* by loop depth */
    int64_t **variables; /* by slot */
    int64_t fields[PROGRAM_FIELD_COUNT];
};

struct value {
    int64_t number;
    int64_t slope;   /* what it gains with each nanosecond */
    uint32_t region; /* the one that it names, or UNSET */
};

/* Set `frame` and zero the rest. */
struct evaluation {
    const struct frame *frame;
    uint64_t steady_ns; /* time alone changes no comparison sooner than this; 0 if it never does */
    struct extent loaded; /* spans all the memory that it read */
    bool reads_more;      /* something else, which can change while the program waits */
    char problem[240];    /* empty unless it failed */
};

struct value evaluate(struct evaluation *evaluation, const struct expression *expression);
bool evaluate_condition(struct evaluation *evaluation, const struct expression *expression);

/* The region on any host that holds an address, or UNSET. */
uint32_t region_at(const struct scenario *scenario, uint64_t address);
/* Which end of a connection is on a host, or UNSET. */
uint32_t connection_end_on(const struct connection_description *connection, uint32_t host);

/* As in `x + u8(a) > 4, with x = 1, u8(a) = 2`. */
struct expression_text {
    char text[640];
};
struct expression_text expression_with_values(const struct frame *frame,
                                              const struct expression *expression);

#endif
