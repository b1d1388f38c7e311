#include "runner/analysis/shrink.h"

#include <inttypes.h>
#include <string.h>

/* A seed and choices that are known to fail. */
struct witness {
    uint64_t seed;
    struct choice *choices;
    size_t count;
};

struct shrinker {
    struct explorer *explorer;
    const struct symptom *symptom;
    struct shrinking *shrinking;
    struct arena *arena;
    struct error *error;
    bool is_broken; /* by an error, or abandoned */
};

static bool may_try(struct shrinker *shrinker)
{
    shrinker->shrinking->is_cut_short |= shrinker->shrinking->trials >= SHRINK_BUDGET_RUNS;
    return !shrinker->is_broken && !shrinker->shrinking->is_cut_short;
}

static bool reproduces(struct shrinker *shrinker, struct witness witness)
{
    struct choice_plan plan = {.script = witness.choices, .script_count = witness.count};
    struct symptom symptom;
    shrinker->is_broken = shrinker->is_broken || !explorer_replay(shrinker->explorer, witness.seed,
                                                                  plan, &symptom, shrinker->error);
    return !shrinker->is_broken && symptoms_match(&symptom, shrinker->symptom);
}

/* The same, out of the budget. */
static bool still_fails(struct shrinker *shrinker, struct witness witness)
{
    if (!may_try(shrinker))
        return false;
    shrinker->shrinking->trials++;
    return reproduces(shrinker, witness);
}

static struct choice *allocate_choices(struct shrinker *shrinker, size_t count)
{
    struct choice *choices = arena_alloc(shrinker->arena, count, sizeof *choices);
    if (!choices)
        shrinker->is_broken = !error_out_of_memory(shrinker->error);
    return choices;
}

/* What the latest run took. Real processes name their threads and QPs anew in each run. */
static struct witness latest_witness(struct shrinker *shrinker)
{
    const struct results *results = shrinker->explorer->results;
    struct witness witness = {results->scenario->seed,
                              allocate_choices(shrinker, results->choice_count), 0};
    for (const struct taken_choice *taken = results->choices; witness.choices && taken;
         taken = taken->next) {
        struct choice *choice = &witness.choices[witness.count++];
        *choice = taken->choice;
        choice->subject = arena_copy_text(shrinker->arena, choice->subject);
        if (!choice->subject) {
            shrinker->is_broken = !error_out_of_memory(shrinker->error);
            return (struct witness){0};
        }
    }
    return witness;
}

/* Tries to do without each stretch of `length` choices, the latest first. */
static void drop_stretches(struct shrinker *shrinker, struct witness *witness, size_t length,
                           struct choice *spare)
{
    for (size_t end = witness->count; end > 0 && may_try(shrinker);) {
        size_t start = end - min_u64(end, length);
        struct witness trial = {witness->seed, spare, witness->count - (end - start)};
        memcpy(spare, witness->choices, start * sizeof *spare);
        memcpy(spare + start, witness->choices + end, (witness->count - end) * sizeof *spare);
        if (still_fails(shrinker, trial)) {
            memcpy(witness->choices, spare, trial.count * sizeof *spare);
            witness->count = trial.count;
        }
        end = start;
    }
}

/* Delta debugging: ever shorter stretches go, until no single choice can. */
static void drop_choices(struct shrinker *shrinker, struct witness *witness)
{
    struct choice *spare = allocate_choices(shrinker, witness->count);
    for (size_t length = witness->count; spare && length > 0 && may_try(shrinker);) {
        size_t before = witness->count;
        drop_stretches(shrinker, witness, length, spare);
        if (length == 1 && witness->count == before)
            return;
        length = divide_up(min_u64(length, witness->count), 2);
    }
}

static bool try_instead(struct shrinker *shrinker, struct witness witness, size_t index,
                        struct choice other)
{
    struct choice kept = witness.choices[index];
    witness.choices[index] = other;
    if (still_fails(shrinker, witness))
        return true;
    witness.choices[index] = kept;
    return false;
}

/* The shortest of 10, 20, 50, 100... ns that will do, up to the first beyond what it was. */
static void round_delay(struct shrinker *shrinker, struct witness witness, size_t index)
{
    static const uint64_t digits[] = {1, 2, 5};
    struct choice choice = witness.choices[index];
    uint64_t found_ps = choice.delay_ps;
    for (uint64_t decade_ps = 10 * PS_PER_NS;; decade_ps *= 10) {
        for (size_t i = 0; i < COUNT_OF(digits); i++) {
            choice.delay_ps = digits[i] * decade_ps;
            if (choice.delay_ps == found_ps ||
                choice.delay_ps > shrinker->explorer->longest_delay_ps ||
                try_instead(shrinker, witness, index, choice) || choice.delay_ps > found_ps)
                return;
        }
    }
}

static void simplify(struct shrinker *shrinker, struct witness *witness)
{
    struct witness reseeded = {shrinker->explorer->given_seed, witness->choices, witness->count};
    if (witness->seed != reseeded.seed && still_fails(shrinker, reseeded))
        *witness = reseeded;
    for (size_t i = 0; i < witness->count; i++) {
        struct choice whole = witness->choices[i];
        whole.first_line = whole.line_count = 0;
        if (witness->choices[i].line_count)
            try_instead(shrinker, *witness, i, whole);
        round_delay(shrinker, *witness, i);
    }
    drop_choices(shrinker, witness);
}

static struct witness fewest_choices(struct shrinker *shrinker, const struct failure_group *group)
{
    struct witness best = {.count = SIZE_MAX};
    uint64_t candidates = min_u64(group->count, SHRINK_CANDIDATES);
    for (size_t i = 0; i < candidates && best.count > 1 && may_try(shrinker); i++) {
        struct run_outcome outcome;
        shrinker->is_broken =
            !explorer_run(shrinker->explorer, group->simplest[i].run, &outcome, shrinker->error);
        if (shrinker->is_broken || !symptoms_match(&outcome.symptom, shrinker->symptom))
            break;
        struct witness witness = latest_witness(shrinker);
        drop_choices(shrinker, &witness);
        if (witness.count < best.count) {
            best = witness;
            shrinker->shrinking->run = outcome.run;
            shrinker->shrinking->choices_found = outcome.choice_count;
        }
    }
    return best;
}

bool shrink_failure(struct explorer *explorer, const struct failure_group *group,
                    struct shrinking *shrinking, struct arena *arena, struct error *error)
{
    *shrinking = (struct shrinking){0};
    struct shrinker shrinker = {explorer, &group->simplest[0].symptom, shrinking, arena, error,
                                false};
    struct witness best = fewest_choices(&shrinker, group);
    if (best.choices) {
        simplify(&shrinker, &best);
        if (reproduces(&shrinker, best))
            return true;
    }
    if (!shrinker.is_broken && explorer->commands.count)
        return error_machine(error,
                             "run %" PRIu64 " failed, but not when it was replayed; see that the "
                             "commands depend on no file that they change, and try --jobs 1",
                             group->simplest[0].run);
    return !shrinker.is_broken &&
           error_machine(error,
                         "run %" PRIu64 " failed, but not when it was replayed; this is a bug in "
                         "ibtwin, so please report it with the scenario",
                         group->simplest[0].run);
}
