#include "runner/report/summary.h"

#include <cJSON.h>
#include <stdlib.h>
#include <string.h>

#include "runner/report/terminal.h"
#include "tests/support/check.h"

enum {
    ENTRY_COUNT = 100
};

/* Many entries, each with flows of 8 and 16 Gb/s and one that never posted, and no latency. */
struct example {
    struct scenario scenario;
    struct flow_result flows[3];
    struct flow_result *flow_list[3];
    struct traffic_results entry;
    const struct traffic_results *entries[ENTRY_COUNT];
    struct results results;
};

static void make_example(struct example *example)
{
    *example = (struct example){
        .scenario = {.seed = UINT64_MAX, .traffic_count = ENTRY_COUNT},
        .flows = {{.tally = {1, 1000, 0, PS_PER_US}},
                  {.tally = {1, 2000, 0, PS_PER_US}},
                  {.tally = {.first_post_ps = TIME_NEVER}}},
        .flow_list = {&example->flows[0], &example->flows[1], &example->flows[2]},
        .entry = {.name = "t",
                  .tally = {2, 1000, 0, 3 * PS_PER_US},
                  .flows = example->flow_list,
                  .flow_count = 3},
        .results = {.scenario = &example->scenario,
                    .verdict = VERDICT_TIME_LIMIT,
                    .end_ps = 1234567,
                    .routing = ROUTING_MINHOP,
                    .traffic = example->entries},
    };
    for (size_t i = 0; i < ENTRY_COUNT; i++)
        example->entries[i] = &example->entry;
}

static void figures_are_rounded_and_times_exact(void)
{
    struct example example;
    make_example(&example);
    struct error error = {0};
    cJSON *summary = summary_create(&example.results, &error);
    char *text = cJSON_PrintUnformatted(summary);
    CHECK_CONTAINS(
        text, "\"verdict\":\"time_limit\",\"end_ns\":1234.567,\"seed\":\"18446744073709551615\"");
    CHECK_CONTAINS(text, "\"gbps\":2.66667,\"flow_gbps\":{\"min\":8,\"mean\":12,\"max\":16}");
    CHECK_CONTAINS(text, "\"latency_ns\":{\"min\":null,\"mean\":null,\"p50\":null,");
    cJSON_free(text);
    summary_free(summary);
}

static void the_terminal_summary_stays_short(void)
{
    static const struct finding_kind kinds[] = {
        {"a", SEVERITY_NOTE, "Wait."}, {"b", SEVERITY_NOTE, "Wait."},
        {"c", SEVERITY_NOTE, "Wait."}, {"d", SEVERITY_NOTE, "Wait."},
        {"e", SEVERITY_NOTE, "Wait."}, {"grave", SEVERITY_ERROR, "Mend it."},
    };
    struct example example;
    make_example(&example);
    for (size_t i = 0; i < 1000 * COUNT_OF(kinds); i++)
        findings_add(&example.results.findings, &kinds[i % COUNT_OF(kinds)], "Look.");
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    REQUIRE(stream);
    terminal_print_results(stream, &example.results);
    fclose(stream);

    CHECK(strstr(text, "time_limit: 200 messages completed") == text);
    CHECK_CONTAINS(text, "and 92 more in summary.json\n\nerror: grave (the first of 1000)\n  "
                         "Look.\n  Remedy: Mend it.\n");
    CHECK_CONTAINS(text, "and 1 more kind of finding");
    size_t lines = 0;
    for (size_t i = 0; i < size; i++)
        lines += text[i] == '\n';
    CHECK_BETWEEN(lines, 1, 40);
    free(text);
    findings_free(&example.results.findings);
}

int main(void)
{
    return RUN_TESTS(TEST(figures_are_rounded_and_times_exact),
                     TEST(the_terminal_summary_stays_short));
}
