#include "runner/world/routes.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/routing/ecmp.h"
#include "fabric/topology/tiers.h"

static const struct finding_kind credit_loop_possible = {
    "credit_loop_possible", SEVERITY_WARNING,
    "Route with updn; or with dfsssp, a VL for each of its SLs, and no sl in any connection."};
static const struct finding_kind pause_loop_possible = {"credit_loop_possible", SEVERITY_WARNING,
                                                        PAUSE_LOOP_REMEDY};
static const struct finding_kind adaptive_loop_possible = {
    "adaptive_loop_possible", SEVERITY_WARNING,
    "If the run stalls or packets expire, set fabric.adaptive_routing to false."};
static const struct finding_kind vl_starved = {
    "vl_starved", SEVERITY_WARNING,
    "Give the VL a weight in vlarb_low or vlarb_high, or map the SL to a VL that has one."};

static bool warn_of_adaptive_loops(const struct scenario *scenario, struct findings *findings)
{
    const struct topology *topology = &scenario->topology;
    /* A cycle takes three switches. */
    if (!scenario->adaptive_routing || topology->switch_count < 3)
        return true;
    struct arena arena = {0};
    struct tiers tiers;
    bool ok = tiers_find(&tiers, topology, &arena);
    if (ok && !tiers.count)
        findings_add(findings, &adaptive_loop_possible,
                     "This fabric is no tree, so adaptive paths may close a credit loop that the "
                     "forwarding tables avoid.");
    arena_free(&arena);
    return ok;
}

bool routes_create(struct routing *routing, const struct scenario *scenario,
                   struct findings *findings, struct error *error)
{
    const struct topology *topology = &scenario->topology;
    if (!warn_of_adaptive_loops(scenario, findings))
        return error_out_of_memory(error);
    enum routing_engine engine = scenario->routing;
    if (scenario->is_roce && !scenario->tables &&
        (engine == ROUTING_AUTO || engine == ROUTING_MINHOP || engine == ROUTING_ECMP))
        return routing_compute_ecmp(routing, topology, scenario->seed, findings) ||
               error_out_of_memory(error);
    if (!scenario->tables)
        return routing_compute(routing, topology, scenario->routing, findings, error) ||
               error_at(error, "%s: fabric.routing", scenario->file_name);
    size_t bytes = (size_t)topology->switch_count * topology->lid_limit;
    *routing = (struct routing){
        .engine = ROUTING_AUTO, .lid_limit = topology->lid_limit, .tables = malloc(bytes + !bytes)};
    if (!routing->tables)
        return error_out_of_memory(error);
    memcpy(routing->tables, scenario->tables, bytes);
    return true;
}

const char *routes_origin(enum routing_engine engine)
{
    return engine == ROUTING_AUTO ? "file" : routing_engine_names[engine];
}

static uint32_t sls_of_end(uint32_t engine_sls, const struct connection_end *end)
{
    return end->sl == UNSET ? engine_sls : connection_end_sl_bit(end);
}

static uint32_t scenario_sls(uint32_t engine_sls, const struct scenario *scenario)
{
    uint32_t sls = 0;
    for (uint32_t i = 0; i < 2 * scenario->connection_count; i++)
        sls |= sls_of_end(engine_sls, &scenario->connections[i / 2].sides[i % 2].attributes);
    for (uint32_t i = 0; i < scenario->traffic_count; i++) {
        const struct connection_attributes *attributes = &scenario->traffic[i].connection;
        uint32_t distinct = attributes->by_host ? scenario->topology.host_count : 1;
        for (uint32_t host = 0; host < distinct; host++)
            sls |= sls_of_end(engine_sls, connection_end_at(attributes, host));
    }
    return sls;
}

uint32_t routes_sls(const struct routing *routing, const struct scenario *scenario)
{
    return scenario->program_sls | scenario_sls(routing_sls_in_use(routing), scenario);
}

static bool has_layers(const struct routing *routing)
{
    return __builtin_popcount(routing_sls_in_use(routing)) > 1;
}

