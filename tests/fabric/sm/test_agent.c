#include <string.h>

#include "tests/fabric/sm/fixture.h"

static void make_star(struct bench *bench, bool is_cold)
{
    REQUIRE(topology_star(&bench->topology, 3, BENCH_CABLE, &(struct error){0}));
    bench_build(bench, is_cold);
}

/* The path has a byte for each exit port. */
static struct sm_datagram directed(const char *path, uint8_t method, uint16_t attribute,
                                   uint32_t modifier)
{
    struct sm_datagram datagram = {.peer_lid = WIRE_PERMISSIVE_LID};
    mad_init(datagram.mad, (struct mad_header){MAD_CLASS_DIRECTED, method, attribute, modifier, 1});
    mad_put(datagram.mad, DIRECTED_HOP_COUNT, strlen(path));
    for (size_t i = 0; path[i]; i++)
        datagram.mad[SMP_INITIAL_PATH + 1 + i] = (uint8_t)path[i];
    return datagram;
}

static void fields_are_big_endian_and_leave_their_neighbours(void)
{
    uint8_t mad[MAD_BYTES] = {[4] = 0x80};
    mad_put(mad, MAD_STATUS, 0x121C);
    mad_put(mad, PORT_INFO_LMC, 0xFF);
    CHECK(mad[4] == 0x92 && mad[5] == 0x1C && mad[64 + 34] == 7);
    CHECK_EQUAL(mad_get(mad, MAD_STATUS), 0x121C);
}

static void a_directed_route_records_its_way_back(void)
{
    struct bench bench = {0};
    make_star(&bench, true);
    struct sm_datagram datagram = directed("\1\3", MAD_GET, SMP_NODE_INFO, 0);
    CHECK_EQUAL(bench_carry(&bench, 1, &datagram), 1);
    CHECK_EQUAL(mad_get(datagram.mad, NODE_INFO_PORT_GUID), bench.topology.nodes[2].guid);
    CHECK_EQUAL(mad_get(datagram.mad, DIRECTED_HOP_POINTER), 0);
    CHECK(datagram.mad[SMP_RETURN_PATH + 1] == 2 && datagram.mad[SMP_RETURN_PATH + 2] == 1);

    datagram = directed("\1\3\1", MAD_GET, SMP_NODE_INFO, 0);
    CHECK_EQUAL(bench_carry(&bench, 1, &datagram), NO_NODE); /* a host does not forward */
    datagram = directed("\1\4", MAD_GET, SMP_NODE_INFO, 0);
    CHECK_EQUAL(bench_carry(&bench, 1, &datagram), NO_NODE);
    bench_free(&bench);
}

static void a_request_by_lid_is_answered_by_lid(void)
{
    struct bench bench = {0};
    make_star(&bench, false);
    struct sm_datagram datagram = {.peer_lid = 3};
    mad_init(datagram.mad,
             (struct mad_header){MAD_CLASS_LID_ROUTED, MAD_GET, SMP_NODE_DESCRIPTION, 0, 1});
    CHECK_EQUAL(bench_carry(&bench, 0, &datagram), 0);
    CHECK_TEXT((const char *)datagram.mad + SMP_DATA, "h2");
    bench_free(&bench);
}

static void bad_requests_get_a_status(void)
{
    static const struct {
        const char *path;
        uint8_t method;
        uint16_t attribute;
        uint32_t modifier, state, status;
    } cases[] = {
        {"\1", MAD_SET, SMP_NODE_INFO, 0, 0, MAD_STATUS_UNSUPPORTED},
        {"\1", MAD_GET, 0x7777, 0, 0, MAD_STATUS_UNSUPPORTED},
        {"", MAD_GET, SMP_SWITCH_INFO, 0, 0, MAD_STATUS_UNSUPPORTED},
        {"\1", MAD_GET, SMP_PORT_INFO, 4, 0, MAD_STATUS_BAD_VALUE},
        {"\1", MAD_SET, SMP_PORT_INFO, 0, 0, MAD_STATUS_BAD_VALUE}, /* LID 0 */
        {"\1", MAD_SET, SMP_FORWARDING_TABLE, 768, 0, MAD_STATUS_BAD_VALUE},
        {"\1", MAD_SET, SMP_PORT_INFO, 1, PORT_ACTIVE, MAD_STATUS_BAD_VALUE},
        {"\1", MAD_SET, SMP_PORT_INFO, 1, PORT_ARMED, 0},
        {"\1", MAD_SET, SMP_PORT_INFO, 1, PORT_ACTIVE, 0},
    };
    struct bench bench = {0};
    make_star(&bench, true);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sm_datagram datagram =
            directed(cases[i].path, cases[i].method, cases[i].attribute, cases[i].modifier);
        mad_put(datagram.mad, PORT_INFO_STATE, cases[i].state);
        CHECK_EQUAL(bench_carry(&bench, 0, &datagram), 0);
        CHECK_EQUAL(mad_get(datagram.mad, MAD_STATUS), cases[i].status);
    }
    bench_free(&bench);
}

static void a_cold_start_writes_the_qos_tables(void)
{
    struct qos qos = {.vl_of_sl = {[1] = 3}, .has_tables = true, .high_limit = 9, .high.count = 1};
    qos.high.entries[0] = (struct vl_weight){3, 5};
    while (qos.low.count < 40)
        qos.low.entries[qos.low.count++] = (struct vl_weight){0, 7};
    struct bench bench = {.qos = &qos};
    make_star(&bench, true);
    bench_sweep(&bench, 0);
    for (uint32_t i = 0; i < 2 * bench.topology.cable_count; i++) {
        struct cable_end end = bench.topology.cables[i / 2].ends[i % 2];
        const struct qos *written = bench.agents.of_node[end.node].qos[end.port];
        CHECK(written->has_tables && written->vl_of_sl[1] == 3 && written->high_limit == 9);
        CHECK(memcmp(&written->low, &qos.low, sizeof qos.low) == 0);
        CHECK(memcmp(&written->high, &qos.high, sizeof qos.high) == 0);
    }
    bench_free(&bench);
}

int main(void)
{
    return RUN_TESTS(TEST(fields_are_big_endian_and_leave_their_neighbours),
                     TEST(a_directed_route_records_its_way_back),
                     TEST(a_request_by_lid_is_answered_by_lid), TEST(bad_requests_get_a_status),
                     TEST(a_cold_start_writes_the_qos_tables));
}
