/* Makes a world from a description, and frees it. */
#include <inttypes.h>
#include <stdlib.h>

#include "fabric/ethernet.h"
#include "runner/host/interpreter.h"
#include "runner/host/recorder.h"
#include "runner/world/footprint.h"
#include "runner/world/internal.h"
#include "runner/world/narrator.h"
#include "runner/world/routes.h"

static bool build_network(struct world *world)
{
    const struct scenario *scenario = world->scenario;
    uint32_t host_count = scenario->topology.host_count;
    uint64_t *buffer_bytes = arena_alloc(&world->kernel->arena, host_count, sizeof *buffer_bytes);
    if (!buffer_bytes)
        return false;
    for (uint32_t host = 0; host < host_count; host++)
        buffer_bytes[host] = scenario->hosts[host].hca->buffer_bytes;
    struct network_settings settings = {
        .switches = {scenario->switch_latency_ps, scenario->switch_buffer_bytes,
                     scenario->switch_lifetime_ps,
                     scenario->congestion_control ? &scenario->congestion : NULL},
        .qos = scenario->qos,
        .is_adaptive = scenario->adaptive_routing,
        .is_ethernet = scenario->is_roce,
        .seed = scenario->seed,
        .host_buffer_bytes = buffer_bytes,
        /* There is no telling which SLs a C function will use. */
        .sls_in_use = world->has_c_programs ? (1U << WIRE_SL_COUNT) - 1
                                            : routes_sls(&world->routing, scenario) |
                                                  routing_sls_in_use(&world->routing),
    };
    world->network = network_create(world->kernel, &scenario->topology, &world->routing, &settings);
    if (world->network)
        world->network->ledger.lost = world_note_loss;
    return world->network != NULL;
}

static struct port *port_of(void *network, uint32_t host)
{
    return &((struct network *)network)->hosts[host].port;
}

static bool build_hosts(struct world *world)
{
    world->cluster = (struct cluster){
        .scenario = world->scenario,
        .routing = &world->routing,
        .network = world->network,
        .kernel = world->kernel,
        .findings = &world->results.findings,
        .hooks = &world->hooks,
    };
    const struct choice_plan *plan = &world->scenario->choices;
    if ((plan->script_count || plan->longest_delay_ps) &&
        !(world->cluster.chooser = chooser_create(world->kernel, plan)))
        return false;
    world->results.software = &world->cluster.results;
    return cluster_init(&world->cluster, &world->network->packets, port_of, world->network);
}

static bool build_ethernet(struct world *world)
{
    const struct scenario *scenario = world->scenario;
    /* There is no telling which MTU a C function will use, either. */
    bool is_known = scenario->largest_mtu_bytes && !world->has_c_programs;
    /* A connection manager's datagrams are as long as the least MTU, so they are covered. */
    return !scenario->is_roce ||
           ethernet_start(world->network, &scenario->pfc,
                          is_known ? scenario->largest_mtu_bytes : WIRE_MAX_MTU_BYTES);
}

static bool build_traffic(struct world *world)
{
    uint32_t count = world->scenario->traffic_count;
    world->traffic = arena_alloc(&world->kernel->arena, count, sizeof *world->traffic);
    world->results.traffic =
        arena_alloc(&world->kernel->arena, count, sizeof *world->results.traffic);
    world->cluster.traffic = world->traffic;
    bool ok = world->traffic && world->results.traffic;
    for (uint32_t i = 0; ok && i < count; i++) {
        world->results.traffic[i] = &world->traffic[i].results;
        ok = traffic_init(&world->traffic[i], &world->cluster, i);
    }
    return ok;
}

/* Verbs refuse the QP that is one too many, but traffic makes its QPs without them. */
static bool check_qp_counts(const struct cluster *cluster, struct error *error)
{
    for (uint32_t i = 0; i < cluster->scenario->topology.host_count; i++) {
        const struct hca *hca = &cluster->hosts[i].hca;
        if (hca->qp_count > hca->profile->max_qp)
            return error_input(error,
                               "%s: traffic: needs %" PRIu32
                               " QPs at %s, whose adapter has %" PRIu32
                               "; use fewer qps or hosts, or raise hca.max_qp",
                               cluster->scenario->file_name, hca->qp_count,
                               host_name(&cluster->hosts[i]), hca->profile->max_qp);
    }
    return true;
}