/* A priority that drops cannot deadlock. Without layers, all priorities have the same routes. */
static void keep_loop_if_lossless(struct survey *survey, const struct routing *routing,
                                  const struct scenario *scenario)
{
    struct qos qos = scenario->qos ? *scenario->qos : qos_usual_for(true);
    uint32_t sls = routes_sls(routing, scenario);
    uint32_t priorities = 0;
    for (uint32_t sl = 0; sl < WIRE_SL_COUNT; sl++)
        priorities |= (uint32_t)(!sls || sls >> sl & 1) << qos.vl_of_sl[sl];
    priorities &= scenario->pfc.priorities;
    if (!priorities)
        survey->loop_length = 0;
    else if (!has_layers(routing))
        survey->loop_vl = (uint8_t)__builtin_ctz(priorities);
}

bool routes_survey(struct survey *survey, const struct routing *routing,
                   const struct scenario *scenario, struct error *error)
{
    struct qos qos = scenario->qos ? *scenario->qos : qos_usual_for(scenario->is_roce);
    /* A connection that names its SL takes it on any path, whichever the engine meant for that. */
    uint32_t named_sls = has_layers(routing) ? scenario_sls(0, scenario) : 0;
    if (named_sls)
        memset(qos.vl_of_sl, qos.vl_of_sl[__builtin_ctz(named_sls)], sizeof qos.vl_of_sl);
    bool has_map = scenario->qos || named_sls || scenario->is_roce;
    if (!survey_routes(survey, routing, &scenario->topology, has_map ? qos.vl_of_sl : NULL, error))
        return false;
    if (scenario->is_roce)
        keep_loop_if_lossless(survey, routing, scenario);
    return true;
}

static bool warn_of_pause_loop(const struct routing *routing, const struct scenario *scenario,
                               struct findings *findings, struct error *error)
{
    /* An engine's own warning speaks of credits, and knows nothing of lossy priorities. */
    findings_withdraw(findings, pause_loop_possible.code);
    struct survey survey;
    if (!routes_survey(&survey, routing, scenario, error))
        return false;
    if (survey.loop_length)
        findings_add(findings, &pause_loop_possible,
                     "With PFC these routes can deadlock under load: %u links, starting with port "
                     "%u of \"%s\", can each be paused until the next has drained.",
                     survey.loop_length, survey.loop[0].port,
                     scenario->topology.nodes[survey.loop[0].node].name);
    survey_free(&survey);
    return true;
}

bool warn_of_hidden_loop(const struct routing *routing, const struct scenario *scenario,
                         struct findings *findings, struct error *error)
{
    if (scenario->is_roce)
        return warn_of_pause_loop(routing, scenario, findings, error);
    if (!scenario->tables && !(has_layers(routing) && (scenario->qos || scenario_sls(0, scenario))))
        return true;
    struct survey survey;
    if (!routes_survey(&survey, routing, scenario, error))
        return false;
    if (survey.loop_length)
        findings_add(findings, &credit_loop_possible,
                     "%s can deadlock under load: %u links, starting with port %u of \"%s\", can "
                     "each wait for the credits of the next.",
                     scenario->tables
                         ? "The imported tables"
                         : "Routes that the engine gave different SLs share a VL, and so",
                     survey.loop_length, survey.loop[0].port,
                     scenario->topology.nodes[survey.loop[0].node].name);
    survey_free(&survey);
    return true;
}

void warn_of_starved_lanes(const struct qos *qos, uint32_t sls, struct findings *findings)
{
    for (uint32_t sl = 0; qos && sl < WIRE_SL_COUNT; sl++) {
        uint8_t vl = qos->vl_of_sl[sl];
        if (sls >> sl & 1 && !qos_serves(qos, vl))
            findings_add(findings, &vl_starved, "SL %u maps to VL %u, %s.", sl, vl,
                         vl == VL_MANAGEMENT ? "so its packets are discarded"
                                             : "which has no weight in either arbitration table, "
                                               "so its packets are never sent");
    }
}
