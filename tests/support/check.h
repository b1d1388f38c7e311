/* A thin layer over CUnit: checks that print the values they compared, and a main(). */
#ifndef IBTWIN_TESTS_SUPPORT_CHECK_H
#define IBTWIN_TESTS_SUPPORT_CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The exit status by which a test program tells ctest that it was skipped. */
#define TEST_SKIPPED 77

struct test {
    const char *name;
    void (*run)(void);
};

#define TEST(function) ((struct test){#function, function})

/* The body of main(): RUN_TESTS(TEST(first), TEST(second)). */
#define RUN_TESTS(...)                                                                             \
    run_tests(__FILE__, (const struct test[]){__VA_ARGS__},                                        \
              sizeof((const struct test[]){__VA_ARGS__}) / sizeof(struct test))

/* Each check gives true when it holds, and the test goes on either way. */
#define CHECK(condition) check_true((condition), #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(got, want)                                                                     \
    check_equal((int64_t)(got), (int64_t)(want), #got, __FILE__, __LINE__)
#define CHECK_BETWEEN(got, low, high)                                                              \
    check_between((double)(got), (double)(low), (double)(high), #got, __FILE__, __LINE__)
#define CHECK_NEAR(got, want, share)                                                               \
    CHECK_BETWEEN(got, (double)(want) * (1 - (share)), (double)(want) * (1 + (share)))
#define CHECK_TEXT(got, want) check_text((got), (want), true, #got, __FILE__, __LINE__)
#define CHECK_CONTAINS(got, part) check_text((got), (part), false, #got, __FILE__, __LINE__)

/* Ends the test when the condition fails. */
#define REQUIRE(condition) ((condition) ? (void)0 : check_abandon(#condition, __FILE__, __LINE__))

int run_tests(const char *suite_name, const struct test *tests, size_t count);
bool check_true(bool holds, const char *what, const char *file, uint32_t line);
bool check_equal(int64_t got, int64_t want, const char *what, const char *file, uint32_t line);
bool check_between(double got, double low, double high, const char *what, const char *file,
                   uint32_t line);
bool check_text(const char *got, const char *want, bool whole, const char *what, const char *file,
                uint32_t line);
_Noreturn void check_abandon(const char *what, const char *file, uint32_t line);

/* A seeded number below `limit`, for property tests. It advances *state. */
uint64_t test_random(uint64_t *state, uint64_t limit);

/* How many seeds a property test tries: IBTWIN_TEST_SEEDS if that is set, else `usual`. */
uint64_t test_seed_count(uint64_t usual);

#endif
