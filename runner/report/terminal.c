#include "runner/report/terminal.h"

#include <inttypes.h>

#include "runner/report/answers_text.h"
#include "runner/report/diagnosis.h"
#include "runner/report/figure.h"
#include "runner/report/health_text.h"
#include "runner/report/plain_text.h"
#include "runner/report/process_text.h"
#include "runner/report/summary.h"
#include "runner/report/text_table.h"
#include "runner/world/routes.h"

enum {
    SHOWN_IN_LISTS = 4,
};

static void print_message_count(FILE *stream, const struct results *results)
{
    uint64_t completed = 0;
    uint64_t failed = 0;
    for (uint32_t i = 0; i < results->scenario->traffic_count; i++) {
        completed += results->traffic[i]->tally.messages;
        failed += results->traffic[i]->failed_messages;
    }
    fprintf(stream, "%" PRIu64 " message%s completed", completed, plural(completed, "s"));
    if (failed)
        fprintf(stream, " and %" PRIu64 " failed", failed);
}

void terminal_print_verdict(FILE *stream, const struct results *results)
{
    const struct software_results *software = results->software;
    uint32_t commands = software->process_count, ended = 0;
    uint32_t programs = commands ? results->scenario->program_count : software->program_count;
    bool has_traffic = results->scenario->traffic_count > 0;
    fprintf(stream, "%s: ", verdict_name(results->verdict));
    if (!programs && !has_traffic && !commands) {
        fputs("nothing to do, since the scenario has no traffic and no programs\n", stream);
        return;
    }
    for (uint32_t i = 0; i < commands; i++)
        ended += software->processes[i].outcome > PROCESS_RUNNING;
    if (commands)
        fprintf(stream, "%" PRIu32 " of %" PRIu32 " command%s ended%s", ended, commands,
                plural(commands, "s"), programs || has_traffic ? ", " : "");
    if (programs)
        fprintf(stream, "%" PRIu32 " of %" PRIu32 " program%s finished%s",
                results->software->finished_programs, programs, plural(programs, "s"),
                has_traffic ? ", " : "");
    if (has_traffic)
        print_message_count(stream, results);
    fprintf(stream, " in %s of simulated time\n", time_text(results->end_ps).text);
}

void terminal_print_fabric(FILE *stream, const struct topology *topology,
                           enum routing_engine routing)
{
    fprintf(stream, "Fabric:  %" PRIu32 " host%s, %" PRIu32 " switch%s, %" PRIu32 " cable%s",
            topology->host_count, plural(topology->host_count, "s"), topology->switch_count,
            plural(topology->switch_count, "es"), topology->cable_count,
            plural(topology->cable_count, "s"));
    if (topology->oversubscription > 0)
        fprintf(stream, ", oversubscription %.3g:1", topology->oversubscription);
    if (topology->switch_count)
        fprintf(stream, ", %s routing", routes_origin(routing));
    fputc('\n', stream);
}

void terminal_print_packets(FILE *stream, const struct totals *totals)
{
    fprintf(stream, "Packets: %" PRIu64 " sent, %" PRIu64 " dropped, %" PRIu64 " retransmitted\n",
            totals->packets, totals->dropped, totals->retransmitted);
}

static void print_sweeps(FILE *stream, const struct results *results)
{
    const struct sweep_result *last = results->sweeps;
    if (!last)
        return;
    uint32_t count = 1;
    for (; last->next; last = last->next)
        count++;
    fprintf(stream, "Sweeps:  %u; the last ran from %s to %s, and changed %" PRIu64 " routes\n",
            count, time_text(last->start_ps).text, time_text(last->end_ps).text,
            last->routes_changed);
}

static uint64_t delivered_bytes(const struct series *series)
{
    double bytes = 0;
    for (uint32_t i = 0; i < series->count; i++)
        bytes += series_at(series, i)->bytes;
    return (uint64_t)(bytes + 0.5);
}

