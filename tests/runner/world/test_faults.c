#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define IDEAL STAR ",'hca':'ideal'"
#define ONE_WRITE IDEAL PAIR("'size':4096,'count':1") ",'faults':[%s]"
#define STREAM IDEAL PAIR("'size':'64KiB','count':100") ",'faults':[%s]"

static void a_delay_adds_its_length(void)
{
    uint64_t plain_ps = simulate(ONE_WRITE, "")->end_ps;
    CHECK_EQUAL(simulate(ONE_WRITE, "{'delay':{'by':'3us'}}")->end_ps, plain_ps + 3 * PS_PER_US);
    CHECK_EQUAL(simulate(ONE_WRITE, "{'delay':{'by':'3us'}},{'delay':{'by':'2us'}},"
                                    "{'duplicate':{}}")
                    ->end_ps,
                plain_ps + 3 * PS_PER_US);
}

static void drop_beats_corrupt_which_beats_the_rest(void)
{
    /* A Write that gets through takes two hops, and so does its ACK. */
    static const struct {
        const char *faults;
        uint64_t first_hops;
    } cases[] = {{"{'corrupt':{}},{'drop':{}}", 1}, {"{'duplicate':{}},{'corrupt':{}}", 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct results *results = simulate(ONE_WRITE, cases[i].faults);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK_EQUAL(results->totals.dropped, 1);
        CHECK_EQUAL(results->totals.retransmitted, 1);
        CHECK_EQUAL(results->totals.hops, cases[i].first_hops + 4);
    }
}

/* The Write and its ACK both have PSN 0. */
static void filters_of_every_shape_see_each_packet_once(void)
{
    const struct results *results = simulate(
        ONE_WRITE, "{'delay':{'nth':2,'by':'1us'}},{'delay':{'psn':0,'nth':2,'by':'2us'}},"
                   "{'delay':{'from':'h1','psn':0,'by':'3us'}},{'delay':{'from':'h0','by':'4us'}},"
                   "{'drop':{'psn':0,'nth':3}},{'drop':{'from':'h0','nth':2}},{'drop':{'psn':1}}");
    CHECK_EQUAL(results->totals.dropped, 0);
    CHECK_EQUAL(findings_count(&results->findings, "fault_unused"), 3);
    uint64_t end_ps = results->end_ps;
    CHECK_EQUAL(end_ps, simulate(ONE_WRITE, "")->end_ps + (4 + 3) * PS_PER_US);
}

static void a_duplicate_is_delivered_once(void)
{
    const struct results *results = simulate(STREAM, "{'duplicate':{'probability':1}}");
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    CHECK_EQUAL(results->traffic[0]->tally.bytes, 100 * 65536);
    CHECK_EQUAL(results->totals.retransmitted, 0);
}

static void a_throttle_sets_the_rate_without_loss(void)
{
    const struct results *results = simulate(STREAM, "{'throttle':'h1','to':'10Gb/s'}");
    CHECK_NEAR(tally_gbps(&results->traffic[0]->tally), 10.0 * 4096 / 4122, 0.002);
    CHECK_EQUAL(results->totals.dropped, 0);
    CHECK_EQUAL(findings_count(&results->findings, "fault_unused"), 0);
}

static void a_kill_on_the_path_fails_the_traffic(void)
{
    CHECK_EQUAL(simulate(STREAM, "{'kill':'h2','at':'5us'}")->verdict, VERDICT_OK);
    CHECK_EQUAL(simulate(STREAM, "{'kill':'s0','at':'5us'}")->verdict, VERDICT_ERROR);
    const struct results *results = simulate(STREAM, "{'kill':'h1','at':'5us'}");
    CHECK_EQUAL(results->verdict, VERDICT_ERROR);
    CHECK(results->totals.dropped > 0);
}

int main(void)
{
    return RUN_TESTS(
        TEST(a_delay_adds_its_length), TEST(drop_beats_corrupt_which_beats_the_rest),
        TEST(filters_of_every_shape_see_each_packet_once), TEST(a_duplicate_is_delivered_once),
        TEST(a_throttle_sets_the_rate_without_loss), TEST(a_kill_on_the_path_fails_the_traffic));
}
