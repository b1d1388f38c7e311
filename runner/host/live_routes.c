#include "runner/host/live_routes.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/control.h"
#include "fabric/routing/survey.h"

static const struct finding_kind reroute_loop_possible = {
    "reroute_loop_possible", SEVERITY_WARNING,
    "Set fabric.routing to auto or updn, whose routes need no lanes to stay free of loops."};

/* The table is by the LIDs of the start, which is how the topology and the SLs know the hosts. */
static void copy_table(const struct network *network, uint32_t node, uint8_t *table)
{
    const struct topology *topology = network->topology;
    memset(table, NO_ROUTE, topology->lid_limit);
    for (uint32_t host = 0; host < topology->host_count; host++) {
        uint16_t lid = network_lid(network, host);
        for (uint32_t bits = 0; lid && bits < 1U << topology->lmc; bits++) {
            uint8_t port = network_route(network, node, (uint16_t)(lid + bits));
            if (port && port <= topology->nodes[node].port_count &&
                network_port_state(network, (struct cable_end){node, port}) == PORT_ACTIVE)
                table[topology->nodes[host].lid + bits] = port;
        }
    }
}

static bool needs_a_look(const struct cluster *cluster)
{
    enum routing_engine engine = cluster->scenario->routing;
    return (engine == ROUTING_MINHOP || engine == ROUTING_DOR || engine == ROUTING_DFSSSP) &&
           !findings_count(cluster->findings, "credit_loop_possible") &&
           !findings_count(cluster->findings, reroute_loop_possible.code);
}

bool warn_of_new_credit_loop(struct cluster *cluster)
{
    const struct scenario *scenario = cluster->scenario;
    const struct topology *topology = &scenario->topology;
    if (!needs_a_look(cluster))
        return true;
    struct routing live = {.lid_limit = topology->lid_limit,
                           .sls = cluster->routing->sls,
                           .highest_sl = cluster->routing->highest_sl};
    live.tables = malloc((size_t)topology->switch_count * live.lid_limit + 1);
    if (!live.tables)
        return false;
    for (uint32_t i = 0; i < topology->switch_count; i++)
        copy_table(cluster->network, topology->host_count + i, routing_table(&live, i));
    struct survey survey;
    bool ok = survey_routes(&survey, &live, topology,
                            scenario->qos ? scenario->qos->vl_of_sl : NULL, &(struct error){0});
    if (ok && survey.loop_length)
        findings_add(cluster->findings, &reroute_loop_possible,
                     "The routes that the subnet manager wrote by %s can deadlock under load: %u "
                     "links, starting with %s[%u], can each wait for the credits of the next on "
                     "VL %u.",
                     time_text(cluster->kernel->now_ps).text, survey.loop_length,
                     topology->nodes[survey.loop[0].node].name, survey.loop[0].port,
                     survey.loop_vl);
    survey_free(&survey);
    free(live.tables);
    return ok;
}
