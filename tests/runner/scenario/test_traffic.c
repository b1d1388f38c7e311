/* `traffic`, its connections, and `faults`. */
#include <stdlib.h>
#include <string.h>

#include "model/wire/opcode.h"
#include "tests/runner/scenario/fixture.h"

#define BIG(keys)                                                                                  \
    "{'fabric': {'topology': {'kind': 'fat_tree', 'radix': 32, 'levels': 3}},"                     \
    "'traffic': {'t': {" keys "}}}"

static void equal_spellings_resolve_to_equal_bytes(void)
{
    check_same_resolved(
        accepted(FLOW("'op': 'read', 'start': '100ns'"), NULL),
        accepted(
            FLOW(
                "'start': '0.1 \u00b5s', 'size': '0x10000', 'count': '1', 'op': 'IBV_WR_RDMA_READ',"
                "'connection': {'type': 'IBV_QPT_RC', 'path_mtu': 'IBV_MTU_4096'}"),
            NULL));
    check_same_resolved(accepted(TRAFFIC("'pattern': 'shift', 'by': -1, 'hosts': '*'"), NULL),
                        accepted(TRAFFIC("'pattern': 'SHIFT', 'by': '15'"), NULL));
}

static void hosts_keep_their_order_and_leave_out_the_hub(void)
{
    struct scenario *scenario = accepted(
        TRAFFIC("'pattern': 'incast', 'to': 'h2', 'hosts': ['h7', 'h[1-3,5]', '?[!1-7]', 'h7']"),
        NULL);
    static const uint32_t want[] = {7, 1, 3, 5, 0};
    const struct traffic_description *traffic = scenario->traffic;
    REQUIRE(traffic->hosts.count == COUNT_OF(want));
    CHECK(memcmp(traffic->hosts.hosts, want, sizeof want) == 0);
    CHECK_EQUAL(traffic->hub, 2);
    scenario_free(scenario);
}

static void defaults_follow_depth_and_adapters(void)
{
    struct scenario *scenario =
        accepted(FLOW("'depth': 500, 'duration': '1ms'"), SETS("hosts.h1.hca.max_qp_rd_atom=4"));
    const struct connection_end *end = connection_end_at(&scenario->traffic->connection, 0);
    CHECK_EQUAL(scenario->traffic->count, 0);
    CHECK_EQUAL(scenario->traffic->duration_ps, 1000000000);
    CHECK_EQUAL(end->max_send_wr, 500);
    CHECK_EQUAL(end->max_rd_atomic, 4);
    CHECK_EQUAL(end->rq_psn, UNSET);
    scenario_free(scenario);
}

static void at_overrides_key_by_key(void)
{
    struct scenario *scenario = accepted(
        FLOW("'connection': {'timeout': 9, 'at': {'h*': {'sl': 2, 'sq_psn': 1}, 'h1': {'sl': 3}}}"),
        NULL);
    for (uint32_t host = 0; host < 2; host++) {
        const struct connection_end *end = connection_end_at(&scenario->traffic->connection, host);
        CHECK_EQUAL(end->sl, 2 + host);
        CHECK_EQUAL(end->sq_psn, 1);
        CHECK_EQUAL(end->timeout, 9);
    }
    scenario_free(scenario);
}

static void faults_match_what_they_name_and_else_anything(void)
{
    struct scenario *scenario = accepted(
        FLOW(""), SETS("traffic.a.pattern=permutation", "faults.0.drop.probability=0.5",
                       "faults.1.drop={\"from\": \"h3\", \"connection\": \"a\", \"psn\": \"0x10\","
                       "\"opcode\": \"IB_OPCODE_RC_ACKNOWLEDGE\"}"));
    REQUIRE(scenario->fault_count == 2);
    const struct packet_filter *any = &scenario->faults[0].filter;
    const struct packet_filter *one = &scenario->faults[1].filter;
    CHECK(any->from == UNSET && any->traffic == UNSET && any->operation == UNSET &&
          any->psn == UNSET);
    CHECK(any->nth == 0 && any->probability == 0.5);
    CHECK(one->from == 3 && one->traffic == 1 && one->psn == 16 && one->nth == 1);
    CHECK_EQUAL(one->operation, WIRE_ACKNOWLEDGE);
    scenario_free(scenario);
}

static void uniform_counts_only_the_connections_that_it_can_use(void)
{
    /* 8,192 hosts with 2,048 messages each are just 2^24. */
    struct scenario *scenario =
        accepted(BIG("'pattern': 'uniform', 'load': 1, 'count': 2048"), NULL);
    char *text = written(scenario_resolved(scenario));
    CHECK(strlen(text) < 8192 /* it does not list the hosts */);
    free(text);
    scenario_free(scenario);
    /* A link carries about 185 messages of 64 KiB in a millisecond. */
    scenario_free(accepted(BIG("'pattern': 'uniform', 'load': 1, 'duration': '10ms'"), NULL));
    static const struct refusal_case cases[] = {
        {BIG("'pattern': 'uniform', 'load': 1, 'count': 2049"), "16785408 connections"},
        {BIG("'pattern': 'uniform', 'load': 1, 'duration': '12ms'"), "connections in all"},
        {BIG("'pattern': 'all_to_all'"), "67100672 connections"},
    };
    check_refusals(cases, COUNT_OF(cases));
}

