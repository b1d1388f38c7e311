/* Any packet is safe to give to the core. The sanitizers and the fixture do much of the checking.
 */
#ifndef IBTWIN_TESTS_HCA_TRANSPORT_GARBAGE_H
#define IBTWIN_TESTS_HCA_TRANSPORT_GARBAGE_H

#include "tests/hca/transport/fixture.h"

/* Where the choices come from: a seed, or a fuzzer's input. */
struct dice {
    uint64_t (*roll)(struct dice *dice, uint64_t limit);
    void *state;
};

/* Two QPs take forged packets among real ones, posts, late commits, timeouts and changes of state.
 */
void endure_garbage(struct dice *dice, uint32_t step_count);

#endif
