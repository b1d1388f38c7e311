#include "tests/hca/transport/garbage.h"

static uint64_t roll(struct dice *dice, uint64_t limit)
{
    return test_random(dice->state, limit);
}

static void garbage_harms_no_memory_and_strands_no_request(void)
{
    for (uint64_t seed = 1; seed <= test_seed_count(1000); seed++)
        endure_garbage(&(struct dice){roll, &(uint64_t){seed}}, 250);
}

int main(void)
{
    return RUN_TESTS(TEST(garbage_harms_no_memory_and_strands_no_request));
}