static void a_buffer_must_hold_the_largest_packet(void)
{
    CHECK_CONTAINS(refusal(FLOW(""), SETS("fabric.switch.buffer=4159")).message,
                   "fabric.switch.buffer: got 4159, too small for one packet at path_mtu 4096; use "
                   "at least 4160");
    CHECK_CONTAINS(refusal(FLOW(""), SETS("hosts.h1.hca.buffer=4K")).message,
                   "hosts.h1.hca.buffer");
    scenario_free(accepted(FLOW("'connection': {'path_mtu': 256}"), SETS("hca.buffer=320")));
    CHECK_CONTAINS(refusal(FLOW("'connection': {'path_mtu': 256, 'at': {'h1': {'path_mtu': 512}}}"),
                           SETS("hca.buffer=320"))
                       .message,
                   "s.json: hca.buffer: got 320");
}

static void mistakes_are_refused_with_place_value_and_remedy(void)
{
    static const struct refusal_case cases[] = {
        {FLOW("'connection': {'path_mtu': 1500}"),
         "s.json: traffic.t.connection.path_mtu: got 1500; use 256, 512, 1024, 2048 or 4096"},
        {FLOW("'connection': {'mtu': 1}"), "did you mean 'path_mtu'?"},
        {FLOW("'connection': {'type': 'ud'}"), "ud has only Sends"},
        {FLOW("'op': 'fetch_add', 'size': 16"), "got 16; use 8"},
        {TRAFFIC("'pattern': 'shift'"), "by: missing; add a whole number: how far"},
        {STAR("'faults': [{'throttle': 'h0', 'to': '0.5Mb/s'}]"), "from 1Mb/s"},
        {FLOW("'connection': {'max_send_wr': 8}"), "max_send_wr: got 8; use at least 16"},
        {FLOW("'connection': {'at': {'h1': {'max_send_wr': 8}}}"), "at.h1.max_send_wr: got 8"},
        {FLOW("'connection': {'at': {'h5': {}}}"), "at.h5: no such host takes part"},
        {FLOW("'count': 4.5"), "count: got 4.5; use a whole number"},
        {FLOW("'count': 1, 'duration': '1s'"), "keep one"},
        {FLOW("'size': '3GiB'"), "from 0 to 2GiB"},
        {FLOW("'hosts': '*'"), "hosts: it does not apply to pattern pairs"},
        {TRAFFIC("'patern': 'shift'"), "did you mean 'pattern'?"},
        {TRAFFIC("'pattern': 'incast'"), "traffic.t.to: missing"},
        {TRAFFIC("'pattern': 'outcast', 'from': 'H1'"), "did you mean 'h1'?"},
        {TRAFFIC("'pattern': 'incast', 'to': 'h1', 'hosts': 'h1'"), "at least two"},
        {TRAFFIC("'pattern': 'pairs', 'pairs': [['h1', 'h1']]"),
         "pairs.0: 'h1' would send to itself"},
        {TRAFFIC("'pattern': 'pairs', 'pairs': ['h0', 'h1']"), "a list of two hosts"},
        {TRAFFIC("'pattern': 'shift', 'by': -16"), "got -16, so each of the 8 hosts"},
        {TRAFFIC("'pattern': 'uniform', 'load': 0"), "above 0 up to 1"},
        {TRAFFIC("'pattern': 'permutation', 'hosts': 'h[0-999999999]'"), "'h8' is not among the 8"},
        {TRAFFIC("'pattern': 'permutation', 'hosts': 'h[3-1]'"), "a range that rises"},
        {STAR("'traffic': {'a.b': 1}"), "traffic.'a.b': got 1; use an object"},
        {STAR("'faults': [{}]"), "faults.0: got {}; use one fault"},
        {STAR("'faults': [{'drop': {'connection': 'c'}}]"), "'c' is not a traffic entry"},
        {STAR("'faults': [{'drop': {'nth': 1, 'probability': 1}}]"), "keep one"},
    };
    check_refusals(cases, COUNT_OF(cases));
    CHECK_CONTAINS(
        refusal(FLOW("'connection': {'max_rd_atomic': 5}"), SETS("hca.max_qp_init_rd_atom=4"))
            .message,
        "max_rd_atomic: got 5; use at most 4");
}

int main(void)
{
    return RUN_TESTS(TEST(equal_spellings_resolve_to_equal_bytes),
                     TEST(hosts_keep_their_order_and_leave_out_the_hub),
                     TEST(defaults_follow_depth_and_adapters), TEST(at_overrides_key_by_key),
                     TEST(faults_match_what_they_name_and_else_anything),
                     TEST(uniform_counts_only_the_connections_that_it_can_use),
                     TEST(a_buffer_must_hold_the_largest_packet),
                     TEST(mistakes_are_refused_with_place_value_and_remedy));
}
