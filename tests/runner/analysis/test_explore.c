#include "runner/analysis/shrink.h"
#include "tests/runner/analysis/explore_fixture.h"

#define NOISE                                                                                      \
    REPEAT(20, POST_ON("d", "write", "'local':'a','length':8,'remote':'b + 2048'")) SLEEP("1ms")
#define RACE(word) READ("a + 64 + " word, 8, "b + " word, "") WRITE("a", 8, "b + " word, "") POLL(2)

struct search {
    struct explorer explorer;
    struct exploration found;
    struct shrinking shrinking;
    struct arena arena;
};

/* Explores a case whose usual run is fine, and shrinks only runs with several choices. */
static struct choice_plan shrunk(struct search *search, struct memory_case test)
{
    struct error error = {0};
    *search = (struct search){.explorer = explorer_start(scenario_of_case(test))};
    for (uint64_t run = 1; run <= TEST_RUNS; run++) {
        struct run_outcome outcome;
        REQUIRE(explorer_run(&search->explorer, run, &outcome, &error));
        REQUIRE(run > 1 || outcome.symptom.verdict == VERDICT_OK);
        if (outcome.choice_count >= 4)
            REQUIRE(exploration_add(&search->found, &outcome, &search->arena));
    }
    REQUIRE(search->found.groups);
    REQUIRE(shrink_failure(&search->explorer, search->found.groups, &search->shrinking,
                           &search->arena, &error));
    return search->explorer.scenario->choices;
}

static void search_free(struct search *search)
{
    explorer_release(&search->explorer);
    arena_free(&search->arena);
}

static void a_race_among_noise_shrinks_to_its_one_choice(void)
{
    struct search search;
    struct choice_plan plan = shrunk(&search, CASE(NOISE RACE("0") ASSERT("u8(a + 64) == 2")));
    REQUIRE(plan.script_count == 1);
    CHECK_EQUAL(plan.script[0].kind, CHOICE_RESPONSE_FETCH);
    CHECK_TEXT(plan.script[0].host, "h1");
    CHECK_EQUAL(plan.script[0].nth, 1);
    /* The Write's 50 bytes follow the Read by 4 ns, so the shortest delay will do. */
    CHECK_EQUAL(plan.script[0].delay_ps, 10 * PS_PER_NS);
    CHECK_EQUAL(search.explorer.scenario->seed, search.explorer.given_seed);
    CHECK_EQUAL(search.explorer.results->verdict, VERDICT_ASSERTION_FAILED);
    search_free(&search);
}

static void a_failure_that_needs_two_choices_keeps_both(void)
{
    struct search search;
    struct choice_plan plan =
        shrunk(&search, CASE(RACE("0") RACE("8") ASSERT("u8(a + 64) == 2 || u8(a + 72) == 2")));
    CHECK_EQUAL(plan.script_count, 2);
    search_free(&search);
}

static void a_hang_is_found_that_the_usual_run_lacks(void)
{
    struct search search;
    struct choice_plan plan = shrunk(&search, CASE(RACE("0") WAIT("u8(a + 64) == 2")));
    CHECK_EQUAL(plan.script_count, 1);
    CHECK_EQUAL(search.found.verdicts[VERDICT_DEADLOCK], search.found.failures);
    CHECK_EQUAL(search.explorer.results->verdict, VERDICT_DEADLOCK);
    search_free(&search);
}

static uint64_t longest_delay_ps(struct memory_case test, uint32_t timeout)
{
    struct scenario *scenario = scenario_of_case(test);
    scenario->connections[1].sides[1].attributes.timeout = timeout;
    struct explorer explorer = explorer_start(scenario);
    REQUIRE(explorer_run(&explorer, 1, &(struct run_outcome){0}, &(struct error){0}));
    explorer_release(&explorer);
    return explorer.longest_delay_ps;
}

static void delays_follow_the_run_and_stay_well_within_timeouts(void)
{
    CHECK_EQUAL(longest_delay_ps(CASE(SLEEP("1us")), 20), 10 * PS_PER_US);
    CHECK_EQUAL(longest_delay_ps(CASE(SLEEP("70us")), 20), 70 * PS_PER_US);
    CHECK_EQUAL(longest_delay_ps(CASE(SLEEP("1s")), 0), PS_PER_MS);
    /* Timeout 6 is 64 times 4.096 us. */
    CHECK_EQUAL(longest_delay_ps(CASE(SLEEP("1s")), 6), 4096 * PS_PER_NS);
}

static void the_tally_does_not_depend_on_the_order_of_runs(void)
{
    static const struct run_outcome outcomes[] = {
        {1, 0, {VERDICT_OK, ""}, false},        {2, 1, {VERDICT_TIME_LIMIT, ""}, true},
        {3, 9, {VERDICT_ERROR, "first"}, true}, {4, 1, {VERDICT_ERROR, "second"}, true},
        {5, 2, {VERDICT_ERROR, "first"}, true}, {6, 2, {VERDICT_ERROR, "first"}, true},
        {7, 8, {VERDICT_ERROR, "first"}, true}, {8, 1, {VERDICT_ERROR, "first"}, true},
    };
    static const uint64_t simplest_runs[SHRINK_CANDIDATES] = {8, 5, 6, 7};
    for (size_t stride = 1; stride < COUNT_OF(outcomes); stride += 2) {
        struct arena arena = {0};
        struct exploration found = {0};
        for (size_t i = 0; i < COUNT_OF(outcomes); i++)
            REQUIRE(exploration_add(&found, &outcomes[i * stride % COUNT_OF(outcomes)], &arena));
        CHECK_EQUAL(found.failures, 6);
        REQUIRE(found.groups && found.groups->next && !found.groups->next->next);
        CHECK_EQUAL(found.groups->first_run, 3);
        for (size_t i = 0; i < SHRINK_CANDIDATES; i++)
            CHECK_EQUAL(found.groups->simplest[i].run, simplest_runs[i]);
        arena_free(&arena);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(a_race_among_noise_shrinks_to_its_one_choice),
                     TEST(a_failure_that_needs_two_choices_keeps_both),
                     TEST(a_hang_is_found_that_the_usual_run_lacks),
                     TEST(delays_follow_the_run_and_stay_well_within_timeouts),
                     TEST(the_tally_does_not_depend_on_the_order_of_runs));
}
