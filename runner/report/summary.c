#include "runner/report/summary.h"

#include <cJSON.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runner/report/answers_summary.h"
#include "runner/world/routes.h"

static void add_finding(struct branch item, const struct finding *finding)
{
    branch_text(item, "code", finding->kind->code);
    branch_text(item, "severity", severity_name(finding->kind->severity));
    branch_text(item, "message", finding->message);
    branch_text(item, "remedy", finding->kind->remedy);
}

void summary_add_findings(struct branch root, const struct findings *findings)
{
    struct branch list = branch_list(root, "findings");
    for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++)
        for (const struct finding *finding = findings->first; finding; finding = finding->next)
            if (finding->kind->severity == severity)
                add_finding(branch_object(list, NULL), finding);
    struct branch counts = branch_object(root, "finding_counts");
    for (const struct finding_count *count = findings->counts; count; count = count->next)
        branch_integer(counts, count->code, count->count);
}

const struct stall *reported_stall(const struct results *results)
{
    bool is_stalled = results->verdict == VERDICT_DEADLOCK || results->verdict == VERDICT_LIVELOCK;
    /* The peers of a process that has failed. */
    is_stalled |= results->verdict == VERDICT_ERROR && results->stall.waiter_count;
    return is_stalled ? &results->stall : NULL;
}

static void add_stall(struct branch object, const struct stall *stall)
{
    struct branch waiters = branch_list(object, "waiters");
    for (uint32_t i = 0; i < stall->waiter_count; i++) {
        struct branch item = branch_object(waiters, NULL);
        branch_text(item, "who", stall->waiters[i].who);
        branch_text(item, "waits_for", stall->waiters[i].waits_for);
    }
    struct branch cycle = branch_list(object, "cycle");
    for (uint32_t i = 0; i < stall->cycle_length; i++)
        branch_text(cycle, NULL, stall->waiters[i].who);
    if (stall->unlisted_waiters)
        branch_integer(object, "unlisted_waiters", stall->unlisted_waiters);
}

static void add_sizes(struct branch fabric, const struct topology *topology)
{
    branch_integer(fabric, "hosts", topology->host_count);
    branch_integer(fabric, "switches", topology->switch_count);
    branch_integer(fabric, "cables", topology->cable_count);
}

void summary_add_fabric(struct branch root, const struct topology *topology,
                        enum routing_engine routing)
{
    struct branch fabric = branch_object(root, "fabric");
    add_sizes(fabric, topology);
    branch_text(fabric, "routing", routes_origin(routing));
    if (topology->oversubscription > 0)
        branch_figure(fabric, "oversubscription", topology->oversubscription);
}

static void add_totals(struct branch object, const struct totals *totals)
{
    branch_integer(object, "packets", totals->packets);
    branch_integer(object, "hops", totals->hops);
    branch_integer(object, "retransmitted", totals->retransmitted);
    branch_integer(object, "dropped", totals->dropped);
    branch_integer(object, "events", totals->events);
}

static void add_latency(struct branch object, const struct histogram *latency)
{
    static const char *const keys[] = {"min", "mean", "p50", "p99", "p999", "max"};
    if (!latency->count) {
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            branch_add(object, keys[i], cJSON_CreateNull());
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
        branch_time(object, keys[i], values_ps[i]);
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

static void add_traffic(struct branch entry, const struct traffic_description *description,
                        const struct traffic_results *traffic)
{
    branch_integer(entry, "messages", traffic->tally.messages);
    branch_integer(entry, "failed_messages", traffic->failed_messages);
    branch_integer(entry, "bytes", traffic->tally.bytes);
    branch_figure(entry, "gbps", traffic->gbps);
    if (traffic_is_collective(description))
        branch_figure(entry, "bus_gbps", traffic->bus_gbps);
    if (traffic_is_among(description, CALL_PATTERNS))
        branch_figure(entry, "per_second", tally_per_second(&traffic->tally));
    struct flow_spread spread = flow_spread(traffic);
    struct branch flows = branch_object(entry, "flow_gbps");
    static const char *const keys[] = {"min", "mean", "max"};
    const double rates_gbps[COUNT_OF(keys)] = {spread.min_gbps, spread.mean_gbps, spread.max_gbps};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (spread.count)
            branch_figure(flows, keys[i], rates_gbps[i]);
        else
            branch_add(flows, keys[i], cJSON_CreateNull());
    }
    add_latency(branch_object(entry, "latency_ns"), &traffic->latency_ps);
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
        struct branch entry = branch_object(object, measure->name);
        branch_integer(entry, "count", measure->latency_ps.count);
        branch_figure(entry, "per_second", measure_per_second(measure));
        add_latency(branch_object(entry, "latency_ns"), &measure->latency_ps);
    }
}

