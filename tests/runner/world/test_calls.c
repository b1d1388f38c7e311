#include "runner/analysis/answers.h"
#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define RPC(keys) TRAFFIC("'pattern':'rpc','servers':'h1'," keys)
#define STORAGE(keys) TRAFFIC("'pattern':'storage','servers':'h1'," keys)
#define PAYLOAD_GBPS (100 * 4096.0 / 4122)

/* Every packet has 26 bytes; a Write or a Read request 16 more; immediate data or an AETH 4. */
enum {
    CABLE_PS = 10000,
    ACK_PS = 30 * 80,
    COMMAND_PS = 90 * 80 + CABLE_PS,
    RESPONSE_PS = 42 * 80 + CABLE_PS,
};

static const struct traffic_results *entry(void)
{
    return world_results(simulated_world())->traffic[0];
}

static const struct entry_answer *answer(void)
{
    REQUIRE(answers_find(simulated_world()));
    return world_results(simulated_world())->answers->entries;
}

static void check_limit(enum limit limit, const char *place)
{
    struct limit_at at = answer()->at;
    if (CHECK_EQUAL(at.limit, limit) && place)
        CHECK_TEXT(world_results(simulated_world())->answers->place_names[at.place], place);
}

static void one_call_takes_the_sum_of_its_legs(void)
{
    CHECK_EQUAL(simulate(DIRECT RPC("'size':64,'reply_size':128,'service_time':'1us'"))->end_ps,
                COMMAND_PS + PS_PER_US + 174 * 80 + CABLE_PS);
    CHECK_EQUAL(entry()->tally.bytes, 192);
    CHECK_EQUAL(simulate(DIRECT STORAGE("'op':'read','size':4096,'service_time':'9us'"))->end_ps,
                COMMAND_PS + 9 * PS_PER_US + 4138 * 80 + RESPONSE_PS);
    CHECK_EQUAL(entry()->tally.bytes, 4096);
    CHECK_EQUAL(entry()->flows[0]->sink, 0);
    CHECK_EQUAL(
        simulate(DIRECT STORAGE("'size':4096,'reply_size':100,'service_time':'9us'"))->end_ps,
        COMMAND_PS + ACK_PS + (42 + 4126 + 100) * 80 + 2 * CABLE_PS + 9 * PS_PER_US + RESPONSE_PS);
    CHECK_EQUAL(entry()->flows[0]->sink, 1);
}

static void clients_share_their_servers_link(void)
{
    simulate(STAR STORAGE("'op':'read','size':'128KiB','count':50"));
    CHECK_NEAR(entry()->gbps, PAYLOAD_GBPS, 0.005);
    check_limit(LIMIT_LINK, "h1[1] -> s0[2]");
    simulate(STAR STORAGE("'op':'write','size':'128KiB','count':50"));
    CHECK_NEAR(entry()->gbps, PAYLOAD_GBPS, 0.005);
    check_limit(LIMIT_LINK, "s0[2] -> h1[1]");
    simulate(STAR RPC("'size':'32KiB','reply_size':'128KiB','duration':'5ms'"));
    CHECK_NEAR(answer()->bound_gbps, 1.25 * PAYLOAD_GBPS, 1e-6);
    CHECK_NEAR(entry()->gbps, 1.25 * PAYLOAD_GBPS, 0.02);
}

static void an_rpc_holds_a_thread_but_a_drive_overlaps_its_commands(void)
{
    for (uint32_t threads = 1; threads <= 3; threads += 2) {
        simulate(
            STAR RPC("'size':64,'reply_size':64,'service_time':'10us','count':200,'threads':%u"),
            threads);
        CHECK_NEAR(tally_per_second(&entry()->tally), threads * 1e5, 0.001);
        check_limit(LIMIT_CPU, "h1");
    }
    simulate(STAR STORAGE("'op':'read','size':512,'service_time':'1ms','count':80,'depth':8"));
    CHECK_NEAR(tally_per_second(&entry()->tally), 3 * 8 * 1000, 0.001);
    check_limit(LIMIT_SEND_WINDOW, NULL);
}

