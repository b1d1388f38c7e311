#include <string.h>

#include "runner/analysis/answers.h"
#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define STAR_OF(hosts) FABRIC("'kind':'star','hosts':" #hosts)
/* With end-to-end credits, a connection's second chunk would wait for its first ACK. */
#define UNCREDITED "'connection':{'end_to_end_credits':false},"
#define ALLREDUCE(keys) TRAFFIC(UNCREDITED "'pattern':'allreduce'," keys)

/* A Write with immediate data has 46 bytes beside its payload, and an ACK 30. */
enum {
    HOP_PS = 120000,
    ACK_PS = 30 * 80
};
#define PAYLOAD_GBPS (100 * 4096.0 / 4122)

static const struct entry_answer *answer(void)
{
    REQUIRE(answers_find(simulated_world()));
    return world_results(simulated_world())->answers->entries;
}

/* A rank acknowledges each chunk before it passes it on. */
static void a_small_operation_takes_a_hop_for_each_step(void)
{
    const struct results *ring = simulate(STAR_OF(5) ALLREDUCE("'size':40,'count':3"));
    CHECK_EQUAL(ring->end_ps, 3 * (9 * HOP_PS + 8 * (54 * 80 + ACK_PS)));
    CHECK_EQUAL(ring->traffic[0]->latency_ps.max, ring->end_ps / 3);
    CHECK_EQUAL(ring->traffic[0]->tally.bytes, 120);
    CHECK_EQUAL(ring->totals.packets, 3 * 5 * 8 * 2);
    CHECK_EQUAL(answer()->at.limit, LIMIT_LATENCY);
    CHECK_NEAR(simulate(STAR_OF(32) ALLREDUCE("'size':8,'algorithm':'recursive_doubling'"))->end_ps,
               6 * HOP_PS + 5 * (54 * 80 + ACK_PS), 0.001);
    /* Up four levels, down four, and the last ACK. Each level adds a few packets' time. */
    CHECK_BETWEEN(simulate(STAR_OF(31) ALLREDUCE("'size':8,'algorithm':'tree'"))->end_ps,
                  9 * HOP_PS, 10 * HOP_PS);
}

static void a_large_operation_runs_at_its_busiest_link(void)
{
    static const struct {
        const char *keys;
        double link_loads, bus_factor; /* buffers through the busiest link, for 8 ranks */
    } cases[] = {
        {"'allreduce'", 1.75, 1.75},
        {"'allreduce','algorithm':'tree'", 2, 1.75},
        {"'allreduce','algorithm':'recursive_doubling'", 3, 1.75},
        {"'allgather'", 0.875, 0.875},
        {"'allgather','algorithm':'recursive_doubling'", 0.875, 0.875},
        {"'reduce_scatter'", 0.875, 0.875},
        {"'reduce_scatter','algorithm':'recursive_doubling'", 0.875, 0.875},
        {"'broadcast'", 1, 1},
        {"'broadcast','algorithm':'tree'", 1, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct traffic_results *t =
            simulate(STAR_OF(8) TRAFFIC("'size':'8MiB','chunk':'16KiB','pattern':%s"),
                     cases[i].keys)
                ->traffic[0];
        double best_gbps = PAYLOAD_GBPS / cases[i].link_loads;
        /* A tree's leaves run ahead at first, and delay the data further up. */
        CHECK_BETWEEN(t->gbps, (strstr(cases[i].keys, "tree") ? 0.85 : 0.95) * best_gbps,
                      best_gbps);
        CHECK_NEAR(t->bus_gbps, t->gbps * cases[i].bus_factor, 1e-9);
        CHECK_NEAR(answer()->bound_gbps, best_gbps, 1e-6);
        CHECK_EQUAL(answer()->at.limit, LIMIT_LINK);
    }
}

static void chunks_fill_a_pipeline(void)
{
    for (uint32_t chunks = 1; chunks <= 16; chunks *= 4) {
        const struct results *chain = simulate(
            STAR_OF(8) TRAFFIC("'pattern':'broadcast','size':'4MiB','chunk':%u"), 4194304 / chunks);
        CHECK_NEAR(chain->traffic[0]->gbps, PAYLOAD_GBPS * chunks / (chunks + 6), 0.01);
    }
}

static void depth_and_qps_set_the_window(void)
{
    static const uint32_t windows[][2] = {{1, 1}, {4, 1}, {2, 3}};
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        const struct results *results = simulate(
            "'fabric':{'link':{'efficiency':1,'delay':'5us'},'topology':{'kind':'direct'}}" TRAFFIC(
                UNCREDITED "'pattern':'broadcast','size':1228800,'chunk':1024,'depth':%u,'qps':%u"),
            windows[i][0], windows[i][1]);
        CHECK_NEAR(results->end_ps, 1200.0 / windows[i][0] / windows[i][1] * (1e7 + 1100 * 80),
                   0.001);
        CHECK_EQUAL(answer()->at.limit, LIMIT_SEND_WINDOW);
    }
}

