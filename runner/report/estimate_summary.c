#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runner/report/estimate_report.h"
#include "runner/report/figure.h"
#include "runner/scenario/json.h"
#include "runner/world/routes.h"

enum {
    ESTIMATE_VERSION = 1
};

/* After a failed allocation these do nothing, and the arena tells of it. */
static cJSON *put(cJSON *parent, const char *name, cJSON *value)
{
    return parent && json_append(parent, name, value) ? value : NULL;
}

static void put_figure(struct arena *arena, cJSON *parent, const char *name, double value)
{
    if (!isnan(value))
        put(parent, name, json_number(arena, strtod(figure_text(value).text, NULL)));
}

static void put_fabric(struct arena *arena, cJSON *fabric, const struct estimate *estimate)
{
    const struct topology *topology = &estimate->scenario->topology;
    put(fabric, "hosts", json_integer(arena, topology->host_count));
    put(fabric, "switches", json_integer(arena, topology->switch_count));
    put(fabric, "cables", json_integer(arena, topology->cable_count));
    put(fabric, "routing", json_string(arena, routes_origin(estimate->routing)));
    if (topology->oversubscription > 0)
        put_figure(arena, fabric, "oversubscription", topology->oversubscription);
}

static void put_entry(struct arena *arena, cJSON *object, const struct entry_estimate *entry)
{
    put(object, "messages", json_number(arena, round(entry->messages)));
    put(object, "bytes", json_number(arena, round(entry->bytes)));
    put_figure(arena, object, "gbps", entry->gbps);
    put_figure(arena, object, "bus_gbps", entry->bus_gbps);
    if (!isnan(entry->mean_flow_gbps)) {
        cJSON *flows = put(object, "flow_gbps", json_new(arena, cJSON_Object));
        put_figure(arena, flows, "min", entry->min_flow_gbps);
        put_figure(arena, flows, "mean", entry->mean_flow_gbps);
        put_figure(arena, flows, "max", entry->max_flow_gbps);
    }
    put_figure(arena, object, "idle_latency_ns", entry->idle_latency_ns);
    if (entry->limit != BOUND_BY_COUNT)
        put(object, "limit", json_string(arena, estimate_limit_names[entry->limit]));
}

static void put_link(struct arena *arena, cJSON *object, const struct scenario *scenario,
                     const struct link_estimate *link)
{
    struct cable_end from = topology_cabled_port(&scenario->topology, link->index);
    struct cable_end to = topology_cabled_port(&scenario->topology, link->index ^ 1);
    put(object, "from", json_string(arena, scenario->topology.nodes[from.node].name));
    put(object, "port", json_integer(arena, from.port));
    put(object, "to", json_string(arena, scenario->topology.nodes[to.node].name));
    put_figure(arena, object, "utilization", link->utilization);
    cJSON *users = put(object, "traffic", json_new(arena, cJSON_Object));
    for (uint32_t i = 0; i < scenario->traffic_count; i++)
        if (link->entry_shares[i] > 0)
            put_figure(arena, users, scenario->traffic[i].name, link->entry_shares[i]);
}

static cJSON *put_statement(struct arena *arena, cJSON *list, const char *code, const char *message)
{
    cJSON *item = put(list, NULL, json_new(arena, cJSON_Object));
    put(item, "code", json_string(arena, code));
    put(item, "message", json_string(arena, message));
    return item;
}

static cJSON *make_summary(struct arena *arena, const struct estimate *estimate)
{
    const struct scenario *scenario = estimate->scenario;
    cJSON *root = json_new(arena, cJSON_Object);
    put(root, "version", json_integer(arena, ESTIMATE_VERSION));
    put(root, "seed", json_integer(arena, scenario->seed));
    put(root, "end_ns", json_number(arena, round(estimate->end_ns * 1000) / 1000));
    put_fabric(arena, put(root, "fabric", json_new(arena, cJSON_Object)), estimate);
    cJSON *traffic = put(root, "traffic", json_new(arena, cJSON_Object));
    for (uint32_t i = 0; i < scenario->traffic_count; i++)
        put_entry(arena, put(traffic, scenario->traffic[i].name, json_new(arena, cJSON_Object)),
                  &estimate->entries[i]);
    cJSON *links = put(root, "busiest_links", json_new(arena, cJSON_Array));
    for (uint32_t i = 0; i < estimate->link_count; i++)
        put_link(arena, put(links, NULL, json_new(arena, cJSON_Object)), scenario,
                 &estimate->links[i]);
    cJSON *findings = put(root, "findings", json_new(arena, cJSON_Array));
    for (const struct finding *found = estimate->findings.first; found; found = found->next) {
        cJSON *item = put_statement(arena, findings, found->kind->code, found->message);
        put(item, "severity", json_string(arena, severity_name(found->kind->severity)));
        put(item, "remedy", json_string(arena, found->kind->remedy));
    }
    cJSON *spots = put(root, "blind_to", json_new(arena, cJSON_Array));
    for (uint32_t i = 0; i < estimate->blind_spot_count; i++)
        put_statement(arena, spots, estimate->blind_spots[i].code,
                      estimate->blind_spots[i].message);
    return root;
}

/* A run finds more than an estimate can, so what is expected of findings is left to it. */
static bool is_estimated(const cJSON *summary, const char *path, struct arena *arena)
{
    return strncmp(path, "finding", strlen("finding")) != 0 && expect_look_up(summary, path, arena);
}

bool estimate_report_create(struct estimate_report *report, const struct estimate *estimate,
                            struct arena *arena, struct error *error)
{
    *report = (struct estimate_report){estimate, .summary = make_summary(arena, estimate)};
    size_t count = 0;
    if (arena->failed)
        return error_out_of_memory(error);
    if (!expect_evaluate(estimate->scenario, report->summary, arena, &report->outcomes, &count,
                         error))
        return false;
    report->unchecked = arena_alloc(arena, count, sizeof *report->unchecked);
    cJSON *unchecked = put(report->summary, "unchecked_expectations", json_new(arena, cJSON_Array));
    for (size_t i = 0; report->unchecked && i < count; i++) {
        struct expectation_outcome outcome = report->outcomes[i];
        if (is_estimated(report->summary, outcome.path, arena)) {
            report->outcomes[report->outcome_count++] = outcome;
        } else {
            report->unchecked[report->unchecked_count++] = outcome.path;
            put(unchecked, NULL, json_string(arena, outcome.path));
        }
    }
    return !arena->failed || error_out_of_memory(error);
}