static void print_work(FILE *stream, const struct software_results *software)
{
    if (!software->program_count)
        return;
    fprintf(stream, "Work:    %" PRIu64 " completion%s, %" PRIu64 " of them failed",
            software->completions, plural(software->completions, "s"),
            software->failed_completions);
    uint64_t bytes = 0;
    for (const struct connection_series *entry = software->series; entry; entry = entry->next)
        bytes += delivered_bytes(&entry->series);
    if (bytes)
        fprintf(stream, ", %" PRIu64 " byte%s delivered", bytes, plural(bytes, "s"));
    fputc('\n', stream);
}

static void add_latencies(struct text_table *table, const struct histogram *latency)
{
    static const double shares[] = {0.5, 0.99};
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        text_table_add_figure(
            table, "%s",
            latency->count ? time_text(histogram_percentile(latency, shares[i])).text : "-");
    text_table_add_figure(table, "%s", latency->count ? time_text(latency->max).text : "-");
}

static void add_entry(struct text_table *table, const struct traffic_results *traffic)
{
    text_table_add_row(table, traffic->name);
    text_table_add_figure(table, "%" PRIu64, traffic->tally.messages);
    text_table_add_figure(table, "%s", rate_text(traffic->gbps).text);
    struct flow_spread spread = flow_spread(traffic);
    if (spread.count)
        text_table_add_figure(table, "%s to %s", rate_text(spread.min_gbps).text,
                              rate_text(spread.max_gbps).text);
    else
        text_table_add_figure(table, "-");
    add_latencies(table, &traffic->latency_ps);
}

/* The table counts whole messages, so it says nothing of a run that ends inside a large one. */
static void print_unfinished_bytes(FILE *stream, const struct traffic_results *traffic)
{
    uint64_t bytes = delivered_bytes(&traffic->series);
    if (bytes <= traffic->tally.bytes)
        return;
    plain_text_print(stream, traffic->name);
    fprintf(stream,
            " had delivered %" PRIu64 " byte%s, %" PRIu64 " of them in completed messages\n", bytes,
            plural(bytes, "s"), traffic->tally.bytes);
}

static void print_traffic(FILE *stream, const struct results *results)
{
    static const char *const headings[] = {"traffic",     "messages", "Gb/s", "Gb/s per flow",
                                           "latency p50", "p99",      "max",  NULL};
    struct text_table table;
    text_table_begin(&table, headings);
    uint64_t shown = min_u64(results->scenario->traffic_count, TEXT_TABLE_ENTRIES);
    for (uint32_t i = 0; i < shown; i++)
        add_entry(&table, results->traffic[i]);
    text_table_print(&table, stream, results->scenario->traffic_count);
    for (uint32_t i = 0; i < shown && results->verdict != VERDICT_OK; i++)
        print_unfinished_bytes(stream, results->traffic[i]);
}

static void print_measures(FILE *stream, const struct measure_result *measure)
{
    static const char *const headings[] = {"measure", "count", "per second", "latency p50",
                                           "p99",     "max",   NULL};
    struct text_table table;
    text_table_begin(&table, headings);
    size_t count = 0;
    for (; measure; measure = measure->next) {
        if (++count > TEXT_TABLE_ENTRIES)
            continue;
        text_table_add_row(&table, measure->name);
        text_table_add_figure(&table, "%" PRIu64, measure->latency_ps.count);
        text_table_add_figure(&table, "%s", rate_text(measure_per_second(measure)).text);
        add_latencies(&table, &measure->latency_ps);
    }
    text_table_print(&table, stream, count);
}

/* The first few of any number of lines, under a heading that is left out if there are none. */
struct short_list {
    FILE *stream;
    const char *heading;
    size_t count;
};

/* The item is these texts joined, up to a NULL. */
static void list_add(struct short_list *list, const char *const *parts)
{
    if (++list->count > SHOWN_IN_LISTS)
        return;
    if (list->count == 1)
        fprintf(list->stream, "\n%s:\n", list->heading);
    fputs("  ", list->stream);
    for (; *parts; parts++)
        plain_text_print(list->stream, *parts);
    fputc('\n', list->stream);
}

static void list_end(const struct short_list *list)
{
    if (list->count > SHOWN_IN_LISTS)
        fprintf(list->stream, "  and %zu more in summary.json\n", list->count - SHOWN_IN_LISTS);
}

