#include "runner/analysis/check_routes.h"

#include <inttypes.h>

#include "runner/analysis/check_cabling.h"
#include "runner/world/routes.h"

static const struct finding_kind unreachable_hosts = {
    "unreachable_hosts", SEVERITY_WARNING,
    "The forwarding tables have a hole or go in a circle. Have the subnet manager route the fabric "
    "again; check --routing auto tells whether the cables suffice."};
static const struct finding_kind credit_loop = {
    "credit_loop", SEVERITY_WARNING,
    "Route with updn; or with dfsssp, a VL for each of its SLs, and no sl in any connection."};

static const struct finding_kind pause_loop = {"credit_loop", SEVERITY_WARNING, PAUSE_LOOP_REMEDY};

static void rank_link(struct route_health *health, const struct topology *topology,
                      struct cable_end from, uint64_t routes, struct arena *arena)
{
    if (routes <= health->busiest[BUSIEST_LINKS - 1].routes)
        return;
    health->busiest_count += health->busiest_count < BUSIEST_LINKS;
    uint32_t place = health->busiest_count - 1;
    for (; place > 0 && health->busiest[place - 1].routes < routes; place--)
        health->busiest[place] = health->busiest[place - 1];
    health->busiest[place] =
        (struct loaded_link){directed_link_name(topology, from, arena), routes};
}

static void weigh_links(struct route_health *health, const struct topology *topology,
                        const struct survey *survey, struct arena *arena)
{
    uint64_t links = 0;
    uint64_t routes = 0;
    for (uint32_t i = 0; i < topology->cable_count; i++) {
        const struct cable_end *ends = topology->cables[i].ends;
        if (topology_is_host(topology, ends[0].node) || topology_is_host(topology, ends[1].node))
            continue;
        for (size_t side = 0; side < 2; side++) {
            rank_link(health, topology, ends[side], survey->routes[i][side], arena);
            routes += survey->routes[i][side];
            links++;
        }
    }
    health->mean_routes_per_link = links ? (double)routes / (double)links : 0;
}

static void name_loop(struct route_health *health, const struct topology *topology,
                      const struct survey *survey, struct findings *findings, struct arena *arena)
{
    health->credit_loop = arena_alloc(arena, survey->loop_length, sizeof *health->credit_loop);
    for (uint32_t i = 0; i < survey->loop_length && !arena->failed; i++)
        health->credit_loop[health->credit_loop_length++] =
            directed_link_name(topology, survey->loop[i], arena);
    /* The engine's own warning says less. */
    findings_withdraw(findings, "credit_loop_possible");
    if (!survey->loop_length || arena->failed)
        return;
    if (topology_is_ethernet(topology))
        findings_add(findings, &pause_loop,
                     "The routes let %u links pause each other on priority %u, starting with %s. "
                     "Under load PFC can deadlock.",
                     survey->loop_length, survey->loop_vl, health->credit_loop[0]);
    else
        findings_add(findings, &credit_loop,
                     "The routes let %u links wait for each other's credits on VL %u, starting "
                     "with %s. Under load they can deadlock.",
                     survey->loop_length, survey->loop_vl, health->credit_loop[0]);
}

bool check_routes(struct route_health *health, const struct scenario *scenario,
                  const struct routing *routing, struct findings *findings, struct arena *arena,
                  struct error *error)
{
    const struct topology *topology = &scenario->topology;
    struct survey survey;
    if (!routes_survey(&survey, routing, scenario, error))
        return false;
    *health = (struct route_health){
        .engine = routing->engine,
        .is_roce = scenario->is_roce,
        .reachable_pairs = survey.reachable_pairs,
        .unreachable_pairs = survey.unreachable_pairs,
        .longest_path = survey.longest_path,
        .mean_path = survey.mean_path,
        .sl_count = (uint32_t)__builtin_popcount(routing_sls_in_use(routing)),
    };
    weigh_links(health, topology, &survey, arena);
    name_loop(health, topology, &survey, findings, arena);
    if (survey.unreachable_pairs && !findings_count(findings, "disconnected_fabric"))
        findings_add(findings, &unreachable_hosts,
                     "Ordered pairs of hosts with no route: %" PRIu64 ", such as \"%s\" to \"%s\".",
                     survey.unreachable_pairs, topology->nodes[survey.unreachable_from].name,
                     topology->nodes[survey.unreachable_to].name);
    survey_free(&survey);
    return !arena->failed || error_out_of_memory(error);
}
