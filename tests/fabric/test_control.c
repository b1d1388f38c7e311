#include "fabric/control.h"
#include "tests/fabric/fixture.h"

enum {
    SWITCH = HOSTS
};

static void activate(struct rig *rig, uint32_t cable)
{
    for (uint32_t end = 0; end < 2; end++)
        network_set_port_state(rig->network, rig->topology.cables[cable].ends[end], PORT_ACTIVE);
}

static void data_needs_an_active_port(void)
{
    struct rig rig;
    build(&rig, 4, DELAY_PS, 65536);
    struct cable_end exit = {SWITCH, 2};
    network_set_cable(rig.network, 1, false);
    CHECK_EQUAL(network_port_state(rig.network, exit), PORT_DOWN);
    network_set_cable(rig.network, 1, true);
    CHECK_EQUAL(network_port_state(rig.network, exit), PORT_INIT);
    CHECK_EQUAL(network_trace(rig.network, 0, rig.topology.nodes[1].lid).outcome,
                ROUTE_PORT_NOT_ACTIVE);
    offer(&rig, 0, 1, 3);
    CHECK_EQUAL(kernel_run(rig.kernel, TIME_NEVER, 100000), KERNEL_IDLE);
    CHECK_EQUAL(network_port_counters(rig.network, exit).xmit_discards, 3);
    CHECK_EQUAL(network_port_counters(rig.network, exit).link_downed, 1);

    activate(&rig, 1);
    offer(&rig, 0, 1, 5);
    finish(&rig, 5, 3);
}

static void flapping_cables_lose_no_credit(void)
{
    for (uint64_t seed = 1; seed <= test_seed_count(300); seed++) {
        uint64_t state = seed;
        struct rig rig;
        build(&rig, 4, (uint64_t)DELAY_PS << test_random(&state, 8),
              UINT64_C(4160) << test_random(&state, 5));
        for (uint32_t host = 0; host < HOSTS; host++)
            offer(&rig, host, (uint32_t)test_random(&state, HOSTS), 30);
        for (uint32_t step = 0; step < 8; step++) {
            uint32_t cable = (uint32_t)test_random(&state, HOSTS);
            uint64_t until_ps = rig.kernel->now_ps + test_random(&state, 5 * PACKET_PS);
            kernel_run(rig.kernel, until_ps, 100000);
            network_set_cable(rig.network, cable, false);
            kernel_run(rig.kernel, until_ps + test_random(&state, 3 * PACKET_PS), 100000);
            network_set_cable(rig.network, cable, true);
            activate(&rig, cable);
        }
        CHECK_EQUAL(kernel_run(rig.kernel, TIME_NEVER, 100000), KERNEL_IDLE);
        finish(&rig, rig.received, HOSTS * 30 - rig.received);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(data_needs_an_active_port), TEST(flapping_cables_lose_no_credit));
}
