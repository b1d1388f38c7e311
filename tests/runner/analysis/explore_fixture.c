#include "tests/runner/analysis/explore_fixture.h"

struct scenario *scenario_of_case(struct memory_case test)
{
    static struct scenario copy;
    copy = *run_memory_case(test)->scenario;
    return &copy;
}

static struct run_outcome outcome_of(struct explorer *explorer, uint64_t run)
{
    struct run_outcome outcome;
    REQUIRE(explorer_run(explorer, run, &outcome, &(struct error){0}));
    explorer_release(explorer);
    return outcome;
}

bool is_found(struct memory_case test)
{
    struct scenario *scenario = scenario_of_case(test);
    for (uint64_t seed = 1; seed <= test_seed_count(3); seed++) {
        scenario->seed = seed;
        scenario->choices = (struct choice_plan){0};
        struct explorer explorer = explorer_start(scenario);
        for (uint64_t run = 1;
             outcome_of(&explorer, run).symptom.verdict != VERDICT_ASSERTION_FAILED; run++)
            if (run == TEST_RUNS)
                return false;
    }
    return true;
}

bool always_ends(struct memory_case test, enum verdict verdict)
{
    struct explorer explorer = explorer_start(scenario_of_case(test));
    uint64_t unusual_runs = 0;
    for (uint64_t run = 1; run <= TEST_RUNS; run++) {
        struct run_outcome outcome = outcome_of(&explorer, run);
        if (outcome.symptom.verdict != verdict)
            return false;
        unusual_runs += outcome.choice_count > 0;
    }
    return unusual_runs > TEST_RUNS / 4;
}
