/* What generated traffic pays on its hosts' processors. */
#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define HCA(keys)                                                                                  \
    ",'hca':{'profile':'ideal','doorbell_cost':'100ns','post_cost':'20ns','poll_cost':'30ns'" keys \
    "}"

/* An 8-byte Write is 50 bytes on the wire, and its ACK 30. */
enum {
    TRIP_PS = (50 + 30) * 80 + 2 * 10000,
    POST_PS = 120000,
    POLL_PS = 30000,
};

static double share_waited(const struct results *results, enum wait_reason reason)
{
    return (double)results->traffic[0]->flows[0]->waits.ps[reason] / (double)results->end_ps;
}

static void a_lone_message_pays_for_its_post_and_its_poll(void)
{
    const struct results *results = simulate(DIRECT PAIR("'size':8,'count':7,'depth':1") HCA(""));
    uint64_t each_ps = POST_PS + TRIP_PS + POLL_PS;
    CHECK_EQUAL(results->end_ps, 7 * each_ps);
    CHECK_EQUAL(results->traffic[0]->latency_ps.min, each_ps);
    CHECK_EQUAL(results->traffic[0]->latency_ps.max, each_ps);
    CHECK_NEAR(results->software->hosts[0].cpu_busy, (POST_PS + POLL_PS) / 8.0 / (double)each_ps,
               1e-9);
    CHECK_NEAR(results->cpu_spinning[0], TRIP_PS / 8.0 / (double)each_ps, 1e-9);
    CHECK(results->software->hosts[1].cpu_busy == 0 && results->cpu_spinning[1] == 0);
}

static void a_thread_sets_the_message_rate(void)
{
    static const struct {
        const char *keys;
        uint32_t cores;
        double each_ns;
    } cases[] = {
        {"'cq_mod':1", 8, 100 + 20 + 30},
        {"'cq_mod':10", 8, 100 + 20 + 3},
        {"'post_list':10", 8, 10 + 20 + 30},
        {"'post_list':10,'cq_mod':10", 8, 10 + 20 + 3},
        {"'inline':8", 8, 150 + 8},
        {"'inline':7", 8, 150},
        {"'threads':2", 8, 150},
        {"'qps':4", 8, 150},
        {"'qps':4,'threads':2", 8, 75},
        {"'qps':4,'threads':4", 2, 75},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct results *results =
            simulate(DIRECT PAIR("'size':8,'count':4000,'depth':64,%s")
                         HCA(",'inline_cost':'64ns'") ",'hosts':{'h0':{'cores':%u}}",
                     cases[i].keys, cases[i].cores);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK_NEAR((double)results->end_ps / 4e6, cases[i].each_ns, 0.002);
        CHECK(share_waited(results, WAIT_CPU) > 0.8);
    }
}

static void a_long_round_trip_is_not_blamed_on_the_thread(void)
{
    for (uint32_t depth = 1; depth <= 4; depth *= 2) {
        const struct results *results = simulate(
            DIRECT PAIR("'size':8,'count':100,'depth':%u") HCA(",'receive_latency':'5us'"), depth);
        CHECK(share_waited(results, WAIT_WINDOW) > 0.9);
    }
}

static void inline_data_is_not_fetched_but_a_chain_is(void)
{
#define FETCHING(keys) DIRECT PAIR("'size':8," keys) ",'hca':{'dma_read_latency':'1us'}"
    CHECK_EQUAL(simulate(FETCHING("'inline':0"))->end_ps, PS_PER_US + TRIP_PS);
    CHECK_EQUAL(simulate(FETCHING("'inline':8"))->end_ps, TRIP_PS);
    CHECK_EQUAL(simulate(FETCHING("'inline':8,'count':2,'post_list':2"))->end_ps,
                PS_PER_US + 50 * 80 + TRIP_PS);
}

static void events_add_a_wake_up_and_save_the_spinning(void)
{
    const struct results *results =
        simulate(DIRECT PAIR("'size':8,'count':3,'depth':1,'events':true")
                     HCA(",'event_cost':'1us','event_latency':'2us'"));
    CHECK_EQUAL(results->end_ps, 3 * (POST_PS + TRIP_PS + 3 * PS_PER_US + POLL_PS));
    CHECK(results->cpu_spinning[0] == 0);
}

static void every_mix_of_chains_and_signals_finishes(void)
{
    for (uint32_t mix = 0; mix < 2 * 5 * 5; mix++) {
        const struct results *results = simulate(
            DIRECT PAIR("'size':8,'count':23,'qps':2,'depth':5,'post_list':%u,'cq_mod':%u") "%s",
            1 + mix % 5, 1 + mix / 5 % 5, mix / 25 ? HCA("") : "");
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK_EQUAL(results->traffic[0]->tally.messages, 23);
    }
}

static void a_slow_receiver_holds_its_sender(void)
{
    const struct results *results =
        simulate(DIRECT PAIR("'op':'send','size':8,'count':1000,'connection':{'max_recv_"
                             "wr':20}") ",'hosts':{'h1':{'hca':{'poll_cost':'700ns','"
                                        "post_cost':'300ns',"
                                        "'advertise_credits_every':1}}}");
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    CHECK(results->end_ps >= (1000 - 20) * PS_PER_US);
    CHECK(share_waited(results, WAIT_RECEIVER) > 0.9);
}

static void a_busy_thread_is_no_stall(void)
{
    CHECK_EQUAL(simulate(DIRECT PAIR("'size':8,'count':3") ",'hca':{'post_cost':'1ms'}")->end_ps,
                3000 * PS_PER_US + TRIP_PS);
}

static void a_failure_is_seen_though_it_was_not_signalled(void)
{
    const struct results *results = simulate(DIRECT PAIR("'size':8,'count':1000,'cq_mod':16")
                                                 HCA("") ",'faults':[{'kill':'h1','at':'5us'}]");
    CHECK_EQUAL(results->verdict, VERDICT_ERROR);
    CHECK_BETWEEN(results->traffic[0]->failed_messages, 1, 16);
    CHECK_BETWEEN(results->traffic[0]->tally.messages, 5000.0 / 150, 5000.0 / 120);
}

static void ordered_writes_are_slower(void)
{
#define ORDERED(is_relaxed)                                                                        \
    DIRECT PAIR(                                                                                   \
        "'size':'1MiB','count':8,'relaxed_ordering':" is_relaxed) ",'hca':{'ordered_write_time':'" \
                                                                  "64ns','pcie_payload':256}"
    CHECK_NEAR(simulate(ORDERED("true"))->traffic[0]->gbps, 100.0 * 4096 / 4122, 0.005);
    CHECK_NEAR(simulate(ORDERED("false"))->traffic[0]->gbps, 256 * 8 / 64.0, 0.005);
}

int main(void)
{
    return RUN_TESTS(
        TEST(a_lone_message_pays_for_its_post_and_its_poll), TEST(a_thread_sets_the_message_rate),
        TEST(a_long_round_trip_is_not_blamed_on_the_thread),
        TEST(inline_data_is_not_fetched_but_a_chain_is),
        TEST(events_add_a_wake_up_and_save_the_spinning),
        TEST(every_mix_of_chains_and_signals_finishes), TEST(a_slow_receiver_holds_its_sender),
        TEST(a_busy_thread_is_no_stall), TEST(a_failure_is_seen_though_it_was_not_signalled),
        TEST(ordered_writes_are_slower));
}
