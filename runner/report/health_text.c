#include "runner/report/health_text.h"

#include <inttypes.h>

#include "runner/report/plain_text.h"
#include "runner/report/text_table.h"

enum {
    SHOWN_LOOP_LINKS = 16
};

static void print_routes(FILE *stream, const struct route_health *routes)
{
    if (routes->unreachable_pairs)
        fprintf(stream, "Routes:  none for %" PRIu64 " ordered pairs of hosts\n",
                routes->unreachable_pairs);
    else if (routes->reachable_pairs)
        fprintf(stream, "Routes:  all %" PRIu64 " ordered pairs of hosts arrive\n",
                routes->reachable_pairs);
    if (routes->reachable_pairs)
        fprintf(stream, "Paths:   %.2f cables on average and %u at most, on %u SL%s, with %s %s\n",
                routes->mean_path, routes->longest_path, routes->sl_count,
                plural(routes->sl_count, "s"), routes->credit_loop_length ? "a" : "no",
                routes->is_roce ? "cycle of pauses" : "credit loop");
}

static void add_ratio(struct text_table *table, double ratio)
{
    if (ratio > 0)
        text_table_add_figure(table, "%.3g:1", ratio);
    else
        text_table_add_figure(table, "-");
}

static void print_tiers(FILE *stream, const struct cabling_health *cabling)
{
    static const char *const headings[] = {
        "tier", "switches", "cables down", "cables up", "oversubscription", "worst switch", NULL};
    static const char *const names[TEXT_TABLE_ENTRIES] = {"1 (leaves)", "2", "3", "4",
                                                          "5",          "6", "7", "8"};
    if (cabling->tier_count < 2)
        return;
    struct text_table table;
    text_table_begin(&table, headings);
    uint64_t shown = min_u64(cabling->tier_count, TEXT_TABLE_ENTRIES);
    for (uint32_t i = 0; i < shown; i++) {
        const struct tier_health *tier = &cabling->tiers[i];
        text_table_add_row(&table, names[i]);
        text_table_add_figure(&table, "%u", tier->switches);
        text_table_add_figure(&table, "%u", tier->downlinks);
        text_table_add_figure(&table, "%u", tier->uplinks);
        add_ratio(&table, tier->oversubscription);
        add_ratio(&table, tier->worst_oversubscription);
    }
    text_table_print(&table, stream, cabling->tier_count);
}

static void print_link(FILE *stream, const char *name)
{
    fputs("  ", stream);
    plain_text_print(stream, name);
    fputc('\n', stream);
}

static void print_links(FILE *stream, const struct route_health *routes)
{
    if (routes->busiest_count)
        fprintf(stream, "\nMost routes on a link between switches (the mean is %.1f):\n",
                routes->mean_routes_per_link);
    for (uint32_t i = 0; i < routes->busiest_count; i++) {
        fprintf(stream, "  %" PRIu64, routes->busiest[i].routes);
        print_link(stream, routes->busiest[i].name);
    }
    if (routes->credit_loop_length)
        fprintf(stream, "\n%s (each link can wait for the next, and the last for the first):\n",
                routes->is_roce ? "Cycle of pauses" : "Credit loop");
    for (uint32_t i = 0; i < min_u64(routes->credit_loop_length, SHOWN_LOOP_LINKS); i++)
        print_link(stream, routes->credit_loop[i]);
    if (routes->credit_loop_length > SHOWN_LOOP_LINKS)
        fprintf(stream, "  and %u more, which --json lists\n",
                routes->credit_loop_length - SHOWN_LOOP_LINKS);
}

void health_print(FILE *stream, const struct check_results *results)
{
    print_routes(stream, &results->routes);
    print_tiers(stream, &results->cabling);
    print_links(stream, &results->routes);
}