static void read_depth_holds_a_storage_write(void)
{
    simulate(
        "'fabric':{'link':{'efficiency':1,'delay':'5us'},'topology':{'kind':'direct'}}" STORAGE(
            "'size':4096,'count':1000,'connection':{'max_rd_atomic':2}"));
    CHECK_NEAR(tally_per_second(&entry()->tally), 2e12 / (1e7 + (42 + 4126) * 80), 0.01);
    check_limit(LIMIT_READ_DEPTH, "h1");
}

/* Pollaczek and Khinchine: with a fixed service time S, the mean wait is S ρ / (2 (1 - ρ)). */
static void an_open_loop_queues_as_theory_says(void)
{
    simulate(
        STAR RPC("'size':64,'reply_size':64,'service_time':'100us','rate':2000,'count':20000"));
    CHECK_NEAR(tally_per_second(&entry()->tally), 6000, 0.02);
    CHECK_NEAR(entry()->latency_ps.sum / 60000, 100e6 * (1 + 0.6 / 0.8), 0.03);
    simulate(STAR RPC("'size':64,'reply_size':64,'service_time':'100us','rate':500,'count':500"));
    check_limit(LIMIT_OFFERED_LOAD, NULL);
    simulate(STAR RPC("'size':64,'reply_size':64,'service_time':'100us','rate':9000,'count':500"));
    check_limit(LIMIT_CPU, "h1");
}

static void a_clients_rate_is_spread_over_the_servers(void)
{
    simulate(STAR TRAFFIC("'pattern':'storage','op':'read','servers':3,'size':4096,"
                          "'rate':'10Gb/s','duration':'30ms'"));
    CHECK_NEAR(entry()->gbps, 10, 0.03);
    REQUIRE(entry()->flow_count == 3);
    for (size_t i = 0; i < 3; i++)
        CHECK_NEAR(tally_gbps(&entry()->flows[i]->tally), 10.0 / 3, 0.06);
}

static void both_sizes_are_drawn(void)
{
    simulate(DIRECT RPC("'size':{'distribution':'uniform','min':0,'max':2000},'count':4000,"
                        "'reply_size':{'distribution':'exponential','mean':3000}"));
    CHECK_NEAR(entry()->tally.bytes, 4000 * 4000, 0.04);
    CHECK(entry()->tally.bytes % 4000 != 0);
}

static void a_dead_server_fails_its_calls_and_no_others(void)
{
    const struct results *results =
        simulate(STAR TRAFFIC("'pattern':'storage','servers':3,'size':64,'count':40,'depth':4,"
                              "'service_time':'10us'") ",'faults':[{'kill':'h1','at':'25us'}]");
    CHECK_EQUAL(results->verdict, VERDICT_ERROR);
    CHECK_EQUAL(entry()->tally.messages, 2 * 40 + 2 * 4);
    CHECK_EQUAL(entry()->failed_messages, 4);
}

static void calls_wait_for_receives(void)
{
    CHECK_EQUAL(simulate(DIRECT RPC("'count':50,'connection':{'max_recv_wr':1}"))->verdict,
                VERDICT_OK);
    CHECK_EQUAL(entry()->tally.messages, 50);
    CHECK_EQUAL(simulate(DIRECT RPC("'connection':{'max_recv_wr':0}"))->verdict, VERDICT_LIVELOCK);
}

int main(void)
{
    return RUN_TESTS(
        TEST(one_call_takes_the_sum_of_its_legs), TEST(clients_share_their_servers_link),
        TEST(an_rpc_holds_a_thread_but_a_drive_overlaps_its_commands),
        TEST(read_depth_holds_a_storage_write), TEST(an_open_loop_queues_as_theory_says),
        TEST(a_clients_rate_is_spread_over_the_servers), TEST(both_sizes_are_drawn),
        TEST(a_dead_server_fails_its_calls_and_no_others), TEST(calls_wait_for_receives));
}
