#include "runner/analysis/check.h"

#include <stdlib.h>

#include "hca/services.h"
#include "hca/verbs/objects.h"
#include "runner/host/mismatches.h"
#include "runner/host/pattern.h"
#include "runner/host/schedule.h"
#include "runner/scenario/steps.h"
#include "runner/world/pfc_findings.h"
#include "runner/world/routes.h"
#include "runner/world/world.h"

static const struct finding_kind read_depth_zero = {"read_depth_zero", SEVERITY_WARNING,
                                                    "Set max_rd_atomic to 1 or more."};
static const struct finding_kind timer_disabled = {"timer_disabled", SEVERITY_WARNING,
                                                   "Set timeout to 1 or more; 14 is usual."};
static const struct finding_kind no_route = {"no_route", SEVERITY_WARNING,
                                             "Cable the two hosts to one fabric."};

struct checker {
    const struct scenario *scenario;
    struct cluster *cluster;
    bool is_all_reachable;
    const struct traffic_description *traffic; /* the entry in hand */
};

/* A requester and its responder. */
struct direction {
    const char *name;
    uint32_t hosts[2];
    const struct connection_end *ends[2];
};

static const char *name_of(const struct checker *checker, uint32_t host)
{
    return checker->scenario->topology.nodes[host].name;
}

static void check_route(const struct checker *checker, const struct direction *direction)
{
    const uint32_t *hosts = direction->hosts;
    if (!checker->is_all_reachable &&
        !routing_path_length(checker->cluster->routing, &checker->scenario->topology, hosts[0],
                             hosts[1]))
        findings_add(checker->cluster->findings, &no_route, "%s: no route leads from %s to %s.",
                     direction->name, name_of(checker, hosts[0]), name_of(checker, hosts[1]));
}

static struct judged_end judged_end(const struct checker *checker,
                                    const struct direction *direction, uint32_t i)
{
    const struct connection_end *end = direction->ends[i];
    const struct hca_profile *profile = checker->scenario->hosts[direction->hosts[i]].hca;
    struct pkey_table pkeys = hca_pkeys(&checker->cluster->hosts[direction->hosts[i]].hca);
    return (struct judged_end){
        name_of(checker, direction->hosts[i]),
        hca_granted_attributes(
            profile,
            &(struct qp_attributes){
                .sq_psn = end->sq_psn,
                .rq_psn = end->rq_psn == UNSET ? direction->ends[!i]->sq_psn : end->rq_psn,
                .path_mtu = (uint16_t)end->path_mtu,
                .out_of_order = end->out_of_order_placement && end->type == IBTWIN_QPT_RC,
                .is_selective = connection_end_is_selective(end),
                .max_rd_atomic = (uint8_t)end->max_rd_atomic,
                .max_dest_rd_atomic = (uint8_t)end->max_dest_rd_atomic,
            }),
        pkeys.keys[pkey_table_find(pkeys, end->pkey)]};
}

static struct judged_direction judged(const struct checker *checker,
                                      const struct direction *direction)
{
    return (struct judged_direction){.name = direction->name,
                                     .from = judged_end(checker, direction, 0),
                                     .to = judged_end(checker, direction, 1),
                                     .is_reliable = connection_end_is_reliable(direction->ends[0])};
}

static void check_requester(const struct checker *checker, const struct direction *direction,
                            bool reads)
{
    if (!connection_end_is_reliable(direction->ends[0]))
        return;
    struct findings *findings = checker->cluster->findings;
    struct judged_end own = judged_end(checker, direction, 0);
    if (reads && own.attributes.max_rd_atomic == 0)
        findings_add(findings, &read_depth_zero,
                     "%s: %s posts Reads or atomics, but with max_rd_atomic 0 none can start.",
                     direction->name, own.host);
    if (direction->ends[0]->timeout == 0)
        findings_add(findings, &timer_disabled,
                     "%s: with timeout 0, %s waits for ever after a lost last packet, ACK or NAK.",
                     direction->name, own.host);
}

/* Marks the ends, two for each connection, that a step can post a Read or an atomic to. */
static void mark_read(const struct scenario *scenario, const struct program_description *program,
                      const struct expression *member, bool *reads)
{
    int64_t position = 0;
    bool is_known = expression_constant(member, program->each_index, &position);
    uint32_t first = is_known ? (uint32_t)position : member->family->first;
    for (uint32_t i = first; i < first + (is_known ? 1 : member->family->count); i++)
        for (uint32_t end = 0; end < 2; end++)
            reads[2 * i + end] |= scenario->connections[i].sides[end].host == program->host;
}

/* NOLINTNEXTLINE(misc-no-recursion): steps nest no deeper than JSON does */
static void mark_reads(const struct scenario *scenario, const struct program_description *program,
                       const struct step *step, bool *reads)
{
    for (; step; step = step->next) {
        uint32_t op = step->kind == STEP_POST ? step->post->op : POST_RECV;
        if (op == IBTWIN_WR_RDMA_READ || op == IBTWIN_WR_ATOMIC_FETCH_AND_ADD ||
            op == IBTWIN_WR_ATOMIC_CMP_AND_SWP)
            mark_read(scenario, program, step->connection->expression, reads);
        mark_reads(scenario, program, step->body, reads);
        mark_reads(scenario, program, step->otherwise, reads);
    }
}

