#include "model/choices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SHORTEST_DELAY_PS (10 * PS_PER_NS)

const char *const choice_kind_names[CHOICE_KIND_COUNT] = {
    [CHOICE_REQUEST_FETCH] = "request_fetch",
    [CHOICE_RESPONSE_FETCH] = "response_fetch",
    [CHOICE_REQUEST_PLACEMENT] = "request_placement",
    [CHOICE_RESPONSE_PLACEMENT] = "response_placement",
    [CHOICE_ATOMIC_START] = "atomic_start",
    [CHOICE_ATOMIC_WRITE] = "atomic_write",
    [CHOICE_SEND_COMPLETION] = "send_completion",
    [CHOICE_RECEIVE_COMPLETION] = "receive_completion",
    [CHOICE_ADAPTIVE_PATH] = "adaptive_path",
    [CHOICE_PROCESSOR] = "processor",
};

int choice_compare_questions(const void *a, const void *b)
{
    const struct choice *left = a;
    const struct choice *right = b;
    if (left->kind != right->kind)
        return left->kind < right->kind ? -1 : 1;
    if (left->nth != right->nth)
        return left->nth < right->nth ? -1 : 1;
    int order = strcmp(left->subject, right->subject);
    return order ? order : strcmp(left->host, right->host);
}

/*
 * A bug needs some things late and others on time. So each run has a temper of its own: for each
 * kind, delays are absent, rare or common.
 */
static bool draw_chances(struct chooser *chooser)
{
    static const double chances[] = {0, 0, 1.0 / 64, 1.0 / 8, 1.0 / 3, 1.0 / 2};
    gsl_rng *random =
        random_stream(&chooser->kernel->arena, random_key_with_text(chooser->plan.seed, "temper"));
    for (uint32_t kind = 0; random && kind < CHOICE_KIND_COUNT; kind++)
        chooser->chances[kind] = chances[gsl_rng_uniform_int(random, COUNT_OF(chances))];
    return random != NULL;
}

struct chooser *chooser_create(struct kernel *kernel, const struct choice_plan *plan)
{
    struct chooser *chooser = arena_alloc(&kernel->arena, 1, sizeof *chooser);
    struct choice *script = arena_alloc(&kernel->arena, plan->script_count, sizeof *script);
    bool *is_taken = arena_alloc(&kernel->arena, plan->script_count, sizeof *is_taken);
    if (!chooser || !script || !is_taken)
        return NULL;
    *chooser = (struct chooser){.kernel = kernel, .plan = *plan, .is_taken = is_taken};
    for (size_t i = 0; i < plan->script_count; i++)
        script[i] = plan->script[i];
    qsort(script, plan->script_count, sizeof *script, choice_compare_questions);
    chooser->plan.script = script;
    return !plan->longest_delay_ps || draw_chances(chooser) ? chooser : NULL;
}

struct choice_asker *choice_asker_create(struct chooser *chooser, const char *host,
                                         const char *subject)
{
    struct arena *arena = &chooser->kernel->arena;
    struct choice_asker *asker = arena_alloc(arena, 1, sizeof *asker);
    if (!asker)
        return NULL;
    *asker = (struct choice_asker){.chooser = chooser, .host = host, .subject = subject};
    if (!chooser->plan.longest_delay_ps)
        return asker;
    asker->random = random_stream(
        arena, random_key_with_text(random_key_with_text(chooser->plan.seed, host), subject));
    return asker->random ? asker : NULL;
}

static void draw_answer(const struct choice_asker *asker, uint32_t lines, struct choice *choice)
{
    gsl_rng *random = asker->random;
    if (gsl_rng_uniform(random) >= asker->chooser->chances[choice->kind])
        return;
    /* Even in the logarithm, since nobody knows the scale of the race. */
    double longest_ps = (double)max_u64(asker->chooser->plan.longest_delay_ps, SHORTEST_DELAY_PS);
    double delay_ps =
        SHORTEST_DELAY_PS * pow(longest_ps / SHORTEST_DELAY_PS, gsl_rng_uniform(random));
    choice->delay_ps = (uint64_t)(delay_ps / PS_PER_NS) * PS_PER_NS;
    if (lines < 2 || gsl_rng_uniform_int(random, 3) == 0)
        return;
    /* Flags and versions sit at the ends, so a head or a tail is as likely as any middle part. */
    uint64_t shape = gsl_rng_uniform_int(random, 3);
    choice->line_count = 1 + (uint32_t)gsl_rng_uniform_int(random, lines - 1);
    uint32_t spare = lines - choice->line_count;
    if (shape > 0)
        choice->first_line = shape == 1 ? spare : (uint32_t)gsl_rng_uniform_int(random, spare + 1);
}

static void record(struct chooser *chooser, const struct choice *choice, uint32_t lines,
                   const struct origin *origin)
{
    struct taken_choice *taken = arena_alloc(&chooser->kernel->arena, 1, sizeof *taken);
    if (!taken)
        return;
    *taken = (struct taken_choice){
        .choice = *choice, .time_ps = chooser->kernel->now_ps, .lines = lines, .origin = *origin};
    *(chooser->first_taken ? &chooser->last_taken->next : &chooser->first_taken) = taken;
    chooser->last_taken = taken;
    chooser->taken_count++;
}

struct choice choose(struct choice_asker *asker, enum choice_kind kind, uint32_t lines,
                     const struct origin *origin)
{
    const struct choice_plan *plan = &asker->chooser->plan;
    struct choice choice = {asker->host, asker->subject, kind, .nth = ++asker->counts[kind]};
    if (asker->random) {
        draw_answer(asker, lines, &choice);
    } else {
        const struct choice *scripted = bsearch(&choice, plan->script, plan->script_count,
                                                sizeof choice, choice_compare_questions);
        if (scripted && (!scripted->line_count || scripted->first_line < lines)) {
            choice = *scripted;
            asker->chooser->is_taken[scripted - plan->script] = true;
        }
    }
    if (choice.delay_ps)
        record(asker->chooser, &choice, lines, origin);
    return choice;
}
