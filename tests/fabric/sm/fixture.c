#include "tests/fabric/sm/fixture.h"

static uint32_t host_of(const struct bench *bench, uint32_t manager)
{
    return manager ? bench->topology.host_count - 1 : 0;
}

static void add_manager(struct bench *bench, uint32_t manager)
{
    const struct topology *topology = &bench->topology;
    struct sm *sm = sm_create(&(struct sm_settings){
        .guid = topology->nodes[host_of(bench, manager)].guid,
        .priority = (uint8_t)(SM_HIGHEST_PRIORITY - manager),
        .lmc = topology->lmc,
        .engine = bench->engine,
        .qos = bench->qos,
        .findings = &bench->findings,
    });
    REQUIRE(sm);
    for (uint32_t i = 0; !bench->lacks_address_book && i < topology_node_count(topology); i++)
        sm_reserve_lid(sm, topology->nodes[i].guid, topology->nodes[i].lid);
    bench->managers[manager] = sm;
    bench->agents.of_node[host_of(bench, manager)].has_manager = true;
}

void bench_build(struct bench *bench, bool is_cold)
{
    const struct topology *topology = &bench->topology;
    REQUIRE(routing_compute(&bench->routing, topology, bench->engine, &bench->findings,
                            &(struct error){0}));
    bench->kernel = kernel_create();
    REQUIRE(bench->kernel);
    uint64_t *buffers = arena_alloc(&bench->kernel->arena, topology->host_count, sizeof *buffers);
    REQUIRE(buffers);
    for (uint32_t host = 0; host < topology->host_count; host++)
        buffers[host] = 1 << 16;
    struct network_settings settings = {.switches = {.latency_ps = 1, .buffer_bytes = 1 << 16},
                                        .host_buffer_bytes = buffers,
                                        .qos = bench->qos};
    bench->network = network_create(bench->kernel, topology, &bench->routing, &settings);
    REQUIRE(bench->network);
    REQUIRE(agents_init(&bench->agents, bench->network, is_cold ? 0 : topology->nodes[0].lid,
                        bench->qos));
    for (uint32_t manager = 0; manager < BENCH_MANAGERS; manager++)
        add_manager(bench, manager);
    if (is_cold)
        network_go_cold(bench->network);
    else
        sm_adopt(bench->managers[0], topology, &bench->routing);
}

uint32_t bench_carry(struct bench *bench, uint32_t node, struct sm_datagram *datagram)
{
    for (struct cable_end at = {node, 0};;) {
        struct agent_step step = agent_handle(&bench->agents, at, datagram);
        if (step.action != AGENT_SENDS)
            return step.action == AGENT_TELLS_MANAGER ? at.node : NO_NODE;
        if (test_random(&bench->seed, 100) < bench->loss_percent)
            return NO_NODE;
        if (smp_is_directed(datagram->mad)) {
            if (network_port_state(bench->network, (struct cable_end){at.node, step.port}) ==
                PORT_DOWN)
                return NO_NODE;
            at = bench->topology.nodes[at.node].ports[step.port].peer;
            continue;
        }
        uint32_t to = network_node_at_lid(bench->network, datagram->peer_lid);
        if (to == NO_NODE)
            return NO_NODE;
        datagram->peer_lid = network_lid(bench->network, at.node);
        at = (struct cable_end){to, 1};
    }
}

static void deliver(struct bench *bench, uint32_t manager, struct sm_datagram *datagram)
{
    if (++bench->sent == bench->lost_datagram)
        return;
    bench->table_writes += mad_get(datagram->mad, MAD_METHOD) == MAD_SET &&
                           mad_get(datagram->mad, MAD_ATTRIBUTE) == SMP_FORWARDING_TABLE;
    do {
        uint32_t node = bench_carry(bench, host_of(bench, manager), datagram);
        manager = node != 0;
        if (node != host_of(bench, manager))
            return;
    } while (sm_receive(bench->managers[manager], bench->now_ps, datagram));
}

/* Takes all that it will send before any is answered. */
static bool take_turn(struct bench *bench, uint32_t manager)
{
    struct sm_datagram datagrams[2 * SM_OUTSTANDING];
    uint32_t count = 0;
    while (count < COUNT_OF(datagrams) &&
           sm_next_datagram(bench->managers[manager], bench->now_ps, &datagrams[count]))
        count++;
    bench->most_outstanding = max_u64(bench->most_outstanding, count);
    struct sm_sweep sweep;
    if (sm_take_sweep(bench->managers[manager], &sweep)) {
        bench->sweep_count++;
        bench->last_master = manager;
        bench->last_sweep = sweep;
    }
    for (uint32_t i = 0; i < count; i++)
        deliver(bench, manager, &datagrams[i]);
    return count > 0;
}

void bench_settle(struct bench *bench)
{
    for (;;) {
        bool has_sent = take_turn(bench, 0);
        if (take_turn(bench, 1) || has_sent)
            continue;
        uint64_t next_ps =
            min_u64(sm_deadline_ps(bench->managers[0]), sm_deadline_ps(bench->managers[1]));
        if (next_ps == TIME_NEVER)
            return;
        REQUIRE(next_ps > bench->now_ps);
        bench->now_ps = next_ps;
    }
}

void bench_sweep(struct bench *bench, uint32_t manager)
{
    sm_sweep(bench->managers[manager], bench->now_ps);
    bench_settle(bench);
}

void bench_free(struct bench *bench)
{
    for (uint32_t manager = 0; manager < BENCH_MANAGERS; manager++) {
        CHECK(bench->may_lack_memory || !sm_is_out_of_memory(bench->managers[manager]));
        sm_free(bench->managers[manager]);
    }
    findings_free(&bench->findings);
    kernel_free(bench->kernel);
    routing_free(&bench->routing);
    topology_free(&bench->topology);
}

uint32_t bench_unreachable_pairs(const struct bench *bench)
{
    uint32_t count = 0;
    for (uint32_t from = 0; from < bench->topology.host_count; from++) {
        for (uint32_t to = 0; to < bench->topology.host_count; to++) {
            struct route_trace trace =
                network_trace(bench->network, from, network_lid(bench->network, to));
            count += from != to && (trace.outcome != ROUTE_ARRIVES || trace.at.node != to);
        }
    }
    return count;
}

uint32_t bench_changed_routes(const struct bench *bench)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < bench->topology.switch_count; i++)
        for (uint32_t lid = 0; lid < bench->routing.lid_limit; lid++)
            count += network_route(bench->network, bench->topology.host_count + i, (uint16_t)lid) !=
                     routing_table(&bench->routing, i)[lid];
    return count;
}
