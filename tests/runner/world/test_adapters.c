/* Each mechanism of docs/adapters.md alone, on an otherwise ideal adapter, against arithmetic. */
#include "runner/scenario/scenario.h"
#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define HCA(keys) ",'hca':{" keys "}"
#define AT(host, keys) ",'hosts':{'" host "':{'hca':{" keys "}}}"
#define BULK "'size':'1MiB','count':8"
#define POST(op, keys) "{'post':'" op "','qp':'c','local':'a','remote':'b'," keys "}"
#define POLL "{'poll':'c'}"

/* A Write of 64 bytes is 106 on the wire, and its ACK 30. */
enum {
    ROUND_TRIP_PS = (106 + 30) * 80 + 2 * 10000
};

static double gbps_of(const struct results *results)
{
    return tally_gbps(&results->traffic[0]->tally);
}

static double millions_a_second(const struct results *results)
{
    return (double)results->traffic[0]->tally.messages * 1e6 / (double)results->end_ps;
}

static const struct results *run_steps(const char *hca, const char *steps)
{
    return simulate(DIRECT ",'hca':{%s},'memory':{'a':{'host':'h0','size':'16KiB'},"
                           "'b':{'host':'h1','size':'16KiB'}},"
                           "'connections':{'c':{'between':['h0','h1']}},"
                           "'programs':{'p':{'host':'h0','steps':[%s]}}",
                    hca, steps);
}

static void each_cost_and_delay_is_paid_once(void)
{
    static const char *const keys[] = {"'doorbell_cost':'1us'",    "'post_cost':'1us'",
                                       "'poll_cost':'1us'",        "'doorbell_latency':'1us'",
                                       "'dma_read_latency':'1us'", "'completion_latency':'1us'",
                                       "'receive_latency':'500ns'" /* the Write and its ACK */};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        CHECK_EQUAL(run_steps(keys[i], POST("write", "'length':64") "," POLL)->end_ps,
                    ROUND_TRIP_PS + PS_PER_US);
}

static void inline_data_trades_a_fetch_for_a_copy(void)
{
    CHECK_EQUAL(run_steps("'dma_read_latency':'1us','inline_cost':'30ns'",
                          POST("write", "'length':64,'inline':true") "," POLL)
                    ->end_ps,
                ROUND_TRIP_PS + 30 * PS_PER_NS);
}

static void remote_memory_delays_doorbell_fetch_and_completion(void)
{
    static const char steps[] = POST("write", "'length':64") "," POLL;
    CHECK_EQUAL(run_steps("'numa_latency':'1us'", steps)->end_ps, ROUND_TRIP_PS);
    CHECK_EQUAL(run_steps("'numa_latency':'1us','numa':'remote'", steps)->end_ps,
                ROUND_TRIP_PS + 3 * PS_PER_US);
    CHECK_NEAR(
        gbps_of(simulate(DIRECT PAIR(BULK) AT("h1", "'numa':'remote','numa_rate':'40Gb/s'"))), 40,
        0.01);
}

static void registering_costs_by_the_page(void)
{
    CHECK_EQUAL(run_steps("'register_cost':'10us','register_page_cost':'1us'",
                          "{'deregister':'a'},{'register':'a'}")
                    ->end_ps,
                14 * PS_PER_US);
}

static void a_host_creates_its_qps_one_after_another(void)
{
    static const char format[] =
        STAR PAIR("'size':8,'qps':5,'connection':{'setup':'cm'}") HCA("'create_qp_cost':'%s'");
    /* The first four set-ups take microseconds, and hide behind the next creation. */
    CHECK_EQUAL(simulate(format, "2ms")->end_ps - simulate(format, "1ms")->end_ps, 5 * PS_PER_MS);
}

static void processor_use_is_the_share_of_all_cores(void)
{
    const struct results *results =
        run_steps("'post_cost':'3us'", POST("write", "'length':64") ",{'sleep':'1us'}");
    CHECK_NEAR(results->software->hosts[0].cpu_busy, 0.75 / 8, 1e-9);
    CHECK(results->software->hosts[1].cpu_busy == 0);
}

