#include <pthread.h>
#include <signal.h>

#include "model/error.h"
#include "runner/simgrid/actors.h"
#include "tests/support/check.h"

/* Wakes actors in the order of `turns`. Each logs its digit, then waits as `body` has it. */
struct script {
    const char *turns;
    char log[32];
    size_t logged;
    struct error error;
};

static uint32_t next_turn(void *context)
{
    struct script *script = context;
    return *script->turns ? (uint32_t)(*script->turns++ - '0') : NO_ACTOR;
}

static bool play(struct script *script, void (*body)(void *context, uint32_t actor))
{
    return actors_run(&(struct actor_set){10, script, body, next_turn}, &script->error);
}

static void log_turn(struct script *script, uint32_t actor)
{
    script->log[script->logged++] = (char)('0' + actor);
}

static void take_three_turns(void *context, uint32_t actor)
{
    for (uint32_t turn = 0; turn < 3; turn++) {
        if (turn)
            actor_yield();
        log_turn(context, actor);
    }
}

static void on_signal(int number)
{
    (void)number;
}

static void check_handlers(void *context, uint32_t actor)
{
    struct sigaction action;
    sigaction(SIGINT, NULL, &action);
    CHECK(action.sa_handler == on_signal);
    sigaction(SIGBUS, NULL, &action);
    CHECK(action.sa_handler == on_signal);
    log_turn(context, actor);
}

/* It must be the first test, since SimGrid takes the signals only as it starts. */
static void signal_handlers_stay(void)
{
    struct sigaction ours = {.sa_handler = on_signal}, interrupt, bus;
    sigaction(SIGINT, &ours, &interrupt);
    sigaction(SIGBUS, &ours, &bus);
    struct script script = {.turns = "0"};
    CHECK(play(&script, check_handlers));
    check_handlers(&script, 1);
    CHECK_TEXT(script.log, "01");
    sigaction(SIGINT, &interrupt, NULL);
    sigaction(SIGBUS, &bus, NULL);
}

static void actors_run_only_as_named_in_every_run(void)
{
    static const char *const orders[] = {"", "777", "210012120", "959595"};
    for (size_t i = 0; i < 10 * COUNT_OF(orders); i++) {
        struct script script = {.turns = orders[i % COUNT_OF(orders)]};
        CHECK(play(&script, take_three_turns));
        CHECK_TEXT(script.log, orders[i % COUNT_OF(orders)]);
    }
}

static void fill_stack_then_leave(void *context, uint32_t actor)
{
    volatile char ballast[200 * 1024];
    for (size_t i = 0; i < sizeof ballast; i++)
        ballast[i] = (char)actor;
    actor_yield();
    log_turn(context, (uint32_t)ballast[0]);
    if (actor == 1)
        actor_abandon();
    log_turn(context, (uint32_t)ballast[sizeof ballast - 1]);
}

static void stacks_are_deep_and_can_be_abandoned(void)
{
    struct script script = {.turns = "1212"};
    CHECK(play(&script, fill_stack_then_leave));
    CHECK_TEXT(script.log, "122");
}

static void try_to_nest(void *context, uint32_t actor)
{
    struct script inner = {.turns = "000"};
    CHECK(!play(&inner, take_three_turns));
    CHECK_CONTAINS(inner.error.message, "in turn");
    take_three_turns(context, actor);
}

static void *play_elsewhere(void *script)
{
    return play(script, take_three_turns) ? script : NULL;
}

static void a_nested_run_or_another_thread_is_refused(void)
{
    struct script script = {.turns = "444"};
    pthread_t thread;
    void *ran = &script;
    REQUIRE(pthread_create(&thread, NULL, play_elsewhere, &script) == 0);
    pthread_join(thread, &ran);
    CHECK(!ran);
    CHECK_CONTAINS(script.error.message, "another thread");
    CHECK(play(&script, try_to_nest));
    CHECK_TEXT(script.log, "444");
}

struct crowd {
    uint32_t count, turns, ended;
};

static uint32_t go_round_twice(void *context)
{
    struct crowd *crowd = context;
    return crowd->turns < 2 * crowd->count ? crowd->turns++ % crowd->count : NO_ACTOR;
}

static void wait_once(void *context, uint32_t actor)
{
    struct crowd *crowd = context;
    actor_yield();
    crowd->ended += crowd->ended == actor;
}

static void a_crowd_waits_at_once(void)
{
#ifdef __SANITIZE_ADDRESS__
    struct crowd crowd = {.count = 300}; /* each is a thread there */
#else
    struct crowd crowd = {.count = 40000};
#endif
    struct error error;
    CHECK(actors_run(&(struct actor_set){crowd.count, &crowd, wait_once, go_round_twice}, &error));
    CHECK_EQUAL(crowd.ended, crowd.count);
}

int main(void)
{
    return RUN_TESTS(TEST(signal_handlers_stay), TEST(actors_run_only_as_named_in_every_run),
                     TEST(a_crowd_waits_at_once), TEST(stacks_are_deep_and_can_be_abandoned),
                     TEST(a_nested_run_or_another_thread_is_refused));
}
