#include "runner/world/world.h"

#include <math.h>
#include <stdlib.h>

#include "fabric/network.h"
#include "runner/host/traffic.h"
#include "runner/world/faults.h"

enum {
    EVENTS_BETWEEN_PROGRESS_CALLS = 1 << 17
};

struct world {
    const struct scenario *scenario;
    struct kernel *kernel;
    struct routing routing;
    struct network *network;
    struct hca_commons hca_commons;
    struct cluster cluster;
    struct traffic *traffic;
    struct faults faults;
    struct trace_hooks hooks;
    struct results results;
};

static const struct finding_kind credit_loop = {"credit_loop", SEVERITY_ERROR,
                                                "The routes form a cycle of buffers. Cable the "
                                                "fabric as a tree, or give the flows that go round "
                                                "it different SLs."};

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_OK] = "ok",
        [VERDICT_ERROR] = "error",
        [VERDICT_DEADLOCK] = "deadlock",
        [VERDICT_TIME_LIMIT] = "time_limit",
    };
    return names[verdict];
}

static uint32_t sls_in_use(const struct scenario *scenario)
{
    uint32_t sls = 0;
    for (uint32_t i = 0; i < scenario->traffic_count; i++) {
        const struct connection_attributes *attributes = &scenario->traffic[i].connection;
        uint32_t distinct = attributes->by_host ? scenario->topology.host_count : 1;
        for (uint32_t host = 0; host < distinct; host++)
            sls |= UINT32_C(1) << connection_end_at(attributes, host)->sl;
    }
    return sls;
}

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
        .switches = {scenario->switch_latency_ps, scenario->switch_buffer_bytes},
        .host_buffer_bytes = buffer_bytes,
        .sls_in_use = sls_in_use(scenario),
    };
    world->network = network_create(world->kernel, &scenario->topology, &world->routing, &settings);
    return world->network != NULL;
}

static bool build_hosts(struct world *world)
{
    const struct scenario *scenario = world->scenario;
    struct arena *arena = &world->kernel->arena;
    world->hca_commons = (struct hca_commons){world->kernel, &world->network->packets,
                                              POOL_OF(struct dma_transfer, arena)};
    world->cluster = (struct cluster){
        .scenario = scenario,
        .routing = &world->routing,
        .kernel = world->kernel,
        .hcas = arena_alloc(arena, scenario->topology.host_count, sizeof(struct hca)),
        .findings = &world->results.findings,
    };
    bool ok = world->cluster.hcas != NULL;
    for (uint32_t host = 0; ok && host < scenario->topology.host_count; host++)
        ok = hca_init(&world->cluster.hcas[host], &world->hca_commons, scenario->hosts[host].hca,
                      &world->network->hosts[host].port);
    return ok;
}

static bool build_traffic(struct world *world)
{
    uint32_t count = world->scenario->traffic_count;
    world->traffic = arena_alloc(&world->kernel->arena, count, sizeof *world->traffic);
    world->results.traffic =
        arena_alloc(&world->kernel->arena, count, sizeof *world->results.traffic);
    bool ok = world->traffic && world->results.traffic;
    for (uint32_t i = 0; ok && i < count; i++) {
        world->results.traffic[i] = &world->traffic[i].results;
        ok = traffic_init(&world->traffic[i], &world->cluster, i);
    }
    return ok;
}

static bool build(struct world *world, struct error *error)
{
    const struct scenario *scenario = world->scenario;
    findings_add_all(&world->results.findings, &scenario->findings);
    if (!routing_compute(&world->routing, &scenario->topology, scenario->routing,
                         &world->results.findings, error))
        return error_at(error, "%s: fabric.routing", scenario->file_name);
    world->kernel = kernel_create();
    if (!world->kernel || !build_network(world) || !build_hosts(world) || !build_traffic(world) ||
        !faults_init(&world->faults, scenario, world->kernel))
        return error_out_of_memory(error);
    return true;
}

struct world *world_create(const struct scenario *scenario, struct error *error)
{
    struct world *world = calloc(1, sizeof *world);
    if (!world) {
        error_out_of_memory(error);
        return NULL;
    }
    world->scenario = world->results.scenario = scenario;
    if (build(world, error))
        return world;
    world_free(world);
    return NULL;
}

void world_free(struct world *world)
{
    if (!world)
        return;
    for (uint32_t i = 0; world->traffic && i < world->scenario->traffic_count; i++)
        traffic_free(&world->traffic[i]);
    for (uint32_t i = 0; world->cluster.hcas && i < world->scenario->topology.host_count; i++)
        hca_free(&world->cluster.hcas[i]);
    findings_free(&world->results.findings);
    routing_free(&world->routing);
    kernel_free(world->kernel);
    free(world);
}

