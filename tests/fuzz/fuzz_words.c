/*
 * The words of a command line, one a line: "set PATH=VALUE", "vary PATH=V1,V2", "require
 * PATH<VALUE" and "seed N". Or a digit that picks a kind of step, and then an expression for it.
 */
#include <ctype.h>
#include <string.h>

#include "runner/scenario/json_parse.h"
#include "runner/scenario/requirement.h"
#include "runner/scenario/vary.h"
#include "tests/fuzz/reading.h"

enum {
    MAX_LINES = 5
};

/* Small, since loading takes most of a try's time. */
#define START "{\"params\": {\"n\": 1}, \"fabric\": {\"topology\": {\"kind\": \"direct\"}}"

static const char with_traffic[] = START ", \"traffic\": {\"t\": {\"pattern\": \"permutation\"}}}";

#define WITH_STEP                                                                                  \
    START ", \"memory\": {\"a\": {\"host\": \"h0\", \"size\": 64},"                                \
          "   \"b\": {\"each\": {\"k\": \"1..n\"}, \"host\": \"h{k}\", \"size\": 64}},"            \
          " \"connections\": {\"c\": {\"between\": [\"h0\", \"h1\"]}},"                            \
          " \"programs\": {\"p\": {\"host\": \"h0\", \"steps\": [{\"set\": \"x\", \"to\": 1},"     \
          "   {\"repeat\": 2, \"as\": \"i\", \"do\": [{%s: \"%s\"}]}]}}}"

static const char summary_text[] =
    "{\"verdict\": \"ok\", \"end_ns\": 12.5, \"findings\": [{\"code\": \"no_effect\"}],"
    " \"finding_counts\": {\"no_effect\": 1}, \"totals\": {\"packets\": 7},"
    " \"traffic\": {\"t\": {\"gbps\": 97.1, \"bytes\": 65536, \"limit\": \"link\","
    "   \"latency_ns\": {\"p99\": 1500}}},"
    " \"variables\": {\"h0\": {\"x\": \"9007199254740993\"}},"
    " \"queue_pairs\": {\"c[1]\": {\"h0\": {\"state\": \"RTS\", \"first_error\": null}}}}";

static void try_expression(char place, const char *text, struct arena *arena)
{
    static const char *const steps[] = {
        "\"set\": \"y\", \"to\"", "\"wait\"", "\"sleep\"", "\"poll\"",
        "\"post\": \"send\", \"qp\": \"c\", \"length\": 8, \"local\""};
    const char *step = steps[(size_t)(place - '0') % COUNT_OF(steps)];
    struct error error = {0};
    struct scenario *scenario =
        scenario_parse(arena_format(arena, WITH_STEP, step, text), "base.json", NULL, &error);
    accepted(scenario, &error);
    scenario_free(scenario);
}

static void try_requirement(const char *text, struct arena *arena)
{
    struct error error = {0};
    struct reader reader = {.arena = arena, .error = &error, .file_name = "summary.json"};
    const cJSON *summary = json_parse(&reader, summary_text);
    struct requirement requirement;
    REQUIRE(summary);
    if (!accepted(requirement_parse(&requirement, text, arena, &error), &error))
        return;
    bool is_known = accepted(requirement_check(&requirement, summary, arena, &error), &error);
    REQUIRE(is_known || !requirement_holds(&requirement, summary, arena));
    error = (struct error){0};
    accepted(requirement_check_early(&requirement, summary, "traffic.u=1", arena, &error), &error);
}

static bool add_last_combination(struct scenario_changes *changes, const char *const *words,
                                 size_t count, struct arena *arena)
{
    struct vary_grid grid;
    struct error error = {0};
    if (!accepted(vary_parse(&grid, words, count, arena, &error) &&
                      vary_check_paths(&grid, arena, &error),
                  &error))
        return false;
    REQUIRE(grid.combination_count > 0 && grid.combination_count <= MAX_COMBINATIONS);
    REQUIRE(vary_settings(&grid, grid.combination_count - 1, arena));
    return accepted(vary_add_values(changes, &grid, grid.combination_count - 1, arena, &error),
                    &error);
}

static const char *after(const char *line, const char *word)
{
    return strncmp(line, word, strlen(word)) == 0 ? line + strlen(word) : NULL;
}

void fuzz_reading(struct input input, struct arena *arena)
{
    char *text = arena_alloc(arena, input.size + 1, 1), *rest = NULL;
    REQUIRE(text);
    memcpy(text, input.bytes, input.size);
    if (isdigit((unsigned char)*text)) {
        try_expression(*text, text + 1, arena);
        return;
    }
    const char *sets[MAX_LINES], *axes[MAX_LINES];
    struct scenario_changes changes = {.sets = sets};
    size_t axis_count = 0;
    const char *line = strtok_r(text, "\n", &rest);
    for (uint32_t i = 0; line && i < MAX_LINES; i++, line = strtok_r(NULL, "\n", &rest)) {
        if (after(line, "set "))
            sets[changes.set_count++] = after(line, "set ");
        else if (after(line, "vary "))
            axes[axis_count++] = after(line, "vary ");
        else if (after(line, "seed "))
            changes.seed = after(line, "seed ");
        else if (after(line, "require "))
            try_requirement(after(line, "require "), arena);
    }
    if (!(changes.set_count || axis_count || changes.seed) ||
        !add_last_combination(&changes, axes, axis_count, arena))
        return;
    struct error error = {0};
    struct scenario *scenario = scenario_parse(with_traffic, "base.json", &changes, &error);
    if (accepted(scenario, &error))
        examine_scenario(scenario, arena);
}
