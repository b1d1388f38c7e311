#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define PERFTEST(keys) TRAFFIC("'pattern':'perftest','pairs':[['h0','h1']]," keys)
#define SLOW_HCA                                                                                   \
    ",'hca':{'profile':'ideal','doorbell_cost':'100ns','post_cost':'20ns','poll_cost':'30ns',"     \
    "'doorbell_latency':'400ns','dma_read_latency':'700ns','dma_write_latency':'200ns'}"

/* From a call that posts until a packet of so many bytes has arrived. */
#define OUT_PS(bytes) (120000 + 400000 + (bytes)*80 + 10000)

enum {
    FETCH_PS = 700000,
    STORE_PS = 200000,
    POLL_PS = 30000,
    REPOST_PS = 20000,
    ANSWER_PS = 38 * 80 + 10000, /* 8 bytes of a Read or an atomic */
};

static uint64_t typical_ps(const struct results *results)
{
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    return histogram_percentile(&results->traffic[0]->latency_ps, 0.5);
}

static void latency_is_the_sum_of_its_stages(void)
{
    static const struct {
        const char *keys;
        uint64_t ps;
    } cases[] = {
        {"'ib_write_lat'", OUT_PS(50) + STORE_PS},
        {"'ib_write_lat','inline':0", OUT_PS(50) + FETCH_PS + STORE_PS},
        {"'ib_send_lat'", OUT_PS(34) + STORE_PS + POLL_PS + REPOST_PS},
        {"'ib_send_lat','depth':8", OUT_PS(34) + STORE_PS + POLL_PS + REPOST_PS},
        {"'ib_send_lat','connection':{'type':'ud'}", OUT_PS(42) + STORE_PS + POLL_PS + REPOST_PS},
        {"'ib_read_lat'", OUT_PS(42) + FETCH_PS + ANSWER_PS + STORE_PS + POLL_PS},
        {"'ib_atomic_lat'", OUT_PS(54) + FETCH_PS + ANSWER_PS + STORE_PS + POLL_PS},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct results *results =
            simulate(DIRECT PERFTEST("'size':8,'test':%s") SLOW_HCA, cases[i].keys);
        CHECK_EQUAL(typical_ps(results), cases[i].ps);
        CHECK_EQUAL(results->traffic[0]->tally.messages, 1000);
    }
}

static void writes_are_inline_up_to_220_bytes(void)
{
    CHECK_EQUAL(typical_ps(simulate(DIRECT PERFTEST("'test':'ib_write_lat','size':220") SLOW_HCA)),
                OUT_PS(42 + 220) + STORE_PS);
    CHECK_EQUAL(typical_ps(simulate(DIRECT PERFTEST("'test':'ib_write_lat','size':221") SLOW_HCA)),
                OUT_PS(42 + 224) + FETCH_PS + STORE_PS);
}

static void the_typical_latency_leaves_out_the_two_largest(void)
{
#define DELAY(psn, by) "{'delay':{'opcode':'RDMA_READ_REQUEST','psn':" #psn ",'by':'" by "'}}"
    const struct results *results =
        simulate(DIRECT PERFTEST("'test':'ib_read_lat','size':8,'count':4") ",'faults':[%s,%s,%s]",
                 DELAY(0, "1us"), DELAY(1, "5us"), DELAY(2, "9us"));
    CHECK_EQUAL(typical_ps(results), 42 * 80 + 10000 + ANSWER_PS + PS_PER_US / 2);
}

static void bandwidth_counts_filling_and_draining(void)
{
    const struct traffic_results *t =
        simulate(DIRECT PERFTEST("'test':'ib_write_bw','size':4096") SLOW_HCA)->traffic[0];
    double ps = OUT_PS(5000 * 4138.0) + FETCH_PS + 30 * 80 + 10000 + STORE_PS + POLL_PS;
    CHECK_EQUAL(t->tally.messages, 5000);
    CHECK_NEAR(t->gbps, 5000 * 4096 * 8000.0 / ps, 1e-6);
}

