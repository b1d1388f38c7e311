#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

/* Two hosts keep the link to a third full, on SL 0 and SL 1. A full packet is 65 blocks. */
#define SENDER(name, host, sl)                                                                     \
    "'" name "':{'pattern':'pairs','pairs':[['" host "','h0']],'size':'16KiB','depth':4,"          \
    "'duration':'2ms','connection':{'sl':" sl "}}"
#define QOS "'fabric':{'link':{'efficiency':1},'topology':{'kind':'star','hosts':3},'qos':{%s}}"
#define CONTEST                                                                                    \
    QOS ",'hca':'ideal','traffic':{" SENDER("a", "h1", "0") "," SENDER("b", "h2", "1") "}"

static double ratio_of_bytes(const char *qos)
{
    const struct results *results = simulate(CONTEST, qos);
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    return (double)results->traffic[1]->tally.bytes / (double)results->traffic[0]->tally.bytes;
}

/* L8 */
static void weights_share_a_link_in_whole_packets(void)
{
    CHECK_NEAR(ratio_of_bytes("'vlarb_high':[],'vlarb_low':[[0,65],[1,195]]"), 3, 0.02);
    CHECK_NEAR(ratio_of_bytes("'vlarb_high':[],'vlarb_low':[[0,1],[1,65]]"), 1, 0.02);
    CHECK_NEAR(ratio_of_bytes("'vlarb_high':[],'vlarb_low':[[0,1],[1,66]]"), 2, 0.02);
}

/* L8 */
static void the_high_limit_sets_how_often_low_has_a_turn(void)
{
#define B_IS_HIGH "'vlarb_high':[[1,255]],'vlarb_low':[[0,1]],'high_limit':"
    CHECK_NEAR(ratio_of_bytes(B_IS_HIGH "0"), 1, 0.02);
    CHECK_NEAR(ratio_of_bytes(B_IS_HIGH "4"), 4, 0.02);
    /* 2 ms hold 1,516 messages, and the low lane gets only the few that are left at the end. */
    CHECK(ratio_of_bytes(B_IS_HIGH "255") > 100);
}

/* L7 */
static void two_sls_on_one_vl_share_it_equally(void)
{
    CHECK_NEAR(ratio_of_bytes("'sl2vl':[1,1],'vlarb_high':[],'vlarb_low':[[0,65],[1,195]]"), 1,
               0.02);
}

#define ONE_WRITE QOS ",'hca':'ideal'" PAIR("'size':64,'count':1,'connection':{'sl':1}")

/* L7 */
static void data_mapped_to_vl_15_is_discarded(void)
{
    const struct results *results = simulate(ONE_WRITE, "'sl2vl':[0,15]");
    CHECK_EQUAL(results->verdict, VERDICT_ERROR);
    CHECK_EQUAL(results->totals.dropped, 1 + 7); /* the packet and its retries */
    CHECK_EQUAL(results->totals.hops, 0);
}

static void a_vl_without_weight_stalls_and_is_named(void)
{
    const struct results *results =
        simulate(ONE_WRITE, "'vlarb_high':[],'vlarb_low':[[0,1],[1,0]]");
    CHECK_EQUAL(results->verdict, VERDICT_DEADLOCK);
    CHECK_EQUAL(findings_count(&results->findings, "lane_never_served"), 1);
}

/* Each host sends three switches on, so all seven cables of one direction wait for each other. */
#define RING                                                                                       \
    "'fabric':{'routing':'minhop','switch':{'hoq_life':%s},'topology':{'kind':'ring',"             \
    "'switches':7}},'hca':'ideal'" TRAFFIC(                                                        \
        "'pattern':'shift','by':3,'size':'1MiB','connection':{'type':'uc'}")

/* L9 */
static void only_the_lifetime_breaks_a_credit_loop(void)
{
    const struct results *results = simulate(RING, "'infinite'");
    CHECK_EQUAL(results->verdict, VERDICT_DEADLOCK);
    CHECK_EQUAL(findings_count(&results->findings, "credit_loop"), 1);
    CHECK_EQUAL(results->stall.cycle_length, 7);
    CHECK_EQUAL(results->totals.dropped, 0);

    results = simulate(RING, "6");
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    CHECK(results->end_ps > UINT64_C(4096000) << 6);
    CHECK(results->totals.dropped > 0);
    CHECK(findings_count(&results->findings, "packets_expired") > 0);
}

/* L10. One in 1 - (1 - 10^-6)^(8 x 4130) = 3.25% of 20,480 packets, give or take 4% of that. */
static void bit_errors_lose_their_share_of_packets(void)
{
    const struct results *results = simulate(
        "'fabric':{'link':{'bit_error_rate':1e-6},'topology':{'kind':'direct'}},'hca':'ideal'" PAIR(
            "'op':'send','size':4096,'count':20480,'connection':{'type':'ud'}"));
    CHECK_NEAR((double)results->totals.dropped, 0.0325 * 20480, 0.15);
}

int main(void)
{
    return RUN_TESTS(
        TEST(weights_share_a_link_in_whole_packets),
        TEST(the_high_limit_sets_how_often_low_has_a_turn),
        TEST(two_sls_on_one_vl_share_it_equally), TEST(data_mapped_to_vl_15_is_discarded),
        TEST(a_vl_without_weight_stalls_and_is_named), TEST(only_the_lifetime_breaks_a_credit_loop),
        TEST(bit_errors_lose_their_share_of_packets));
}