/* An entry that is far past the adapters' limits need not be built to be refused. */
static bool check_qp_shares(const struct scenario *scenario, struct error *error)
{
    for (uint32_t i = 0; i < scenario->traffic_count; i++) {
        const struct traffic_description *traffic = &scenario->traffic[i];
        if (traffic_is_collective(traffic) || traffic->pattern == PATTERN_UNIFORM)
            continue;
        uint64_t room = 0;
        for (uint32_t member = 0; member < traffic->members.count; member++)
            room += scenario->hosts[traffic->members.hosts[member]].hca->max_qp;
        if (2 * traffic->most_connections > room)
            return error_input(
                error,
                "%s: traffic.%s: needs %" PRIu64 " QPs, and the adapters of its hosts have %" PRIu64
                " in all; use fewer qps or hosts, or raise hca.max_qp",
                scenario->file_name, traffic->name, 2 * traffic->most_connections, room);
    }
    return true;
}

static bool build(struct world *world, const struct program_spec *programs, size_t program_count,
                  struct error *error)
{
    const struct scenario *scenario = world->scenario;
    findings_add_all(&world->results.findings, &scenario->findings);
    if (!routes_create(&world->routing, scenario, &world->results.findings, error))
        return false;
    world->kernel = kernel_create();
    if (!world->kernel || !build_network(world) || !build_hosts(world) || !build_ethernet(world))
        return error_out_of_memory(error);
    if (!resources_create(&world->cluster, error))
        return false;
    bool ok = interpreter_add_programs(&world->cluster);
    for (size_t i = 0; ok && i < program_count; i++)
        ok = program_add(&world->cluster, &programs[i]);
    ok = ok && build_traffic(world) &&
         faults_init(&world->faults, scenario, world->network, &world->cluster);
    return ok ? check_qp_counts(&world->cluster, error) : error_out_of_memory(error);
}

struct world *world_create_with(const struct scenario *scenario,
                                const struct program_spec *programs, size_t program_count,
                                struct error *error)
{
    if (!check_qp_shares(scenario, error) || !footprint_check(scenario, error))
        return NULL;
    struct world *world = calloc(1, sizeof *world);
    if (!world) {
        error_out_of_memory(error);
        return NULL;
    }
    world->scenario = world->results.scenario = scenario;
    world->has_c_programs = program_count > 0;
    if (build(world, programs, program_count, error))
        return world;
    world_free(world);
    return NULL;
}

struct world *world_create(const struct scenario *scenario, struct error *error)
{
    return world_create_with(scenario, NULL, 0, error);
}

struct world *world_create_for_commands(const struct scenario *scenario, struct commands *commands,
                                        struct error *error)
{
    if (!commands->count)
        return world_create(scenario, error);
    const struct launcher *launcher = commands->launcher;
    struct launch *launch = commands->launch =
        launcher->create(commands->lines, commands->count, error);
    struct world *world =
        launch ? world_create_with(scenario, launcher->programs(launch), commands->count, error)
               : NULL;
    if (!world || launcher->join(launch, &world->cluster))
        return world;
    world_free(world);
    error_out_of_memory(error);
    return NULL;
}

void world_free(struct world *world)
{
    if (!world)
        return;
    narrator_detach(&world->cluster);
    for (uint32_t i = 0; world->traffic && i < world->scenario->traffic_count; i++)
        traffic_free(&world->traffic[i]);
    manager_free(&world->cluster);
    convergence_free(&world->convergence);
    cluster_free(&world->cluster);
    findings_free(&world->results.findings);
    routing_free(&world->routing);
    kernel_free(world->kernel);
    free(world);
}