static enum packet_fate inspect(void *context, uint32_t host, const struct packet *packet)
{
    struct world *world = context;
    enum packet_fate fate = faults_decide(&world->faults, host, packet);
    if (!world->hooks.packet_sent)
        return fate;
    const struct topology *topology = &world->scenario->topology;
    uint16_t dlid = packet->wire.dlid;
    struct packet_record record = {
        .time_ps = world->kernel->now_ps,
        .from = host,
        .to = dlid < topology->lid_limit ? topology->node_by_lid[dlid] : NO_NODE,
        .connection = world->scenario->traffic[packet->connection].name,
        .wire = &packet->wire,
        .resent = packet->resent,
        .fate = fate,
    };
    world->hooks.packet_sent(world->hooks.context, &record);
    return fate;
}

static bool report_progress(const struct world *world)
{
    if (!world->hooks.progress)
        return true;
    struct progress_record progress = {.time_ps = world->kernel->now_ps, .share_done = 1};
    for (uint32_t i = 0; i < world->scenario->traffic_count; i++)
        progress.share_done = fmin(progress.share_done, traffic_share_done(&world->traffic[i]));
    progress.share_done = fmax(progress.share_done,
                               (double)progress.time_ps / (double)world->scenario->time_limit_ps);
    progress.hops = network_totals(world->network).hops;
    return world->hooks.progress(world->hooks.context, &progress);
}

static void explain_stall(struct world *world)
{
    struct cable_end end;
    uint32_t starved_lanes = network_starved_lanes(world->network, &end);
    if (!starved_lanes) {
        for (uint32_t i = 0; i < world->scenario->traffic_count; i++)
            traffic_explain_stall(&world->traffic[i]);
        return;
    }
    const struct node *nodes = world->scenario->topology.nodes;
    findings_add(&world->results.findings, &credit_loop,
                 "%u links wait for credits that can never come, among them %s[%u] to %s.",
                 starved_lanes, nodes[end.node].name, end.port,
                 nodes[nodes[end.node].ports[end.port].peer.node].name);
}

static enum verdict judge(const struct world *world, enum kernel_halt halt)
{
    if (world->cluster.has_failure)
        return VERDICT_ERROR;
    if (!world->cluster.unfinished)
        return VERDICT_OK;
    return halt == KERNEL_IDLE ? VERDICT_DEADLOCK : VERDICT_TIME_LIMIT;
}

static bool gather_results(struct world *world, enum kernel_halt halt)
{
    struct results *results = &world->results;
    results->verdict = judge(world, halt);
    results->end_ps = world->kernel->now_ps;
    results->routing = world->routing.engine;
    struct network_totals totals = network_totals(world->network);
    results->totals = (struct totals){.packets = totals.packets,
                                      .hops = totals.hops,
                                      .dropped = totals.dropped,
                                      .events = world->kernel->event_count};
    for (uint32_t host = 0; host < world->scenario->topology.host_count; host++)
        results->totals.retransmitted += world->cluster.hcas[host].resent_packets;
    if (halt == KERNEL_IDLE && world->cluster.unfinished)
        explain_stall(world);
    faults_warn_of_unused(&world->faults, &results->findings);
    for (uint32_t i = 0; i < world->scenario->traffic_count; i++)
        if (!series_extend(&world->traffic[i].results.series, results->end_ps))
            return false;
    return !results->findings.arena.failed;
}

const struct results *world_run(struct world *world, const struct trace_hooks *hooks,
                                struct error *error)
{
    if (hooks)
        world->hooks = *hooks;
    if (world->hooks.packet_sent || world->scenario->fault_count)
        world->network->inspector = (struct packet_inspector){world, inspect};
    enum kernel_halt halt;
    while ((halt = kernel_run(world->kernel, world->scenario->time_limit_ps,
                              EVENTS_BETWEEN_PROGRESS_CALLS)) == KERNEL_OUT_OF_BUDGET)
        if (!report_progress(world))
            return NULL;
    if (halt != KERNEL_OUT_OF_MEMORY && gather_results(world, halt))
        return &world->results;
    error_out_of_memory(error);
    return NULL;
}

struct port_counters world_port_counters(const struct world *world, uint32_t node, uint8_t port)
{
    return network_port_counters(world->network, (struct cable_end){node, port});
}
