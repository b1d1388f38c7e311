/* What a user of the C API does with one scenario, in the working directory. */
#ifndef IBTWIN_TESTS_MEMORY_SESSION_H
#define IBTWIN_TESTS_MEMORY_SESSION_H

#include "ibtwin/ibtwin.h"

struct outcome {
    enum ibtwin_status status; /* of the first call that failed */
    char error[200];
    bool has_run, has_passed;
    uint64_t results_digest;
};

/* It writes every trace. A C program joins a scenario whose file is called programs.json. */
struct outcome session_run(const char *path, uint64_t seed);

/* Of the names and contents of everything below the working directory. */
uint64_t session_digest_files(void);
void session_remove_files(void);

uint64_t digest_more(uint64_t digest, const void *bytes, size_t size);

#endif