static void the_bus_carries_its_rate_less_headers(void)
{
    const double gen3_x8_gbps = 8 * 8 * 128 / 130.0;
    CHECK_NEAR(gbps_of(simulate(DIRECT PAIR(BULK) AT("h0", "'pcie_generation':3,'pcie_width':8"))),
               gen3_x8_gbps * 128 / 150, 0.005);
    CHECK_NEAR(gbps_of(simulate(DIRECT PAIR(BULK) AT("h1", "'pcie_generation':3,'pcie_width':8"))),
               gen3_x8_gbps * 256 / 282, 0.005);
    CHECK_NEAR(gbps_of(simulate(DIRECT PAIR(BULK) AT(
                   "h1", "'pcie_generation':4,'pcie_width':4,'pcie_payload':512"))),
               gen3_x8_gbps * 512 / 538, 0.005);
}

static void relaxed_ordering_lifts_the_limit_on_ordered_writes(void)
{
    static const char format[] =
        DIRECT PAIR(BULK ",'relaxed_ordering':%s") HCA("'ordered_write_time':'40ns'");
    CHECK_NEAR(gbps_of(simulate(format, "false")), 256 * 8 / 40.0, 0.005);
    CHECK_NEAR(gbps_of(simulate(format, "true")), 100.0 * 4096 / 4122, 0.005);
}

static void message_rate_binds_sender_and_receiver(void)
{
    static const char format[] =
        DIRECT PAIR("'size':8,'count':2000,'depth':64") AT("%s", "'message_rate':10000000");
    CHECK_NEAR(millions_a_second(simulate(format, "h0")), 10, 0.005);
    CHECK_NEAR(millions_a_second(simulate(format, "h1")), 10, 0.005);
}

static void atomics_at_one_address_take_turns(void)
{
    static const char hca[] = "'atomic_rate':10000000,'atomic_address_rate':1000000";
    static const char one[] =
        "{'repeat':100,'do':[" POST("fetch_add", "'add':1") "]},{'poll':'c','count':100}";
    static const char many[] = "{'repeat':100,'as':'i','do':[{'post':'fetch_add','qp':'c','add':1,"
                               "'local':'a','remote':'b + 64 * i'}]},{'poll':'c','count':100}";
    CHECK_NEAR(run_steps(hca, one)->end_ps, 99 * PS_PER_US, 0.005);
    CHECK_NEAR(run_steps(hca, many)->end_ps, 10 * PS_PER_US, 0.01);
}

static void more_qps_than_the_cache_holds_cost_misses(void)
{
    static const char format[] = DIRECT PAIR("'size':8,'count':8000,'depth':4,'qps':%u")
        AT("h1", "'message_rate':10000000,'qp_cache':16,'qp_miss_time':'100ns'");
    CHECK_NEAR(millions_a_second(simulate(format, 16U)), 10, 0.005);
    /* QPs that take turns are nearly all put out before their next, and a miss doubles the time. */
    CHECK_NEAR(millions_a_second(simulate(format, 400U)), 5, 0.02);
}

static void traffic_cannot_have_more_qps_than_its_adapter(void)
{
    struct error error = {0};
    struct scenario *scenario =
        parse_on_ideal("{\"fabric\": {\"topology\": {\"kind\": \"star\", \"hosts\": 3}},"
                       "\"hca\": {\"max_qp\": 5}, \"traffic\": {\"t\":"
                       "{\"pattern\": \"incast\", \"to\": \"h2\", \"qps\": 3}}}",
                       &error);
    REQUIRE(scenario);
    CHECK(!world_create(scenario, &error));
    CHECK_CONTAINS(error.message, "needs 6 QPs at h2, whose adapter has 5");
    scenario_free(scenario);
}

int main(void)
{
    return RUN_TESTS(
        TEST(each_cost_and_delay_is_paid_once), TEST(inline_data_trades_a_fetch_for_a_copy),
        TEST(remote_memory_delays_doorbell_fetch_and_completion),
        TEST(registering_costs_by_the_page), TEST(a_host_creates_its_qps_one_after_another),
        TEST(processor_use_is_the_share_of_all_cores), TEST(the_bus_carries_its_rate_less_headers),
        TEST(relaxed_ordering_lifts_the_limit_on_ordered_writes),
        TEST(message_rate_binds_sender_and_receiver), TEST(atomics_at_one_address_take_turns),
        TEST(more_qps_than_the_cache_holds_cost_misses),
        TEST(traffic_cannot_have_more_qps_than_its_adapter));
}