static void add_variables(struct branch object, const struct variable_result *variable)
{
    for (; variable; variable = variable->next)
        branch_signed(object, variable->name, variable->value);
}

static void add_hosts(struct branch root, const struct results *results)
{
    const struct topology *topology = &results->scenario->topology;
    struct branch variables = branch_object(root, "variables");
    struct branch hosts = branch_object(root, "hosts");
    for (uint32_t i = 0; i < topology->host_count; i++) {
        const struct host_result *host = &results->software->hosts[i];
        if (host->variables)
            add_variables(branch_object(variables, topology->nodes[i].name), host->variables);
        double spinning = results->cpu_spinning ? results->cpu_spinning[i] : 0;
        if (host->cpu_busy <= 0 && spinning <= 0)
            continue;
        struct branch use = branch_object(hosts, topology->nodes[i].name);
        if (host->cpu_busy > 0)
            branch_figure(use, "cpu_busy", host->cpu_busy);
        if (spinning > 0)
            branch_figure(use, "cpu_spinning", spinning);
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
            connection = branch_object(object, qp->connection);
        struct branch end =
            branch_object(connection, results->scenario->topology.nodes[qp->host].name);
        branch_text(end, "state", ibtwin_qp_state_str(qp->state));
        branch_add(end, "first_error",
                   qp->first_error == IBTWIN_WC_SUCCESS
                       ? cJSON_CreateNull()
                       : cJSON_CreateString(ibtwin_wc_status_str(qp->first_error)));
    }
    free(list);
}

static void add_events(struct branch list, const struct results *results)
{
    for (const struct event_result *event = results->software->events; event; event = event->next) {
        struct branch item = branch_object(list, NULL);
        branch_time(item, "time_ns", event->time_ps);
        branch_text(item, "host", results->scenario->topology.nodes[event->host].name);
        branch_text(item, "event", ibtwin_event_type_str(event->event));
    }
}

static void add_sweeps(struct branch sm, const struct results *results)
{
    struct branch list = branch_list(sm, "sweeps");
    for (const struct sweep_result *sweep = results->sweeps; sweep; sweep = sweep->next) {
        struct branch item = branch_object(list, NULL);
        branch_text(item, "master", results->scenario->topology.nodes[sweep->master].name);
        branch_time(item, "start_ns", sweep->start_ps);
        branch_time(item, "end_ns", sweep->end_ps);
        branch_integer(item, "mads", sweep->mads);
        branch_integer(item, "routes_changed", sweep->routes_changed);
    }
}

static void add_processes(struct branch list, const struct results *results)
{
    static const char *const outcomes[] = {[PROCESS_NOT_STARTED] = "not_started",
                                           [PROCESS_RUNNING] = "running",
                                           [PROCESS_EXITED] = "exited",
                                           [PROCESS_SIGNALLED] = "signalled",
                                           [PROCESS_HOST_KILLED] = "host_killed"};
    for (uint32_t i = 0; i < results->software->process_count; i++) {
        const struct process_result *process = &results->software->processes[i];
        struct branch item = branch_object(list, NULL);
        branch_text(item, "name", process->name);
        branch_text(item, "host", results->scenario->topology.nodes[process->host].name);
        branch_text(item, "command", process->command);
        branch_text(item, "outcome", outcomes[process->outcome]);
        if (process->outcome == PROCESS_EXITED)
            branch_signed(item, "exit_status", process->status);
        if (process->outcome == PROCESS_SIGNALLED)
            branch_text(item, "signal", process->signal);
        if (process->start_ps != TIME_NEVER)
            branch_time(item, "start_ns", process->start_ps);
        if (process->outcome > PROCESS_RUNNING)
            branch_time(item, "end_ns", process->end_ps);
    }
}

