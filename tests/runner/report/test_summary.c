#include "runner/report/summary.h"

#include <cJSON.h>
#include <stdlib.h>
#include <string.h>

#include "runner/analysis/explore_notes.h"
#include "runner/report/terminal.h"
#include "tests/support/check.h"

enum {
    ENTRY_COUNT = 100
};

/* Many entries, each with flows of 8 and 16 Gb/s and one that never posted, and no latency. */
struct example {
    struct scenario scenario;
    struct traffic_description descriptions[ENTRY_COUNT];
    struct flow_result flows[3];
    struct flow_result *flow_list[3];
    struct traffic_results entry;
    const struct traffic_results *entries[ENTRY_COUNT];
    struct software_results software;
    struct results results;
};

static void make_example(struct example *example)
{
    *example = (struct example){
        .scenario = {.seed = UINT64_MAX,
                     .traffic = example->descriptions,
                     .traffic_count = ENTRY_COUNT},
        .flows = {{.tally = {1, 1000, 0, PS_PER_US}},
                  {.tally = {1, 2000, 0, PS_PER_US}},
                  {.tally = {.first_post_ps = TIME_NEVER}}},
        .flow_list = {&example->flows[0], &example->flows[1], &example->flows[2]},
        .entry = {.name = "t",
                  .tally = {2, 1000, 0, 3 * PS_PER_US},
                  .gbps = 8.0 / 3,
                  .flows = example->flow_list,
                  .flow_count = 3},
        .results = {.scenario = &example->scenario,
                    .verdict = VERDICT_TIME_LIMIT,
                    .end_ps = 1234567,
                    .routing = ROUTING_MINHOP,
                    .traffic = example->entries,
                    .software = &example->software},
    };
    for (size_t i = 0; i < ENTRY_COUNT; i++)
        example->entries[i] = &example->entry;
}

/* Free the text. */
static char *terminal_text(const struct results *results)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    REQUIRE(stream);
    terminal_print_results(stream, results);
    fclose(stream);
    return text;
}

static void check_terminal_has(const struct results *results, const char *part)
{
    char *text = terminal_text(results);
    CHECK_CONTAINS(text, part);
    free(text);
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
    char *text = terminal_text(&example.results);
    CHECK(strstr(text, "time_limit: 200 messages completed") == text);
    CHECK_CONTAINS(text, "simulated time\nerror: grave (the first of 1000)\n  "
                         "Look.\nRemedy: Mend it.\n\nFabric:");
    CHECK_CONTAINS(text, "\nand 92 more in summary.json\n");
    CHECK_CONTAINS(text, "and 1 more kind of finding");
    size_t lines = 0;
    for (size_t i = 0; text[i]; i++)
        lines += text[i] == '\n';
    CHECK_BETWEEN(lines, 1, 40);
    free(text);
    findings_free(&example.results.findings);
}

static void columns_widen_for_tiny_rates(void)
{
    struct example example;
    make_example(&example);
    example.scenario.traffic_count = 1;
    /* 8 bits in 2^26 ns */
    example.entry.tally = example.flows[0].tally = (struct tally){1, 1, 0, PS_PER_NS << 26};
    example.entry.gbps = tally_gbps(&example.entry.tally);
    check_terminal_has(&example.results,
                       "traffic  messages       Gb/s    Gb/s per flow  latency p50  p99  max\n"
                       "t               1  1.192e-07  1.192e-07 to 16            -    -    -\n");
}

static void a_run_stopped_inside_a_message_gives_its_bytes(void)
{
    struct example example;
    make_example(&example);
    struct series_interval intervals[] = {{.bytes = 1000.25}, {.bytes = 3095.75}};
    example.entry.series = (struct series){.count = 2, .pages = {intervals}};
    check_terminal_has(&example.results,
                       "\nt had delivered 4096 bytes, 1000 of them in completed messages\n");
}

static void a_run_with_nothing_to_do_says_so(void)
{
    struct example example;
    make_example(&example);
    example.scenario.traffic_count = 0;
    example.results.verdict = VERDICT_OK;
    check_terminal_has(&example.results, "ok: nothing to do");
}

