#include "model/kernel.h"
#include "tests/support/check.h"

static void pop_both(struct event_wheel *wheel, struct event_heap *heap, uint64_t *now_ps)
{
    struct event want = event_heap_pop(heap);
    struct event got;
    REQUIRE(event_wheel_pop(wheel, &got));
    REQUIRE(got.time_ps == want.time_ps && got.rank == want.rank);
    *now_ps = got.time_ps;
}

static void compare_with_heap(uint64_t seed)
{
    /* Ties, one slot, a few slots, either side of the wheel's reach, and several times 2^32 ps. */
    static const uint64_t spans_ps[] = {1, 4000, 100000, 1 << 26, UINT64_C(1) << 34};
    struct kernel *kernel = kernel_create();
    REQUIRE(kernel);
    kernel->wheel.slot_bits = (uint8_t)(WHEEL_FEWEST_SLOT_BITS + seed % 4);
    struct event_heap heap = {0};
    uint64_t now_ps = (UINT64_C(1) << 32) - 50000;
    uint32_t serial = 0;
    for (uint32_t round = 0; round < 200; round++) {
        uint64_t span_ps = spans_ps[test_random(&seed, COUNT_OF(spans_ps))];
        uint64_t from_ps = now_ps - 20000 + test_random(&seed, 40000);
        for (uint64_t left = test_random(&seed, round % 16 ? 8 : 500); left; left--) {
            struct event event = {from_ps + test_random(&seed, span_ps), serial++ * 2654435761U,
                                  NULL};
            event_wheel_push(&kernel->wheel, event);
            REQUIRE(event_heap_push(&heap, event));
        }
        for (uint64_t left = test_random(&seed, heap.count + 1); left; left--)
            pop_both(&kernel->wheel, &heap, &now_ps);
    }
    while (heap.count)
        pop_both(&kernel->wheel, &heap, &now_ps);
    CHECK(!event_wheel_pop(&kernel->wheel, &(struct event){0}));
    event_heap_free(&heap);
    kernel_free(kernel);
}

static void wheel_agrees_with_heap(void)
{
    for (uint64_t seed = 1; seed <= test_seed_count(20); seed++)
        compare_with_heap(seed);
}

struct bell {
    struct alarm alarm;
    struct kernel *kernel;
    uint32_t rings;
};

static void ring_and_stop(struct action *action)
{
    struct bell *bell = CONTAINER_OF(action, struct bell, alarm.action);
    bell->rings++;
    kernel_stop(bell->kernel);
}

static void check_halt(struct bell *bell, uint64_t limit_ps, enum kernel_halt halt, uint64_t at_ps)
{
    CHECK_EQUAL(kernel_run(bell->kernel, limit_ps, 10), halt);
    CHECK_EQUAL(bell->kernel->now_ps, at_ps);
}

static void alarms_move_and_runs_halt(void)
{
    static const struct action_type type = {.run = ring_and_stop};
    struct bell bell = {.kernel = kernel_create()};
    REQUIRE(bell.kernel);
    alarm_init(&bell.alarm, bell.kernel, PHASE_TIMER, &type);
    alarm_set(&bell.alarm, bell.kernel, 100);
    alarm_set(&bell.alarm, bell.kernel, 300);
    CHECK_EQUAL(kernel_run(bell.kernel, TIME_NEVER, 0), KERNEL_OUT_OF_BUDGET);
    check_halt(&bell, 299, KERNEL_AT_TIME_LIMIT, 299);
    check_halt(&bell, 300, KERNEL_STOPPED, 300);
    alarm_set(&bell.alarm, bell.kernel, 900);
    alarm_hasten(&bell.alarm, bell.kernel, 500);
    alarm_hasten(&bell.alarm, bell.kernel, 700);
    check_halt(&bell, TIME_NEVER, KERNEL_STOPPED, 500);
    alarm_set(&bell.alarm, bell.kernel, PS_PER_S);
    alarm_set(&bell.alarm, bell.kernel, TIME_NEVER);
    check_halt(&bell, TIME_NEVER, KERNEL_IDLE, 500);
    CHECK_EQUAL(bell.rings, 2);
    kernel_free(bell.kernel);
}

int main(void)
{
    return RUN_TESTS(TEST(wheel_agrees_with_heap), TEST(alarms_move_and_runs_halt));
}
