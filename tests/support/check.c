#include "tests/support/check.h"

#include <CUnit/Basic.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MESSAGE_BYTES = 2048
};

int run_tests(const char *suite_name, const struct test *tests, size_t count)
{
    if (CU_initialize_registry() != CUE_SUCCESS)
        return EXIT_FAILURE;
    CU_pSuite suite = CU_add_suite(suite_name, NULL, NULL);
    for (size_t i = 0; i < count; i++)
        CU_add_test(suite, tests[i].name, tests[i].run);
    CU_basic_set_mode(CU_BRM_VERBOSE);
    CU_basic_run_tests();
    /* CUnit's own return value is 0 even when assertions fail. */
    bool passed = CU_get_number_of_failure_records() == 0 && CU_get_number_of_tests_run() == count;
    CU_cleanup_registry();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

bool check_true(bool holds, const char *what, const char *file, uint32_t line)
{
    CU_assertImplementation(holds, line, what, file, "", CU_FALSE);
    return holds;
}

bool check_equal(int64_t got, int64_t want, const char *what, const char *file, uint32_t line)
{
    if (got == want)
        return check_true(true, what, file, line);
    char message[MESSAGE_BYTES];
    snprintf(message, sizeof message, "%s: got %" PRId64 ", want %" PRId64, what, got, want);
    return check_true(false, message, file, line);
}

bool check_between(double got, double low, double high, const char *what, const char *file,
                   uint32_t line)
{
    if (got >= low && got <= high)
        return check_true(true, what, file, line);
    char message[MESSAGE_BYTES];
    snprintf(message, sizeof message, "%s: got %.12g, want %.12g to %.12g", what, got, low, high);
    return check_true(false, message, file, line);
}

bool check_text(const char *got, const char *want, bool whole, const char *what, const char *file,
                uint32_t line)
{
    if (got && (whole ? strcmp(got, want) == 0 : strstr(got, want) != NULL))
        return check_true(true, what, file, line);
    char message[MESSAGE_BYTES];
    snprintf(message, sizeof message, "%s: want %s\"%s\", got \"%s\"", what,
             whole ? "" : "a text with ", want, got ? got : "(null)");
    return check_true(false, message, file, line);
}

void check_abandon(const char *what, const char *file, uint32_t line)
{
    CU_assertImplementation(CU_FALSE, line, what, file, "", CU_TRUE);
    abort(); /* CUnit has jumped out of the test by now. */
}

uint64_t test_random(uint64_t *state, uint64_t limit)
{
    /* Knuth's 64-bit congruential generator; only its high halves are good. */
    uint64_t bits = 0;
    for (uint32_t half = 0; half < 2; half++) {
        *state = *state * 6364136223846793005U + 1442695040888963407U;
        bits = bits << 32 | *state >> 32;
    }
    return bits % limit;
}

uint64_t test_seed_count(uint64_t usual)
{
    const char *text = getenv("IBTWIN_TEST_SEEDS");
    return text ? strtoull(text, NULL, 10) : usual;
}