static void programs_show_in_the_summary_and_on_the_terminal(void)
{
    struct node nodes[] = {{.name = "a"}, {.name = "b"}};
    struct scenario scenario = {.topology = {.nodes = nodes, .host_count = 2}};
    struct variable_result variables[] = {{&variables[1], "exact", -(INT64_C(1) << 53)},
                                          {&variables[2], "high", (INT64_C(1) << 53) + 1},
                                          {NULL, "low", INT64_MIN}};
    struct host_result hosts[] = {{NULL, 0.25}, {variables, 0}};
    struct qp_result qps[] = {{&qps[1], "y", 0, IBTWIN_QPS_ERR, IBTWIN_WC_REM_ACCESS_ERR},
                              {&qps[2], "x", 0, IBTWIN_QPS_RTS, IBTWIN_WC_SUCCESS},
                              {NULL, "y", 1, IBTWIN_QPS_ERR, IBTWIN_WC_SUCCESS}};
    struct event_result event = {NULL, 1500, 1, IBTWIN_EVENT_QP_ACCESS_ERR, "y"};
    struct measure_result measure = {.name = "call", .last_end_ps = 4 * PS_PER_MS};
    REQUIRE(histogram_add(&measure.latency_ps, PS_PER_US));
    struct software_results software = {.program_count = 2,
                                        .finished_programs = 1,
                                        .completions = 5,
                                        .failed_completions = 1,
                                        .hosts = hosts,
                                        .measures = &measure,
                                        .queue_pairs = qps,
                                        .events = &event};
    struct results results = {
        .scenario = &scenario, .routing = ROUTING_MINHOP, .software = &software};

    cJSON *summary = summary_create(&results, &(struct error){0});
    char *text = cJSON_PrintUnformatted(summary);
    CHECK_CONTAINS(text, "\"call\":{\"count\":1,\"per_second\":250,\"latency_ns\":{\"min\":1000,");
    const cJSON *exact = cJSON_GetObjectItem(summary, "variables")->child->child;
    CHECK(cJSON_IsNumber(exact) && exact->valuedouble == -0x1p53);
    CHECK_CONTAINS(text, "\"high\":\"9007199254740993\",\"low\":\"-9223372036854775808\"}},"
                         "\"hosts\":{\"a\":{\"cpu_busy\":0.25}},");
    CHECK_CONTAINS(text, "\"queue_pairs\":{\"y\":{"
                         "\"a\":{\"state\":\"ERR\",\"first_error\":\"REM_ACCESS_ERR\"},"
                         "\"b\":{\"state\":\"ERR\",\"first_error\":null}},\"x\":{\"a\":");
    CHECK_CONTAINS(text, "[{\"time_ns\":1.5,\"host\":\"b\",\"event\":\"QP_ACCESS_ERR\"}]");
    cJSON_free(text);
    summary_free(summary);

    check_terminal_has(&results, ": 1 of 2 programs finished in ");
    check_terminal_has(&results, "5 completions, 1 of them failed\n");
    check_terminal_has(&results, "\ncall         1         250  ");
    check_terminal_has(&results, "  y on a: ERR, first error REM_ACCESS_ERR\n  y on b: ERR\n");
    check_terminal_has(&results, "  QP_ACCESS_ERR on b at 1.5");
    check_terminal_has(&results, "  b.high = 9007199254740993\n");
    histogram_free(&measure.latency_ps);
}

static void a_stall_is_told_between_its_error_and_the_remedy(void)
{
    static const struct finding_kind aside = {"aside", SEVERITY_NOTE, "Wait."};
    static const struct finding_kind stuck = {"stuck", SEVERITY_ERROR, "Mend it."};
    struct waiter waiters[] = {{"a", "b's flag"}, {"b", "a's flag"}, {"c\n", "a"}};
    struct example example;
    make_example(&example);
    example.results.stall = (struct stall){waiters, 3, 2, 7};
    findings_add(&example.results.findings, &aside, "Early.");
    findings_add(&example.results.findings, &stuck, "Late.");
    cJSON *summary = summary_create(&example.results, &(struct error){0});
    CHECK(!cJSON_GetObjectItem(summary, "stall"));
    summary_free(summary);

    example.results.verdict = VERDICT_DEADLOCK;
    summary = summary_create(&example.results, &(struct error){0});
    char *text = cJSON_PrintUnformatted(summary);
    CHECK_CONTAINS(text, "\"findings\":[{\"code\":\"stuck\"");
    CHECK_CONTAINS(text, "\"stall\":{\"waiters\":[{\"who\":\"a\",\"waits_for\":\"b's flag\"},");
    CHECK_CONTAINS(text, "],\"cycle\":[\"a\",\"b\"],\"unlisted_waiters\":7}");
    cJSON_free(text);
    summary_free(summary);
    check_terminal_has(&example.results, "time\nerror: stuck\n  Late.\nWait cycle of 2 ");
    check_terminal_has(&example.results,
                       ":\n  a waits for b's flag\n  b waits for a's flag\nAlso waiting:\n"
                       "  c\\x0a waits for a\n  and 7 more; see summary.json\nRemedy: Mend it.\n");
    findings_free(&example.results.findings);
}

static void a_named_cause_replaces_the_remedy_of_an_assertion(void)
{
    static const struct finding_kind symptom = {"assertion_failed", SEVERITY_ERROR, "Look."};
    static const struct finding_kind cause = {"cause", SEVERITY_ERROR, "Mend it."};
    struct example example;
    make_example(&example);
    findings_add(&example.results.findings, &symptom, "False.");
    check_terminal_has(&example.results, "False.\nRemedy: Look.\n");
    findings_add(&example.results.findings, &cause, "Late.");
    check_terminal_has(&example.results, "Late.\nRemedy: Mend it.\n\n");
    findings_free(&example.results.findings);
}

static void a_long_error_does_not_hide_the_next(void)
{
    static const struct finding_kind symptom = {"symptom", SEVERITY_ERROR, "Read on."};
    static const struct finding_kind cause = {"cause", SEVERITY_ERROR, "Mend it."};
    struct example example;
    make_example(&example);
    findings_add(&example.results.findings, &symptom, "%700s", "Long.");
    findings_add(&example.results.findings, &cause, "Short.");
    check_terminal_has(&example.results, "time\nErrors: symptom, cause\nerror: symptom\n");
    findings_free(&example.results.findings);

    for (size_t i = 0; i < 8; i++)
        findings_add(&example.results.findings, &unusual_choice, "Late.");
    findings_add(&example.results.findings, &cause, "Short.");
    check_terminal_has(&example.results, "time\nErrors: cause\nUnusual timing");
    findings_free(&example.results.findings);
}

int main(void)
{
    return RUN_TESTS(TEST(figures_are_rounded_and_times_exact),
                     TEST(the_terminal_summary_stays_short), TEST(columns_widen_for_tiny_rates),
                     TEST(a_run_stopped_inside_a_message_gives_its_bytes),
                     TEST(a_run_with_nothing_to_do_says_so),
                     TEST(a_stall_is_told_between_its_error_and_the_remedy),
                     TEST(a_named_cause_replaces_the_remedy_of_an_assertion),
                     TEST(a_long_error_does_not_hide_the_next),
                     TEST(programs_show_in_the_summary_and_on_the_terminal));
}
