#include "runner/scenario/replay.h"

#include "runner/scenario/quantity.h"

static cJSON *choice_entry(const struct choice *choice, struct arena *arena)
{
    cJSON *entry = json_new(arena, cJSON_Object);
    json_append(entry, "kind", json_string(arena, choice_kind_names[choice->kind]));
    json_append(entry, "host", json_string(arena, choice->host));
    json_append(entry, "of", json_string(arena, choice->subject));
    json_append(entry, "nth", json_integer(arena, choice->nth));
    json_append(entry, "delay",
                json_string(arena, quantity_text(choice->delay_ps, DIMENSION_TIME).text));
    if (choice->line_count) {
        json_append(entry, "first_line", json_integer(arena, choice->first_line));
        json_append(entry, "line_count", json_integer(arena, choice->line_count));
    }
    return entry;
}

cJSON *replay_choices(const struct choice_plan *plan, struct arena *arena)
{
    cJSON *list = json_new(arena, cJSON_Array);
    for (size_t i = 0; i < plan->script_count; i++)
        json_append(list, NULL, choice_entry(&plan->script[i], arena));
    return arena->failed ? NULL : list;
}

cJSON *replay_document(const struct scenario *scenario, const char *const *attachment_names,
                       struct arena *arena)
{
    cJSON *document = json_copy(arena, scenario_resolved(scenario));
    cJSON *seed = json_integer(arena, scenario->seed);
    cJSON *choices = replay_choices(&scenario->choices, arena);
    if (arena->failed)
        return NULL;
    json_assign(json_member(document, "seed"), seed);
    static const struct {
        const char *section, *key;
    } places[ATTACHED_COUNT] = {[ATTACHED_TOPOLOGY] = {"topology", "path"},
                                [ATTACHED_TABLES] = {"topology", "tables"},
                                [ATTACHED_QOS] = {"qos", "file"}};
    cJSON *fabric = json_member(document, "fabric");
    for (size_t i = 0; i < ATTACHED_COUNT; i++) {
        cJSON *name = json_string(arena, attachment_names[i]);
        if (name)
            json_assign(json_member(json_member(fabric, places[i].section), places[i].key), name);
    }
    cJSON_DetachItemFromObjectCaseSensitive(document, "expect");
    cJSON_DetachItemFromObjectCaseSensitive(document, "choices");
    json_append(document, "choices", choices);
    return document;
}
