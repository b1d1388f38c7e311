/* What the tests of ibtwin sweep share. */
#ifndef IBTWIN_TESTS_RUNNER_CLI_SWEEP_FIXTURE_H
#define IBTWIN_TESTS_RUNNER_CLI_SWEEP_FIXTURE_H

#include "model/base.h"
#include "tests/runner/cli/program.h"

#define SWEEP(...) IBTWIN(&scratch, "sweep", "s.json", __VA_ARGS__)
#define SIX_SIZES "--vary=traffic.t.size=1,2,3,4,5,6"

size_t count_parts(const char *text, const char *part);

/* How many cases are saved in that result folder. */
size_t saved_cases(struct scratch *scratch, const char *folder);

/* Runs a shell command in which $IBTWIN is the program, and no launcher's variable is inherited. */
struct outcome shell_run(struct scratch *scratch, const char *command);

#endif
