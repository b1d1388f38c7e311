/* The linker sends this program's allocations, and the library's, through the functions below. */
#include <stdlib.h>

#include "tests/fabric/sm/fixture.h"

static uint64_t allocations_until_failure; /* 0 for none */

static bool must_fail(void)
{
    return allocations_until_failure && --allocations_until_failure == 0;
}

void *real_malloc(size_t bytes) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t bytes) __asm__("__real_calloc");
void *real_realloc(void *old, size_t bytes) __asm__("__real_realloc");
void *failing_malloc(size_t bytes) __asm__("__wrap_malloc");
void *failing_calloc(size_t count, size_t bytes) __asm__("__wrap_calloc");
void *failing_realloc(void *old, size_t bytes) __asm__("__wrap_realloc");

void *failing_malloc(size_t bytes)
{
    return must_fail() ? NULL : real_malloc(bytes);
}

void *failing_calloc(size_t count, size_t bytes)
{
    return must_fail() ? NULL : real_calloc(count, bytes);
}

void *failing_realloc(void *old, size_t bytes)
{
    return must_fail() ? NULL : real_realloc(old, bytes);
}

/* False if the sweep made fewer allocations than that. */
static bool sweep_failing_at(uint64_t nth, enum routing_engine engine, bool is_cold)
{
    struct bench bench = {.engine = engine, .lacks_address_book = is_cold};
    REQUIRE(topology_torus(&bench.topology, &(struct torus_shape){{3, 5}, 2, 1}, BENCH_CABLE,
                           &(struct error){0}));
    bench_build(&bench, is_cold);
    network_set_cable(bench.network, bench.topology.nodes[bench.topology.host_count].ports[2].cable,
                      false);
    allocations_until_failure = nth;
    bench_sweep(&bench, 0);
    bool has_failed = allocations_until_failure == 0;
    allocations_until_failure = 0;
    if (sm_is_out_of_memory(bench.managers[0])) {
        CHECK(has_failed);
        CHECK_EQUAL(sm_state(bench.managers[0]), SM_NOT_ACTIVE);
        CHECK_EQUAL(bench.sweep_count, 0);
        bench.may_lack_memory = true;
    } else if (!bench.kernel->arena.failed) {
        CHECK_EQUAL(bench_unreachable_pairs(&bench), 0);
    }
    bench_free(&bench);
    return has_failed;
}

static void any_failed_allocation_is_reported_or_does_no_harm(void)
{
    static const enum routing_engine engines[] = {ROUTING_AUTO, ROUTING_DFSSSP};
    for (uint32_t i = 0; i < 2 * COUNT_OF(engines); i++) {
        uint64_t nth = 1;
        while (sweep_failing_at(nth, engines[i / 2], i % 2))
            nth++;
        CHECK(nth > 1);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(any_failed_allocation_is_reported_or_does_no_harm));
}