static const char *name_of(const struct results *results, uint32_t host)
{
    return results->scenario->topology.nodes[host].name;
}

static void print_processes(FILE *stream, const struct software_results *software)
{
    struct short_list list = {stream, "Commands", 0};
    for (uint32_t i = 0; i < software->process_count; i++) {
        const struct process_result *process = &software->processes[i];
        struct outcome_text outcome = process_outcome_text(process);
        struct time_text time = time_text(process->end_ps);
        list_add(&list, (const char *const[]){process->name, " ", outcome.text,
                                              process->outcome > PROCESS_RUNNING ? " at " : NULL,
                                              time.text, NULL});
    }
    list_end(&list);
}

static void print_broken_qps(FILE *stream, const struct results *results)
{
    struct short_list list = {stream, "QPs in error", 0};
    for (const struct qp_result *qp = results->software->queue_pairs; qp; qp = qp->next)
        if (qp->state == IBTWIN_QPS_ERR || qp->state == IBTWIN_QPS_SQE)
            list_add(&list, (const char *const[]){
                                qp->connection, " on ", name_of(results, qp->host), ": ",
                                ibtwin_qp_state_str(qp->state),
                                qp->first_error == IBTWIN_WC_SUCCESS ? NULL : ", first error ",
                                ibtwin_wc_status_str(qp->first_error), NULL});
    list_end(&list);
}

static void print_events(FILE *stream, const struct results *results)
{
    struct short_list list = {stream, "Asynchronous events", 0};
    for (const struct event_result *event = results->software->events; event; event = event->next) {
        struct time_text time = time_text(event->time_ps);
        list_add(&list, (const char *const[]){ibtwin_event_type_str(event->event), " on ",
                                              name_of(results, event->host), " at ", time.text,
                                              event->connection ? ", for " : NULL,
                                              event->connection, NULL});
    }
    list_end(&list);
}

static void print_variables(FILE *stream, const struct results *results)
{
    struct short_list list = {stream, "Variables", 0};
    for (uint32_t host = 0; host < results->scenario->topology.host_count; host++) {
        const struct variable_result *variable = results->software->hosts[host].variables;
        for (; variable; variable = variable->next) {
            char value[24];
            snprintf(value, sizeof value, "%" PRId64, variable->value);
            list_add(&list, (const char *const[]){name_of(results, host), ".", variable->name,
                                                  " = ", value, NULL});
        }
    }
    list_end(&list);
}

void terminal_print_results(FILE *stream, const struct results *results)
{
    struct diagnosis diagnosis = diagnosis_of(&results->findings);
    const struct stall *stall = reported_stall(results);
    terminal_print_verdict(stream, results);
    diagnosis_print_error_index(stream, &diagnosis);
    diagnosis_print_choices(stream, &results->findings);
    /* Without an error, the other findings are the best account of a run, so they come first. */
    if (diagnosis.error_count || stall)
        diagnosis_print_causes(stream, &diagnosis, stall);
    else
        diagnosis_print_others(stream, &diagnosis);
    if (diagnosis.shown_count || stall)
        fputc('\n', stream);
    terminal_print_fabric(stream, &results->scenario->topology, results->routing);
    terminal_print_packets(stream, &results->totals);
    print_sweeps(stream, results);
    print_work(stream, results->software);
    print_traffic(stream, results);
    answers_print(stream, results);
    print_measures(stream, results->software->measures);
    print_processes(stream, results->software);
    print_broken_qps(stream, results);
    print_events(stream, results);
    print_variables(stream, results);
    if (diagnosis.error_count || stall)
        diagnosis_print_others(stream, &diagnosis);
}

void terminal_print_check(FILE *stream, const struct check_results *results)
{
    uint64_t count = 0;
    for (const struct finding_count *code = results->findings.counts; code; code = code->next)
        count += code->count;
    fprintf(stream, "checked without simulating: %" PRIu64 " finding%s\n", count,
            plural(count, "s"));
    terminal_print_fabric(stream, &results->scenario->topology, results->routes.engine);
    health_print(stream, results);
    diagnosis_print_all(stream, &results->findings, SEVERITY_NOTE);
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
