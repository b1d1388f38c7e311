#include <cJSON.h>
#include <math.h>
#include <string.h>

#include "model/time.h"
#include "runner/report/answers_summary.h"
#include "runner/report/estimate_report.h"
#include "runner/report/summary.h"

static void add_known(struct branch object, const char *key, double value)
{
    if (!isnan(value))
        branch_figure(object, key, value);
}

static void add_entry(struct branch object, const struct entry_estimate *entry)
{
    branch_add(object, "messages", cJSON_CreateNumber(round(entry->messages)));
    branch_add(object, "bytes", cJSON_CreateNumber(round(entry->bytes)));
    add_known(object, "gbps", entry->gbps);
    add_known(object, "bus_gbps", entry->bus_gbps);
    add_known(object, "per_second", entry->per_second);
    if (!isnan(entry->mean_flow_gbps)) {
        struct branch flows = branch_object(object, "flow_gbps");
        branch_figure(flows, "min", entry->min_flow_gbps);
        branch_figure(flows, "mean", entry->mean_flow_gbps);
        branch_figure(flows, "max", entry->max_flow_gbps);
    }
    add_known(object, "idle_latency_ns", entry->idle_latency_ns);
    summary_add_limit_at(object, entry->limit, entry->limit_at);
}

static cJSON *make_summary(const struct estimate *estimate, struct error *error)
{
    const struct scenario *scenario = estimate->scenario;
    bool failed = false;
    struct branch root = {cJSON_CreateObject(), &failed};
    branch_integer(root, "version", SUMMARY_VERSION);
    branch_time(root, "end_ns", (uint64_t)llround(estimate->end_ns * PS_PER_NS));
    branch_integer(root, "seed", scenario->seed);
    summary_add_findings(root, &estimate->findings);
    summary_add_fabric(root, &scenario->topology, estimate->routing);
    struct branch traffic = branch_object(root, "traffic");
    for (uint32_t i = 0; i < scenario->traffic_count; i++)
        add_entry(branch_object(traffic, scenario->traffic[i].name), &estimate->entries[i]);
    summary_add_busiest(root, scenario, estimate->links, estimate->link_count);
    struct branch spots = branch_list(root, "blind_to");
    for (uint32_t i = 0; i < estimate->blind_spot_count; i++) {
        struct branch item = branch_object(spots, NULL);
        branch_text(item, "code", estimate->blind_spots[i].code);
        branch_text(item, "message", estimate->blind_spots[i].message);
    }
    return branch_finish(root, error);
}

/* A run finds more than an estimate can, so what is expected of findings is left to it. */
static bool is_estimated(const cJSON *summary, const char *path, struct arena *arena)
{
    return strncmp(path, "finding", strlen("finding")) != 0 && expect_look_up(summary, path, arena);
}

bool estimate_report_create(struct estimate_report *report, const struct estimate *estimate,
                            struct arena *arena, struct error *error)
{
    *report = (struct estimate_report){estimate, .summary = make_summary(estimate, error)};
    size_t count = 0;
    if (!report->summary || !expect_evaluate(estimate->scenario, report->summary, arena,
                                             &report->outcomes, &count, error))
        return false;
    report->unchecked = arena_alloc(arena, count, sizeof *report->unchecked);
    bool failed = false;
    struct branch unchecked =
        branch_list((struct branch){report->summary, &failed}, "unchecked_expectations");
    for (size_t i = 0; report->unchecked && i < count; i++) {
        struct expectation_outcome outcome = report->outcomes[i];
        if (is_estimated(report->summary, outcome.path, arena)) {
            report->outcomes[report->outcome_count++] = outcome;
        } else {
            report->unchecked[report->unchecked_count++] = outcome.path;
            branch_text(unchecked, NULL, outcome.path);
        }
    }
    return (!arena->failed && !failed) || error_out_of_memory(error);
}
