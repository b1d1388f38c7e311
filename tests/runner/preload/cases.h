/* For a program with several cases, of which its first argument names one. */
#ifndef IBTWIN_TESTS_RUNNER_PRELOAD_CASES_H
#define IBTWIN_TESTS_RUNNER_PRELOAD_CASES_H

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MUST(condition) must(condition, #condition, __LINE__)

static inline void must(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s does not hold (errno is %d)\n", line, condition, errno);
    exit(1);
}

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    MUST(clock_gettime(clock, &now) == 0);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Rounded down, which hides what the readings themselves cost. */
static inline int64_t now_ms(void)
{
    return clock_ns(CLOCK_MONOTONIC) / 1000000;
}

static inline void sleep_ms(unsigned duration_ms)
{
    MUST(usleep(1000 * duration_ms) == 0);
}

static inline struct timespec in_ms(clockid_t clock, int64_t delay_ms)
{
    int64_t due_ns = clock_ns(clock) + 1000000 * delay_ms;
    return (struct timespec){due_ns / 1000000000, due_ns % 1000000000};
}

static inline pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void *finish(pthread_t thread)
{
    void *result = NULL;
    MUST(pthread_join(thread, &result) == 0);
    return result;
}

static inline void on_signal(int number, void (*handler)(int), int flags)
{
    MUST(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) ==
         0);
}

struct named_case {
    const char *name;
    void (*run)(void);
};

#define CASE(function)                                                                             \
    {                                                                                              \
#function, function                                                                        \
    }

#define MAIN_OF_CASES(...) MAIN_OF_CASES_AFTER((void)0, __VA_ARGS__)

#define MAIN_OF_CASES_AFTER(preparation, ...)                                                      \
    int main(int word_count, char **words)                                                         \
    {                                                                                              \
        static const struct named_case cases[] = {__VA_ARGS__, {0}};                               \
        const struct named_case *each = cases;                                                     \
        while (each->name && (word_count < 2 || strcmp(each->name, words[1]) != 0))                \
            each++;                                                                                \
        MUST(each->name != NULL);                                                                  \
        preparation;                                                                               \
        each->run();                                                                               \
        return puts("passed") < 0;                                                                 \
    }

#endif
