#include <math.h>

#include "model/time.h"
#include "runner/report/answers_text.h"
#include "runner/report/diagnosis.h"
#include "runner/report/estimate_report.h"
#include "runner/report/plain_text.h"
#include "runner/report/terminal.h"
#include "runner/report/text_table.h"

enum {
    SHOWN_LINKS = 3
};

static struct time_text ns_text(double time_ns)
{
    return time_text((uint64_t)llround(fmin(time_ns * PS_PER_NS, (double)TIME_MAX_PS)));
}

static void add_row(struct text_table *table, const char *name, const struct entry_estimate *entry)
{
    text_table_add_row(table, name);
    text_table_add_figure(table, "%.0f", entry->messages);
    text_table_add_figure(table, entry->gbps < 1000 ? "%.4g" : "%.0f", entry->gbps);
    if (!isnan(entry->bus_gbps))
        text_table_add_figure(table, "bus %.4g", entry->bus_gbps);
    else if (!isnan(entry->mean_flow_gbps))
        text_table_add_figure(table, "%.4g to %.4g", entry->min_flow_gbps, entry->max_flow_gbps);
    else
        text_table_add_figure(table, "-");
    text_table_add_figure(table, "%s", ns_text(entry->idle_latency_ns).text);
}

static void print_limit(FILE *stream, const char *name, const struct entry_estimate *entry)
{
    fputs("  ", stream);
    plain_text_print(stream, name);
    if (entry->limit == LIMIT_NONE) {
        fputs(": it never started\n", stream);
        return;
    }
    fprintf(stream, ": %s at ", limit_names[entry->limit]);
    plain_text_print(stream, entry->limit_at);
    fputc('\n', stream);
}

void estimate_print(FILE *stream, const struct estimate_report *report)
{
    static const char *const headings[] = {"traffic",       "messages",     "Gb/s",
                                           "Gb/s per flow", "idle latency", NULL};
    const struct estimate *estimate = report->estimate;
    const struct scenario *scenario = estimate->scenario;
    fprintf(stream, "estimated without packets: the traffic ends after %s\n",
            ns_text(estimate->end_ns).text);
    terminal_print_fabric(stream, &scenario->topology, estimate->routing);
    struct text_table table;
    text_table_begin(&table, headings);
    for (uint32_t i = 0; i < min_u64(scenario->traffic_count, TEXT_TABLE_ENTRIES); i++)
        add_row(&table, scenario->traffic[i].name, &estimate->entries[i]);
    text_table_print(&table, stream, scenario->traffic_count);
    fputs("\nLimits:\n", stream);
    for (uint32_t i = 0; i < min_u64(scenario->traffic_count, TEXT_TABLE_ENTRIES); i++)
        print_limit(stream, scenario->traffic[i].name, &estimate->entries[i]);
    if (estimate->link_count)
        fputs("\nBusiest links:\n", stream);
    for (uint32_t i = 0; i < min_u64(estimate->link_count, SHOWN_LINKS); i++)
        answers_print_link(stream, scenario, &estimate->links[i]);
    diagnosis_print_all(stream, &estimate->findings, SEVERITY_NOTE);
    fputs("\nOnly ibtwin run can see:\n", stream);
    for (uint32_t i = 0; i < estimate->blind_spot_count; i++)
        fprintf(stream, "  %s\n", estimate->blind_spots[i].message);
    for (size_t i = 0; i < report->unchecked_count; i++) {
        fputs(i ? ", " : "  Whether these are as expected: ", stream);
        plain_text_print(stream, report->unchecked[i]);
    }
    if (report->unchecked_count)
        fputs(".\n", stream);
    if (report->outcome_count)
        fputc('\n', stream);
}
