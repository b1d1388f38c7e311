#include "runner/scenario/expect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/runner/scenario/fixture.h"

#define EXPECT(entry) STAR("'expect': {" entry "}")

static const char summary_text[] =
    "{'verdict': 'ok', 'finding_counts': {'flushed': 2}, 'findings': [{'code': 'flushed'}], "
    "'none': null,"
    "'traffic': {'a.b': {'bytes': 4194304}, 't': {'gbps': 98.2, 'latency_ns': {'p99': 1500.5}}}}";

struct outcome_case {
    const char *text;
    bool holds;
    const char *got, *want;
};

static void check_outcome(const struct outcome_case *want, const struct scenario_changes *changes)
{
    struct scenario *scenario = accepted(want->text, changes);
    char *text = with_double_quotes(summary_text);
    cJSON *summary = cJSON_Parse(text);
    struct arena arena = {0};
    struct expectation_outcome *outcome = NULL;
    size_t count = 0;
    CHECK(expect_evaluate(scenario, summary, &arena, &outcome, &count, &(struct error){0}));
    if (CHECK_EQUAL(count, 1)) {
        CHECK_EQUAL(outcome->holds, want->holds);
        CHECK_TEXT(outcome->got, want->got);
        CHECK_TEXT(outcome->want, want->want);
    }
    arena_free(&arena);
    cJSON_Delete(summary);
    free(text);
    scenario_free(scenario);
}

static void values_and_bounds_are_held_against_the_summary(void)
{
    static const struct outcome_case cases[] = {
        {EXPECT("'verdict': 'OK'"), true, "ok", "OK"},
        {EXPECT("'verdict': 'error'"), false, "ok", "error"},
        {EXPECT("'none': {'max': 1}"), false, "null", "at most 1"},
        {EXPECT("'traffic.t.gbps': {'min': 99, 'max': 100}"), false, "98.2", "99 to 100"},
        {EXPECT("'traffic.t.gbps': {'min': '98.2Gb/s'}"), true, "98.2", "at least 98.2"},
        {EXPECT("'traffic.t.latency_ns.p99': {'max': '1.5us'}"), false, "1500.5", "at most 1500"},
        {EXPECT("'traffic.t.latency_ns.p99': '1500500ps'"), true, "1500.5", "1500.5"},
        {EXPECT("'traffic.\\'a.b\\'.bytes': '4MiB'"), true, "4194304", "4194304"},
        {EXPECT("'findings.0.code': 'flushed'"), true, "flushed", "flushed"},
        {EXPECT("'findings': []"), false, "a list of 1", "a list of 0"},
        {EXPECT("'none': null"), true, "null", "null"},
        {EXPECT("'finding_counts.flushed': 0"), false, "2", "0"},
        {EXPECT("'finding_counts.no_route': 0"), true, "0", "0"},
        {EXPECT("'traffic.u.gbps': {'max': 1}"), false, "nothing (the summary has no such path)",
         "at most 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_outcome(&cases[i], NULL);
}

static void an_expect_file_replaces_the_scenarios_own(void)
{
    static const char text[] = "// mine\r\n{\"finding_counts.flushed\": 2,}";
    struct temporary_file file = temporary_file(text, strlen(text));
    const struct scenario_changes changes = {.expect_file = file.path};
    check_outcome(&(struct outcome_case){EXPECT("'verdict': 'ok'"), true, "2", "2"}, &changes);
    remove(file.path);
    CHECK_CONTAINS(refusal(EXPECT(""), &changes).message, file.path);
}

static void malformed_expectations_are_refused(void)
{
    static const struct refusal_case cases[] = {
        {EXPECT("'a': {'min': 2, 'max': 1}"), "expect.a: got min 2 above max 1"},
        {EXPECT("'a': {'mni': 2}"), "did you mean 'min'?"},
        {EXPECT("'a': {}"), "min, max or both"},
        {EXPECT("'a.gbps': {'max': '1us'}"), "expect.'a.gbps'.max: got '1us'"},
        {EXPECT("'a..b': 1"), "this is not a path"},
    };
    check_refusals(cases, COUNT_OF(cases));
}

int main(void)
{
    return RUN_TESTS(TEST(values_and_bounds_are_held_against_the_summary),
                     TEST(an_expect_file_replaces_the_scenarios_own),
                     TEST(malformed_expectations_are_refused));
}