cJSON *summary_create(const struct results *results, struct error *error)
{
    bool failed = false;
    struct branch root = {cJSON_CreateObject(), &failed};
    branch_integer(root, "version", SUMMARY_VERSION);
    branch_text(root, "verdict", verdict_name(results->verdict));
    branch_time(root, "end_ns", results->end_ps);
    branch_integer(root, "seed", results->scenario->seed);
    summary_add_findings(root, &results->findings);
    if (reported_stall(results))
        add_stall(branch_object(root, "stall"), &results->stall);
    summary_add_fabric(root, &results->scenario->topology, results->routing);
    add_totals(branch_object(root, "totals"), &results->totals);
    struct branch traffic = branch_object(root, "traffic");
    for (uint32_t i = 0; i < results->scenario->traffic_count; i++) {
        struct branch entry = branch_object(traffic, results->traffic[i]->name);
        add_traffic(entry, &results->scenario->traffic[i], results->traffic[i]);
        summary_add_limit(entry, results, i);
    }
    summary_add_links(root, results);
    add_measures(branch_object(root, "measures"), results->software->measures);
    if (results->software->process_count)
        add_processes(branch_list(root, "processes"), results);
    add_hosts(root, results);
    add_queue_pairs(branch_object(root, "queue_pairs"), results);
    add_events(branch_list(root, "async_events"), results);
    add_sweeps(branch_object(root, "sm"), results);
    return branch_finish(root, error);
}

static void add_tiers(struct branch list, const struct cabling_health *cabling)
{
    for (uint32_t i = 0; i < cabling->tier_count; i++) {
        const struct tier_health *tier = &cabling->tiers[i];
        struct branch item = branch_object(list, NULL);
        branch_integer(item, "switches", tier->switches);
        branch_integer(item, "downlinks", tier->downlinks);
        branch_integer(item, "uplinks", tier->uplinks);
        if (!tier->uplinks)
            continue;
        branch_figure(item, "oversubscription", tier->oversubscription);
        branch_figure(item, "worst_oversubscription", tier->worst_oversubscription);
    }
}

static void add_weak_spots(struct branch root, const struct cabling_health *cabling,
                           const struct topology *topology)
{
    struct branch leaves = branch_list(root, "short_leaves");
    for (uint32_t i = 0; i < cabling->short_leaf_count; i++) {
        struct branch item = branch_object(leaves, NULL);
        branch_text(item, "switch", topology->nodes[cabling->short_leaves[i].node].name);
        branch_integer(item, "uplinks", cabling->short_leaves[i].uplinks);
        branch_integer(item, "usual", cabling->short_leaves[i].usual_uplinks);
    }
    struct branch links = branch_list(root, "slow_links");
    for (uint32_t i = 0; i < cabling->slow_link_count; i++) {
        struct branch item = branch_object(links, NULL);
        branch_text(item, "link", cabling->slow_links[i].name);
        branch_text(item, "speed", link_speed_text(cabling->slow_links[i].speed).text);
        branch_text(item, "usual", link_speed_text(cabling->slow_links[i].usual_speed).text);
    }
}

static void add_routes(struct branch routing, const struct route_health *routes)
{
    branch_text(routing, "engine", routes_origin(routes->engine));
    branch_integer(routing, "unreachable_pairs", routes->unreachable_pairs);
    branch_integer(routing, "longest_path", routes->longest_path);
    branch_figure(routing, "mean_path", routes->mean_path);
    branch_integer(routing, "sls", routes->sl_count);
    branch_integer(routing, "max_routes_per_link", routes->busiest[0].routes);
    branch_figure(routing, "mean_routes_per_link", routes->mean_routes_per_link);
    struct branch busiest = branch_list(routing, "busiest_links");
    for (uint32_t i = 0; i < routes->busiest_count; i++) {
        struct branch item = branch_object(busiest, NULL);
        branch_text(item, "link", routes->busiest[i].name);
        branch_integer(item, "routes", routes->busiest[i].routes);
    }
    struct branch loop = branch_list(routing, "credit_loop");
    for (uint32_t i = 0; i < routes->credit_loop_length; i++)
        branch_text(loop, NULL, routes->credit_loop[i]);
}

cJSON *summary_of_check(const struct check_results *results, struct error *error)
{
    bool failed = false;
    struct branch root = {cJSON_CreateObject(), &failed};
    branch_integer(root, "version", SUMMARY_VERSION);
    add_sizes(root, &results->scenario->topology);
    summary_add_findings(root, &results->findings);
    add_tiers(branch_list(root, "tiers"), &results->cabling);
    add_weak_spots(root, &results->cabling, &results->scenario->topology);
    add_routes(branch_object(root, "routing"), &results->routes);
    return branch_finish(root, error);
}

void summary_free(cJSON *summary)
{
    cJSON_Delete(summary);
}
