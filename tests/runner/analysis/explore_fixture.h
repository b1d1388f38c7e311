/* Explores the scenarios of memory_fixture.h, within this process. */
#ifndef IBTWIN_TESTS_RUNNER_ANALYSIS_EXPLORE_FIXTURE_H
#define IBTWIN_TESTS_RUNNER_ANALYSIS_EXPLORE_FIXTURE_H

#include "runner/analysis/explore.h"
#include "tests/runner/analysis/memory_fixture.h"
#include "tests/support/check.h"

enum {
    TEST_RUNS = 300
};

/* The client's steps come first. */
#define CASE(...) ((struct memory_case){.client = __VA_ARGS__})

/* A scenario to change at will, which lasts until the next case. */
struct scenario *scenario_of_case(struct memory_case test);

/* Whether, from each of several seeds, one of TEST_RUNS runs fails an assertion. */
bool is_found(struct memory_case test);
/* Whether all of TEST_RUNS runs have the verdict, though many took unusual choices. */
bool always_ends(struct memory_case test, enum verdict verdict);

#define CHECK_FOUND(...) CHECK(is_found(CASE(__VA_ARGS__)))
#define CHECK_NEVER(...) CHECK(always_ends(CASE(__VA_ARGS__), VERDICT_OK))

#endif
