/* Scenarios for tests. In their texts a single quote stands for a double one. */
#ifndef IBTWIN_TESTS_RUNNER_SCENARIO_FIXTURE_H
#define IBTWIN_TESTS_RUNNER_SCENARIO_FIXTURE_H

#include <cJSON.h>

#include "runner/scenario/scenario.h"
#include "tests/support/check.h"

/* Eight hosts on one switch, with more top-level keys. */
#define STAR(keys) "{'fabric': {'topology': {'kind': 'star', 'hosts': 8}}, " keys "}"
#define TRAFFIC(keys) STAR("'traffic': {'t': {" keys "}}")
#define FLOW(keys) TRAFFIC("'pattern': 'pairs', 'pairs': [['h0', 'h1']], " keys)
#define FABRIC(keys) "{'fabric': {" keys "}}"

#define SETS(...)                                                                                  \
    (&(struct scenario_changes){.sets = (const char *const[]){__VA_ARGS__},                        \
                                .set_count = COUNT_OF(((const char *const[]){__VA_ARGS__}))})

/* The caller frees these. */
char *with_double_quotes(const char *text);
char *written(const cJSON *value);

/* Ends the test if the scenario is refused. Checks that its resolved form resolves to itself. */
struct scenario *accepted(const char *text, const struct scenario_changes *changes);

/* The message, or "accepted". */
struct error refusal(const char *text, const struct scenario_changes *changes);

struct refusal_case {
    const char *text, *message_part;
};
void check_refusals(const struct refusal_case *cases, size_t count);

void check_same_resolved(struct scenario *a, struct scenario *b); /* and frees both */

struct temporary_file {
    char path[64];
};
struct temporary_file temporary_file(const void *bytes, size_t size);

#endif
