#include <math.h>

#include "model/error.h"
#include "runner/simgrid/solver.h"
#include "tests/support/check.h"

static void what_one_cannot_use_goes_to_the_others(void)
{
    const struct use both[] = {{0, 1}, {1, 4}};
    struct claim far = {both, 2, 1, INFINITY, 0};
    struct claim near = {both, 1, 1, INFINITY, 0};
    struct claim slow = {both, 1, 1, 0.05, 0};
    struct error error = {0};
    REQUIRE(solver_share((struct claim *[]){&far, &near, &slow}, 3, 2, &error));
    CHECK_NEAR(far.per_ns, 0.25, 1e-9);
    CHECK_NEAR(slow.per_ns, 0.05, 1e-9);
    CHECK_NEAR(near.per_ns, 1 - 0.25 - 0.05, 1e-9);
}

static void rivals_get_equally_many_turns(void)
{
    struct claim large = {&(struct use){0, 900}, 1, 3, INFINITY, 0};
    struct claim small = {&(struct use){0, 100}, 1, 1, INFINITY, 0};
    struct error error = {0};
    REQUIRE(solver_share((struct claim *[]){&large, &small}, 2, 1, &error));
    CHECK_NEAR(small.per_ns, 1.0 / 400, 1e-9);
    CHECK_NEAR(large.per_ns, 1.0 / 1200, 1e-9);
}

int main(void)
{
    return RUN_TESTS(TEST(what_one_cannot_use_goes_to_the_others),
                     TEST(rivals_get_equally_many_turns));
}
