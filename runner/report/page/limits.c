/* The tables of figures, limits, bounds and busiest links. */
#include <inttypes.h>

#include "runner/analysis/answers.h"
#include "runner/report/answers_text.h"
#include "runner/report/page/sections.h"
#include "runner/report/summary.h"

static void write_latency_cells(struct html *html, const struct histogram *latency)
{
    static const double shares[] = {0.5, 0.99, 1};
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        html_figure_cell(
            html, latency->count ? time_text(histogram_percentile(latency, shares[i])).text : "-");
}

static void end_table(struct html *html, uint64_t count)
{
    html_end_table(html);
    if (count > MOST_TABLE_ROWS)
        fprintf(html->stream, "<p class=\"note\">and %" PRIu64 " more in summary.json</p>\n",
                count - MOST_TABLE_ROWS);
}

struct entry {
    const struct results *results;
    uint32_t index;
};

static void print_limit(FILE *stream, const void *subject)
{
    const struct entry *entry = subject;
    answers_print_limit(stream, entry->results, entry->index);
    answers_print_tail(stream, entry->results, entry->index);
}

static void write_entry(struct html *html, const struct results *results, uint32_t index)
{
    const struct traffic_results *traffic = results->traffic[index];
    const struct entry_answer *answer =
        results->answers ? &results->answers->entries[index] : &(struct entry_answer){0};
    markup_format(html->stream, "<tr><th>%s</th>", traffic->name);
    html_count_cell(html, traffic->tally.messages);
    markup_format(html->stream, "<td class=\"n\">%s", rate_text(traffic->gbps).text);
    if (traffic->bus_gbps > 0)
        markup_format(html->stream, "<br>bus %s", rate_text(traffic->bus_gbps).text);
    fputs("</td>", html->stream);
    html_figure_cell(html, answer->bound_gbps > 0 ? rate_text(answer->bound_gbps).text : "-");
    if (answer->bound_gbps > 0)
        html_share_cell(html, traffic->gbps / answer->bound_gbps);
    else
        html_figure_cell(html, "-");
    html_figure_cell(html, answer->unloaded_ps ? time_text(answer->unloaded_ps).text : "-");
    write_latency_cells(html, &traffic->latency_ps);
    fputs("</tr>\n", html->stream);
    if (answers_are_telling(results))
        html_quote(html, "<tr class=\"limit\"><td>limit</td><td colspan=\"8\">", print_limit,
                   &(struct entry){results, index}, "</td></tr>\n");
}

static void write_traffic(struct html *html, const struct results *results)
{
    uint32_t count = results->scenario->traffic_count;
    if (!count)
        return;
    html_begin_table(html, "Traffic|>Messages|>Gb/s|>Bound|>Share of bound|>Least latency|>p50|"
                           ">p99|>Max");
    for (uint32_t i = 0; i < count && i < MOST_TABLE_ROWS; i++)
        write_entry(html, results, i);
    end_table(html, count);
}

static void write_measures(struct html *html, const struct measure_result *measure)
{
    if (!measure)
        return;
    html_begin_table(html, "Measure|>Count|>Per second|>Latency p50|>p99|>Max");
    uint64_t count = 0;
    for (; measure; measure = measure->next) {
        if (++count > MOST_TABLE_ROWS)
            continue;
        markup_format(html->stream, "<tr><th>%s</th>", measure->name);
        html_count_cell(html, measure->latency_ps.count);
        html_figure_cell(html, rate_text(measure_per_second(measure)).text);
        write_latency_cells(html, &measure->latency_ps);
        fputs("</tr>\n", html->stream);
    }
    end_table(html, count);
}

struct shared_link {
    const struct scenario *scenario;
    const struct busy_link *link;
};

static void print_users(FILE *stream, const void *subject)
{
    const struct shared_link *shared = subject;
    answers_print_users(stream, shared->scenario, shared->link);
}

static void write_links(struct html *html, const struct results *results)
{
    const struct answers *answers = results->answers;
    if (!answers->link_count)
        return;
    html_begin_table(html, "Busiest links|>Load|Shared by");
    for (uint32_t i = 0; i < answers->link_count; i++) {
        const struct busy_link *link = &answers->links[i];
        markup_format(html->stream, "<tr><td>%s</td>", link->name);
        html_share_cell(html, link->utilisation);
        fputs("<td>", html->stream);
        html_quote(html, "", print_users, &(struct shared_link){results->scenario, link}, "");
        fputs("</td></tr>\n", html->stream);
    }
    html_end_table(html);
}

static void write_victims(struct html *html, const struct results *results)
{
    const struct answers *answers = results->answers;
    if (!answers->victim_count)
        return;
    html_begin_table(html, "Victims of back-pressure|>Flows|>Held|Most of them by|>Held by it");
    for (uint32_t i = 0; i < answers->victim_count && i < MOST_TABLE_ROWS; i++) {
        const struct victims *victims = &answers->victims[i];
        const struct traffic_results *traffic = results->traffic[victims->entry];
        markup_format(html->stream, "<tr><th>%s</th>", traffic->name);
        html_count_cell(html, traffic->flow_count);
        html_count_cell(html, victims->flows);
        markup_element(html->stream, "td", answers->place_names[victims->root]);
        html_count_cell(html, victims->flows_of_root);
        fputs("</tr>\n", html->stream);
    }
    end_table(html, answers->victim_count);
}

void section_limits(struct html *html, const struct results *results)
{
    bool has_traffic = results->scenario->traffic_count > 0;
    if (!has_traffic && !results->software->measures)
        return;
    html_begin_section(html, "limits", has_traffic ? "Limits and bounds" : "Measures");
    write_traffic(html, results);
    write_measures(html, results->software->measures);
    if (answers_are_telling(results)) {
        write_links(html, results);
        write_victims(html, results);
    }
    html_end_section(html);
}
