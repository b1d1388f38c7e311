/* Open loops, sizes that vary, and what either asks of the fabric. */
#include <math.h>

#include "runner/host/demand.h"
#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

static void a_requester_shares_its_rate_among_its_flows(void)
{
    static const char *const rates[] = {"'rate':1250000", "'rate':'10Gb/s'", "'load':0.1042"};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        const struct traffic_results *t =
            simulate(STAR TRAFFIC("'pattern':'pairs','pairs':[['h0','h1'],['h0','h2'],['h3','h1']],"
                                  "'size':1000,'duration':'16ms',%s"),
                     rates[i])
                ->traffic[0];
        CHECK_NEAR(tally_gbps(&t->flows[0]->tally), 5, 0.04);
        CHECK_NEAR(tally_gbps(&t->flows[1]->tally), 5, 0.04);
        CHECK_NEAR(tally_gbps(&t->flows[2]->tally), 10, 0.03);
        CHECK(t->flows[0]->tally.messages != t->flows[1]->tally.messages);
    }
}

/* At half load, the mean wait of an M/D/1 queue is half a service time. */
static void arrivals_queue_for_the_thread(void)
{
    const struct results *results = simulate(
        DIRECT PAIR("'size':8,'rate':500000,'count':40000") ",'hca':{'doorbell_cost':'1us'}");
    const struct histogram *latency_ps = &results->traffic[0]->latency_ps;
    CHECK_EQUAL(latency_ps->count, 40000);
    CHECK_NEAR(results->software->hosts[0].cpu_busy, 0.5 / 8, 0.02);
    /* Half of the messages leave another behind, whose post the completion then waits for. */
    CHECK_NEAR(latency_ps->sum / 40000, 1e6 + 0.5e6 + (1e6 + 26400) / 2, 0.03);
}

static void an_overloaded_thread_is_the_limit(void)
{
    const struct results *results = simulate(
        DIRECT PAIR("'size':8,'rate':2000000,'count':1000") ",'hca':{'doorbell_cost':'1us'}");
    CHECK_NEAR((double)results->end_ps, 1e9, 0.01);
    CHECK_NEAR((double)results->traffic[0]->flows[0]->waits.ps[WAIT_CPU], 1e9, 0.01);
    CHECK_NEAR((double)results->traffic[0]->latency_ps.max, 0.5e9, 0.1);
}

/* Alone on the wire, a Write of one packet takes 80 ps a byte more than an empty one. */
static double bytes_at(const struct traffic_results *t, double share)
{
    return ((double)histogram_percentile(&t->latency_ps, share) - (42 + 30) * 80 - 20000) / 80;
}

static void sizes_follow_their_distribution(void)
{
    const struct {
        const char *keys;
        double mean, median, ninth_decile;
    } cases[] = {
        {"'uniform','min':1000,'max':3000", 2000, 2000, 2800},
        {"'exponential','mean':1000,'max':2000", 1000 * (1 - exp(-2)), 1000 * log(2), 2000},
        {"'lognormal','median':800,'sigma':0.5", 800 * exp(0.125), 800, 800 * exp(0.5 * 1.2816)},
        {"'weighted','points':[[3000,1],[8,0],[1000,3]]", 1500, 1000, 3000},
        {"'cdf','points':[[400,20],[1000,80],[4000,100]]", 80 + 420 + 500, 700, 2500},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct results *results = simulate(
            DIRECT PAIR("'count':20000,'depth':1,'size':{'distribution':%s}"), cases[i].keys);
        const struct traffic_results *t = results->traffic[0];
        CHECK_NEAR(results->scenario->traffic->sizes->mean_bytes, cases[i].mean, 1e-6);
        CHECK_NEAR((double)t->tally.bytes / 20000, cases[i].mean, 0.02);
        CHECK_NEAR(bytes_at(t, 0.5), cases[i].median, 0.04);
        CHECK_NEAR(bytes_at(t, 0.9), cases[i].ninth_decile, 0.04);
    }
}

static void draws_depend_on_the_seed_and_not_on_the_adapter(void)
{
#define DRAWN                                                                                      \
    STAR TRAFFIC("'pattern':'uniform','op':'send','load':0.5,'duration':'50us',"                   \
                 "'size':{'distribution':'exponential','mean':5000}")
    uint64_t bytes = simulate(DRAWN)->traffic[0]->tally.bytes;
    CHECK_EQUAL(simulate(DRAWN ",'hca':'connectx-3'")->traffic[0]->tally.bytes, bytes);
    CHECK(simulate(DRAWN ",'seed':2")->traffic[0]->tally.bytes != bytes);
}

static bool add_up(void *context, const struct demand *demand)
{
    struct demand *sum = context;
    sum->messages += demand->messages;
    sum->offered_gbps += demand->offered_gbps;
    sum->outstanding += demand->outstanding;
    return true;
}

static struct demand total_demand(const struct results *results)
{
    struct demand sum = {0};
    CHECK(demand_visit(results->scenario, results->scenario->traffic, add_up, &sum));
    CHECK_NEAR(sum.messages, (double)results->traffic[0]->tally.messages, 1e-9);
    return sum;
}

static void demand_is_what_a_run_posts(void)
{
#define OFFERING(keys) simulate(STAR TRAFFIC("'rate':'6Gb/s','count':10,'pattern':" keys))
    CHECK_NEAR(total_demand(OFFERING("'uniform'")).offered_gbps, 4 * 6, 1e-9);
    CHECK_NEAR(total_demand(OFFERING("'outcast','from':'h2'")).offered_gbps, 6, 1e-9);
    CHECK_NEAR(total_demand(OFFERING("'incast','to':'h2','op':'read'")).offered_gbps, 3 * 6, 1e-9);
#define TESTING(keys)                                                                              \
    simulate(STAR TRAFFIC("'pattern':'perftest','pairs':[['h0','h1']],'count':9,'test':" keys))
    CHECK_NEAR(total_demand(TESTING("'ib_read_bw','qps':2")).outstanding, 2 * 128, 1e-9);
    CHECK_NEAR(total_demand(TESTING("'ib_send_lat','depth':4")).outstanding, 1, 1e-9);
}

int main(void)
{
    return RUN_TESTS(
        TEST(a_requester_shares_its_rate_among_its_flows), TEST(arrivals_queue_for_the_thread),
        TEST(an_overloaded_thread_is_the_limit), TEST(sizes_follow_their_distribution),
        TEST(draws_depend_on_the_seed_and_not_on_the_adapter), TEST(demand_is_what_a_run_posts));
}
