#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define PAYLOAD_GBPS (100.0 * 4096 / 4122)

/* Three hosts send to h5, and h0 to h4. All cross a trunk that has room for both receivers. */
#define BYSTANDER                                                                                  \
    "'fabric':{'congestion_control':%s,'link':{'efficiency':1,'speed':'%s'},'topology':{'kind':'"  \
    "custom',"                                                                                     \
    "'hosts':['h0','h1','h2','h3','h4','h5'],'switches':['w','e'],'links':["                       \
    "{'between':['h0','w']},{'between':['h1','w']},{'between':['h2','w']},{'between':['h3','w']}," \
    "{'between':['h4','e']},{'between':['h5','e']},{'between':['w','e'],'speed':'4xNDR'}]}},"      \
    "'hca':'ideal','traffic':{"                                                                    \
    "'hot':{'pattern':'incast','to':'h5','hosts':'h[1-3]','size':'64KiB','duration':'3ms'},"       \
    "'cold':{'pattern':'pairs','pairs':[['h0','h4']],'size':'64KiB','duration':'3ms'}}"

static double gbps_of(const struct results *results, size_t entry)
{
    return tally_gbps(&results->traffic[entry]->tally);
}

/* C1 */
static void marking_frees_the_bystander(void)
{
    CHECK_NEAR(gbps_of(simulate(BYSTANDER, "false", "4xEDR"), 1), PAYLOAD_GBPS / 3, 0.1);
    CHECK_NEAR(gbps_of(simulate(BYSTANDER, "{'threshold':0}", "4xEDR"), 1), PAYLOAD_GBPS / 3, 0.1);
    CHECK_NEAR(gbps_of(simulate(BYSTANDER, "{'packet_size':66}", "4xEDR"), 1), PAYLOAD_GBPS / 3,
               0.1);
    const struct results *results = simulate(BYSTANDER, "true", "4xEDR");
    CHECK_BETWEEN(gbps_of(results, 0), 0.8 * PAYLOAD_GBPS, PAYLOAD_GBPS);
    CHECK_BETWEEN(gbps_of(results, 1), 0.9 * PAYLOAD_GBPS, PAYLOAD_GBPS);
    CHECK_EQUAL(results->totals.dropped, 0);
}

static void the_default_timer_suits_slow_links(void)
{
    double payload_gbps = PAYLOAD_GBPS * 0.32;
    CHECK_BETWEEN(gbps_of(simulate(BYSTANDER, "true", "4xQDR"), 1), 0.8 * payload_gbps,
                  payload_gbps);
    CHECK_EQUAL(simulate(BYSTANDER, "true", "4xSDR")->scenario->congestion.ccti_timer,
                12 * 100 / 8);
}

/* C2. Entry 32 is 32 x 32 / 32 eighths, so a gap of four packets follows each packet. */
static void the_index_sets_the_gap(void)
{
    const struct results *results =
        simulate(BYSTANDER, "{'ccti_increase':32,'ccti_limit':32,'ccti_min':32}", "4xEDR");
    CHECK_NEAR(gbps_of(results, 0), 3 * PAYLOAD_GBPS / 5, 0.02);
}

static void a_lone_flow_is_never_slowed(void)
{
    const struct results *results =
        simulate("'fabric':{'congestion_control':true,'link':{'efficiency':1},'topology':{"
                 "'kind':'star','hosts':2}},'hca':'ideal'" PAIR("'size':'8MiB','count':1"));
    CHECK_NEAR(gbps_of(results, 0), PAYLOAD_GBPS, 0.002);
}

/* Two flows leave one leaf, and the tables send both over the same one of its two spines. */
#define COLLISION                                                                                  \
    "'seed':%u,'fabric':{'adaptive_routing':%s,'link':{'efficiency':1},'topology':{"               \
    "'kind':'fat_tree','radix':4}},'hca':'ideal'" TRAFFIC(                                         \
        "'pattern':'pairs','pairs':[['h0','h2'],['h1','h4']],'size':'256KiB','count':8,%s") "%s"

static void adaptive_routing_spreads_flows_that_take_any_order(void)
{
    CHECK_NEAR(gbps_of(simulate(COLLISION, 1, "false", "'op':'write'", ""), 0), PAYLOAD_GBPS, 0.02);
    const struct results *results = simulate(COLLISION, 1, "true", "'op':'write'", "");
    CHECK_NEAR(gbps_of(results, 0), 2 * PAYLOAD_GBPS, 0.03);
    CHECK_EQUAL(results->totals.retransmitted, 0);
    results = simulate(COLLISION, 1, "true", "'connection':{'out_of_order_placement':false}", "");
    CHECK_NEAR(gbps_of(results, 0), PAYLOAD_GBPS, 0.02);
}

static void every_operation_survives_any_order_and_loss(void)
{
    static const char *const operations[] = {"'op':'write'", "'op':'read'", "'op':'send'"};
    for (uint32_t seed = 1; seed <= test_seed_count(12); seed++) {
        const char *operation = operations[seed % COUNT_OF(operations)];
        const struct results *results =
            simulate(COLLISION, seed, "true", operation,
                     ",'faults':[{'delay':{'by':'2us','probability':0.2}}]");
        CHECK_EQUAL(results->traffic[0]->tally.bytes, 2 * 8 * 262144);
        CHECK_EQUAL(results->totals.retransmitted, 0);

        results = simulate(COLLISION, seed, "{'reorder_window':16}", operation,
                           ",'faults':[{'drop':{'probability':0.01}},"
                           "{'delay':{'by':'2us','probability':0.2}},"
                           "{'duplicate':{'probability':0.05}}]");
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK_EQUAL(results->traffic[0]->tally.bytes, 2 * 8 * 262144);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(marking_frees_the_bystander), TEST(the_default_timer_suits_slow_links),
                     TEST(the_index_sets_the_gap), TEST(a_lone_flow_is_never_slowed),
                     TEST(adaptive_routing_spreads_flows_that_take_any_order),
                     TEST(every_operation_survives_any_order_and_loss));
}
