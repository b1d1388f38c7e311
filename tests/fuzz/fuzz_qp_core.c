/* The transport core, with commits that come late. The input makes every choice. */
#include "tests/fuzz/harness.h"
#include "tests/hca/transport/garbage.h"

static uint64_t roll(struct dice *dice, uint64_t limit)
{
    return input_draw(dice->state, limit);
}

void fuzz(struct input input)
{
    /* A step makes one placement at most, and the fixture holds only so many. */
    endure_garbage(&(struct dice){roll, &input}, (uint32_t)min_u64(input.size / 6, MAX_DEFERRED));
}
