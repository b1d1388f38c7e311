#include "runner/scenario/expect.h"

#include <string.h>
#include <strings.h>

#include "runner/scenario/path.h"

/* NULL if the summary does not have it, or memory is out. */
const cJSON *expect_look_up(const cJSON *summary, const char *path_text, struct arena *arena)
{
    struct path path;
    if (!path_parse(&path, path_text, '\0', arena))
        return NULL;
    const cJSON *value = summary;
    for (size_t i = 0; i < path.count; i++)
        value = path_child(value, path.names[i]);
    if (!value && path.count == 2 && strcmp(path.names[0], "finding_counts") == 0)
        return json_number(arena, 0);
    return value;
}

static const char *value_text(const cJSON *value, struct arena *arena)
{
    return arena_copy_text(arena,
                           cJSON_IsString(value) ? value->valuestring : json_describe(value).text);
}

static void hold_to_bounds(struct expectation_outcome *outcome, const cJSON *got, const cJSON *want,
                           struct arena *arena)
{
    const cJSON *min = json_member(want, "min");
    const cJSON *max = json_member(want, "max");
    outcome->holds = got && cJSON_IsNumber(got) && (!min || got->valuedouble >= min->valuedouble) &&
                     (!max || got->valuedouble <= max->valuedouble);
    if (min && max)
        outcome->want =
            arena_format(arena, "%s to %s", json_describe(min).text, json_describe(max).text);
    else
        outcome->want = arena_format(arena, "at %s %s", min ? "least" : "most",
                                     json_describe(min ? min : max).text);
}

static void hold_to_value(struct expectation_outcome *outcome, const cJSON *got, const cJSON *want,
                          struct arena *arena)
{
    outcome->want = value_text(want, arena);
    if (!got || arena->failed)
        return;
    /* As texts, so that keywords ignore case, and a large integer equals the string of its digits.
     */
    outcome->holds = got->child || want->child ? cJSON_Compare(got, want, true)
                                               : strcasecmp(outcome->got, outcome->want) == 0;
}

bool expect_evaluate(const struct scenario *scenario, const struct cJSON *summary,
                     struct arena *arena, struct expectation_outcome **outcomes, size_t *count,
                     struct error *error)
{
    const cJSON *expect = json_member(scenario_resolved(scenario), "expect");
    *count = 0;
    *outcomes = arena_alloc(arena, json_count(expect), sizeof **outcomes);
    for (const cJSON *want = expect->child; want && *outcomes; want = want->next) {
        struct expectation_outcome *outcome = &(*outcomes)[(*count)++];
        const cJSON *got = expect_look_up(summary, want->string, arena);
        outcome->path = arena_copy_text(arena, want->string);
        outcome->got = got ? value_text(got, arena) : "nothing (the summary has no such path)";
        (cJSON_IsObject(want) ? hold_to_bounds : hold_to_value)(outcome, got, want, arena);
    }
    return !arena->failed || error_out_of_memory(error);
}