static void small_messages_go_at_the_pace_of_one_thread(void)
{
    static const char *const tests[] = {"write", "read", "send", "atomic"};
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        const struct traffic_results *t =
            simulate(DIRECT PERFTEST("'test':'ib_%s_bw','size':8,'count':2000,'qps':3") SLOW_HCA,
                     tests[i])
                ->traffic[0];
        CHECK_EQUAL(t->tally.messages, 6000);
        CHECK_NEAR(t->gbps, 64 / (120 + 30.0 / 100), 0.005);
    }
}

static void each_pair_is_a_process(void)
{
    const struct results *results = simulate(DIRECT TRAFFIC(
        "'pattern':'perftest','pairs':[['h0','h1'],['h0','h1']],'test':'ib_write_bw','size':8")
                                                 SLOW_HCA);
    CHECK_NEAR(results->traffic[0]->gbps, 2 * 64 / 120.3, 0.005);
}

static void atomics_step_through_a_page(void)
{
#define LOCKED ",'hca':{'atomic_address_rate':1000000}"
    CHECK_NEAR(simulate(DIRECT PAIR("'op':'fetch_add','count':1000") LOCKED)->traffic[0]->gbps,
               0.064, 0.005);
    CHECK_NEAR(
        simulate(DIRECT PERFTEST("'test':'ib_atomic_bw','count':64000") LOCKED)->traffic[0]->gbps,
        64 * 0.064, 0.005);
}

static void a_message_on_its_way_is_no_stall(void)
{
    static const char *const keys[] = {"'ib_write_lat'",
                                       "'ib_write_lat','connection':{'type':'uc'}",
                                       "'ib_send_lat','connection':{'type':'ud'}"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        CHECK_NEAR((double)typical_ps(simulate(
                       DIRECT PERFTEST("'count':5,'test':%s") ",'hca':{'receive_latency':'50us','"
                                                              "dma_write_latency':'950us'}",
                       keys[i])),
                   1e9, 1e-4);
}

static void a_ping_pong_ends_with_its_duration_or_its_peer(void)
{
    const struct results *results =
        simulate(DIRECT PERFTEST("'test':'ib_write_lat','size':8,'duration':'100us'") SLOW_HCA);
    CHECK_EQUAL(results->traffic[0]->tally.messages,
                divide_up(100 * PS_PER_US, UINT64_C(2) * (OUT_PS(50) + STORE_PS)));
    for (uint32_t ns = 5000; ns < 6500; ns += 100)
        CHECK(simulate(DIRECT PERFTEST("'test':'ib_send_lat'") SLOW_HCA
                       ",'faults':[{'kill':'h1','at':'%uns'}]",
                       ns)
                  ->verdict == VERDICT_ERROR);
}

static void a_ping_pong_that_loses_a_message_says_who_waits(void)
{
    static const char *const keys[] = {"'ib_write_lat','connection':{'type':'uc'}",
                                       "'ib_send_lat','connection':{'type':'ud'}"};
    for (uint32_t i = 0; i < 2 * COUNT_OF(keys); i++) {
        const struct results *results =
            simulate(DIRECT PERFTEST("'test':%s") ",'faults':[{'drop':{'from':'h%u','nth':3}}]",
                     keys[i / 2], i % 2);
        CHECK_EQUAL(results->verdict, VERDICT_DEADLOCK);
        REQUIRE(results->stall.waiter_count == 1);
        CHECK_CONTAINS(results->stall.waiters->who, i % 2 ? "at h0" : "at h1");
        CHECK_CONTAINS(results->stall.waiters->waits_for, "lost");
    }
}

int main(void)
{
    return RUN_TESTS(
        TEST(latency_is_the_sum_of_its_stages), TEST(writes_are_inline_up_to_220_bytes),
        TEST(the_typical_latency_leaves_out_the_two_largest),
        TEST(bandwidth_counts_filling_and_draining),
        TEST(small_messages_go_at_the_pace_of_one_thread), TEST(each_pair_is_a_process),
        TEST(atomics_step_through_a_page), TEST(a_message_on_its_way_is_no_stall),
        TEST(a_ping_pong_ends_with_its_duration_or_its_peer),
        TEST(a_ping_pong_that_loses_a_message_says_who_waits));
}