/* Making the connection has already judged its addresses, and the directions that are up. */
static void check_connection_end(const struct checker *checker, uint32_t index, uint32_t end,
                                 bool reads)
{
    const struct connection_description *connection = &checker->scenario->connections[index];
    const struct connection_side *own = &connection->sides[end];
    const struct connection_side *peer = &connection->sides[!end];
    struct direction direction = {
        connection->name, {own->host, peer->host}, {&own->attributes, &peer->attributes}};
    struct ibtwin_qp *const *qps = checker->cluster->resources.connections[index].qps;
    bool is_judged = peer_of_qp(qps[end]->hca_qp) == qps[!end]->hca_qp &&
                     is_ready_to_be_judged(qps[end]->hca_qp);
    if (!is_judged && own->attributes.type == peer->attributes.type &&
        own->attributes.type != IBTWIN_QPT_UD) {
        struct judged_direction ends = judged(checker, &direction);
        /* A connection manager makes the PSNs and the depths agree. */
        ends.is_reliable &= connection->setup == SETUP_DIRECT;
        ends.may_read = ends.is_judged_both_ways = true;
        warn_of_disagreement(checker->cluster->findings, &ends);
    }
    check_requester(checker, &direction, reads);
    if (end == 0)
        check_route(checker, &direction);
}

static bool check_connections(const struct checker *checker)
{
    const struct scenario *scenario = checker->scenario;
    bool *reads = calloc(2 * (size_t)scenario->connection_count + 1, sizeof *reads);
    if (!reads)
        return false;
    for (uint32_t i = 0; i < scenario->program_count; i++)
        mark_reads(scenario, &scenario->programs[i], scenario->programs[i].code->steps, reads);
    for (uint32_t i = 0; i < 2 * scenario->connection_count; i++)
        check_connection_end(checker, i / 2, i % 2, reads[i]);
    free(reads);
    return true;
}

static bool check_flow(void *context, struct host_pair flow)
{
    const struct checker *checker = context;
    const struct traffic_description *traffic = checker->traffic;
    struct direction direction = {traffic->name,
                                  {flow.from, flow.to},
                                  {connection_end_at(&traffic->connection, flow.from),
                                   connection_end_at(&traffic->connection, flow.to)}};
    struct judged_direction ends = judged(checker, &direction);
    ends.may_read = traffic->op == TRAFFIC_READ || traffic->op == TRAFFIC_FETCH_ADD;
    if (direction.ends[0]->type == direction.ends[1]->type)
        warn_of_disagreement(checker->cluster->findings, &ends);
    else
        warn_of_types(checker->cluster->findings, traffic->name, ends.from.host,
                      direction.ends[0]->type, ends.to.host, direction.ends[1]->type);
    check_requester(checker, &direction, ends.may_read);
    check_route(checker, &direction);
    return true;
}

static void check_collective(struct checker *checker, const struct traffic_description *traffic)
{
    const uint32_t *hosts = traffic->hosts.hosts;
    for (uint32_t rank = 0; rank < traffic->hosts.count; rank++) {
        struct transfer transfers[MOST_TRANSFERS_OF_RANK];
        uint32_t count = schedule_transfers(traffic, rank, transfers);
        for (const struct transfer *transfer = transfers; transfer < transfers + count; transfer++)
            check_flow(checker, (struct host_pair){hosts[transfer->from], hosts[transfer->to]});
    }
}

static bool check_traffic(struct checker *checker, const struct traffic_description *entry)
{
    checker->traffic = entry;
    if (traffic_is_collective(entry)) {
        check_collective(checker, entry);
        return true;
    }
    struct traffic_description traffic = *entry;
    /* Any pair may come to talk. Where all are alike, one flow from each host stands for them. */
    if (traffic.pattern == PATTERN_UNIFORM) {
        bool are_alike = checker->is_all_reachable && !traffic.connection.by_host;
        traffic.pattern = are_alike ? PATTERN_SHIFT : PATTERN_ALL_TO_ALL;
        traffic.shift_by = 1;
    }
    return pattern_visit_flows(&traffic, pattern_random_key(checker->scenario, entry), check_flow,
                               checker);
}

bool check_scenario(const struct scenario *scenario, struct check_results *results,
                    struct error *error)
{
    *results = (struct check_results){.scenario = scenario};
    /* Traffic is judged from its description, since its QPs can take gigabytes. */
    struct scenario quiet = *scenario;
    quiet.traffic_count = quiet.fault_count = 0;
    struct world *world = world_create(&quiet, error);
    if (!world)
        return false;
    struct cluster *cluster = world_cluster(world);
    bool ok =
        check_cabling(&results->cabling, &scenario->topology, cluster->findings, &results->arena) &&
        check_routes(&results->routes, scenario, cluster->routing, cluster->findings,
                     &results->arena, error);
    /* A bare fabric may come to carry any SL. */
    uint32_t sls = routes_sls(cluster->routing, scenario);
    warn_of_starved_lanes(scenario->qos, sls ? sls : UINT32_MAX, cluster->findings);
    warn_of_headroom(cluster->network, scenario, cluster->findings);
    struct checker checker = {scenario, cluster, results->routes.unreachable_pairs == 0, NULL};
    ok = ok && check_connections(&checker);
    for (uint32_t i = 0; ok && i < scenario->traffic_count; i++)
        ok = check_traffic(&checker, &scenario->traffic[i]);
    findings_add_all(&results->findings, cluster->findings);
    world_free(world);
    return (ok && !results->findings.arena.failed) || error_out_of_memory(error);
}

void check_results_free(struct check_results *results)
{
    findings_free(&results->findings);
    arena_free(&results->arena);
}