/* For each chunk a rank posts a Write and a receive, and polls for both. */
static void threads_share_the_work_of_small_chunks(void)
{
    for (uint32_t threads = 1; threads <= 2; threads++) {
        const struct results *results =
            simulate(STAR ALLREDUCE("'size':'256KiB','chunk':256,'threads':%u") ",'hca':{%s}",
                     threads, "'post_cost':'400ns','poll_cost':'100ns'");
        CHECK_NEAR(results->end_ps, 6 * 256 * 1e6 / threads, 0.02);
        CHECK_EQUAL(answer()->at.limit, LIMIT_CPU);
    }
}

#define LOSSY                                                                                      \
    "'faults':[{'drop':{'probability':0.01}}]," STAR_OF(13)                                        \
        TRAFFIC("'pattern':%s,'hosts':%u,'size':%u,'chunk':%u,'qps':%u,'depth':2,'count':2")

static void any_number_of_ranks_survives_loss(void)
{
    static const char *const kinds[] = {"'allreduce'", "'allreduce','algorithm':'tree'",
                                        "'broadcast','algorithm':'tree'",
                                        "'allgather','algorithm':'recursive_doubling'",
                                        "'reduce_scatter','algorithm':'recursive_doubling'"};
    uint64_t state = 1;
    for (uint64_t seed = 0; seed < test_seed_count(60); seed++) {
        uint32_t ranks = 2 + (uint32_t)test_random(&state, 12);
        uint32_t bytes = 1 + (uint32_t)test_random(&state, seed % 2 ? 20 : 50000);
        uint32_t chunk_bytes = 500 + (uint32_t)test_random(&state, 9000);
        uint32_t qps = 1 + (uint32_t)test_random(&state, 3);
        const struct results *results =
            simulate(LOSSY, kinds[seed % COUNT_OF(kinds)], ranks, bytes, chunk_bytes, qps);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK_EQUAL(results->traffic[0]->tally.messages, 2);
    }
}

static void a_duration_lets_the_last_operation_finish(void)
{
    uint64_t each_ps = 9 * HOP_PS + 8 * (54 * 80 + ACK_PS);
    CHECK_EQUAL(simulate(STAR_OF(5) ALLREDUCE("'size':40,'start':'1us','duration':'10us'"))->end_ps,
                PS_PER_US + divide_up(10 * PS_PER_US, each_ps) * each_ps);
}

static void an_operation_that_is_cut_short_still_has_a_rate(void)
{
    const struct traffic_results *t =
        simulate(STAR ALLREDUCE("'size':'1GiB','chunk':'16KiB'") ",'time_limit':'1ms'")->traffic[0];
    CHECK_EQUAL(t->tally.messages, 0);
    CHECK_NEAR(t->bus_gbps, PAYLOAD_GBPS, 0.01);
}

static void a_dead_rank_fails_the_job(void)
{
    const struct results *results = simulate(
        STAR ALLREDUCE("'size':'1MiB','count':9") ",'faults':[{'kill':'h2','at':'200us'}]");
    CHECK_EQUAL(results->verdict, VERDICT_ERROR);
    CHECK_EQUAL(results->traffic[0]->tally.messages, 1);
    CHECK_EQUAL(results->traffic[0]->failed_messages, 1);
}

static void slow_placement_is_no_stall(void)
{
    const struct results *results =
        simulate(STAR ALLREDUCE("'size':64,'count':20") ",'hca':{'dma_write_latency':'1ms'}");
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    CHECK_NEAR(results->end_ps, 120 * PS_PER_MS, 0.001);
}

int main(void)
{
    return RUN_TESTS(
        TEST(a_small_operation_takes_a_hop_for_each_step),
        TEST(a_large_operation_runs_at_its_busiest_link), TEST(chunks_fill_a_pipeline),
        TEST(depth_and_qps_set_the_window), TEST(threads_share_the_work_of_small_chunks),
        TEST(any_number_of_ranks_survives_loss), TEST(a_duration_lets_the_last_operation_finish),
        TEST(an_operation_that_is_cut_short_still_has_a_rate), TEST(a_dead_rank_fails_the_job),
        TEST(slow_placement_is_no_stall));
}
