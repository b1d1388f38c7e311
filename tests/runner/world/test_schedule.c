#include "runner/host/schedule.h"
#include "tests/support/check.h"

enum {
    MOST_RANKS = 64
};

static const struct kind {
    enum traffic_pattern pattern;
    enum collective_algorithm algorithm;
} kinds[] = {
    {PATTERN_ALLREDUCE, ALGORITHM_RING},
    {PATTERN_ALLREDUCE, ALGORITHM_TREE},
    {PATTERN_ALLREDUCE, ALGORITHM_RECURSIVE_DOUBLING},
    {PATTERN_ALLGATHER, ALGORITHM_RING},
    {PATTERN_ALLGATHER, ALGORITHM_RECURSIVE_DOUBLING},
    {PATTERN_REDUCE_SCATTER, ALGORITHM_RING},
    {PATTERN_REDUCE_SCATTER, ALGORITHM_RECURSIVE_DOUBLING},
    {PATTERN_BROADCAST, ALGORITHM_RING},
    {PATTERN_BROADCAST, ALGORITHM_TREE},
};

struct whole {
    struct traffic_description traffic;
    struct transfer transfers[MOST_RANKS * MOST_TRANSFERS_OF_RANK];
    uint32_t count, steps;
    uint64_t sent[MOST_RANKS], received[MOST_RANKS];
};

static const struct whole *plan(struct kind kind, uint32_t ranks, uint64_t bytes)
{
    static struct whole whole;
    whole = (struct whole){.traffic = {.pattern = kind.pattern,
                                       .algorithm = kind.algorithm,
                                       .hosts.count = ranks,
                                       .size_bytes = bytes}};
    for (uint32_t rank = 0; rank < ranks; rank++)
        whole.count += schedule_transfers(&whole.traffic, rank, whole.transfers + whole.count);
    for (const struct transfer *t = whole.transfers; t < whole.transfers + whole.count; t++) {
        REQUIRE(t->to < ranks && t->to != t->from);
        uint64_t sum = 0;
        for (uint32_t round = 0; round < t->rounds; round++)
            sum += schedule_round_bytes(&whole.traffic, t, round);
        CHECK_EQUAL(sum, t->bytes);
        whole.sent[t->from] += sum;
        whole.received[t->to] += sum;
        whole.steps = (uint32_t)max_u64(whole.steps, t->step + t->rounds);
    }
    return &whole;
}

/* For each rank, a bit for each rank that it has heard from, however indirectly. */
static void spread(const struct whole *whole, uint32_t track, uint64_t heard[MOST_RANKS])
{
    for (uint32_t rank = 0; rank < MOST_RANKS; rank++)
        heard[rank] = UINT64_C(1) << rank;
    for (uint32_t step = 0; step < whole->steps; step++) {
        uint64_t news[MOST_RANKS] = {0};
        for (const struct transfer *t = whole->transfers; t < whole->transfers + whole->count; t++)
            if (t->track == track && step - t->step < t->rounds)
                news[t->to] |= heard[t->from];
        for (uint32_t rank = 0; rank < MOST_RANKS; rank++)
            heard[rank] |= news[rank];
    }
}

static void every_rank_hears_from_all_that_it_needs(void)
{
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        for (uint32_t ranks = 2; ranks <= MOST_RANKS; ranks++) {
            const struct whole *whole = plan(*kind, ranks, 1000003);
            uint64_t needed = kind->pattern == PATTERN_BROADCAST ? 1 : UINT64_MAX >> (64 - ranks);
            for (uint32_t track = 0; track <= (kind->algorithm == ALGORITHM_TREE); track++) {
                uint64_t heard[MOST_RANKS];
                spread(whole, track, heard);
                for (uint32_t rank = 0; rank < ranks; rank++)
                    CHECK_EQUAL(heard[rank] & needed, needed);
            }
        }
    }
}

static void a_gather_or_broadcast_brings_each_byte_once(void)
{
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        for (uint32_t ranks = 2; ranks <= MOST_RANKS; ranks++) {
            const struct whole *whole = plan(*kind, ranks, UINT64_C(1001) * ranks);
            for (uint32_t rank = 0; rank < ranks; rank++) {
                if (kind->pattern == PATTERN_ALLGATHER)
                    CHECK_EQUAL(whole->received[rank], 1001 * (ranks - 1));
                if (kind->pattern == PATTERN_BROADCAST)
                    CHECK_EQUAL(whole->received[rank], rank ? 1001 * ranks : 0);
            }
        }
    }
}

static void the_textbook_costs_hold(void)
{
    /* For 16 ranks and 1,600 bytes: the steps, and the most that a rank sends. */
    static const uint32_t costs[COUNT_OF(kinds)][2] = {{30, 3000}, {8, 3200},  {4, 6400},
                                                       {15, 1500}, {4, 1500},  {15, 1500},
                                                       {4, 1500},  {15, 1600}, {4, 1600}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct whole *whole = plan(kinds[i], 16, 1600);
        uint64_t most = 0;
        for (uint32_t rank = 0; rank < 16; rank++)
            most = max_u64(most, whole->sent[rank]);
        CHECK_EQUAL(whole->steps, costs[i][0]);
        CHECK_EQUAL(most, costs[i][1]);
        /* On a ring the bus bandwidth is that of each link. */
        if (kinds[i].algorithm == ALGORITHM_RING)
            CHECK_NEAR(schedule_bus_factor(&whole->traffic), costs[i][1] / 1600.0, 1e-12);
    }
}

static void no_rank_has_children_in_both_trees(void)
{
    for (uint32_t ranks = 2; ranks <= MOST_RANKS; ranks++) {
        const struct whole *whole = plan(kinds[1], ranks, 1000);
        for (uint32_t rank = 0; rank < ranks; rank++)
            CHECK_BETWEEN(whole->sent[rank], 1000, 2000);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(every_rank_hears_from_all_that_it_needs),
                     TEST(a_gather_or_broadcast_brings_each_byte_once),
                     TEST(the_textbook_costs_hold), TEST(no_rank_has_children_in_both_trees));
}
