#include "runner/report/terminal.h"

#include <inttypes.h>
#include <string.h>

#include "runner/report/figure.h"
#include "runner/report/plain_text.h"
#include "runner/report/summary.h"

enum {
    SHOWN_ENTRIES = 8,
    SHOWN_FINDING_CODES = 5,
    WIDEST_NAME_COLUMN = 24,
};

static const char *plural(uint64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static void print_verdict(FILE *stream, const struct results *results)
{
    uint64_t completed = 0;
    uint64_t failed = 0;
    for (uint32_t i = 0; i < results->scenario->traffic_count; i++) {
        completed += results->traffic[i]->tally.messages;
        failed += results->traffic[i]->failed_messages;
    }
    fprintf(stream, "%s: %" PRIu64 " message%s completed", verdict_name(results->verdict),
            completed, plural(completed, "s"));
    if (failed)
        fprintf(stream, " and %" PRIu64 " failed", failed);
    fprintf(stream, " in %s of simulated time\n", time_text(results->end_ps).text);
}

static void print_fabric(FILE *stream, const struct results *results)
{
    const struct topology *topology = &results->scenario->topology;
    fprintf(stream, "Fabric:  %" PRIu32 " host%s, %" PRIu32 " switch%s, %" PRIu32 " cable%s",
            topology->host_count, plural(topology->host_count, "s"), topology->switch_count,
            plural(topology->switch_count, "es"), topology->cable_count,
            plural(topology->cable_count, "s"));
    if (topology->oversubscription > 0)
        fprintf(stream, ", oversubscription %.3g:1", topology->oversubscription);
    if (topology->switch_count)
        fprintf(stream, ", %s routing", routing_engine_names[results->routing]);
    const struct totals *totals = &results->totals;
    fprintf(stream, "\nPackets: %" PRIu64 " sent, %" PRIu64 " dropped, %" PRIu64 " retransmitted\n",
            totals->packets, totals->dropped, totals->retransmitted);
}

/* Four digits, and no exponent for the total of a large fabric. */
static struct figure_text rate_text(double gbps)
{
    struct figure_text result;
    snprintf(result.text, sizeof result.text, gbps < 1000 ? "%.4g" : "%.0f", gbps);
    return result;
}

static void print_name(FILE *stream, const char *name, size_t column_width)
{
    plain_text_print(stream, name);
    for (size_t width = plain_text_width(name); width < column_width; width++)
        fputc(' ', stream);
}

static void print_entry(FILE *stream, const struct traffic_results *traffic, size_t name_width)
{
    struct flow_spread spread = flow_spread(traffic);
    char flows[2 * sizeof(struct figure_text) + 4] = "-";
    if (spread.count)
        snprintf(flows, sizeof flows, "%s to %s", rate_text(spread.min_gbps).text,
                 rate_text(spread.max_gbps).text);
    print_name(stream, traffic->name, name_width);
    fprintf(stream, " %9" PRIu64 " %8s %16s", traffic->tally.messages,
            rate_text(tally_gbps(&traffic->tally)).text, flows);
    const struct histogram *latency = &traffic->latency_ps;
    if (latency->count)
        fprintf(stream, " %12s %9s %9s\n", time_text(histogram_percentile(latency, 0.5)).text,
                time_text(histogram_percentile(latency, 0.99)).text, time_text(latency->max).text);
    else
        fprintf(stream, " %12s %9s %9s\n", "-", "-", "-");
}

static void print_traffic(FILE *stream, const struct results *results)
{
    uint32_t count = results->scenario->traffic_count;
    if (!count)
        return;
    uint32_t shown = (uint32_t)min_u64(count, SHOWN_ENTRIES);
    size_t name_width = strlen("traffic");
    for (uint32_t i = 0; i < shown; i++)
        name_width = max_u64(name_width, plain_text_width(results->traffic[i]->name));
    name_width = min_u64(name_width, WIDEST_NAME_COLUMN);
    fputc('\n', stream);
    print_name(stream, "traffic", name_width);
    fprintf(stream, " %9s %8s %16s %12s %9s %9s\n", "messages", "Gb/s", "Gb/s per flow",
            "latency p50", "p99", "max");
    for (uint32_t i = 0; i < shown; i++)
        print_entry(stream, results->traffic[i], name_width);
    if (shown < count)
        fprintf(stream, "and %" PRIu32 " more in summary.json\n", count - shown);
}

static bool is_first_of_its_code(const struct findings *findings, const struct finding *finding)
{
    const struct finding *first = findings->first;
    while (first != finding && strcmp(first->kind->code, finding->kind->code) != 0)
        first = first->next;
    return first == finding;
}

static void print_finding(FILE *stream, const struct finding *finding, uint64_t count)
{
    fprintf(stream, "\n%s: %s", severity_name(finding->kind->severity), finding->kind->code);
    if (count > 1)
        fprintf(stream, " (the first of %" PRIu64 ")", count);
    fputs("\n  ", stream);
    plain_text_print(stream, finding->message);
    fprintf(stream, "\n  Remedy: %s\n", finding->kind->remedy);
}

/* One finding for each code, the gravest first. */
static void print_findings(FILE *stream, const struct findings *findings)
{
    uint32_t codes = 0;
    for (uint32_t severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++)
        for (const struct finding *finding = findings->first; finding; finding = finding->next)
            if (finding->kind->severity == severity && is_first_of_its_code(findings, finding) &&
                ++codes <= SHOWN_FINDING_CODES)
                print_finding(stream, finding, findings_count(findings, finding->kind->code));
    if (codes > SHOWN_FINDING_CODES)
        fprintf(stream, "\nand %" PRIu32 " more kind%s of finding in summary.json\n",
                codes - SHOWN_FINDING_CODES, plural(codes - SHOWN_FINDING_CODES, "s"));
}

void terminal_print_results(FILE *stream, const struct results *results)
{
    print_verdict(stream, results);
    print_fabric(stream, results);
    print_traffic(stream, results);
    print_findings(stream, &results->findings);
}

size_t expectations_failed(const struct expectation_outcome *outcomes, size_t count)
{
    size_t failed = 0;
    for (size_t i = 0; i < count; i++)
        failed += !outcomes[i].holds;
    return failed;
}

void terminal_print_expectations(FILE *stream, const struct expectation_outcome *outcomes,
                                 size_t count)
{
    if (!count)
        return;
    size_t failed = expectations_failed(outcomes, count);
    fprintf(stream, "Expectations: %zu of %zu %s\n", failed ? failed : count, count,
            failed ? "FAILED" : "met");
    for (size_t i = 0; i < count; i++) {
        if (outcomes[i].holds)
            continue;
        const char *const parts[] = {"  ",      outcomes[i].path, ": got ", outcomes[i].got,
                                     ", want ", outcomes[i].want};
        for (size_t part = 0; part < COUNT_OF(parts); part++)
            plain_text_print(stream, parts[part]);
        fputc('\n', stream);
    }
}
