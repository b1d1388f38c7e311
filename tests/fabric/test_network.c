/* Three fake adapters on one switch. Cables take 80 ps a byte unless a test says otherwise. */
#include "fabric/network.h"
#include "fabric/topology/builder.h"
#include "tests/support/check.h"

enum {
    HOSTS = 3,
    PACKET_BYTES = 4122,
    PACKET_PS = PACKET_BYTES * 80,
    DELAY_PS = 10000,
    LATENCY_PS = 100000
};

struct rig {
    struct kernel *kernel;
    struct topology topology;
    struct routing routing;
    struct network *network;
    struct adapter {
        struct rig *rig;
        struct port *port;
        uint32_t unsent[2]; /* for each lane */
        uint16_t dlid;
    } adapters[HOSTS];
    uint32_t received;
    uint64_t times_ps[100];
    uint16_t senders[100];
};

static struct packet *pull(void *context, uint32_t lane, uint32_t blocks, uint32_t *wanted_blocks)
{
    struct adapter *adapter = context;
    if (blocks < 65) {
        *wanted_blocks = 65;
        return NULL;
    }
    struct packet *packet = pool_take(&adapter->rig->network->packets.packets);
    REQUIRE(packet);
    *packet = (struct packet){.lane = (uint8_t)lane,
                              .credit_blocks = 65,
                              .length_bytes = PACKET_BYTES,
                              .wire = {.dlid = adapter->dlid, .slid = adapter->port->lid}};
    if (--adapter->unsent[lane] == 0)
        adapter->port->offered_lanes &= ~(1U << lane);
    return packet;
}

static void receive(void *context, struct packet *packet)
{
    struct rig *rig = ((struct adapter *)context)->rig;
    REQUIRE(rig->received < COUNT_OF(rig->senders));
    rig->times_ps[rig->received] = rig->kernel->now_ps;
    rig->senders[rig->received++] = packet->wire.slid;
}

static bool prefetch(const void *adapter, const struct packet *packet, uint32_t step)
{
    return adapter && packet && step < 3;
}

/* Host 0's cable has the given width and delay. */
static void build(struct rig *rig, uint8_t width, uint64_t delay_ps, uint64_t buffer_bytes)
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
                              {{i ? 4 : width, LINK_EDR}, i ? DELAY_PS : delay_ps, 1}};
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
                       &(struct network_settings){{LATENCY_PS, buffer_bytes}, buffers, 3});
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

/* A host beyond the last has no route. */
static void offer(struct rig *rig, uint32_t from, uint32_t to, uint32_t count)
{
    struct adapter *adapter = &rig->adapters[from];
    adapter->dlid = to < HOSTS ? rig->topology.nodes[to].lid : 999;
    adapter->unsent[0] = count;
    adapter->port->offered_lanes = 1;
    adapter->port->wake(adapter->port);
}

static void finish(struct rig *rig, uint32_t received, uint32_t dropped)
{
    CHECK_EQUAL(kernel_run(rig->kernel, TIME_NEVER, 100000), KERNEL_IDLE);
    CHECK_EQUAL(rig->received, received);
    CHECK_EQUAL(network_totals(rig->network).dropped, dropped);
    CHECK(network_credits_are_whole(rig->network));
    CHECK(!network_has_packets(rig->network));
    CHECK_EQUAL(network_starved_lanes(rig->network, &(struct cable_end){0}), 0);
    kernel_free(rig->kernel);
    routing_free(&rig->routing);
    topology_free(&rig->topology);
}

static void cut_through_pays_for_the_slower_cable_once(void)
{
    static const uint8_t widths[] = {1, 2, 4, 8, 12};
    for (uint32_t i = 0; i < 2 * COUNT_OF(widths); i++) {
        struct rig rig;
        build(&rig, widths[i / 2], DELAY_PS, 65536);
        offer(&rig, i % 2, !(i % 2), 1);
        finish(&rig, 1, 0);
        CHECK_EQUAL(rig.times_ps[0] - 4 * (uint64_t)PACKET_PS / min_u64(widths[i / 2], 4),
                    2 * DELAY_PS + LATENCY_PS);
    }
}

