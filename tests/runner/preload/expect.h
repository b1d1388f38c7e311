/* For the programs that check descriptors and sockets. Each runs the part that its argument names.
 */
#ifndef IBTWIN_TESTS_RUNNER_PRELOAD_EXPECT_H
#define IBTWIN_TESTS_RUNNER_PRELOAD_EXPECT_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define FAILS(call, error) EXPECT((call) == -1 && errno == (error))
/* The statement takes that many microseconds, and less than 5 more. */
#define TAKES_US(duration_us, statement)                                                           \
    do {                                                                                           \
        long start_ns = now_ns();                                                                  \
        statement;                                                                                 \
        long excess_ns = now_ns() - start_ns - 1000L * (duration_us);                              \
        EXPECT(excess_ns > -1000 && excess_ns < 5000);                                             \
    } while (false)

static inline void expect(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s (errno is %s)\n", line, condition, strerror(errno));
    exit(1);
}

static inline long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

struct part {
    const char *name;
    void (*run)(void);
};

/* `parts` ends with an empty one. */
static inline int run_part(const struct part *parts, const char *name)
{
    while (parts->name && (!name || strcmp(parts->name, name) != 0))
        parts++;
    if (!parts->run)
        return 2;
    parts->run();
    puts("passed");
    return 0;
}

#endif
