#include "runner/report/summary.h"

#include <cJSON.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runner/report/figure.h"
#include "runner/world/routes.h"

enum {
    SUMMARY_VERSION = 1
};

#define LARGEST_EXACT_INTEGER (UINT64_C(1) << 53)

/* A place in the tree. After a failed allocation its node is NULL, and adding to it is harmless. */
struct branch {
    cJSON *node;
    bool *failed;
};

/* `key` is NULL in a list. */
static struct branch add(struct branch parent, const char *key, cJSON *value)
{
    if (!(key ? cJSON_AddItemToObject(parent.node, key, value)
              : cJSON_AddItemToArray(parent.node, value))) {
        cJSON_Delete(value);
        value = NULL;
        *parent.failed = true;
    }
    return (struct branch){value, parent.failed};
}

static struct branch add_object(struct branch parent, const char *key)
{
    return add(parent, key, cJSON_CreateObject());
}

static void add_text(struct branch parent, const char *key, const char *text)
{
    add(parent, key, cJSON_CreateString(text));
}

static cJSON *integer(bool is_negative, uint64_t magnitude)
{
    if (magnitude <= LARGEST_EXACT_INTEGER)
        return cJSON_CreateNumber(is_negative ? -(double)magnitude : (double)magnitude);
    char digits[24];
    snprintf(digits, sizeof digits, "%s%" PRIu64, is_negative ? "-" : "", magnitude);
    return cJSON_CreateString(digits);
}

static void add_integer(struct branch parent, const char *key, uint64_t value)
{
    add(parent, key, integer(false, value));
}

static cJSON *figure(double value)
{
    return cJSON_CreateNumber(strtod(figure_text(value).text, NULL));
}

static cJSON *nanoseconds(uint64_t time_ps)
{
    return cJSON_CreateNumber((double)time_ps / PS_PER_NS);
}

static void add_finding(struct branch item, const struct finding *finding)
{
    add_text(item, "code", finding->kind->code);
    add_text(item, "severity", severity_name(finding->kind->severity));
    add_text(item, "message", finding->message);
    add_text(item, "remedy", finding->kind->remedy);
}

static void add_findings(struct branch root, const struct findings *findings)
{
    struct branch list = add(root, "findings", cJSON_CreateArray());
    for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++)
        for (const struct finding *finding = findings->first; finding; finding = finding->next)
            if (finding->kind->severity == severity)
                add_finding(add_object(list, NULL), finding);
    struct branch counts = add_object(root, "finding_counts");
    for (const struct finding_count *count = findings->counts; count; count = count->next)
        add_integer(counts, count->code, count->count);
}

const struct stall *reported_stall(const struct results *results)
{
    bool is_stalled = results->verdict == VERDICT_DEADLOCK || results->verdict == VERDICT_LIVELOCK;
    return is_stalled ? &results->stall : NULL;
}

static void add_stall(struct branch object, const struct stall *stall)
{
    struct branch waiters = add(object, "waiters", cJSON_CreateArray());
    for (uint32_t i = 0; i < stall->waiter_count; i++) {
        struct branch item = add_object(waiters, NULL);
        add_text(item, "who", stall->waiters[i].who);
        add_text(item, "waits_for", stall->waiters[i].waits_for);
    }
    struct branch cycle = add(object, "cycle", cJSON_CreateArray());
    for (uint32_t i = 0; i < stall->cycle_length; i++)
        add_text(cycle, NULL, stall->waiters[i].who);
    if (stall->unlisted_waiters)
        add_integer(object, "unlisted_waiters", stall->unlisted_waiters);
}

static void add_sizes(struct branch fabric, const struct topology *topology)
{
    add_integer(fabric, "hosts", topology->host_count);
    add_integer(fabric, "switches", topology->switch_count);
    add_integer(fabric, "cables", topology->cable_count);
}

static void add_fabric(struct branch fabric, const struct results *results)
{
    const struct topology *topology = &results->scenario->topology;
    add_sizes(fabric, topology);
    add_text(fabric, "routing", routes_origin(results->routing));
    if (topology->oversubscription > 0)
        add(fabric, "oversubscription", figure(topology->oversubscription));
}