static void a_round_trip_carries_the_buffer_or_2048_blocks(void)
{
    static const struct {
        uint64_t buffer_bytes;
        uint32_t packets;
    } cases[] = {{8319, 1}, {8320, 2}, {1 << 20, 2048 / 65}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig;
        uint32_t packets = cases[i].packets;
        build(&rig, 4, PS_PER_MS, cases[i].buffer_bytes);
        offer(&rig, 0, 1, packets + 1);
        finish(&rig, packets + 1, 0);
        CHECK(rig.times_ps[packets - 1] < 2 * PS_PER_MS);
        CHECK_NEAR(rig.times_ps[packets], 3 * PS_PER_MS, 0.001);
    }
}

static void inputs_take_turns_with_or_without_prefetching(void)
{
    for (uint32_t prefetches = 0; prefetches < 2; prefetches++) {
        struct rig rig;
        build(&rig, 4, DELAY_PS, 16384);
        rig.kernel->prefetches = prefetches;
        offer(&rig, 0, 2, 50);
        offer(&rig, 1, 2, 50);
        finish(&rig, 100, 0);
        for (uint64_t i = 1; i < 100; i++) {
            CHECK(rig.senders[i] != rig.senders[i - 1]);
            CHECK_EQUAL(rig.times_ps[i], (i + 1) * PACKET_PS + DELAY_PS + LATENCY_PS + DELAY_PS);
        }
    }
}

static void each_lane_has_its_own_credits(void)
{
    struct rig rig;
    build(&rig, 4, PS_PER_MS, 4160);
    offer(&rig, 0, 1, 2);
    rig.adapters[0].unsent[1] = 1;
    rig.adapters[0].port->offered_lanes = 3;
    finish(&rig, 3, 0);
    CHECK_EQUAL(rig.times_ps[1] - rig.times_ps[0], PACKET_PS);
    CHECK(rig.times_ps[2] > 3 * PS_PER_MS);
}

static void a_slow_output_does_not_hold_up_another(void)
{
    struct rig rig;
    build(&rig, 1, DELAY_PS, 65536);
    offer(&rig, 1, 0, 5);
    CHECK_EQUAL(kernel_run(rig.kernel, UINT64_C(5) * PACKET_PS, 1000), KERNEL_AT_TIME_LIMIT);
    offer(&rig, 1, 2, 1);
    finish(&rig, 6, 0);
    /* The 1x output delivers after 4 and 8 packet times. */
    CHECK_EQUAL(rig.times_ps[1], 6 * PACKET_PS + 2 * DELAY_PS + LATENCY_PS);
}

static enum packet_fate lose_from_first_host(void *context, uint32_t host,
                                             const struct packet *packet)
{
    (void)context;
    (void)packet;
    return host == 0 ? FATE_DROPPED : FATE_DELIVERED;
}

static void lost_and_unroutable_packets_give_their_credits_back(void)
{
    for (uint64_t buffer_bytes = 8192; buffer_bytes <= 1 << 20; buffer_bytes *= 128) {
        struct rig rig;
        build(&rig, 4, DELAY_PS, buffer_bytes);
        rig.network->inspector = (struct packet_inspector){.inspect = lose_from_first_host};
        offer(&rig, 0, 1, 300);
        offer(&rig, 1, HOSTS, 300);
        finish(&rig, 0, 600);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(each_lane_has_its_own_credits),
                     TEST(a_slow_output_does_not_hold_up_another),
                     TEST(cut_through_pays_for_the_slower_cable_once),
                     TEST(a_round_trip_carries_the_buffer_or_2048_blocks),
                     TEST(inputs_take_turns_with_or_without_prefetching),
                     TEST(lost_and_unroutable_packets_give_their_credits_back));
}
