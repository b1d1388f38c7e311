#include "tests/runner/world/fixture.h"

#include <string.h>

#include "runner/analysis/analysis.h"
#include "runner/analysis/answers.h"
#include "runner/scenario/scenario.h"
#include "tests/support/check.h"

static struct world *world;
bool simulates_with_prefetching;
const struct trace_hooks *simulated_hooks;

struct world *simulated_world(void)
{
    return world;
}

struct scenario *parse_on_ideal(const char *text, struct error *error)
{
    const char *set = "hca.profile=ideal";
    const char *own = strstr(text, "\"hca\": ");
    bool is_named = strstr(text, "\"profile\"") || (own && own[strlen("\"hca\": ")] == '"');
    struct scenario_changes changes = {.sets = &set, .set_count = !is_named};
    return scenario_parse(text, "test.json", &changes, error);
}

PRINTF_LIKE(2, 0)
static const struct results *run(bool is_analysed, const char *format, va_list args)
{
    static struct scenario *scenario;

    world_free(world);
    world = NULL;
    scenario_free(scenario);
    scenario = NULL;

    struct arena arena = {0};
    const char *members = arena_vformat(&arena, format, args);
    char *text = members ? arena_format(&arena, "{%s}", members) : NULL;
    REQUIRE(text);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    struct error error = {0};
    scenario = parse_on_ideal(text, &error);
    arena_free(&arena);
    world = scenario ? world_create(scenario, &error) : NULL;
    if (world && simulates_with_prefetching)
        world_cluster(world)->kernel->prefetches = true;
    if (world && is_analysed)
        REQUIRE(analysis_attach(world) && answers_attach(world));
    const struct results *results = world ? world_run(world, simulated_hooks, &error) : NULL;
    CHECK_TEXT(error.message, "");
    REQUIRE(results);
    return results;
}

const struct results *simulate(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const struct results *results = run(true, format, args);
    va_end(args);
    return results;
}

const struct results *simulate_unanalysed(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const struct results *results = run(false, format, args);
    va_end(args);
    return results;
}