static void add_totals(struct branch object, const struct totals *totals)
{
    add_integer(object, "packets", totals->packets);
    add_integer(object, "hops", totals->hops);
    add_integer(object, "retransmitted", totals->retransmitted);
    add_integer(object, "dropped", totals->dropped);
    add_integer(object, "events", totals->events);
}

static void add_latency(struct branch object, const struct histogram *latency)
{
    static const char *const keys[] = {"min", "mean", "p50", "p99", "p999", "max"};
    if (!latency->count) {
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            add(object, keys[i], cJSON_CreateNull());
        return;
    }
    const uint64_t values_ps[COUNT_OF(keys)] = {
        latency->min,
        (uint64_t)llround(latency->sum / (double)latency->count),
        histogram_percentile(latency, 0.5),
        histogram_percentile(latency, 0.99),
        histogram_percentile(latency, 0.999),
        latency->max,
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        add(object, keys[i], nanoseconds(values_ps[i]));
}

struct flow_spread flow_spread(const struct traffic_results *traffic)
{
    struct flow_spread spread = {0};
    double sum_gbps = 0;
    for (size_t i = 0; i < traffic->flow_count; i++) {
        const struct tally *tally = &traffic->flows[i]->tally;
        if (tally->first_post_ps == TIME_NEVER)
            continue;
        double gbps = tally_gbps(tally);
        spread.min_gbps = spread.count ? fmin(spread.min_gbps, gbps) : gbps;
        spread.max_gbps = fmax(spread.max_gbps, gbps);
        sum_gbps += gbps;
        spread.count++;
    }
    if (spread.count)
        spread.mean_gbps = sum_gbps / (double)spread.count;
    return spread;
}

static void add_traffic(struct branch entry, const struct traffic_results *traffic)
{
    add_integer(entry, "messages", traffic->tally.messages);
    add_integer(entry, "failed_messages", traffic->failed_messages);
    add_integer(entry, "bytes", traffic->tally.bytes);
    add(entry, "gbps", figure(tally_gbps(&traffic->tally)));
    struct flow_spread spread = flow_spread(traffic);
    struct branch flows = add_object(entry, "flow_gbps");
    add(flows, "min", spread.count ? figure(spread.min_gbps) : cJSON_CreateNull());
    add(flows, "mean", spread.count ? figure(spread.mean_gbps) : cJSON_CreateNull());
    add(flows, "max", spread.count ? figure(spread.max_gbps) : cJSON_CreateNull());
    add_latency(add_object(entry, "latency_ns"), &traffic->latency_ps);
}

double measure_per_second(const struct measure_result *measure)
{
    if (!measure->latency_ps.count || measure->last_end_ps <= measure->first_start_ps)
        return 0;
    return (double)measure->latency_ps.count * PS_PER_S /
           (double)(measure->last_end_ps - measure->first_start_ps);
}

static void add_measures(struct branch object, const struct measure_result *measure)
{
    for (; measure; measure = measure->next) {
        struct branch entry = add_object(object, measure->name);
        add_integer(entry, "count", measure->latency_ps.count);
        add(entry, "per_second", figure(measure_per_second(measure)));
        add_latency(add_object(entry, "latency_ns"), &measure->latency_ps);
    }
}

static void add_variables(struct branch object, const struct variable_result *variable)
{
    for (; variable; variable = variable->next) {
        uint64_t bits = (uint64_t)variable->value;
        add(object, variable->name,
            integer(variable->value < 0, variable->value < 0 ? -bits : bits));
    }
}

static void add_hosts(struct branch root, const struct results *results)
{
    const struct topology *topology = &results->scenario->topology;
    struct branch variables = add_object(root, "variables");
    struct branch hosts = add_object(root, "hosts");
    for (uint32_t i = 0; i < topology->host_count; i++) {
        const struct host_result *host = &results->software->hosts[i];
        if (host->variables)
            add_variables(add_object(variables, topology->nodes[i].name), host->variables);
        if (host->cpu_busy > 0)
            add(add_object(hosts, topology->nodes[i].name), "cpu_busy", figure(host->cpu_busy));
    }
}

struct listed_qp {
    const struct qp_result *qp;
    size_t position, connection_position; /* in the list: its own, and its connection's first */
};

static int compare_positions(size_t a, size_t b)
{
    return (a > b) - (a < b);
}

static int by_connection_name(const void *left, const void *right)
{
    const struct listed_qp *a = left;
    const struct listed_qp *b = right;
    int order = strcmp(a->qp->connection, b->qp->connection);
    return order ? order : compare_positions(a->position, b->position);
}

static int by_connection_position(const void *left, const void *right)
{
    const struct listed_qp *a = left;
    const struct listed_qp *b = right;
    int order = compare_positions(a->connection_position, b->connection_position);
    return order ? order : compare_positions(a->position, b->position);
}

/* Brings each connection's QPs together, and otherwise keeps their order. NULL without memory. */
static struct listed_qp *group_by_connection(const struct qp_result *first, size_t *count)
{
    *count = 0;
    for (const struct qp_result *qp = first; qp; qp = qp->next)
        ++*count;
    struct listed_qp *list = calloc(*count + 1, sizeof *list);
    if (!list)
        return NULL;
    size_t position = 0;
    for (const struct qp_result *qp = first; qp; qp = qp->next, position++)
        list[position] = (struct listed_qp){qp, position, position};
    qsort(list, *count, sizeof *list, by_connection_name);
    for (size_t i = 1; i < *count; i++)
        if (strcmp(list[i].qp->connection, list[i - 1].qp->connection) == 0)
            list[i].connection_position = list[i - 1].connection_position;
    qsort(list, *count, sizeof *list, by_connection_position);
    return list;
}

static void add_queue_pairs(struct branch object, const struct results *results)
{
    size_t count;
    struct listed_qp *list = group_by_connection(results->software->queue_pairs, &count);
    *object.failed |= !list;
    struct branch connection = object;
    for (size_t i = 0; list && i < count; i++) {
        const struct qp_result *qp = list[i].qp;
        if (list[i].position == list[i].connection_position)
            connection = add_object(object, qp->connection);
        struct branch end =
            add_object(connection, results->scenario->topology.nodes[qp->host].name);
        add_text(end, "state", ibtwin_qp_state_str(qp->state));
        add(end, "first_error",
            qp->first_error == IBTWIN_WC_SUCCESS
                ? cJSON_CreateNull()
                : cJSON_CreateString(ibtwin_wc_status_str(qp->first_error)));
    }
    free(list);
}

static void add_events(struct branch list, const struct results *results)
{
    for (const struct event_result *event = results->software->events; event; event = event->next) {
        struct branch item = add_object(list, NULL);
        add(item, "time_ns", nanoseconds(event->time_ps));
        add_text(item, "host", results->scenario->topology.nodes[event->host].name);
        add_text(item, "event", ibtwin_event_type_str(event->event));
    }
}

static void add_sweeps(struct branch sm, const struct results *results)
{
    struct branch list = add(sm, "sweeps", cJSON_CreateArray());
    for (const struct sweep_result *sweep = results->sweeps; sweep; sweep = sweep->next) {
        struct branch item = add_object(list, NULL);
        add_text(item, "master", results->scenario->topology.nodes[sweep->master].name);
        add(item, "start_ns", nanoseconds(sweep->start_ps));
        add(item, "end_ns", nanoseconds(sweep->end_ps));
        add_integer(item, "mads", sweep->mads);
        add_integer(item, "routes_changed", sweep->routes_changed);
    }
}

static cJSON *finish(struct branch root, struct error *error)
{
    if (!*root.failed)
        return root.node;
    cJSON_Delete(root.node);
    error_out_of_memory(error);
    return NULL;
}

cJSON *summary_create(const struct results *results, struct error *error)
{
    bool failed = false;
    struct branch root = {cJSON_CreateObject(), &failed};
    add_integer(root, "version", SUMMARY_VERSION);
    add_text(root, "verdict", verdict_name(results->verdict));
    add(root, "end_ns", nanoseconds(results->end_ps));
    add_integer(root, "seed", results->scenario->seed);
    add_findings(root, &results->findings);
    if (reported_stall(results))
        add_stall(add_object(root, "stall"), &results->stall);
    add_fabric(add_object(root, "fabric"), results);
    add_totals(add_object(root, "totals"), &results->totals);
    struct branch traffic = add_object(root, "traffic");
    for (uint32_t i = 0; i < results->scenario->traffic_count; i++)
        add_traffic(add_object(traffic, results->traffic[i]->name), results->traffic[i]);
    add_measures(add_object(root, "measures"), results->software->measures);
    add_hosts(root, results);
    add_queue_pairs(add_object(root, "queue_pairs"), results);
    add_events(add(root, "async_events", cJSON_CreateArray()), results);
    add_sweeps(add_object(root, "sm"), results);
    return finish(root, error);
}

static void add_tiers(struct branch list, const struct cabling_health *cabling)
{
    for (uint32_t i = 0; i < cabling->tier_count; i++) {
        const struct tier_health *tier = &cabling->tiers[i];
        struct branch item = add_object(list, NULL);
        add_integer(item, "switches", tier->switches);
        add_integer(item, "downlinks", tier->downlinks);
        add_integer(item, "uplinks", tier->uplinks);
        if (!tier->uplinks)
            continue;
        add(item, "oversubscription", figure(tier->oversubscription));
        add(item, "worst_oversubscription", figure(tier->worst_oversubscription));
    }
}

static void add_weak_spots(struct branch root, const struct cabling_health *cabling,
                           const struct topology *topology)
{
    struct branch leaves = add(root, "short_leaves", cJSON_CreateArray());
    for (uint32_t i = 0; i < cabling->short_leaf_count; i++) {
        struct branch item = add_object(leaves, NULL);
        add_text(item, "switch", topology->nodes[cabling->short_leaves[i].node].name);
        add_integer(item, "uplinks", cabling->short_leaves[i].uplinks);
        add_integer(item, "usual", cabling->short_leaves[i].usual_uplinks);
    }
    struct branch links = add(root, "slow_links", cJSON_CreateArray());
    for (uint32_t i = 0; i < cabling->slow_link_count; i++) {
        struct branch item = add_object(links, NULL);
        add_text(item, "link", cabling->slow_links[i].name);
        add_text(item, "speed", link_speed_text(cabling->slow_links[i].speed).text);
        add_text(item, "usual", link_speed_text(cabling->slow_links[i].usual_speed).text);
    }
}

static void add_routes(struct branch routing, const struct route_health *routes)
{
    add_text(routing, "engine", routes_origin(routes->engine));
    add_integer(routing, "unreachable_pairs", routes->unreachable_pairs);
    add_integer(routing, "longest_path", routes->longest_path);
    add(routing, "mean_path", figure(routes->mean_path));
    add_integer(routing, "sls", routes->sl_count);
    add_integer(routing, "max_routes_per_link", routes->busiest[0].routes);
    add(routing, "mean_routes_per_link", figure(routes->mean_routes_per_link));
    struct branch busiest = add(routing, "busiest_links", cJSON_CreateArray());
    for (uint32_t i = 0; i < routes->busiest_count; i++) {
        struct branch item = add_object(busiest, NULL);
        add_text(item, "link", routes->busiest[i].name);
        add_integer(item, "routes", routes->busiest[i].routes);
    }
    struct branch loop = add(routing, "credit_loop", cJSON_CreateArray());
    for (uint32_t i = 0; i < routes->credit_loop_length; i++)
        add_text(loop, NULL, routes->credit_loop[i]);
}

cJSON *summary_of_check(const struct check_results *results, struct error *error)
{
    bool failed = false;
    struct branch root = {cJSON_CreateObject(), &failed};
    add_integer(root, "version", SUMMARY_VERSION);
    add_sizes(root, &results->scenario->topology);
    add_findings(root, &results->findings);
    add_tiers(add(root, "tiers", cJSON_CreateArray()), &results->cabling);
    add_weak_spots(root, &results->cabling, &results->scenario->topology);
    add_routes(add_object(root, "routing"), &results->routes);
    return finish(root, error);
}

void summary_free(cJSON *summary)
{
    cJSON_Delete(summary);
}
