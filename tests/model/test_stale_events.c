#include "model/stale_events.h"
#include "tests/support/check.h"

enum {
    ALARM_COUNT = 50
};

static struct alarm alarms[ALARM_COUNT];
static const struct action *rung[ALARM_COUNT + 1];
static uint32_t rung_count;

static void ring(struct action *action)
{
    REQUIRE(rung_count < COUNT_OF(rung));
    rung[rung_count++] = action;
}

static void only_the_live_events_stay_and_keep_their_order(void)
{
    static const struct action_type type = {.run = ring};
    struct action one_off = {&type};
    struct kernel *kernel = kernel_create();
    REQUIRE(kernel);
    kernel_schedule(kernel, 20 * PS_PER_S, kernel_new_ranks(kernel, PHASE_ARRIVAL, 1), &one_off);
    for (uint32_t i = 0; i < ALARM_COUNT; i++) {
        alarm_init(&alarms[i], kernel, PHASE_TIMER, &type);
        for (uint64_t seconds = 10; seconds > 0; seconds--)
            alarm_set(&alarms[i], kernel, seconds * PS_PER_S - i);
    }
    /* One that is put off still needs its early event. */
    alarm_set(&alarms[0], kernel, 15 * PS_PER_S);
    size_t kept_count = 0;
    stale_events_drop(kernel, &kept_count);
    CHECK_EQUAL(kept_count, ALARM_COUNT + 1);
    CHECK_EQUAL(kernel_run(kernel, TIME_NEVER, UINT64_MAX), KERNEL_IDLE);
    CHECK_EQUAL(rung_count, ALARM_COUNT + 1);
    for (uint32_t i = 0; i < ALARM_COUNT; i++)
        CHECK(rung[i] == &alarms[ALARM_COUNT - 1 - i].action);
    CHECK(rung[ALARM_COUNT] == &one_off);
    kernel_free(kernel);
}

int main(void)
{
    return RUN_TESTS(TEST(only_the_live_events_stay_and_keep_their_order));
}
