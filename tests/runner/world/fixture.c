#include "tests/runner/world/fixture.h"

#include <string.h>

#include "runner/scenario/scenario.h"
#include "tests/support/check.h"

const struct results *simulate(const char *format, ...)
{
    static struct scenario *scenario;
    static struct world *world;
    world_free(world);
    world = NULL;
    scenario_free(scenario);
    scenario = NULL;

    struct arena arena = {0};
    va_list args;
    va_start(args, format);
    const char *members = arena_vformat(&arena, format, args);
    va_end(args);
    char *text = members ? arena_format(&arena, "{%s}", members) : NULL;
    REQUIRE(text);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    struct error error = {0};
    scenario = scenario_parse(text, "test.json", &(struct scenario_changes){0}, &error);
    arena_free(&arena);
    world = scenario ? world_create(scenario, &error) : NULL;
    const struct results *results = world ? world_run(world, NULL, &error) : NULL;
    CHECK_TEXT(error.message, "");
    REQUIRE(results);
    return results;
}
