#include "tests/fabric/fixture.h"

#include "fabric/topology/builder.h"

static struct packet *pull(void *context, uint32_t lane, uint32_t blocks, uint32_t *wanted_blocks)
{
    struct adapter *adapter = context;
    if (blocks < 65) {
        *wanted_blocks = 65;
        return NULL;
    }
    struct packet *packet = pool_take(&adapter->rig->network->packets.packets);
    uint8_t *payload = pool_take(&adapter->rig->network->packets.payloads);
    REQUIRE(packet && payload);
    *payload = (uint8_t)adapter->sent;
    *packet = (struct packet){.lane = (uint8_t)lane,
                              .credit_blocks = 65,
                              .length_bytes = PACKET_BYTES,
                              .wire = {.dlid = adapter->dlid,
                                       .slid = adapter->port->lid,
                                       .psn = adapter->sent++,
                                       .payload = payload,
                                       .payload_bytes = 1}};
    if (--adapter->unsent[lane] == 0)
        adapter->port->offered_lanes &= ~(1U << lane);
    return packet;
}

static void receive(void *context, struct packet *packet)
{
    struct rig *rig = ((struct adapter *)context)->rig;
    REQUIRE(rig->received < COUNT_OF(rig->senders));
    rig->times_ps[rig->received] = rig->kernel->now_ps;
    rig->psns[rig->received] = packet->wire.psn;
    rig->senders[rig->received++] = packet->wire.slid;
    CHECK_EQUAL(*packet->wire.payload, packet->wire.psn % 256);
    ++*packet->wire.payload; /* which must not show in a duplicate */
    packet_free(&rig->network->packets, packet);
}

static bool prefetch(const void *adapter, const struct packet *packet, uint32_t step)
{
    return adapter && packet && step < 3;
}

void build(struct rig *rig, uint8_t width, uint64_t delay_ps, uint64_t buffer_bytes)
{
    static const char *const names[] = {"a", "b", "c", "switch"};
    *rig = (struct rig){.kernel = kernel_create()};
    struct error error = {0};
    struct topology_builder *builder = topology_builder_create(&error);
    REQUIRE(builder && rig->kernel);
    for (uint32_t i = 0; i <= HOSTS; i++)
        REQUIRE(topology_builder_add_node(
            builder, &(struct node_description){.name = names[i], .is_switch = i == HOSTS},
            &error));
    for (uint32_t i = 0; i < HOSTS; i++) {
        struct cable cable = {{{i, 0}, {HOSTS, 0}},
                              {{i ? 4 : width, LINK_EDR, false}, i ? DELAY_PS : delay_ps, 1, 0}};
        REQUIRE(topology_builder_add_cable(builder, &cable, &error));
    }
    REQUIRE(topology_builder_finish(builder, &rig->topology, &error));
    topology_builder_free(builder);
    struct findings findings = {0};
    REQUIRE(routing_compute(&rig->routing, &rig->topology, ROUTING_MINHOP, &findings, &error));
    findings_free(&findings);
    const uint64_t buffers[] = {buffer_bytes, buffer_bytes, buffer_bytes};
    rig->network =
        network_create(rig->kernel, &rig->topology, &rig->routing,
                       &(struct network_settings){
                           .switches = {.latency_ps = LATENCY_PS, .buffer_bytes = buffer_bytes},
                           .host_buffer_bytes = buffers,
                           .sls_in_use = 3});
    REQUIRE(rig->network);
    for (uint32_t i = 0; i < HOSTS; i++) {
        struct port *port = &rig->network->hosts[i].port;
        rig->adapters[i] = (struct adapter){.rig = rig, .port = port};
        port->adapter = &rig->adapters[i];
        port->pull = pull;
        port->receive = receive;
        port->prefetch = prefetch;
    }
}

void offer(struct rig *rig, uint32_t from, uint32_t to, uint32_t count)
{
    struct adapter *adapter = &rig->adapters[from];
    adapter->dlid = to < HOSTS ? rig->topology.nodes[to].lid : 999;
    adapter->unsent[0] = count;
    adapter->port->offered_lanes = 1;
    adapter->port->wake(adapter->port);
}

void finish(struct rig *rig, uint32_t received, uint32_t dropped)
{
    CHECK_EQUAL(kernel_run(rig->kernel, TIME_NEVER, 100000), KERNEL_IDLE);
    CHECK_EQUAL(rig->received, received);
    CHECK_EQUAL(network_totals(rig->network).dropped, dropped);
    CHECK(network_credits_are_whole(rig->network));
    CHECK(!network_has_packets(rig->network));
    kernel_free(rig->kernel);
    routing_free(&rig->routing);
    topology_free(&rig->topology);
}
