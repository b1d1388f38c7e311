/* From text to an expression. Names mean what the reader's scope says. */
#ifndef IBTWIN_RUNNER_SCENARIO_EXPRESSION_PARSE_H
#define IBTWIN_RUNNER_SCENARIO_EXPRESSION_PARSE_H

#include "runner/scenario/scope.h"

enum expression_use {
    USE_VALUE,
    USE_LOCAL_ADDRESS, /* it may not name another host's region */
    USE_WAIT,          /* it is tried many times, and the time at which it changes must be known */
    USE_TIME,          /* in nanoseconds, with a unit somewhere */
};

/* A number, a boolean or a text. */
const struct expression *expression_read(struct reader *reader, const struct item *item,
                                         enum expression_use use);
/* The part of `text` from `start` to `end`. */
bool expression_read_constant(struct reader *reader, const struct item *item, const char *text,
                              const char *start, const char *end, int64_t *value);
/* NAME or NAME[INDEX]. In a program, it must be on the program's host. */
const struct expression *expression_read_member(struct reader *reader, const struct item *item,
                                                const char *text, enum symbol_kind kind);
const struct expression *expression_number(struct reader *reader, int64_t number);

/* Refuses a name for an index, a counter or a variable that expressions could not use. */
bool expression_check_new_name(struct reader *reader, const struct item *item, const char *name);

#endif
