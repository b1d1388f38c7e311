/* Runs the built ibtwin as a user would, in the current scratch folder. */
#ifndef IBTWIN_TESTS_RUNNER_CLI_PROGRAM_H
#define IBTWIN_TESTS_RUNNER_CLI_PROGRAM_H

#include <sys/types.h>

#include "tests/support/check.h"
#include "tests/support/scratch.h"

struct process {
    pid_t id;
    int out, err; /* temporary files that have no name */
};

struct outcome {
    int status; /* the exit status, or minus the signal that ended it */
    const char *out, *err;
};

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define IBTWIN(scratch, ...) program_finish((scratch), program_start(WORDS(__VA_ARGS__), 0))

/* With a `file_limit_bytes` other than 0, a write past that size fails. */
struct process program_start(const char *const *words, uint64_t file_limit_bytes);
struct outcome program_finish(struct scratch *scratch, struct process process);

/*
 * Enters a scratch folder that holds s.json: traffic "t" writes 4 KiB from h0 to h1, through one
 * switch of 100 ns and over 100 Gb/s cables of 10 ns.
 */
struct scratch enter_with_scenario(void);

#endif
